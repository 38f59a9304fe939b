"""One module for each backend. All must load on Python 3.7 with only NumPy installed."""
