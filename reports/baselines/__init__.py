"""The failures that a backend is known to have."""
