"""How far an operator's result can move when its inputs are inexact. See docs/patterns.md."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from onnx import NodeProto, TensorProto

from onnx_conformance.ir.types import BY_DTYPE
from onnx_conformance.ir.values import Array, Shape
from onnx_conformance.reference.bounds.answers import Answer, Bounded, Either, value_of
from onnx_conformance.reference.bounds.numerics import is_float, widen
from onnx_conformance.reference.engine.interpreter import Interpreter
from onnx_conformance.reference.engine.registry import Context
from onnx_conformance.reference.engine.signatures import attributes_of
from onnx_conformance.reference.engine.validity import Invalid, Unspecified, unanswerable_if

# Each doubles the number of corners.
_MOST_INEXACT_INPUTS = 8
_STEEPEST = 1.1
_SAMPLES, _MARGIN, _SMALL_RADIUS = 2, 4, 2**-12
# The one generator whose stream NumPy keeps. Making one takes as long as running a node.
_SIGNS = np.random.RandomState()
# These inputs say where to read, and a result may jump with them.
_PLACES = ("grid", "roi", "scales")


def inherited_errors(site: Site) -> list[Array]:
    """For each output. Raises Unspecified where no rule gives a bound."""
    rule = _RULES.get(site.node.op_type)
    if rule is None or (site.node.op_type in _WITH_ONE_OUTPUT and len(site.centres) > 1):
        raise site.no_bound
    return rule(site)


def no_bound_through(node: NodeProto) -> Unspecified:
    return Unspecified(f"The reference has no error bound for {node.op_type} of an inexact value.")


def is_elementwise(answer: Answer) -> bool:
    """Whether it is a tensor of real numbers or truth values, with a bound for each."""
    if isinstance(answer, Either):
        shapes = {np.shape(value_of(it)) for it in answer.right}  # type: ignore[arg-type]
        return len(shapes) == 1 and not answer.imprecise and is_elementwise(answer.right[0])
    value = answer.value if isinstance(answer, Bounded) else answer
    return isinstance(value, np.ndarray) and value.dtype.kind not in "Oc"


def centre_of(answer: Answer) -> Array:
    if isinstance(answer, Bounded) and is_float(answer.value):
        return answer.exact
    return widen(np.asarray(value_of(answer)))


def reach_of(answer: Answer, centre: Array) -> Array:
    """How far from `centre` a right result can be."""
    if isinstance(answer, Either):
        return np.maximum.reduce([reach_of(option, centre) for option in answer.right])
    distance = np.abs(centre_of(answer) - centre)
    return distance + answer.bound if isinstance(answer, Bounded) else distance


@dataclass(frozen=True)
class Site:
    """A node that has inexact inputs."""

    context: Context
    inputs: Mapping[str, Array]
    radii: Mapping[str, Array]
    centres: Sequence[Array]  # the results for the nominal inputs, before rounding

    @property
    def node(self) -> NodeProto:
        return self.context.node

    @property
    def no_bound(self) -> Unspecified:
        return no_bound_through(self.node)

    def attribute(self, name: str) -> float:
        return attributes_of(self.context.op, self.node)[name]

    def require_exact(self, names: Sequence[str]) -> None:
        if not self.radii.keys().isdisjoint(names):
            raise self.no_bound

    def run(self, changed: Mapping[str, Array]) -> list[Answer]:
        """The node on other inputs, in float64, which can hold the points between neighbours."""
        inputs = dict(self.inputs)
        if self.node.op_type != "QuantizeLinear":  # its scale's type sets its precision
            inputs = {name: _as_float64(it) for name, it in inputs.items()}
        inputs.update(changed)
        interpreter = Interpreter(self.context.opsets)
        try:
            answers = interpreter.compute(self.context, list(map(inputs.get, self.node.input[:])))
        except Invalid:  # rounding decides whether the node is valid
            raise self.no_bound from None
        if not all(map(is_elementwise, answers[: len(self.centres)])):
            raise self.no_bound
        return answers[: len(self.centres)]


def _as_float64(value: Array) -> Array:
    return value.astype(np.float64) if is_float(value) else value


def _moved(value: Array, radius: Array, direction: int) -> Array:
    """One end of each element's interval."""
    end = value.astype(np.float64) + direction * radius
    if is_float(value):
        return np.where(radius > 0, np.nextafter(end, direction * np.inf), end)
    return np.where(radius > 0, end.clip(*BY_DTYPE[value.dtype].limits).astype(value.dtype), value)


