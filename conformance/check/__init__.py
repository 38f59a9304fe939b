"""Says, node by node, how a backend does on the cases that match a model. See docs/check.md."""
