"""Matrix products, with what is folded into them from either side."""

from __future__ import annotations

from typing import Any

from onnx_conformance.generators.data import values
from onnx_conformance.generators.patterns import parts
from onnx_conformance.generators.patterns.builder import Builder, Tensor
from onnx_conformance.generators.patterns.family import FLOATS_AND_INTEGER, pattern

# Square where it can be, so that a rewrite along the wrong axis still runs.
SIZE = 4
LEFT = {1: (3,), 2: (SIZE, 3), 3: (2, SIZE, 3)}
BIASES = {
    "row": (SIZE,),
    "column": (SIZE, 1),
    "scalar": (),
    "matrix": (SIZE, SIZE),
    "higher_rank": (2, 1, 1, SIZE),
}


def _gemm(g: Builder, variant: str) -> Tensor:
    choices: dict[str, dict[str, Any]] = {
        "scaled": {"alpha": 0.5, "beta": -2.0},
        "scaled_no_bias": {"alpha": 0.5, "beta": -2.0},
        "transposed": {"transB": 1},
    }
    kernel = parts.weights(SIZE, 3) if variant == "transposed" else parts.weights(3, SIZE)
    bias = None if variant.endswith("no_bias") else parts.weights(SIZE)
    return g.Gemm(g.input(LEFT[2]), kernel, bias, **choices.get(variant, {}))


@pattern(
    "MatMulIntoBias",
    (*FLOATS_AND_INTEGER, "bfloat16"),
    crossed=["bias rank"],
    bias=tuple(BIASES),
    rank=(2, 3, 1),
    swapped=parts.NO_YES,
    then=("nothing", "Relu"),
)
def mat_mul_into_bias(g: Builder, bias: str, rank: int, swapped: bool, then: str) -> Tensor:
    product = g.input(LEFT[rank]) @ values.moderate((3, SIZE))
    y = g.binary("Add", product, values.moderate(BIASES[bias]), swapped=swapped)
    return parts.activation(g, then, y)


@pattern(
    "ProductIntoBatchNorm",
    product=(
        "MatMul",
        "batched",
        "reshaped",
        "swapped",
        "plain",
        "no_bias",
        "scaled",
        "transposed",
    ),
    epsilon=(None, 0.5),
)
def product_into_batch_norm(g: Builder, product: str, epsilon: float | None) -> Tensor:
    """The channels are the product's columns only if it is a matrix."""
    if product in ("MatMul", "batched", "reshaped", "swapped"):
        y = g.input(LEFT[3 if product == "batched" else 2]) @ parts.weights(3, SIZE)
    else:
        y = _gemm(g, product)
    if product == "reshaped":
        y = g.Reshape(y, [2, SIZE, 2])
    elif product == "swapped":
        y = g.Transpose(y, perm=[1, 0])
    return parts.batch_norm(g, y, SIZE, epsilon)


@pattern(
    "GemmIntoActivation",
    then=(*parts.ACTIVATIONS, "Softplus", "Selu"),
    gemm=("plain", "no_bias", "scaled"),
)
def gemm_into_activation(g: Builder, then: str, gemm: str) -> Tensor:
    return parts.activation(g, then, _gemm(g, gemm))


@pattern(
    "GemmIntoSum",
    crossed=["then gemm"],
    then=("Sum", "Add"),
    gemm=("no_bias", "plain", "scaled_no_bias", "scaled"),
    bias=tuple(BIASES),
)
def gemm_into_sum(g: Builder, then: str, gemm: str, bias: str) -> Tensor:
    return g.node(then, _gemm(g, gemm), parts.weights(*BIASES[bias]))


PERMUTATIONS = {
    "matrix": [1, 0],
    "last_two": [0, 2, 1],
    "batch_inward": [1, 2, 0],
    "batch_swapped": [1, 0, 2],
    "reversed": [2, 1, 0],
    "unchanged": [0, 1],
    "vector": [0],
}