def _at_corners(site: Site) -> list[Array]:
    """Each result reads one element of an input, or rises with all that it reads of it."""
    ends = [
        [_moved(site.inputs[name], it, way) for way in (-1, 1)] for name, it in site.radii.items()
    ]
    if len(ends) > _MOST_INEXACT_INPUTS:
        raise site.no_bound
    corners = [site.run(dict(zip(site.radii, corner, strict=True))) for corner in product(*ends)]
    for answers in corners:
        for answer, centre in zip(answers, site.centres, strict=True):
            unanswerable_if(
                np.count_nonzero(~np.isfinite(centre) & np.isfinite(centre_of(answer))),
                f"Rounding decides whether the result of {site.node.op_type} is finite.",
            )
    return [
        np.maximum.reduce([reach_of(answers[position], centre) for answers in corners])
        for position, centre in enumerate(site.centres)
    ]


def _of_first_input(site: Site) -> list[Array]:
    """The other inputs are sizes, axes or indices, and say which elements are read."""
    site.require_exact(site.node.input[1:])
    return _at_corners(site)


def _beside_a_pole(site: Site) -> list[Array]:
    """A quotient or a power can turn round, or leave every bound, between its corners."""
    name = site.node.input[site.node.op_type == "Div"]
    radius = site.radii.get(name, np.zeros(()))
    may_be_zero = (radius > 0) & (np.abs(widen(site.inputs[name])) <= radius)
    if site.node.op_type == "Pow":
        may_be_zero = may_be_zero & (widen(site.inputs[site.node.input[1]]) < 0)
    return [np.where(may_be_zero, np.inf, it) for it in _at_corners(site)]


def _equality(site: Site) -> list[Array]:
    """Equal, or a test against zero: it can differ inside an interval from both of its ends."""
    first, *others = (widen(site.inputs[name]) for name in site.node.input)
    distance = np.abs(first - others[0] if others else first)
    radius = sum(site.radii.get(name, np.zeros(())) for name in site.node.input)
    return [np.where((distance <= radius) & (radius > 0), 1.0, 0.0)]


def _cast(site: Site) -> list[Array]:
    return (_equality if site.attribute("to") == TensorProto.BOOL else _at_corners)(site)


def _on_magnitudes(site: Site) -> list[Array]:
    """A sum of products moves most when every term moves the same way."""
    if not is_float(site.inputs[site.node.input[0]]):
        raise site.no_bound
    sizes = {name: np.abs(_as_float64(value)) for name, value in site.inputs.items()}
    largest = sizes | {name: _moved(sizes[name], it, 1) for name, it in site.radii.items()}
    top = centre_of(site.run(largest)[0])
    drops = [top - centre_of(site.run(largest | {name: sizes[name]})[0]) for name in site.radii]
    return [np.abs(drops).sum(axis=0)]


def _softmax(site: Site) -> list[Array]:
    """A logit and the logarithm of its row's sum each move by at most the largest radius."""
    (radius,), (result,) = site.radii.values(), site.centres
    axis = int(site.attribute("axis")) % radius.ndim
    axes = (axis,) if site.context.op.version >= 13 else tuple(range(axis, radius.ndim))
    if site.node.op_type == "LogSoftmax":
        return [radius + radius.max(axes, keepdims=True)]
    # A masked logit is huge and so is its radius, but it has no weight in the sum.
    logits = widen(site.inputs[site.node.input[0]])
    logits = logits - logits.max(axes, keepdims=True)
    low, high = np.exp(logits - radius), np.exp(logits + radius)
    least, most = low / high.sum(axes, keepdims=True), high / low.sum(axes, keepdims=True)
    return [np.maximum(most - result, result - least)]


def _layer_normalization(site: Site) -> list[Array]:
    x, scale = site.node.input[:2]
    if site.radii.keys() != {x} or len(site.centres) > 1:
        raise site.no_bound
    data, radius = widen(site.inputs[x]), site.radii[x]
    axes = tuple(range(int(site.attribute("axis")) % data.ndim, data.ndim))
    centred = data - data.mean(axes, keepdims=True)
    deviation = np.sqrt((centred**2).mean(axes, keepdims=True) + site.attribute("epsilon"))
    # The deviation is a norm, and so moves by at most the norm of the error.
    drift = np.sqrt((radius**2).mean(axes, keepdims=True))
    moved = radius + radius.mean(axes, keepdims=True) + np.abs(centred) * drift / deviation
    return [np.abs(widen(site.inputs[scale])) * moved / np.maximum(deviation - drift, 0)]


def _index_of_extreme(site: Site) -> list[Array]:
    """The index is fixed where no other element can reach the winner, and free elsewhere."""
    (radius,), (result,) = site.radii.values(), site.centres
    data = widen(site.inputs[site.node.input[0]]) * (1 if site.node.op_type == "ArgMax" else -1)
    axis = int(site.attribute("axis"))
    contenders = (data + radius >= (data - radius).max(axis, keepdims=True)).sum(axis)
    return [np.where(contenders.reshape(result.shape) > 1, np.inf, 0)]


