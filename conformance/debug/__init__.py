"""Finds the nodes of a model that a backend gets wrong, by running it. See docs/debug.md."""
