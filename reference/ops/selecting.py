"""Operators that keep some elements of a tensor, by their value or by their place."""

from __future__ import annotations

import math

import numpy as np

from onnx_conformance.ir.values import Array, Shape
from onnx_conformance.reference import implements, require, unspecified_if
from onnx_conformance.reference.bounds.accumulation import computable
from onnx_conformance.reference.parts.axes import normal_axes, normal_axis
from onnx_conformance.reference.parts.gaps import NO_ZERO_STRING, note_nan_order
from onnx_conformance.reference.parts.operands import checked_shape, scalar


def _zeros(shape: Shape, like: Array) -> Array:
    return np.full(shape, "" if like.dtype == object else 0, like.dtype)


@implements("Compress", versions=[9, 11, 28])
def compress(data: Array, condition: Array, *, axis: int | None = None) -> Array:
    require(condition.ndim == 1, "the condition must have rank 1")
    if axis is None:
        data, axis = data.ravel(), 0
    axis = normal_axis(axis, data.ndim)
    kept = np.flatnonzero(condition)
    require(np.all(kept < data.shape[axis]), "the condition selects beyond the axis")
    return data.take(kept, axis)


@implements("NonZero", versions=[9, 13])
def non_zero(x: Array) -> Array:
    found = np.flatnonzero(x != _zeros((), x))
    if x.ndim == 0:
        return np.zeros((0, len(found)), np.int64)
    return np.array(np.unravel_index(found, x.shape), np.int64)


@implements("Unique", versions=[11, 28])
def unique(x: Array, *, sorted: int, axis: int | None = None) -> tuple[Array, ...]:
    if axis is None:
        x, axis = x.ravel(), 0
    axis = normal_axis(axis, x.ndim)
    note_nan_order(x)
    # Each element becomes its rank among all, so that slices of any type compare as integers.
    slices = np.moveaxis(x, axis, 0)
    _, ranks = np.unique(computable(slices).ravel(), return_inverse=True)
    rows = ranks.reshape(len(slices), math.prod(slices.shape[1:]))
    _, first, inverse, counts = np.unique(
        rows, return_index=True, return_inverse=True, return_counts=True, axis=0
    )
    if not sorted:
        order = np.argsort(first)
        first, inverse, counts = first[order], np.argsort(order)[inverse], counts[order]
    return x.take(first, axis), *(it.ravel().astype(np.int64) for it in (first, inverse, counts))


@implements("Trilu", versions=[14])
def trilu(data: Array, k: Array | None = None, *, upper: int) -> Array:
    require(data.ndim >= 2, "the input must have rank 2 or higher")
    chosen = 0 if k is None else scalar(k, "k")
    rows, columns = np.indices(data.shape[-2:])
    kept = columns - rows >= chosen if upper else columns - rows <= chosen
    unspecified_if(data.dtype == object and data.size and not kept.all(), NO_ZERO_STRING)
    return np.where(kept, data, _zeros((), data))


@implements("ReverseSequence", versions=[10, 28])
def reverse_sequence(
    data: Array, sequence_lens: Array, *, batch_axis: int, time_axis: int
) -> Array:
    require(data.ndim >= 2, "the input must have rank 2 or higher")
    require({batch_axis, time_axis} == {0, 1}, "one axis must be 0, and the other 1")
    by_batch = data.swapaxes(0, batch_axis)
    batch, steps = by_batch.shape[:2]
    require(sequence_lens.shape == (batch,), "each sequence needs one length")
    require(np.all((sequence_lens >= 0) & (sequence_lens <= steps)), "a length is out of range")
    lengths, times = sequence_lens[:, None], np.arange(steps)
    sources = np.where(times < lengths, lengths - 1 - times, times)
    return by_batch[np.arange(batch)[:, None], sources].swapaxes(0, batch_axis)


@implements("CenterCropPad", versions=[18])
def center_crop_pad(data: Array, shape: Array, *, axes: list[int] | None = None) -> Array:
    chosen = normal_axes(range(data.ndim) if axes is None else axes, data.ndim)
    require(shape.shape == (len(chosen),), "each axis needs one size")
    wanted = dict(enumerate(data.shape)) | dict(zip(chosen, shape.tolist(), strict=True))
    output = _zeros(tuple(checked_shape(list(wanted.values()), "shape")), data)
    common = np.minimum(data.shape, output.shape).tolist()
    unspecified_if(data.dtype == object and output.size > math.prod(common), NO_ZERO_STRING)
    output[_centre(output.shape, common)] = data[_centre(data.shape, common)]
    return output


def _centre(shape: Shape, window: list[int]) -> tuple[slice, ...]:
    """Where an odd number of elements is left over, the further one is on the right."""
    pairs = zip(shape, window, strict=True)
    return tuple(slice((size - kept) // 2, (size - kept) // 2 + kept) for size, kept in pairs)
