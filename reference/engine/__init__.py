"""Evaluates graphs, and rules on whether they are valid."""
