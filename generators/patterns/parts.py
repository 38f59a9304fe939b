"""Pieces that several families share."""

from __future__ import annotations

from typing import Any

from onnx_conformance.generators.data import values
from onnx_conformance.generators.patterns.builder import Builder, Tensor
from onnx_conformance.generators.recipes.recipe import Fill

NO_YES = (False, True)
# Each activation's operator and parameters, none of them at its default.
ACTIVATIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "Relu": ("Relu", {}),
    "Clip": ("Clip", {"min": -0.5, "max": 1.5}),
    "ClipAbove": ("Clip", {"max": 1.5}),
    "LeakyRelu": ("LeakyRelu", {"alpha": 0.25}),
    "Sigmoid": ("Sigmoid", {}),
    "Tanh": ("Tanh", {}),
    "HardSigmoid": ("HardSigmoid", {"alpha": 0.25, "beta": 0.375}),
    "Elu": ("Elu", {"alpha": 0.5}),
    "HardSwish": ("HardSwish", {}),
}


def activation(g: Builder, name: str, x: Tensor) -> Tensor:
    """One of ACTIVATIONS, any operator with one input, or "nothing"."""
    op_type, parameters = ACTIVATIONS.get(name, (name, {}))
    return x if name == "nothing" else g.node(op_type, x, **parameters)


def weights(*shape: int) -> Fill:
    return values.uniform(shape, -1, 1)


def factors(*shape: int) -> Fill:
    """Safe to divide by, and as a variance."""
    return values.uniform(shape, 0.5, 3)


def batch_norm(g: Builder, x: Tensor, channels: int, epsilon: float | None = None) -> Tensor:
    scale, bias, mean = (weights(channels) for _ in range(3))
    return g.BatchNormalization(x, scale, bias, mean, factors(channels), epsilon=epsilon)


def sliced(g: Builder, x: Tensor, axis: int, start: int, end: int, step: int = 1) -> Tensor:
    return g.Slice(x, [start], [end], [axis], None if step == 1 else [step])


def dimension(g: Builder, x: Tensor, axis: int) -> Tensor:
    """One size of `x` as a vector of length 1, as exporters write it."""
    return g.Unsqueeze(g.Gather(g.Shape(x), axis, axis=0), axes=[0])
