"""Shapes that are computed in the graph, which optimizers fold where they know the sizes."""

from __future__ import annotations

import numpy as np

from onnx_conformance.generators.data import values
from onnx_conformance.generators.patterns import parts
from onnx_conformance.generators.patterns.builder import Builder, Tensor
from onnx_conformance.generators.patterns.family import MOVABLE, pattern
from onnx_conformance.ir.values import Shape


def _tokens(
    g: Builder, shape: Shape = (2, 3, 8), names: tuple[str, str] = ("batch", "length")
) -> Tensor:
    return g.input(values.distinct(shape).named(*names, None))


@pattern(
    "ShapeIntoReshape",
    MOVABLE,
    sizes=("kept", "swapped", "inferred", "multiplied", "sliced", "of_other", "from_back"),
    shape=((2, 3, 8), (1, 1, 8)),
)
def shape_into_reshape(g: Builder, sizes: str, shape: Shape) -> Tensor:
    """A size may become a 0 only if it is read from the same axis of the same tensor."""
    x = source = _tokens(g, shape)
    if sizes == "of_other":
        source = _tokens(g, (shape[1], shape[0], 8), ("length", "batch"))
    if sizes == "sliced":
        leading = [parts.sliced(g, g.Shape(x), 0, 0, 2)]
    else:
        axes = {"swapped": (1, 0), "from_back": (-3, -2), "inferred": (0,)}.get(sizes, (0, 1))
        leading = [parts.dimension(g, source, axis) for axis in axes]
    if sizes == "multiplied":
        leading = [leading[0] * leading[1]]
    return g.Reshape(x, g.Concat(*leading, [-1] if sizes == "inferred" else [2], [4], axis=0))


@pattern(
    "ShapeOfResult",
    ("float32", "int64"),
    crossed=["first read"],
    first=("Transpose", "Concat", "Slice", "broadcast"),
    read=("whole", "last", "range", "Size"),
)
def shape_of_result(g: Builder, first: str, read: str) -> Tensor:
    """Only the shape of the first node's result is needed, so inference can replace the node."""
    x = g.input(values.moderate((2, 1, 5)).named("batch", "length", None))
    if first == "Transpose":
        y = g.Transpose(x, perm=[2, 0, 1])
    elif first == "Concat":
        y = g.Concat(x, x, axis=-1)
    elif first == "Slice":
        y = parts.sliced(g, x, 2, -1, -9, -2)
    else:
        y = x + g.input((4, 1))
    if read == "range":
        return g.Shape(y, start=-2, end=9)
    if read == "last":
        return g.Gather(g.Shape(y), -1)
    return g.Size(y) if read == "Size" else g.Shape(y)


@pattern(
    "ShapeIntoFill",
    ("float32", "int64"),
    fill=("ConstantOfShape", "Expand", "Expand_with_where", "Range"),
    shape=((2, 3, 8), (1, 1, 8), (2, 0, 8)),
)
def shape_into_fill(g: Builder, fill: str, shape: Shape) -> Tensor:
    """Masks and positions, made in the size of the input."""
    x = g.input(values.moderate(shape).named("batch", "length", None))
    sizes = g.Shape(x)
    if fill == "ConstantOfShape":
        return x + g.Cast(g.ConstantOfShape(sizes, value=np.array([2], np.float32)), to="T")
    if fill == "Range":
        positions = g.Range(0, g.Gather(sizes, 1), 1)
        return x + g.Cast(g.Unsqueeze(positions, axes=[1]), to="T")
    if fill == "Expand_with_where":  # exporters turn a size of -1 into 1 like this
        sizes = g.Concat(parts.sliced(g, sizes, 0, 0, 2), [-1], axis=0)
        sizes = g.Where(g.Equal(sizes, -1), g.parameter(1, "int64"), sizes)
    return g.Expand(g.parameter(values.moderate((8,))), sizes)


@pattern(
    "ShapeIntoSlice",
    MOVABLE,
    end=("half", "rounded_toward_zero", "through_float", "whole"),
    length=(5, 4),
)
def shape_into_slice(g: Builder, end: str, length: int) -> Tensor:
    """Symbolic arithmetic must divide as Div does, toward zero."""
    x = _tokens(g, (2, length, 8))
    size = parts.dimension(g, x, 1)
    if end == "half":
        size = (size + 1) / 2
    elif end == "rounded_toward_zero":
        size = (size - 8) / 2
    elif end == "through_float":
        size = g.Cast(g.Cast(size, to="float32") * 0.7, to="int64")
    return g.Slice(x, [0], size, [1])
