"""The language in which a family says what to test."""
