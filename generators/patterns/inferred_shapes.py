"""Shapes that must be inferred from little. A wrong guess shows only in the node that follows."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from onnx_conformance.generators.data import values
from onnx_conformance.generators.patterns import parts
from onnx_conformance.generators.patterns.builder import Builder, Tensor
from onnx_conformance.generators.patterns.family import pattern
from onnx_conformance.ir.values import Shape


@dataclass(frozen=True)
class _Node:
    op_type: str
    data: Sequence[Shape]
    result: Shape  # or one that broadcasts to it
    parameters: Mapping[str, Any] = field(default_factory=dict)


# In each, the result's shape follows from more than the first input's.
_DERIVED_SHAPES = {
    "Expand": _Node("Expand", [(3, 1)], (3, 4), {"shape": [1, 4]}),
    "Loss": _Node(
        "SoftmaxCrossEntropyLoss", [(3, 4)], (3,), {"labels": [0, 3, 1], "reduction": "none"}
    ),
    "Squeeze": _Node("Squeeze", [(3, 1, 4)], (3, 4)),
    "STFT": _Node("STFT", [(2, 8, 1)], (2, 3, 3, 2), {"frame_step": 2, "frame_length": 4}),
    "Unique": _Node("Unique", [(3, 2)], (3, 2), {"axis": 0}),
    "Where": _Node("Where", [(3, 4), (3, 4)], (3, 4)),
}


def _fed(g: Builder, numbers: Any, type: str = "int64") -> Tensor:
    return g.input(values.given(numbers).named(*[None] * np.ndim(numbers)), type)


def _hidden(g: Builder, shape: Shape, hidden: str) -> Tensor:
    """An input of which inference knows less, unless every operand is constant."""
    if hidden == "sizes":
        return g.Reshape(g.input((math.prod(shape),)), _fed(g, shape))
    if hidden == "rank":
        return g.Squeeze(g.input((1, *shape)), _fed(g, [0]))
    return g.input(shape)


@pattern(
    "PartlyKnownShape",
    ("float32",),
    versions=(17,),
    crossed=["node hidden"],
    node=tuple(_DERIVED_SHAPES),
    hidden=("sizes", "rank", "nothing"),
)
def partly_known_shape(g: Builder, node: str, hidden: str) -> list[Tensor]:
    """What is not known of an input must not be taken for 1, or for a scalar."""
    chosen = _DERIVED_SHAPES[node]
    inputs = [_hidden(g, shape, hidden) for shape in chosen.data]
    if node == "Where":
        inputs.insert(0, g.parameter([[True]], "bool"))
    y = g.node(chosen.op_type, *inputs, **chosen.parameters)
    # One reader is refused beside a wrong shape, and the other is folded into it.
    return [y * parts.factors(*chosen.result), g.Shape(y)]


# By the parameter that is not constant.
_STEERED = {
    "Conv.W": _Node("Conv", [(1, 1, 4)], (2, 1), {"W": [[[1.0, 2.0]], [[3.0, 0.5]]]}),
    "Dropout.ratio": _Node("Dropout", [(3, 4)], (3, 4), {"ratio": 0.25}),
    "Reshape.shape": _Node("Reshape", [(1, 2, 6)], (1, 3, 2, 2), {"shape": [1, 3, 2, 2]}),
    "Resize.scales": _Node("Resize", [(2, 3)], (4, 9), {"scales": [2.0, 3.0]}),
    "Resize.sizes": _Node("Resize", [(2, 3)], (4, 9), {"sizes": [4, 9]}),
    "Slice.axes": _Node("Slice", [(4, 5)], (4, 2), {"starts": [1], "ends": [3], "axes": [1]}),
    "Slice.steps": _Node("Slice", [(6, 2)], (3, 2), {"starts": [0], "ends": [6], "steps": [2]}),
    "Split.split": _Node("Split", [(6, 2)], (2, 2), {"split": [2, 4]}),
    "Squeeze.axes": _Node("Squeeze", [(2, 1, 1, 3)], (2, 1, 3), {"axes": [2]}),
}


def _unknown(g: Builder, numbers: Any, source: str) -> Tensor:
    type = "float32" if np.asarray(numbers).dtype.kind == "f" else "int64"
    if source == "computed":
        return g.Abs(_fed(g, numbers, type))
    if source == "shape":
        g.require(np.ndim(numbers) == 1)
        return g.Cast(g.Shape(g.input(tuple(map(int, numbers)))), to=type)
    return _fed(g, numbers, type)


@pattern(
    "OneUnknownParameter",
    ("float32",),
    versions=(18,),
    crossed=["parameter source"],
    parameter=tuple(_STEERED),
    source=("fed", "computed", "shape"),
)
def one_unknown_parameter(g: Builder, parameter: str, source: str) -> list[Tensor]:
    """A parameter that is not constant is neither absent nor the node's data."""
    chosen = _STEERED[parameter]
    name = parameter.partition(".")[2]
    parameters = {**chosen.parameters, name: _unknown(g, chosen.parameters[name], source)}
    count = 2 if chosen.op_type == "Split" else 1
    y, *rest = g.node_with_outputs(count, chosen.op_type, g.input(chosen.data[0]), **parameters)
    return [y * parts.factors(*chosen.result), *rest]
