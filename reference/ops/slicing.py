"""Operators that cut tensors, join them or extend their edges."""

from __future__ import annotations

from itertools import accumulate, pairwise

import numpy as np

from onnx_conformance.ir.values import Array
from onnx_conformance.reference import Context, Invalid, implements, require
from onnx_conformance.reference.parts.axes import normal_axes, normal_axis


@implements("Slice", versions=[1, 10, 11, 13])
def slice_(
    data: Array, starts: Array, ends: Array, axes: Array | None = None, steps: Array | None = None
) -> Array:
    chosen = normal_axes(range(len(starts)) if axes is None else axes, data.ndim)
    strides = [1] * len(starts) if steps is None else steps.tolist()
    require(len(starts) == len(ends) == len(chosen) == len(strides), "the lists differ in length")
    for axis, start, end, step in zip(chosen, starts.tolist(), ends.tolist(), strides, strict=True):
        kept = _slice_positions(data.shape[axis], start, end, step)
        data = data.take(np.array(kept, np.int64), axis)
    return data


def _slice_positions(size: int, start: int, end: int, step: int) -> range:
    require(step != 0, "a step cannot be 0")
    start += size if start < 0 else 0
    end += size if end < 0 else 0
    if step > 0:
        return range(_clamp(start, 0, size), _clamp(end, 0, size), step)
    return range(_clamp(start, 0, size - 1), _clamp(end, -1, size - 1), step)


def _clamp(number: int, low: int, high: int) -> int:
    return min(max(number, low), high)


@implements("Concat", versions=[1, 4, 11, 13])
def concat(*inputs: Array, axis: int = 1) -> Array:
    axis = normal_axis(axis, inputs[0].ndim)
    others = {(it.ndim, it.shape[:axis], it.shape[axis + 1 :]) for it in inputs}
    require(len(others) == 1, "the inputs differ on another axis")
    return np.concatenate(inputs, axis)


@implements("Split", versions=[1, 2, 11, 13])
def split_evenly(
    data: Array, split: Array | None = None, *, axis: int = 0, context: Context
) -> list[Array]:
    if split is not None:
        return cut(data, axis, [int(length) for length in split])
    size = data.shape[normal_axis(axis, data.ndim)]
    return cut(data, axis, [size // context.outputs] * context.outputs)


@implements("Split", versions=[18])
def split_with_smaller_last(
    data: Array, split: Array | None = None, *, axis: int, num_outputs: int | None = None
) -> list[Array]:
    if split is not None and num_outputs is None:
        return cut(data, axis, split.tolist())
    if split is None and num_outputs is not None:
        size = data.shape[normal_axis(axis, data.ndim)]
        length = -(-size // num_outputs)
        return cut(data, axis, [length] * (num_outputs - 1) + [size - length * (num_outputs - 1)])
    raise Invalid("either split or num_outputs must be given, but not both")


def cut(data: Array, axis: int, lengths: list[int]) -> list[Array]:
    axis = normal_axis(axis, data.ndim)
    require(all(length >= 0 for length in lengths), "a length is negative")
    require(sum(lengths) == data.shape[axis], "the lengths must add up to the axis")
    edges = accumulate(lengths, initial=0)
    return [data.take(np.arange(start, end), axis) for start, end in pairwise(edges)]


@implements("Pad", versions=[1])
def pad_by_paddings(data: Array, paddings: Array, value: Array, *, mode: str) -> Array:
    return pad_with_attribute(data, paddings, value, mode=mode)


@implements("Pad", versions=[2])
def pad_with_attribute(data: Array, pads: Array, value: Array, *, mode: str) -> Array:
    return pad(data, pads, value.astype(data.dtype), mode=mode)


@implements("Pad", versions=[11, 13, 18, 19, 21, 23, 24, 25])
def pad(
    data: Array,
    pads: Array,
    constant_value: Array | None = None,
    axes: Array | None = None,
    *,
    mode: str,
) -> Array:
    chosen = normal_axes(range(data.ndim) if axes is None else axes, data.ndim)
    require(pads.shape == (2 * len(chosen),), "each axis needs two pads")
    if constant_value is None:
        constant_value = np.array("" if data.dtype == object else 0, data.dtype)
    for axis, before, after in zip(chosen, *pads.reshape(2, -1).tolist(), strict=True):
        size = data.shape[axis]
        require(size + before + after >= 0, "more is removed than the axis holds")
        positions = np.arange(-before, size + after)
        if mode == "constant":
            # One slice of the constant is appended, and every position outside reads from it.
            border = (*data.shape[:axis], 1, *data.shape[axis + 1 :])
            data = np.concatenate([data, np.broadcast_to(constant_value.reshape(()), border)], axis)
            sources = np.where((positions >= 0) & (positions < size), positions, size)
        else:
            # Elements that a negative pad removes are not there to be repeated.
            first = max(-before, 0)
            kept = size - first - max(-after, 0)
            require(kept > 0 or not len(positions), "an empty axis has no values to repeat")
            sources = first + _repeated_positions(positions - first, kept, mode)
        data = data.take(sources, axis)
    return data


def _repeated_positions(positions: Array, size: int, mode: str) -> Array:
    if mode == "edge":
        return positions.clip(0, size - 1)
    if mode == "wrap":
        return positions % size
    require(mode == "reflect", f"there is no mode {mode}")
    period = max(2 * (size - 1), 1)
    return np.minimum(positions % period, -positions % period)