@pattern(
    "TransposeIntoMatMul",
    FLOATS_AND_INTEGER,
    crossed=["perm side"],
    perm=tuple(PERMUTATIONS),
    side=("left", "right"),
    other=("alike", "vector", "higher_rank"),
)
def transpose_into_mat_mul(g: Builder, perm: str, side: str, other: str) -> Tensor:
    rank = len(PERMUTATIONS[perm])
    moved = g.Transpose(g.input((3,) * rank), perm=PERMUTATIONS[perm])
    other_rank = {"alike": max(rank, 2), "vector": 1, "higher_rank": rank + 1}[other]
    return g.binary("MatMul", moved, g.input((3,) * other_rank), swapped=side == "right")


@pattern(
    "TransposeAroundGemm",
    crossed=["side flags", "side perm"],
    side=("A", "B", "Y"),
    flags=("neither", "transA", "transB"),
    perm=("matrix", "unchanged"),
    bias=(None, "row"),
)
def transpose_around_gemm(g: Builder, side: str, flags: str, perm: str, bias: str | None) -> Tensor:
    def at(place: str, x: Tensor) -> Tensor:
        return g.Transpose(x, perm=PERMUTATIONS[perm]) if place == side else x

    a, b = at("A", g.input((SIZE, SIZE))), at("B", g.input((SIZE, SIZE)))
    attributes = {} if flags == "neither" else {flags: 1}
    return at("Y", g.Gemm(a, b, parts.weights(SIZE) if bias else None, **attributes))


@pattern(
    "ScaledMatMul",
    FLOATS_AND_INTEGER,
    crossed=["place_of_scale by"],
    place_of_scale=("after", "before"),
    by=("Mul", "Div", "Div_swapped"),
    scale=("scalar", "one_element", "higher_rank", "vector"),
)
def scaled_mat_mul(g: Builder, place_of_scale: str, by: str, scale: str) -> Tensor:
    shape = {"scalar": (), "one_element": (1,), "higher_rank": (1, 1, 1), "vector": (SIZE,)}[scale]

    def scaled(x: Tensor) -> Tensor:
        factor = values.uniform(shape, 2, 7)
        return g.binary(by.removesuffix("_swapped"), x, factor, swapped=by == "Div_swapped")

    a, b = (g.input(values.uniform((SIZE, SIZE), 1, 6)) for _ in range(2))
    return scaled(a @ b) if place_of_scale == "after" else scaled(a) @ b


@pattern(
    "MatMulChain",
    FLOATS_AND_INTEGER,
    crossed=["grouping inner"],
    grouping=("left", "right"),
    inner=("matrix", "vector", "batched"),
)
def mat_mul_chain(g: Builder, grouping: str, inner: str) -> Tensor:
    """With a vector in the middle, the product is not associative."""
    shape = {"matrix": (3, 3), "vector": (3,), "batched": (2, 3, 3)}[inner]
    x, first = g.input((3, 3)), g.parameter(values.moderate(shape))
    second = values.moderate((3, 3))
    return x @ first @ second if grouping == "left" else x @ (first @ second)


@pattern(
    "ParallelMatMuls",
    FLOATS_AND_INTEGER,
    biased=("all", "nothing", "first"),
    second=("alike", "narrower", "batched"),
    rank=(3, 2),
)
def parallel_mat_muls(g: Builder, biased: str, second: str, rank: int) -> list[Tensor]:
    x = g.input(LEFT[rank])
    shapes = {"alike": (3, SIZE), "narrower": (3, 1), "batched": (2, 3, SIZE)}
    outputs = []
    for position, shape in enumerate([shapes["alike"], shapes[second], shapes["alike"]]):
        y = x @ values.moderate(shape)
        has_bias = biased == "all" or (biased == "first" and position == 0)
        outputs.append(y + values.moderate(shape[-1:]) if has_bias else y)
    return outputs


@pattern("GatherIntoMatMul", FLOATS_AND_INTEGER, axis=(1, 0), rank=(2, 3))
def gather_into_mat_mul(g: Builder, axis: int, rank: int) -> Tensor:
    """A choice of columns can be made after the product, and a choice of rows cannot."""
    chosen = g.Gather(g.parameter(values.moderate((3, 3))), [2, -3, 2], axis=axis)
    return g.input(LEFT[rank]) @ chosen
