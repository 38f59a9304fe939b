"""The right answer and its error bound, in NumPy, written from the specification's text."""

from onnx_conformance.reference.engine.registry import Context, Subgraph, implements
from onnx_conformance.reference.engine.validity import (
    Invalid,
    Unspecified,
    limit_size,
    require,
    unanswerable_if,
    unspecified_if,
)

__all__ = [
    "Context",
    "Invalid",
    "Subgraph",
    "Unspecified",
    "implements",
    "limit_size",
    "require",
    "unanswerable_if",
    "unspecified_if",
]
