"""A case's nodes and values, ready to be evaluated or written as a model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from onnx import NodeProto

from onnx_conformance.ir.values import Value


@dataclass(slots=True)
class Operand:
    name: str
    value: Value
    is_parameter: bool
    # A name for each dimension that the dynamic forms leave open; None keeps one static.
    symbols: tuple[str | None, ...] | None


@dataclass(slots=True)
class Graph:
    nodes: Sequence[NodeProto]  # other cases may share them, so copy one to change it
    operands: Sequence[Operand]
    outputs: Mapping[str, str | None]  # name to type, where the schema fixes it
    # Always with the default domain, which some importers read whether or not a node uses it.
    opsets: Mapping[str, int]
