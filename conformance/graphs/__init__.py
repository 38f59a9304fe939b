"""Graphs with their values: how they are read, written and described."""
