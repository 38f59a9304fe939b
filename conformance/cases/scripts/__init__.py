"""Scripts that put one case to a backend, and need nothing of this package."""
