"""Functions as exporters write them out, which optimizers put back together."""

from __future__ import annotations

from typing import Any

import numpy as np

from onnx_conformance.generators.data import values
from onnx_conformance.generators.patterns import parts
from onnx_conformance.generators.patterns.builder import Builder, Tensor
from onnx_conformance.generators.patterns.family import FLOATS_AND_BFLOAT, pattern

HIDDEN = 8
HEADS = 2
SHAPES = {3: (2, 3, HIDDEN), 2: (HIDDEN, HIDDEN), 1: (HIDDEN,)}


def _hidden(g: Builder, rank: int = 3) -> Tensor:
    return g.input(values.moderate(SHAPES[rank]).named(*("batch", "length")[: rank - 1], None))


def _halved_product(x: Tensor, gate: Tensor, order: str, half: float) -> Tensor:
    if order == "half_first":
        return x * half * gate
    return x * gate * half if order == "half_last" else x * (gate * half)


ORDERS = ("half_first", "half_last", "half_gate")


@pattern(
    "WrittenOutGelu",
    FLOATS_AND_BFLOAT,
    order=ORDERS,
    miss=("nothing", "root", "one", "half", "other_input"),
    scaling=("Div", "Mul"),
    bias=parts.NO_YES,
    rank=(3, 1),
)
def written_out_gelu(
    g: Builder, order: str, miss: str, scaling: str, bias: bool, rank: int
) -> Tensor:
    x = _hidden(g, rank) + parts.weights(HIDDEN) if bias else _hidden(g, rank)
    root = 1.4 if miss == "root" else 1.4142135623730951
    gate = g.Erf(x / root if scaling == "Div" else x * (1 / root)) + (1.01 if miss == "one" else 1)
    x = _hidden(g, rank) if miss == "other_input" else x
    return _halved_product(x, gate, order, 0.51 if miss == "half" else 0.5)


@pattern(
    "WrittenOutTanhGelu",
    crossed=["order cube"],
    order=ORDERS,
    cube=("Pow", "factored"),
    miss=("nothing", "coefficient", "exponent", "half"),
)
def written_out_tanh_gelu(g: Builder, order: str, cube: str, miss: str) -> Tensor:
    x = _hidden(g)
    coefficient, scale = 0.05 if miss == "coefficient" else 0.044715, 0.7978845608028654
    if cube == "Pow":
        inner = (x + g.Pow(x, 2 if miss == "exponent" else 3) * coefficient) * scale
    else:
        inner = x * scale * (x * coefficient * x + 1)
    return _halved_product(x, g.Tanh(inner) + 1, order, 0.51 if miss == "half" else 0.5)


@pattern(
    "WrittenOutSwish",
    FLOATS_AND_BFLOAT,
    alpha=("scalar", "omitted", "negative", "one_element", "higher_rank", "vector"),
    swapped=parts.NO_YES,
    gated=("itself", "other_input"),
)
def written_out_swish(g: Builder, alpha: str, swapped: bool, gated: str) -> Tensor:
    factors = {
        "scalar": 1.702,
        "negative": -0.5,
        "one_element": [1.702],
        "higher_rank": [[[[1.702]]]],
        "vector": parts.factors(HIDDEN),
    }
    x = _hidden(g)
    gate = g.Sigmoid(x if alpha == "omitted" else x * factors[alpha])
    return g.binary("Mul", x if gated == "itself" else _hidden(g), gate, swapped=swapped)


@pattern(
    "WrittenOutHardSwish",
    gate=("HardSigmoid", "HardSigmoid_default", "Clip", "Clip_at_five", "Clip_alone"),
    rank=(3, 1),
)
def written_out_hard_swish(g: Builder, gate: str, rank: int) -> Tensor:
    x = _hidden(g, rank)
    if gate.startswith("HardSigmoid"):
        return x * g.HardSigmoid(x, alpha=1 / 6 if gate == "HardSigmoid" else None)
    ramp = g.Clip(x + 3, 0, 5 if gate == "Clip_at_five" else 6)
    return (ramp if gate == "Clip_alone" else x * ramp) / 6


NORM_AXES = {"last": [-1], "last_by_number": [2], "last_two": [-2, -1], "middle": [1]}
NORM_SCALES = {"vector": (HIDDEN,), "scalar": (), "rows": (3, 1), "higher_rank": (1, 1, 1, HIDDEN)}


def _over_root_mean_square(g: Builder, x: Tensor, over: str, square: str, epsilon: Any) -> Tensor:
    squares = x * x if square == "Mul" else g.Pow(x, 4 if square == "fourth_power" else 2)
    return x / g.Sqrt(g.ReduceMean(squares, axes=NORM_AXES[over]) + epsilon)


@pattern(
    "WrittenOutLayerNorm",
    over=tuple(NORM_AXES),
    square=("Pow", "Mul", "fourth_power"),
    scale=tuple(NORM_SCALES),
    epsilon=("small", "large", "per_row"),
    miss=("nothing", "mean_axis", "mean_minus_x"),
)
def written_out_layer_norm(
    g: Builder, over: str, square: str, scale: str, epsilon: str, miss: str
) -> Tensor:
    x = _hidden(g)
    mean = g.ReduceMean(x, axes=[0] if miss == "mean_axis" else NORM_AXES[over])
    centred = g.binary("Sub", x, mean, swapped=miss == "mean_minus_x")
    added = {"small": 1e-4, "large": 0.5, "per_row": [[0.25], [1], [2]]}[epsilon]
    y = _over_root_mean_square(g, centred, over, square, added)
    return y * parts.factors(*NORM_SCALES[scale]) + parts.weights(*NORM_SCALES[scale])


