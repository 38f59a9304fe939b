"""Situations that are written once, and that every operator gets. See docs/variations.md."""
