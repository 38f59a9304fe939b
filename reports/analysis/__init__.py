"""Groups, scores and compares results."""
