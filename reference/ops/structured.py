"""Operators that fill a tensor with a pattern: OneHot, EyeLike and Range."""

from __future__ import annotations

import math

import numpy as np

from onnx_conformance.ir.types import BY_DTYPE
from onnx_conformance.ir.values import Array
from onnx_conformance.reference import (
    implements,
    limit_size,
    require,
    unanswerable_if,
    unspecified_if,
)
from onnx_conformance.reference.bounds.answers import Bounded
from onnx_conformance.reference.bounds.numerics import epsilon, is_float, is_whole, widen, within
from onnx_conformance.reference.parts.axes import normal_axis
from onnx_conformance.reference.parts.operands import element_coded, scalar


@implements("OneHot", versions=[9])
def one_hot_from_the_front(indices: Array, depth: Array, values: Array, *, axis: int) -> Array:
    unspecified_if(
        np.any(indices < 0), "The text both forbids negative indices and turns them off."
    )
    return _marked(_whole(indices), _depth(depth), values, axis)


def _whole(numbers: Array) -> Array:
    unanswerable_if(
        is_float(numbers) and not np.all(np.abs(widen(numbers)) < 2.0**63),
        "A float outside the range of int64 cannot be cast to it.",
    )
    return numbers.astype(np.int64)


def _depth(depth: Array) -> int:
    require(depth.size == 1 and depth.ndim <= 1, "depth must be a single value")
    require(depth.item() >= 0, "depth is negative")
    unspecified_if(depth.item() < 1, "The text has no depth of 0.")
    return int(_whole(depth).item() if is_float(depth) else depth.item())


def _marked(indices: Array, depth: int, values: Array, axis: int) -> Array:
    unspecified_if(
        not indices.ndim, "The text allows scalar indices, but shape inference refuses them."
    )
    limit_size([*indices.shape, depth])
    require(values.shape == (2,), "values must be [off_value, on_value]")
    axis = normal_axis(axis, indices.ndim + 1)
    is_on = indices[..., None] == np.arange(depth)
    return np.moveaxis(values[is_on.astype(np.int64)], -1, axis)


@implements("OneHot", versions=[11, 28])
def one_hot(indices: Array, depth: Array, values: Array, *, axis: int) -> Array:
    whole, classes = _whole(indices), _depth(depth)
    limit_size([classes])
    if indices.dtype.kind != "u":
        whole = np.where(whole < 0, whole + classes, whole)
    return _marked(whole, classes, values, axis)


@implements("EyeLike", versions=[9, 22])
def eye_like(data: Array, *, k: int, dtype: int | None = None) -> Array:
    require(data.ndim == 2, "the input must have rank 2")
    rows, columns = np.indices(data.shape)
    return np.asarray(columns - rows == k).astype(
        data.dtype if dtype is None else element_coded(dtype).dtype
    )


@implements("Range", versions=[11, 27])
def range_(start: Array, limit: Array, delta: Array, *, stash_type: int = 1) -> Array | Bounded:
    begin, end, stride = scalar(start, "start"), scalar(limit, "limit"), scalar(delta, "delta")
    require(stride != 0, "with a delta of 0, the number of elements has no value")
    if not is_float(start):
        least, greatest = BY_DTYPE[start.dtype].limits
        unspecified_if(
            not least <= end - begin <= greatest, "The function body overflows in limit - start."
        )
        limit_size([(end - begin) // stride])
        return np.array(range(begin, end, stride), start.dtype)

    quotient = (float(end) - float(begin)) / float(stride)
    require(math.isfinite(quotient), "the number of elements is not finite")
    limit_size([math.ceil(quotient)])
    steps = np.arange(max(math.ceil(quotient), 0))
    first, step = widen(start).reshape(()), widen(delta).reshape(())
    # The function body adds `delta` again and again, so each step may round.
    inner = start.dtype if start.dtype.itemsize >= 4 else element_coded(stash_type).dtype
    require(BY_DTYPE[inner].family == "float", "stash_type is not a float type")
    magnitude = np.abs(first) + steps * np.abs(step)
    error = steps * epsilon(inner) * magnitude
    if is_whole(start) and is_whole(delta):
        error = np.where(magnitude <= 2 / epsilon(inner), 0, error)
    return within(first + steps * step, start.dtype, error)
