"""Operators that change a tensor's shape and keep its elements in order, or report the shape."""

from __future__ import annotations

import math

import numpy as np

from onnx_conformance.ir.values import Array, Value
from onnx_conformance.reference import implements, limit_size, require, unspecified_if
from onnx_conformance.reference.parts.axes import normal_axes, normal_axis
from onnx_conformance.reference.parts.operands import vector


@implements("Reshape", versions=[1, 5, 13, 14, 19, 21, 23, 24, 25])
def reshape(data: Array, shape: Array, *, allowzero: int = 0) -> Array:
    sizes = vector(shape, "shape")
    require(all(size >= -1 for size in sizes), "a dimension is below -1")
    require(sizes.count(-1) <= 1, "at most one dimension can be -1")
    if allowzero:
        require(not (0 in sizes and -1 in sizes), "with allowzero, 0 and -1 exclude each other")
    else:
        require(0 not in sizes[data.ndim :], "a 0 has no input dimension to copy")
        sizes = [data.shape[axis] if size == 0 else size for axis, size in enumerate(sizes)]
    if -1 in sizes:
        known = math.prod(size for size in sizes if size != -1)
        unspecified_if(
            not known and not data.size,
            "Any size for the -1 gives the same, zero, number of elements.",
        )
        sizes[sizes.index(-1)] = data.size // known if known else 0
    require(math.prod(sizes) == data.size, "the number of elements differs")
    limit_size(sizes)
    return data.reshape(sizes)


@implements("Flatten", versions=[1, 9, 11, 13, 21, 23, 24, 25])
def flatten(data: Array, *, axis: int) -> Array:
    require(-data.ndim <= axis <= data.ndim, "the axis is outside [-r, r]")
    return data.reshape(math.prod(data.shape[:axis]), math.prod(data.shape[axis:]))


@implements("Squeeze", versions=[1, 11, 13, 21, 23, 24, 25])
def squeeze(data: Array, axes: Array | None = None) -> Array:
    if axes is None:
        return data.reshape([size for size in data.shape if size != 1])
    removed = normal_axes(vector(axes, "axes"), data.ndim)
    unspecified_if(not removed, "An empty list may mean no axis or all.")
    require(all(data.shape[axis] == 1 for axis in removed), "a squeezed axis must have size 1")
    return data.reshape([size for axis, size in enumerate(data.shape) if axis not in removed])


@implements("Unsqueeze", versions=[1, 11, 13, 21, 23, 24, 25])
def unsqueeze(data: Array, axes: Array) -> Array:
    sizes = list(data.shape)
    listed, rank = vector(np.atleast_1d(axes), "axes"), data.ndim + axes.size
    unspecified_if(
        not axes.ndim, "The text asks for a list of axes, and shape inference takes one."
    )
    inserted = sorted(normal_axis(axis, rank) for axis in listed)
    require(len(set(inserted)) == len(inserted), "an axis is repeated")
    for axis in inserted:
        sizes.insert(axis, 1)
    limit_size(sizes)
    return data.reshape(sizes)


@implements("Shape", versions=[1, 13, 15, 19, 21, 23, 24, 25])
def shape_of(data: Array, *, start: int = 0, end: int | None = None) -> Array:
    # A Python slice counts from the back and clamps just as the specification does.
    return np.array(data.shape[start:end], np.int64)


@implements("Size", versions=[1, 13, 19, 21, 23, 24, 25])
def size_of(data: Array) -> Array:
    return np.array(data.size, np.int64)


@implements("Identity", versions=[1, 13, 14, 16, 19, 21, 23, 24, 25])
def identity(value: Value) -> Value:
    return value
