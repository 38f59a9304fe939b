"""Runs a graph, and carries each node's error bound through the nodes after it.

Each intermediate value has a radius that holds every right result, whether that is rounded to the
value's type or kept wider. docs/patterns.md gives the rules.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from onnx import NodeProto, TensorProto

from onnx_conformance.ir import schemas
from onnx_conformance.ir.protos import read_attribute
from onnx_conformance.ir.types import BY_DTYPE
from onnx_conformance.ir.values import Array, Value
from onnx_conformance.reference.bounds.answers import Answer, Bounded, Either, value_of
from onnx_conformance.reference.bounds.numerics import (
    epsilon,
    is_float,
    is_whole,
    widen,
    with_either_zero,
    zero_unless,
)
from onnx_conformance.reference.engine.interpreter import run_node

# Reassociated, a sum rounds at the size of its terms and not of its result.
_SUMS = ("Add", "Sub", "Sum")
_REASSOCIATION_EPSILONS = 2
# A node's own bound is taken at the nominal inputs. It also rounds the error that it inherits.
_INHERITED_EPSILONS = 4


def run_propagating(
    nodes: Sequence[NodeProto],
    values: Mapping[str, Value],
    outputs: Sequence[str],
    opsets: Mapping[str, int],
) -> list[Answer]:
    """The named tensors, each with a bound for all the nodes that lead to it.

    Raises NotImplementedError where an inexact value reaches an operator that has no rule.
    """
    with np.errstate(all="ignore"):
        strict = _Run(values, opsets, nodes, loose_casts=False)
        loose = _Run(values, opsets, nodes, loose_casts=True) if strict.casts_round else strict
        return [_with_slack(strict.answers[name], loose.answers[name]) for name in outputs]


def _with_slack(strict: Array | Bounded, loose: Array | Bounded) -> Answer:
    """What only a Cast's other rounding explains is imprecise, as it is for Cast alone."""
    if strict is loose or not isinstance(loose, Bounded):
        return strict
    if not isinstance(strict, Bounded):
        strict = Bounded(strict, strict, 0.0)
    return replace(strict, slack=loose.bound)


class _Run:
    def __init__(
        self,
        values: Mapping[str, Value],
        opsets: Mapping[str, int],
        nodes: Sequence[NodeProto],
        *,
        loose_casts: bool,
    ) -> None:
        self.answers: dict[str, Array | Bounded] = {}
        self.casts_round = False
        self._values = {name: np.asarray(value) for name, value in values.items()}
        self._radii: dict[str, Array] = {}  # only of the values that are not exact
        self._opsets = opsets
        self._loose_casts = loose_casts
        for node in nodes:
            self._step(node)

    def _step(self, node: NodeProto) -> None:
        inputs = {name: self._values[name] for name in node.input if name}
        radii = {name: self._radii[name] for name in inputs if name in self._radii}
        answers = run_node(node, inputs, self._opsets)[: len(node.output)]
        results = [np.asarray(value_of(answer)) for answer in answers]
        centres = [_centre(answer) for answer in answers]
        inherited = None
        if radii:
            if node.op_type not in _RULES:
                raise NotImplementedError(f"no rule carries an error through {node.op_type}")
            inherited = _RULES[node.op_type](_Site(node, self._opsets, inputs, radii, centres))

        for position, answer in enumerate(answers):
            name, value, centre = node.output[position], results[position], centres[position]
            self._values[name] = value
            bound = self._own_bound(node, answer, centre)
            if inherited is not None:
                growth = _INHERITED_EPSILONS * epsilon(value.dtype) if is_float(value) else 0
                bound = bound + inherited[position] * (1 + growth)
            self._record(name, value, centre, bound)

    def _own_bound(self, node: NodeProto, answer: Answer, centre: Array) -> Array:
        if self._is_whole_arithmetic(node, answer):
            return np.zeros(centre.shape)
        bound = _reach(answer, centre)
        if isinstance(answer, Bounded) and np.count_nonzero(answer.slack):
            # A function's accuracy near its zero is judged by the operator's own cases.
            self.casts_round |= node.op_type == "Cast"
            if node.op_type != "Cast" or self._loose_casts:
                bound = bound + answer.slack
        first = self._values[node.input[0]]
        if node.op_type in _SUMS and is_float(first):
            size = sum(np.abs(widen(self._values[name])) for name in node.input)
            bound = bound + _REASSOCIATION_EPSILONS * epsilon(first.dtype) * size
        return bound

    def _is_whole_arithmetic(self, node: NodeProto, answer: Answer) -> bool:
        """Whole numbers whose sum or product the type holds, as in a mask, are not rounded."""
        if node.op_type not in (*_SUMS, "Mul") or not isinstance(answer, Bounded):
            return False
        if any(name in self._radii for name in node.input):
            return False
        are_whole = all(is_whole(self._values[name]) for name in node.input)
        return are_whole and bool((widen(answer.value) == answer.exact).all())

    def _record(self, name: str, value: Array, centre: Array, bound: Array) -> None:
        # An infinity or a NaN must be matched. A bound that is NaN says nothing.
        bound = zero_unless(np.isfinite(centre), np.fmin(bound, np.inf))
        if not np.count_nonzero(bound):
            self.answers[name] = with_either_zero(value)
            return
        self.answers[name] = Bounded(value, centre if is_float(value) else value, bound)
        rounded = widen(value)
        rounding = zero_unless(np.isfinite(rounded), np.abs(rounded - centre))
        self._radii[name] = np.asarray(bound + rounding, np.float64)


