"""Jinja2 templates, CSS and JavaScript."""
