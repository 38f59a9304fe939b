"""Operators that cut tensors, join them or extend their edges."""

from __future__ import annotations

from itertools import accumulate, pairwise

import numpy as np

from onnx_conformance.ir.schemas import OpVersion
from onnx_conformance.ir.values import Array, type_of
from onnx_conformance.reference import (
    Context,
    Invalid,
    implements,
    limit_size,
    require,
    unanswerable_if,
    unspecified_if,
)
from onnx_conformance.reference.parts.axes import normal_axes, normal_axis
from onnx_conformance.reference.parts.operands import scalar, vector


@implements("Slice", versions=[1, 10, 11, 13])
def slice_(
    data: Array,
    starts: Array,
    ends: Array,
    axes: Array | None = None,
    steps: Array | None = None,
    *,
    op: OpVersion,
) -> Array:
    firsts, lasts = vector(starts, "starts"), vector(ends, "ends")
    listed = range(len(firsts)) if axes is None else vector(axes, "axes")
    strides = [1] * len(firsts) if steps is None else vector(steps, "steps")
    require(len(firsts) == len(lasts) == len(listed) == len(strides), "the lists differ in length")
    unspecified_if(
        op.version < 11 and min(listed, default=0) < 0,
        "Only version 11 says what a negative axis means.",
    )
    chosen = normal_axes(listed, data.ndim)
    for axis, start, end, step in zip(chosen, firsts, lasts, strides, strict=True):
        size = data.shape[axis]
        unspecified_if(
            step < 0 and end >= 2**31 - 1 and op.version < 11,
            "INT_MAX is said to slice to the end, whatever the direction.",
        )
        unspecified_if(
            step < 0 and start < -size < 0 and op.version < 13,
            "Only version 13 says that a backward start before the first element is clamped to 0.",
        )
        data = data.take(np.array(_slice_positions(size, start, end, step), np.int64), axis)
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
        lengths = vector(split, "split")
        require(all(length % 1 == 0 for length in lengths), "a length is not a whole number")
        return cut(data, axis, [int(length) for length in lengths])
    size = data.shape[normal_axis(axis, data.ndim)]
    return cut(data, axis, [size // context.outputs] * context.outputs)


@implements("Split", versions=[18])
def split_with_smaller_last(
    data: Array,
    split: Array | None = None,
    *,
    axis: int,
    num_outputs: int | None = None,
    context: Context,
) -> list[Array]:
    if split is not None and num_outputs is None:
        return cut(data, axis, vector(split, "split"))
    if split is None and num_outputs is not None:
        require(num_outputs == context.outputs, "num_outputs is not the number of outputs")
        size = data.shape[normal_axis(axis, data.ndim)]
        length = -(-size // num_outputs)
        last = size - length * (num_outputs - 1)
        unanswerable_if(size and last <= 0, "No equal parts leave a smaller last one.")
        return cut(data, axis, [length] * (num_outputs - 1) + [last])
    raise Invalid("either split or num_outputs must be given, but not both")


def cut(data: Array, axis: int, lengths: list[int]) -> list[Array]:
    axis = normal_axis(axis, data.ndim)
    require(all(length >= 0 for length in lengths), "a length is negative")
    require(sum(lengths) == data.shape[axis], "the lengths must add up to the axis")
    edges = accumulate(lengths, initial=0)
    return [data.take(np.arange(start, end), axis) for start, end in pairwise(edges)]


@implements("Pad", versions=[1])
def pad_by_paddings(
    data: Array, paddings: Array, value: Array, *, mode: str, op: OpVersion
) -> Array:
    padded = pad_with_attribute(data, paddings, value, mode=mode, op=op)
    unspecified_if(
        paddings.tolist() != [*paddings[0::2], *paddings[1::2]],
        "The attribute's text and the example order `paddings` differently.",
    )
    unspecified_if(np.any(paddings < 0), "Only version 2 says what a negative pad means.")
    return padded


@implements("Pad", versions=[2])
def pad_with_attribute(
    data: Array, pads: Array, value: Array, *, mode: str, op: OpVersion
) -> Array:
    return pad(data, pads, value.astype(data.dtype), mode=mode, op=op)


@implements("Pad", versions=[11, 13, 18, 19, 21, 23, 24, 25])
def pad(
    data: Array,
    pads: Array,
    constant_value: Array | None = None,
    axes: Array | None = None,
    *,
    mode: str,
    op: OpVersion,
) -> Array:
    is_mode = mode in ("constant", "reflect", "edge") or (mode == "wrap" and op.version >= 19)
    require(is_mode, f"there is no mode {mode}")
    chosen = normal_axes(range(data.ndim) if axes is None else vector(axes, "axes"), data.ndim)
    require(pads.shape == (2 * len(chosen),), "each axis needs two pads")
    if constant_value is None:
        has_no_zero = type_of(data) == "float8e8m0"
        unspecified_if(mode == "constant" and has_no_zero, "The type has no 0 to pad with.")
        constant_value = np.array("" if data.dtype == object else 0, data.dtype)
    scalar(constant_value, "constant_value")
    for axis, before, after in zip(chosen, *pads.reshape(2, -1).tolist(), strict=True):
        size = data.shape[axis]
        require(size + before + after >= 0, "more is removed than the axis holds")
        unspecified_if(min(before, after) < -size, "The text removes only what the axis holds.")
        limit_size([*data.shape[:axis], size + abs(before) + abs(after), *data.shape[axis + 1 :]])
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
            # The example in versions 11 to 18 reflects beyond the axis. No other text does.
            unspecified_if(
                mode == "reflect" and max(before, after) >= kept > 0 and not 11 <= op.version <= 18,
                "The text does not reflect more than once.",
            )
            sources = first + _repeated_positions(positions - first, kept, mode)
        data = data.take(sources, axis)
    return data


def _repeated_positions(positions: Array, size: int, mode: str) -> Array:
    if mode == "edge":
        return positions.clip(0, size - 1)
    if mode == "wrap":
        return positions % size
    period = max(2 * (size - 1), 1)
    return np.minimum(positions % period, -positions % period)