def _centre(answer: Answer) -> Array:
    if isinstance(answer, Bounded) and is_float(answer.value):
        return answer.exact
    return widen(np.asarray(value_of(answer)))


def _reach(answer: Answer, centre: Array) -> Array:
    """How far from `centre` a right result can be."""
    if isinstance(answer, Either):
        return np.maximum.reduce([_reach(option, centre) for option in answer.right])
    if not isinstance(answer, np.ndarray | Bounded):
        raise NotImplementedError("only tensors with elementwise bounds can be carried")
    distance = np.abs(_centre(answer) - centre)
    return distance + answer.bound if isinstance(answer, Bounded) else distance


@dataclass(frozen=True)
class _Site:
    """A node that has inexact inputs."""

    node: NodeProto
    opsets: Mapping[str, int]
    inputs: Mapping[str, Array]
    radii: Mapping[str, Array]
    centres: Sequence[Array]  # the results for the nominal inputs, before rounding

    def attribute(self, name: str) -> float:
        written = {it.name: read_attribute(it) for it in self.node.attribute}
        defaults = schemas.at_opset(self.node.op_type, self.opsets[""]).defaults
        return (defaults | written)[name]

    def run(self, changed: Mapping[str, Array]) -> list[Answer]:
        """The node on other inputs, in float64, which can hold the points between neighbours."""
        inputs = dict(self.inputs)
        if self.node.op_type != "QuantizeLinear":  # its scale's type sets its precision
            inputs = {name: _as_float64(it) for name, it in inputs.items()}
        return run_node(self.node, {**inputs, **changed}, self.opsets)[: len(self.centres)]


def _as_float64(value: Array) -> Array:
    return value.astype(np.float64) if is_float(value) else value


def _moved(value: Array, radius: Array, direction: int) -> Array:
    """One end of each element's interval."""
    end = value.astype(np.float64) + direction * radius
    if is_float(value):
        return np.where(radius > 0, np.nextafter(end, direction * np.inf), end)
    return np.where(radius > 0, end.clip(*BY_DTYPE[value.dtype].limits).astype(value.dtype), value)


def _at_corners(site: _Site) -> list[Array]:
    """Each result reads one element of an input, or rises with all that it reads of it."""
    ends = [
        [_moved(site.inputs[name], it, way) for way in (-1, 1)] for name, it in site.radii.items()
    ]
    corners = [site.run(dict(zip(site.radii, corner, strict=True))) for corner in product(*ends)]
    return [
        np.maximum.reduce([_reach(answers[position], centre) for answers in corners])
        for position, centre in enumerate(site.centres)
    ]


def _equality(site: _Site) -> list[Array]:
    """Equal, or a test against zero: it can differ inside an interval from both of its ends."""
    first, *others = (widen(site.inputs[name]) for name in site.node.input)
    distance = np.abs(first - others[0] if others else first)
    radius = sum(site.radii.get(name, np.zeros(())) for name in site.node.input)
    return [np.where((distance <= radius) & (radius > 0), 1.0, 0.0)]


def _cast(site: _Site) -> list[Array]:
    return (_equality if site.attribute("to") == TensorProto.BOOL else _at_corners)(site)


