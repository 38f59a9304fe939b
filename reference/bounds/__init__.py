"""Answers, and the arithmetic of their error bounds."""
