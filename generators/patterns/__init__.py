"""Short graphs that optimizers rewrite. docs/patterns.md says how to add a family."""
