"""Quantize and dequantize pairs, and the operators between them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from onnx_conformance.generators.data import values
from onnx_conformance.generators.data.shapes import with_size
from onnx_conformance.generators.patterns import parts
from onnx_conformance.generators.patterns.builder import Builder, Tensor
from onnx_conformance.generators.patterns.family import pattern
from onnx_conformance.generators.recipes.recipe import Draw, lazy
from onnx_conformance.ir.values import Array, Shape

VERSIONS = (11, 13, 21)
BYTES = {"Q": ("uint8", "int8")}
WITH_WORDS = {"Q": ("uint8", "int8", "uint16", "int16")}
WITH_WEIGHTS = {"Q": ("uint8", "int8"), "W": ("int8", "uint8")}


@lazy()
def _level(draw: Draw, offset: Any) -> Array:
    """So many steps from the middle of the type's range, as far as that reaches."""
    least, greatest = draw.element.limits
    return draw.array(np.clip((least + greatest + 1) // 2 + np.array(offset), least, greatest))


@lazy()
def _levels(draw: Draw, shape: Shape, reach: int = 128) -> Array:
    return _level(draw.random.integers(shape, -reach, reach))(draw)


@dataclass(frozen=True)
class _Grid:
    """A scale and a zero point."""

    scale: Tensor
    zero_point: Tensor
    axis: int | None

    def quantize(self, x: Tensor) -> Tensor:
        return x.graph.QuantizeLinear(x, self.scale, self.zero_point, axis=self.axis)

    def dequantize(self, x: Tensor) -> Tensor:
        return x.graph.DequantizeLinear(x, self.scale, self.zero_point, axis=self.axis)

    def input(self, *shape: int, reach: int = 128) -> Tensor:
        return self.dequantize(self.scale.graph.input(_levels(shape, reach), self.zero_point.type))


def _grid(
    g: Builder, scale: Any, offset: int = 3, type: str = "Q", axis: int | None = None
) -> _Grid:
    zero_point = _level(np.full(np.shape(scale), offset)).named(*[None] * np.ndim(scale))
    return _Grid(
        g.parameter(scale, "float32", "scale"), g.parameter(zero_point, type, "zero_point"), axis
    )


# The scale and offset of a second grid, beside a first with 0.03 and 3.
SECOND_GRIDS = {
    "same": (0.03, 3),
    "coarser": (0.07, 3),
    "finer": (0.011, 3),
    "shifted": (0.03, -40),
}


@pattern(
    "QuantizePair",
    WITH_WORDS,
    versions=VERSIONS,
    second=(*SECOND_GRIDS, "nothing"),
    per_axis=parts.NO_YES,
)
def quantize_pair(g: Builder, second: str, per_axis: bool) -> Tensor:
    """A pair rounds and saturates, so it cannot be dropped, nor two of them merged."""
    first = _grid(g, [0.03, 0.01, 0.2], axis=0) if per_axis else _grid(g, 0.03)
    y = first.dequantize(first.quantize(g.input(values.uniform((3, 7), -5, 5), "float32")))
    if second == "nothing":
        return y
    other = _grid(g, *SECOND_GRIDS[second])
    return other.dequantize(other.quantize(y))


@pattern(
    "Requantize",
    WITH_WORDS,
    versions=VERSIONS,
    second=tuple(SECOND_GRIDS),
    to=("Q", "int8", "uint8"),
)
def requantize(g: Builder, second: str, to: str) -> Tensor:
    return _grid(g, *SECOND_GRIDS[second], type=to).quantize(_grid(g, 0.03).input(3, 7))


@pattern(
    "ActivationIntoQuantize",
    WITH_WORDS,
    versions=VERSIONS,
    crossed=["first zero"],
    first=("Relu", "covering", "cutting", "just_inside"),
    zero=("lowest", "middle"),
)
def activation_into_quantize(g: Builder, first: str, zero: str) -> Tensor:
    """The activation can go only if saturation does the same."""
    x = g.input(values.uniform((5, 7), -4, 9), "float32")
    limits = {"covering": (0, 7.7), "cutting": (0.5, 3), "just_inside": (0.02, 7.63)}
    x = g.Relu(x) if first == "Relu" else g.Clip(x, *limits[first])
    return _grid(g, 0.03, -(2**16) if zero == "lowest" else 0).quantize(x)


@pattern("ChoiceIntoQuantize", BYTES, versions=(13, 21), first=("MaxPool", "TopK"))
def choice_into_quantize(g: Builder, first: str) -> list[Tensor]:
    """Quantizing first would give the same levels, but make ties, and so other indices."""
    x = g.input(values.distinct((2, 3, 6, 6)), "float32")
    parameters: dict[str, Any] = {"kernel_shape": [3, 3]} if first == "MaxPool" else {"K": [2]}
    chosen, indices = g.node_with_outputs(2, first, x, **parameters)
    return [_grid(g, 37.0).quantize(chosen), indices]


MOVEMENTS: dict[str, dict[str, Any]] = {
    "Transpose": {"perm": [0, 2, 3, 1]},
    "Reshape": {"shape": [0, -1]},
    "MaxPool": {"kernel_shape": [2, 2]},
    "Gather": {"indices": [1, 0], "axis": 1},
    "Slice": {"starts": [1], "ends": [3], "axes": [2]},
    "Pad": {"pads": [0, 0, 1, 0, 0, 0, 0, 1]},
    "ReduceMin": {"axes": [2]},
}


@pattern(
    "QuantizedMovement",
    BYTES,
    versions=(13, 21),
    crossed=["inner scale"],
    inner=tuple(MOVEMENTS),
    scale=("same", "coarser", "negative", "per_axis"),
)
def quantized_movement(g: Builder, inner: str, scale: str) -> Tensor:
    """The integers can be moved as they are only if both grids agree and keep their order."""
    if scale == "per_axis":
        first, second = _grid(g, [0.03, 0.05], axis=1), _grid(g, 0.03)
    else:
        first = _grid(g, -0.03 if scale == "negative" else 0.03)
        second = _grid(g, 0.07) if scale == "coarser" else first
    return second.quantize(g.node(inner, first.input(1, 2, 3, 4), **MOVEMENTS[inner]))


FUNCTIONS: dict[str, tuple[float, dict[str, Any]]] = {
    "Sigmoid": (1 / 256, {}),
    "LeakyRelu": (0.02, {"alpha": 0.25}),
    "Softmax": (1 / 256, {"axis": 2}),
    "AveragePool": (0.021, {"kernel_shape": [2, 2], "pads": [1, 0, 0, 1]}),
    "GlobalAveragePool": (0.011, {}),
}


@pattern(
    "QuantizedFunction",
    BYTES,
    versions=VERSIONS,
    crossed=["inner zero"],
    inner=tuple(FUNCTIONS),
    zero=("lowest", "middle"),
)
def quantized_function(g: Builder, inner: str, zero: str) -> Tensor:
    scale, attributes = FUNCTIONS[inner]
    y = g.node(inner, _grid(g, 0.03).input(1, 2, 3, 4), **attributes)
    return _grid(g, scale, -128 if zero == "lowest" else -5).quantize(y)


@pattern(
    "QuantizedBinary",
    BYTES,
    versions=VERSIONS,
    crossed=["inner other"],
    inner=("Add", "Mul", "Concat", "Where"),
    other=("alike", "scalar", "int8"),
)
def quantized_binary(g: Builder, inner: str, other: str) -> Tensor:
    g.require((inner, other) != ("Concat", "scalar"))
    a = _grid(g, 0.03).input(3, 7)
    b = _grid(g, 0.017, -9, "int8" if other == "int8" else "Q").input(
        *(() if other == "scalar" else (3, 7))
    )
    if inner == "Where":
        y = g.Where(g.input(values.distinct((3, 7)), "bool"), a, b)
    else:
        y = g.node(inner, a, b, axis=1 if inner == "Concat" else None)
    return _grid(g, 0.047, 5).quantize(y)


INPUT_SCALE = 0.03
WEIGHT_SCALES = [0.011, 0.007, 0.013, 0.005]
# Weights of seven bits, so that a product that saturates in 16 bits is no finding of every family.
WEIGHT_REACH = 60


def _weights(g: Builder, shape: Shape, axis: int | None) -> Tensor:
    grid = _grid(g, WEIGHT_SCALES[0] if axis is None else WEIGHT_SCALES, 0, "W", axis)
    return grid.dequantize(g.parameter(_levels(shape, WEIGHT_REACH), "W", "weights"))


def _bias(g: Builder, bias: str, per_axis: bool) -> Any:
    """An integer kernel adds the bias as it is, which is right only at the product's scale."""
    if bias in ("nothing", "float"):
        return parts.weights(4) if bias == "float" else None
    scales = np.float32(INPUT_SCALE) * np.array(WEIGHT_SCALES, np.float32)
    scales = scales * (3 if bias == "other_scale" else 1)
    grid = _grid(g, scales if per_axis else scales[0], 0, "int32", 0 if per_axis else None)
    return grid.dequantize(g.parameter(_levels((4,), 3000), "int32", "bias"))


@pattern(
    "QuantizedMatMul",
    WITH_WEIGHTS,
    versions=VERSIONS,
    crossed=["axis result"],
    axis=(None, 1, 0),
    result=("quantized", "float"),
    rank=(2, 3),
)
def quantized_mat_mul(g: Builder, axis: int | None, result: str, rank: int) -> Tensor:
    """Scales along the inner dimension cannot be taken out of the sum."""
    y = _grid(g, INPUT_SCALE).input(*(2, 3, 4)[-rank:]) @ _weights(g, (4, 4), axis)
    return _grid(g, 0.037).quantize(y) if result == "quantized" else y


@pattern(
    "QuantizedLayer",
    WITH_WEIGHTS,
    versions=VERSIONS,
    crossed=["layer bias", "layer axis", "layer then"],
    layer=("Conv", "Gemm"),
    bias=("matching", "nothing", "other_scale", "float"),
    axis=(None, 0, 1),
    then=("nothing", "Relu"),
)
def quantized_layer(g: Builder, layer: str, bias: str, axis: int | None, then: str) -> Tensor:
    grid, offset = _grid(g, INPUT_SCALE), _bias(g, bias, per_axis=axis == 0)
    if layer == "Conv":
        y = g.Conv(
            grid.input(1, 4, 3, 3), _weights(g, (4, 4, 2, 2), axis), offset, pads=[1, 0, 0, 1]
        )
    else:
        y = g.Gemm(grid.input(3, 4), _weights(g, (4, 4), axis), offset, transB=1)
    return _grid(g, 0.053).quantize(parts.activation(g, then, y))


@lazy()
def _powers_of_two(draw: Draw, shape: Shape) -> Array:
    return draw.array(2.0 ** draw.random.integers(shape, -4, -1))


@pattern(
    "BlockQuantizedMatMul",
    {"W": ("int4", "uint4", "int8", "uint8")},
    versions=(21,),
    every_type=True,
    crossed=["block rows", "zero_point terms"],
    block=(32, 16, 64, 128, 256, 512, 24),
    rows=(3, 1),
    zero_point=(True, False),
    terms=("whole_blocks", "partial_block"),
    axis=(0, 1),
    layer=("MatMul", "Gemm", "Gather"),
)
def block_quantized_mat_mul(
    g: Builder, block: int, rows: int, zero_point: bool, terms: str, axis: int, layer: str
) -> Tensor:
    """The weights of a quantized language model.

    A fused kernel may quantize the activations to 8 bits. These are -1, 0 and 1, and lose nothing.
    """
    length = 2 * block + (3 if terms == "partial_block" else 0)
    shape = with_size((5, 5), axis, length)
    blocks = with_size(shape, axis, -(-length // block))
    weights = g.DequantizeLinear(
        g.parameter(_levels(shape, 8), "W", "weights"),
        g.parameter(_powers_of_two(blocks), "float32", "scale"),
        g.parameter(_levels(blocks, 3), "W", "zero_point") if zero_point else None,
        axis=axis,
        block_size=block,
    )
    if layer == "Gather":
        return g.Gather(weights, g.input(values.uniform((rows,), 0, 4), "int64"))
    return g.node(layer, g.input(values.whole((rows, shape[0]), -1, 1), "float32"), weights)


@lazy()
def _spanning_255_steps(draw: Draw, shape: Shape) -> Array:
    """The dynamic scale is then a power of two, and no element lies on a tie."""
    steps = draw.random.integers(shape, -99, 154) + draw.random.uniform(shape, -0.4, 0.4)
    steps.flat[:2] = -100, 155
    return draw.array(steps / 64)


def _dynamic_projection(g: Builder, shape: Shape, scales: Shape, zero: int | None = 0) -> Tensor:
    """A linear layer as dynamic quantization writes it."""
    symbols = ("batch", "length")[: len(shape) - 1]
    x = g.input(_spanning_255_steps(shape).named(*symbols, None), "float32")
    levels, scale, zero_point = g.node_with_outputs(3, "DynamicQuantizeLinear", x)
    kernel = g.parameter(_levels((shape[-1], 8), WEIGHT_REACH), "W", "weights")
    kernel_zero = None if zero is None else g.parameter(_level(zero), "W", "zero_point")
    product = g.Cast(g.MatMulInteger(levels, kernel, zero_point, kernel_zero), to="float32")
    return product * (scale * values.uniform(scales, 0.005, 0.02))


@pattern(
    "DynamicQuantizedMatMul",
    {"W": ("int8", "uint8")},
    versions=VERSIONS,
    scales=("tensor", "column", "row"),
    bias=("vector", "nothing", "column", "matrix"),
    zero=(0, 5, None),
    rank=(3, 2),
)
def dynamic_quantized_mat_mul(
    g: Builder, scales: str, bias: str, zero: int | None, rank: int
) -> Tensor:
    shapes = {"tensor": (), "column": (8,), "row": (8, 1)}
    y = _dynamic_projection(g, (2, 8, 4)[-rank:], shapes[scales], zero)
    biases = {"vector": (8,), "column": (8, 1), "matrix": (8, 8)}
    return y if bias == "nothing" else y + parts.weights(*biases[bias])


@pattern(
    "QuantizedHeadReshape",
    {"W": ("int8", "uint8")},
    versions=VERSIONS,
    sizes=("computed", "copied", "inferred"),
    heads=("query", "key"),
    batch=(2, 1),
)
def quantized_head_reshape(g: Builder, sizes: str, heads: str, batch: int) -> Tensor:
    """A quantized BERT's projection, split into heads. Fused, it must keep a known shape."""
    y = _dynamic_projection(g, (batch, 3, 8), ()) + parts.weights(8)
    if sizes == "computed":
        leading = [parts.dimension(g, y, axis) for axis in (0, 1)]
        y = g.Reshape(y, g.Concat(*leading, [2], [4], axis=0))
    else:
        y = g.Reshape(y, [0, 0, 2, 4] if sizes == "copied" else [0, -1, 2, 4])
    return g.Transpose(y, perm=[0, 2, 1, 3] if heads == "query" else [0, 2, 3, 1])
