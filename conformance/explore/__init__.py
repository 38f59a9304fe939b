"""Graphs that nobody wrote: drawn from the recipes, judged by the reference, and shrunk."""