@pattern(
    "WrittenOutRmsNorm",
    over=tuple(NORM_AXES),
    square=("Pow", "Mul", "fourth_power"),
    scale=tuple(NORM_SCALES),
    epsilon=(1e-4, 0.5),
    in_float32=parts.NO_YES,
)
def written_out_rms_norm(
    g: Builder, over: str, square: str, scale: str, epsilon: float, in_float32: bool
) -> Tensor:
    x = g.Cast(_hidden(g), to="float32") if in_float32 else _hidden(g)
    y = _over_root_mean_square(g, x, over, square, epsilon)
    return (g.Cast(y, to="T") if in_float32 else y) * parts.factors(*NORM_SCALES[scale])


@pattern(
    "ResidualIntoLayerNorm",
    ("float32", "float16"),
    versions=(17,),
    skip=("alike", "one_batch", "one_row", "vector"),
    bias=parts.NO_YES,
    axis=(-1, 1),
    shift=(True, False),
    epsilon=(None, 0.5),
)
def residual_into_layer_norm(
    g: Builder, skip: str, bias: bool, axis: int, shift: bool, epsilon: float | None
) -> Tensor:
    shapes = {"one_batch": (1, 3, HIDDEN), "one_row": (2, 1, HIDDEN), "vector": (HIDDEN,)}
    x = _hidden(g) + parts.weights(HIDDEN) if bias else _hidden(g)
    x = x + (_hidden(g) if skip == "alike" else g.input(shapes[skip]))
    offset = parts.weights(HIDDEN) if shift else None
    return g.LayerNormalization(x, parts.factors(HIDDEN), offset, axis=axis, epsilon=epsilon)


@pattern(
    "EmbeddingIntoLayerNorm",
    ("float32", "float16"),
    versions=(17,),
    positions=("in_order", "shifted", "fed"),
    segments=(True, False),
    tokens=("positive", "from_back"),
)
def embedding_into_layer_norm(g: Builder, positions: str, segments: bool, tokens: str) -> Tensor:
    def fed(low: int, high: int) -> Tensor:
        return g.input(values.whole((2, 3), low, high).named("batch", None), "int64")

    def embedded(ids: Any, rows: int) -> Tensor:
        return g.Gather(g.parameter(parts.weights(rows, HIDDEN), name="table"), ids)

    x = embedded(fed(0, 6) if tokens == "positive" else fed(-7, -1), 7)
    places = {"in_order": [[0, 1, 2]], "shifted": [[2, 3, 4]]}
    x = x + embedded(fed(0, 4) if positions == "fed" else places[positions], 5)
    x = x + embedded(fed(0, 1), 2) if segments else x
    return g.LayerNormalization(x, parts.factors(HIDDEN), parts.weights(HIDDEN))


@pattern(
    "WrittenOutSoftmax",
    crossed=["form axis"],
    form=("shifted", "direct", "other_axis", "log_of_softmax"),
    axis=(-1, 1),
)
def written_out_softmax(g: Builder, form: str, axis: int) -> Tensor:
    """Before opset 13, Softmax over a middle axis also covers the axes after it."""
    x = _hidden(g)
    if form == "log_of_softmax":
        return g.Log(g.Softmax(x * 0.5, axis=axis))
    powers = g.Exp(x if form == "direct" else x - g.ReduceMax(x, axes=[axis]))
    return powers / g.ReduceSum(powers, axes=[0 if form == "other_axis" else axis])


@pattern(
    "WrittenOutAttention",
    ("float32", "float16"),
    mask=("padding", "nothing", "causal", "bias"),
    scale=("usual", "other", "on_query"),
    axis=(3, 2),
    projected=(True, False),
)
def written_out_attention(g: Builder, mask: str, scale: str, axis: int, projected: bool) -> Tensor:
    def tokens() -> Tensor:
        return g.input(parts.weights(2, 3, HIDDEN).named("batch", "length", None))

    def heads(x: Tensor, perm: list[int]) -> Tensor:
        if projected:
            x = x @ values.uniform((HIDDEN, HIDDEN), -0.5, 0.5) + parts.weights(HIDDEN)
        return g.Transpose(g.Reshape(x, [0, 0, HEADS, HIDDEN // HEADS]), perm=perm)

    sources = [tokens()] * 3 if projected else [tokens() for _ in range(3)]
    query, key = heads(sources[0], [0, 2, 1, 3]), heads(sources[1], [0, 2, 3, 1])
    value = heads(sources[2], [0, 2, 1, 3])
    scores = (
        query * 0.5 @ key if scale == "on_query" else query @ key / (2 if scale == "usual" else 3)
    )
    if mask == "padding":
        kept = g.input(values.given([[1, 1, 0], [1, 0, 1]]).named("batch", "length"), "int64")
        kept = g.Cast(g.Unsqueeze(g.Unsqueeze(kept, axes=[1]), axes=[2]), to="T")
        # Over the other axis, a whole row would be masked and lose its digits.
        scores = scores + g.Sub(1, kept) * (-10000 if axis == 3 else -2)
    elif mask == "causal":
        scores = g.Where(np.tri(3, dtype=bool), scores, -np.inf)
    elif mask == "bias":
        scores = scores + parts.weights(1, HEADS, 3, 3)
    mixed = g.Softmax(scores, axis=axis) @ value
    return g.Reshape(g.Transpose(mixed, perm=[0, 2, 1, 3]), [0, 0, HIDDEN])