def _on_magnitudes(site: _Site) -> list[Array]:
    """A sum of products moves most when every term moves the same way."""
    sizes = {name: np.abs(_as_float64(value)) for name, value in site.inputs.items()}
    largest = sizes | {name: _moved(sizes[name], it, 1) for name, it in site.radii.items()}
    top = _centre(site.run(largest)[0])
    drops = [top - _centre(site.run(largest | {name: sizes[name]})[0]) for name in site.radii]
    return [np.abs(drops).sum(axis=0)]


def _softmax(site: _Site) -> list[Array]:
    """A logit and the logarithm of its row's sum each move by at most the largest radius."""
    (radius,), (result,) = site.radii.values(), site.centres
    axis = int(site.attribute("axis")) % radius.ndim
    axes = (axis,) if site.opsets[""] >= 13 else tuple(range(axis, radius.ndim))
    if site.node.op_type == "LogSoftmax":
        return [radius + radius.max(axes, keepdims=True)]
    # A masked logit is huge and so is its radius, but it has no weight in the sum.
    logits = widen(site.inputs[site.node.input[0]])
    logits = logits - logits.max(axes, keepdims=True)
    low, high = np.exp(logits - radius), np.exp(logits + radius)
    least, most = low / high.sum(axes, keepdims=True), high / low.sum(axes, keepdims=True)
    return [np.maximum(most - result, result - least)]


def _layer_normalization(site: _Site) -> list[Array]:
    x, scale = site.node.input[:2]
    if site.radii.keys() != {x} or len(site.centres) > 1:
        raise NotImplementedError("LayerNormalization carries only the error of X, and only to Y")
    data, radius = widen(site.inputs[x]), site.radii[x]
    axes = tuple(range(int(site.attribute("axis")) % data.ndim, data.ndim))
    centred = data - data.mean(axes, keepdims=True)
    deviation = np.sqrt((centred**2).mean(axes, keepdims=True) + site.attribute("epsilon"))
    # The deviation is a norm, and so moves by at most the norm of the error.
    drift = np.sqrt((radius**2).mean(axes, keepdims=True))
    moved = radius + radius.mean(axes, keepdims=True) + np.abs(centred) * drift / deviation
    return [np.abs(widen(site.inputs[scale])) * moved / np.maximum(deviation - drift, 0)]


def _index_of_extreme(site: _Site) -> list[Array]:
    """The index is fixed where no other element can reach the winner, and free elsewhere."""
    (radius,), (result,) = site.radii.values(), site.centres
    data = widen(site.inputs[site.node.input[0]]) * (1 if site.node.op_type == "ArgMax" else -1)
    axis = int(site.attribute("axis"))
    contenders = (data + radius >= (data - radius).max(axis, keepdims=True)).sum(axis)
    return [np.where(contenders.reshape(result.shape) > 1, np.inf, 0)]


def _unaffected(site: _Site) -> list[Array]:
    return [np.zeros(centre.shape) for centre in site.centres]


_ELEMENTWISE = """
    Abs Add BatchNormalization Clip DequantizeLinear Div Elu Erf Exp Gelu HardSigmoid HardSwish
    LeakyRelu Log Max Min Mul Neg Pow PRelu QuantizeLinear Reciprocal Relu Selu Sigmoid Softplus
    Softsign Sqrt Sub Sum Tanh Where
"""
_RISING = """
    AveragePool Concat DepthToSpace Dropout Expand Flatten Gather GlobalAveragePool GlobalMaxPool
    Identity MaxPool Pad ReduceMax ReduceMean ReduceMin ReduceSum Reshape Slice Split Squeeze Tile
    Transpose Unsqueeze
"""
_RULES: dict[str, Callable[[_Site], list[Array]]] = {
    **dict.fromkeys((_ELEMENTWISE + _RISING).split(), _at_corners),
    **dict.fromkeys(("Conv", "ConvTranspose", "Gemm", "MatMul"), _on_magnitudes),
    **dict.fromkeys(("Softmax", "LogSoftmax"), _softmax),
    **dict.fromkeys(("ArgMax", "ArgMin"), _index_of_extreme),
    **dict.fromkeys(("IsNaN", "Shape", "Size"), _unaffected),
    "Cast": _cast,
    "Equal": _equality,
    "LayerNormalization": _layer_normalization,
}
