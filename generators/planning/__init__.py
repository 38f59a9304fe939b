"""Chooses the types and forms in which each recipe is run."""
