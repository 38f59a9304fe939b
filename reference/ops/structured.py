"""Operators that fill a tensor with a pattern: OneHot, EyeLike and Range."""

from __future__ import annotations

import math

import numpy as np

from onnx_conformance.ir.types import BY_CODE
from onnx_conformance.ir.values import Array
from onnx_conformance.reference import implements, require
from onnx_conformance.reference.bounds.answers import Bounded
from onnx_conformance.reference.bounds.numerics import epsilon, is_float, is_whole, widen, within
from onnx_conformance.reference.parts.axes import normal_axis


@implements("OneHot", versions=[9])
def one_hot_from_the_front(indices: Array, depth: Array, values: Array, *, axis: int) -> Array:
    require(depth.size == 1 and depth.ndim <= 1, "depth must be a single value")
    require(depth.item() >= 0, "depth is negative")
    require(values.shape == (2,), "values must be [off_value, on_value]")
    axis = normal_axis(axis, indices.ndim + 1)
    is_on = indices.astype(np.int64)[..., None] == np.arange(int(depth.item()))
    return np.moveaxis(values[is_on.astype(np.int64)], -1, axis)


@implements("OneHot", versions=[11, 28])
def one_hot(indices: Array, depth: Array, values: Array, *, axis: int) -> Array:
    require(depth.size == 1, "depth must be a single value")
    if indices.dtype.kind != "u":
        whole = indices.astype(np.int64)
        indices = np.where(whole < 0, whole + int(depth.item()), whole)
    return one_hot_from_the_front(indices, depth, values, axis=axis)


@implements("EyeLike", versions=[9, 22])
def eye_like(data: Array, *, k: int, dtype: int | None = None) -> Array:
    require(data.ndim == 2, "the input must have rank 2")
    rows, columns = np.indices(data.shape)
    return np.asarray(columns - rows == k).astype(
        data.dtype if dtype is None else BY_CODE[dtype].dtype
    )


@implements("Range", versions=[11, 27])
def range_(start: Array, limit: Array, delta: Array, *, stash_type: int = 1) -> Array | Bounded:
    require(start.size == limit.size == delta.size == 1, "the inputs must be scalars")
    require(delta.item() != 0, "with a delta of 0, the number of elements has no value")
    if not is_float(start):
        return np.array(range(start.item(), limit.item(), delta.item()), start.dtype)

    quotient = (float(limit.item()) - float(start.item())) / float(delta.item())
    require(math.isfinite(quotient), "the number of elements is not finite")
    steps = np.arange(max(math.ceil(quotient), 0))
    first, step = widen(start).reshape(()), widen(delta).reshape(())
    # The function body adds `delta` again and again, so each step may round.
    inner = start.dtype if start.dtype.itemsize >= 4 else BY_CODE[stash_type].dtype
    magnitude = np.abs(first) + steps * np.abs(step)
    error = steps * epsilon(inner) * magnitude
    if is_whole(start) and is_whole(delta):
        error = np.where(magnitude <= 2 / epsilon(inner), 0, error)
    return within(first + steps * step, start.dtype, error)
