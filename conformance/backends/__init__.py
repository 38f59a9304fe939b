"""Backends, each in a process of its own. docs/protocol.md describes how they are asked."""
