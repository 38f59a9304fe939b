"""Selects, prepares and exports cases."""
