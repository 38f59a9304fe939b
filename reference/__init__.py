"""The right answer and its error bound, in NumPy, written from the specification's text."""

from onnx_conformance.reference.engine.registry import (
    Context,
    Invalid,
    Subgraph,
    implements,
    require,
)

__all__ = ["Context", "Invalid", "Subgraph", "implements", "require"]
