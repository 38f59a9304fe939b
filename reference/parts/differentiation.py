"""Reverse-mode differentiation of a graph, for Gradient. It knows the operators in `_RULES`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from onnx import NodeProto

from onnx_conformance.ir.values import Array, Shape
from onnx_conformance.reference.bounds.answers import value_of
from onnx_conformance.reference.bounds.numerics import is_float
from onnx_conformance.reference.bounds.tracked import Tracked
from onnx_conformance.reference.engine.interpreter import Interpreter
from onnx_conformance.reference.engine.registry import Context
from onnx_conformance.reference.engine.validity import Unspecified, require, unspecified_if

# From the gradient of a node's output to those of its leading inputs, which may still be broadcast.
Backward = Callable[[Tracked], Sequence[Tracked]]
# A rule takes a node's float inputs, and the shape of its output. It gives the output's value.
Rule = Callable[..., tuple[Tracked, Backward]]


def _broadcast(tensor: Tracked, shape: Shape) -> Tracked:
    return tensor.rearranged(lambda it: np.broadcast_to(it, shape))


def _transposed(matrix: Tracked) -> Tracked:
    return matrix.rearranged(lambda it: it.swapaxes(-1, -2))


def _matmul(a: Tracked, b: Tracked, *, shape: Shape) -> tuple[Tracked, Backward]:
    if min(len(a.shape), len(b.shape)) < 2:
        raise Unspecified("The reference cannot differentiate MatMul of a vector.")
    return a @ b, lambda g: [g @ _transposed(b), _transposed(a) @ g]


def _tanh(x: Tracked, *, shape: Shape) -> tuple[Tracked, Backward]:
    y = x.tanh()
    return y, lambda g: [g * (1 - y * y)]


def _reduce_sum(x: Tracked, *, shape: Shape) -> tuple[Tracked, Backward]:
    if any(size != 1 for size in shape):
        raise Unspecified("The reference differentiates ReduceSum only over all axes.")
    return x.sum().reshape(shape), lambda g: [_broadcast(g.reshape(()), x.shape)]


_RULES: dict[str, Rule] = {
    "Add": lambda a, b, shape: (a + b, lambda g: [g, g]),
    "Sub": lambda a, b, shape: (a - b, lambda g: [g, -g]),
    "Mul": lambda a, b, shape: (a * b, lambda g: [g * b, g * a]),
    "Div": lambda a, b, shape: (a / b, lambda g: [g / b, -g * a / (b * b)]),
    "Relu": lambda x, shape: (x.clip(0, np.inf), lambda g: [g.where(x.exact > 0, 0)]),
    "Reshape": lambda x, shape: (x.reshape(shape), lambda g: [g.reshape(x.shape)]),
    "MatMul": _matmul,
    "ReduceSum": _reduce_sum,
    "Tanh": _tanh,
}
# The inputs from this position on are shapes or axes, and have no gradient.
_FLOAT_INPUTS = {"Reshape": 1, "ReduceSum": 1}


def gradients(
    y: str, xs: Sequence[str], point: Mapping[str, Array], context: Context
) -> list[Tracked]:
    """The derivatives of y's sum by each of `xs`, where the tensors named in `point` are those."""
    scope: dict[str, Any] = {name: value_of(it) for name, it in context.scope.items()}
    scope.update(point)
    require(all(is_float(point[name]) for name in xs), "each tensor in xs must hold floats")
    varying = {name: Tracked.of(point[name]) for name in xs}
    tape: list[tuple[str, list[str], Backward]] = []
    for node in _needed_nodes(y, point, context.earlier_nodes):
        results = Interpreter(context.opsets).run_node(node, scope)
        scope.update(zip(node.output, map(value_of, results), strict=False))
        if varying.keys().isdisjoint(node.input):
            continue
        if node.op_type not in _RULES or not is_float(scope[node.output[0]]):
            raise Unspecified(f"The reference cannot differentiate {node.op_type}.")
        names, output = node.input[: _FLOAT_INPUTS.get(node.op_type)], node.output[0]
        inputs = [varying.get(name) or Tracked.of(scope[name]) for name in names]
        varying[output], backward = _RULES[node.op_type](*inputs, shape=scope[output].shape)
        tape.append((output, names, backward))

    require(y in varying, "y does not depend on xs")
    unspecified_if(scope[y].size != 1, "The text defines only the gradient of a single number.")
    found = {y: Tracked.of(np.ones_like(scope[y]))}
    for output, names, backward in reversed(tape):
        if output not in found:  # y reads only its shape
            continue
        for name, part in zip(names, backward(found[output]), strict=True):
            if name in varying:
                summed = _summed_to(part, varying[name].shape)
                found[name] = found[name] + summed if name in found else summed
    require(found.keys() >= set(xs), "y does not depend on every tensor in xs")
    return [found[name] for name in xs]


def _needed_nodes(
    y: str, given: Mapping[str, Array], nodes: Sequence[NodeProto]
) -> list[NodeProto]:
    wanted, needed = {y}, []
    for node in reversed(nodes):
        if any(name in wanted and name not in given for name in node.output):
            wanted.update(node.input)
            needed.append(node)
    return needed[::-1]


def _summed_to(gradient: Tracked, shape: Shape) -> Tracked:
    """Undo a broadcast."""
    padded = (1,) * (len(gradient.shape) - len(shape)) + shape
    axes = tuple(axis for axis, size in enumerate(padded) if size != gradient.shape[axis])
    return gradient.sum(axes).reshape(shape)