def _unaffected(site: Site) -> list[Array]:
    return [np.zeros(centre.shape) for centre in site.centres]


def _with_a_gentle_slope(site: Site) -> list[Array]:
    """These turn round, and so may pass their corners, but none is steeper than this."""
    (radius,) = site.radii.values()
    return [_STEEPEST * radius]


def _by_sampling(site: Site) -> list[Array]:
    """An estimate, for a result that is smooth in its inputs, and radii so small that it is linear.

    With n inexact elements, the worst signs move a result about sqrt(n) times as far as random
    ones do. Every element gets the largest move of any.
    """
    op, names = site.context.op, site.node.input
    site.require_exact([it for at, it in enumerate(names) if op.input_at(at).name in _PLACES])
    for name, radius in site.radii.items():
        value = site.inputs[name]
        if not (is_float(value) and radius.max() <= _SMALL_RADIUS * np.abs(widen(value)).max()):
            raise site.no_bound
    moves = []
    for seed in range(_SAMPLES):
        signs = _random_signs(seed, [it.shape for it in site.radii.values()])
        changed = {
            name: _as_float64(site.inputs[name]) + radius * own
            for (name, radius), own in zip(site.radii.items(), signs, strict=True)
        }
        moved = zip(site.run(changed), site.centres, strict=True)
        moves.append([np.max(reach_of(it, centre), initial=0) for it, centre in moved])
    factor = _MARGIN * np.sqrt(sum(it.size for it in site.radii.values()))
    largest = zip(np.max(moves, axis=0), site.centres, strict=True)
    return [np.full(centre.shape, factor * move) for move, centre in largest]


def _random_signs(seed: int, shapes: Sequence[Shape]) -> list[Array]:
    _SIGNS.seed(seed)
    return [2 * _SIGNS.randint(2, size=shape) - 1 for shape in shapes]


_ELEMENTWISE = """
    Abs Acos Acosh Add Asin Asinh Atan Atanh BatchNormalization Ceil Celu Clip Concat Cosh
    DequantizeLinear Elu Erf Exp Floor Gelu Greater GreaterOrEqual HardSigmoid HardSwish LeakyRelu
    Less LessOrEqual Log Max Mean Min Mul Neg PRelu QuantizeLinear Relu Round Scaler Selu Sigmoid
    Sign Sinh Softplus Softsign Sqrt Sub Sum Tanh ThresholdedRelu Where
"""
_RISING = """
    ArrayFeatureExtractor AveragePool CenterCropPad Col2Im Compress CumSum DepthToSpace Dropout
    Expand Flatten Gather GatherElements GatherND GlobalAveragePool GlobalMaxPool Identity MaxPool
    Pad ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceSum Reshape
    ReverseSequence Slice SpaceToDepth Split Squeeze Tile Transpose Trilu Unsqueeze
"""
_SMOOTH = """
    AffineGrid Attention CumProd DFT Det Einsum GlobalLpPool GridSample GroupNormalization
    InstanceNormalization LRN LinearRegressor LpNormalization LpPool MeanVarianceNormalization
    NegativeLogLikelihoodLoss RMSNormalization ReduceL1 ReduceL2 ReduceProd ReduceSumSquare Resize
    RotaryEmbedding STFT ScatterElements ScatterND SoftmaxCrossEntropyLoss SwiGLU Tan TensorScatter
    Upsample GRU LSTM RNN
"""
# These have a rule only for their first output: indices and statistics do not rise with the data.
_WITH_ONE_OUTPUT = ("BatchNormalization", "MaxPool")
_RULES: dict[str, Callable[[Site], list[Array]]] = {
    **dict.fromkeys(_ELEMENTWISE.split(), _at_corners),
    **dict.fromkeys(_RISING.split(), _of_first_input),
    **dict.fromkeys(_SMOOTH.split(), _by_sampling),
    **dict.fromkeys(("Cos", "Mish", "Sin", "Swish"), _with_a_gentle_slope),
    **dict.fromkeys(("Div", "Pow", "Reciprocal"), _beside_a_pole),
    **dict.fromkeys(("Conv", "ConvTranspose", "Gemm", "MatMul"), _on_magnitudes),
    **dict.fromkeys(("Softmax", "LogSoftmax"), _softmax),
    **dict.fromkeys(("ArgMax", "ArgMin"), _index_of_extreme),
    **dict.fromkeys(("EyeLike", "IsNaN", "Shape", "Size"), _unaffected),
    "Cast": _cast,
    "Equal": _equality,
    "LayerNormalization": _layer_normalization,
}
