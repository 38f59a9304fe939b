"""The results format, and everything that is made from results."""
