"""What a run stores. docs/formats.md describes it."""
