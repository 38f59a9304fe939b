"""Nodes for which a backend may put in another type or another kernel."""

from __future__ import annotations

from typing import Any

from onnx_conformance.generators.data import values
from onnx_conformance.generators.patterns import parts
from onnx_conformance.generators.patterns.builder import Builder, Tensor
from onnx_conformance.generators.patterns.family import pattern


@pattern(
    "HalfIntoTypedOperator",
    ("float16",),
    versions=(26,),
    crossed=["first then"],
    first=("Abs", "TopK"),
    then=("CastLike", "BitCast"),
)
def half_into_typed_operator(g: Builder, first: str, then: str) -> list[Tensor]:
    """A node that runs in float32 must give float16 to one whose meaning depends on the type."""
    x = g.input(values.uniform((3, 4), 1, 4))
    y, *rest = g.node_with_outputs(2, first, x, [2]) if first == "TopK" else [g.Abs(x)]
    if then == "BitCast":
        return [g.Neg(g.BitCast(y, to="T")), *rest]
    like = g.CastLike(g.input((3, 4), "float32"), y)
    like.type = y.type
    return [g.Neg(like), *rest]


_MOVES: dict[str, dict[str, Any]] = {
    "MaxPool": {"kernel_shape": [2]},
    "Reshape": {"shape": [0, -1]},
}


@pattern(
    "DequantizeIntoFloat",
    {"Q": ("int8", "uint8")},
    versions=(21,),
    every_type=True,
    then=("MaxPool", "Reshape", "MatMul", "Gemm"),
)
def dequantize_into_float(g: Builder, then: str) -> Tensor:
    """Nothing here is quantized after it, so the reader's other input and result stay floats."""
    levels = values.whole((2, 3, 6) if then in _MOVES else (4, 5), -100, 100)
    operand = g.input(levels, "Q") if then in _MOVES else g.parameter(levels, "Q")
    y = g.DequantizeLinear(operand, g.parameter(0.03, "float32"), g.parameter(5, "Q"))
    y.type = "float32"
    if then in _MOVES:
        return g.node(then, y, **_MOVES[then])
    return g.node(then, g.input((3, 4), "float32"), y)


@pattern(
    "LargeGates",
    ("float32",),
    versions=(14,),
    activation=("Tanh", "Sigmoid", "Softplus", "Elu"),
)
def large_gates(g: Builder, activation: str) -> Tensor:
    """A recurrent layer has its own copy of each activation, whose exp must not overflow."""
    x = g.Transpose(g.input(values.uniform((4, 1, 1), 100, 200)), perm=[1, 0, 2])
    w, r = g.parameter([[[1], [-1]]]), parts.weights(1, 2, 2)
    return g.RNN(x, w, r, hidden_size=2, activations=[activation])
