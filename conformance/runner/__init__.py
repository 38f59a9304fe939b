"""Runs a job's cases on pytest and pytest-xdist, and records the results."""
