"""Runs the suite on Windows's Python under Wine. `tox -e wine` calls this."""
