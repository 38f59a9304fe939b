"""The Gather and Scatter operators."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from onnx_conformance.ir.schemas import OpVersion
from onnx_conformance.ir.values import Array, Shape
from onnx_conformance.reference import implements, require, unanswerable_if, unspecified_if
from onnx_conformance.reference.bounds.accumulation import computable, within_product
from onnx_conformance.reference.bounds.answers import Bounded
from onnx_conformance.reference.bounds.numerics import (
    DIVISION_ULPS,
    is_float,
    sum_error,
    ulp,
    with_either_zero,
    within,
    within_sum,
)
from onnx_conformance.reference.parts.axes import normal_axis
from onnx_conformance.reference.parts.gaps import in_integers, note_nan_order

# The first version of ScatterElements and ScatterND that has each reduction.
_REDUCTION_SINCE = {"none": 9, "add": 16, "mul": 16, "max": 18, "min": 18, "mean": 29}


def _from_the_front(indices: Array, size: int) -> Array:
    indices = indices.astype(np.int64)
    require(np.all((-size <= indices) & (indices < size)), "an index is out of bounds")
    return np.where(indices < 0, indices + size, indices)


def _element_positions(shape: Shape, indices: Array, axis: int) -> Array:
    """The flat position that each entry addresses: its own coordinate, but for `axis`."""
    require(indices.ndim == len(shape), "data and indices must have the same rank")
    axis = normal_axis(axis, len(shape))
    positions = np.zeros(indices.shape, np.int64)
    coordinates: tuple[Array, ...] = np.indices(indices.shape, sparse=True)
    for dimension, (size, own) in enumerate(zip(shape, coordinates, strict=True)):
        require(dimension == axis or own.size <= size, "indices are larger than the data")
        positions = positions * size + (
            _from_the_front(indices, size) if dimension == axis else own
        )
    return positions


def _slice_positions(shape: Shape, indices: Array, batch_dims: int = 0) -> Array:
    """The flat positions of the slice that each index tuple addresses."""
    require(0 <= batch_dims < min(indices.ndim, len(shape)), "batch_dims must be below both ranks")
    require(indices.shape[:batch_dims] == shape[:batch_dims], "the batch dimensions differ")
    addressed = batch_dims + indices.shape[-1]
    require(addressed <= len(shape), "an index tuple is longer than the data's rank")
    tuples, trailing = indices.shape[:-1], shape[addressed:]
    batches = np.indices(tuples, sparse=True)
    starts = np.zeros(tuples, np.int64)
    for dimension, size in enumerate(shape[:addressed]):
        if dimension < batch_dims:
            starts = starts * size + batches[dimension]
        else:
            starts = starts * size + _from_the_front(indices[..., dimension - batch_dims], size)
    length = math.prod(trailing)
    return np.add.outer(starts * length, np.arange(length)).reshape(tuples + trailing)


def _note_negative(indices: Array, op: OpVersion) -> None:
    unspecified_if(
        op.version < 11 and np.any(indices < 0), "Only version 11 says what a negative index means."
    )


def _taken(data: Array, positions: Array) -> Array:
    return data.ravel()[positions.ravel()].reshape(positions.shape)


@implements("Gather", versions=[1, 11, 13])
def gather(data: Array, indices: Array, *, axis: int, op: OpVersion) -> Array:
    axis = normal_axis(axis, data.ndim)
    slices = data.take(_from_the_front(indices.ravel(), data.shape[axis]), axis)
    _note_negative(indices, op)
    return slices.reshape(data.shape[:axis] + indices.shape + data.shape[axis + 1 :])


@implements("GatherElements", versions=[11, 13])
def gather_elements(data: Array, indices: Array, *, axis: int) -> Array:
    return _taken(data, _element_positions(data.shape, indices, axis))


@implements("GatherND", versions=[11, 12, 13, 29])
def gather_nd(data: Array, indices: Array, *, batch_dims: int = 0) -> Array:
    positions = _slice_positions(data.shape, indices, batch_dims)
    require(indices.shape[-1] >= 1, "an index tuple cannot be empty")
    return _taken(data, positions)


@implements("Scatter", versions=[9, 11])
@implements("ScatterElements", versions=[11, 13, 16, 18, 29])
def scatter_elements(
    data: Array,
    indices: Array,
    updates: Array,
    *,
    axis: int,
    reduction: str = "none",
    op: OpVersion,
) -> Array | Bounded:
    positions = _element_positions(data.shape, indices, axis)
    _note_negative(indices, op)
    return _scattered(data, positions, updates, reduction, op.version)


@implements("ScatterND", versions=[11, 13, 16, 18, 29])
def scatter_nd(
    data: Array, indices: Array, updates: Array, *, reduction: str = "none", op: OpVersion
) -> Array | Bounded:
    positions = _slice_positions(data.shape, indices)
    unspecified_if(
        op.version < 29 and not indices.shape[-1], "Only version 29 says that a tuple may be empty."
    )
    return _scattered(data, positions, updates, reduction, op.version)


def _scattered(
    data: Array, positions: Array, updates: Array, reduction: str, version: int
) -> Array | Bounded:
    require(updates.shape == positions.shape, f"updates must have shape {list(positions.shape)}")
    require(version >= _REDUCTION_SINCE.get(reduction, math.inf), f"no reduction {reduction}")
    hits = np.bincount(positions.ravel(), minlength=data.size).reshape(data.shape)
    if reduction == "none":
        unspecified_if(np.any(hits > 1), "Of two updates to one element, either may come last.")
        output = data.copy()
        output.reshape(-1)[positions.ravel()] = updates.ravel()
        return output

    def folded(combine: np.ufunc, start: Array, terms: Array) -> Array:
        output = start.copy()
        combine.at(output.reshape(-1), positions.ravel(), terms.ravel())
        return output

    start, terms, dtype = computable(data), computable(updates), data.dtype
    unanswerable_if(dtype.kind == "O", "The text does not reduce strings.")
    unspecified_if(dtype.kind == "b", "The text does not reduce booleans.")
    if reduction in ("max", "min"):
        unspecified_if(dtype.kind == "c", "Complex numbers have no order.")
        note_nan_order(updates, _taken(data, positions))
        extreme = np.maximum if reduction == "max" else np.minimum
        return with_either_zero(folded(extreme, start, terms).astype(dtype))
    if reduction == "mul" and is_float(data):
        return within_product(partial(folded, np.multiply), hits, data, updates)
    if not is_float(data):
        if reduction in ("add", "mul"):
            combine = np.add if reduction == "add" else np.multiply
            return in_integers(partial(folded, combine), start, terms)
        require(dtype.kind in "iu", "the mean needs integers or floats")
        total = folded(np.add, start.astype(object), terms.astype(object))
        return np.asarray(total // (hits + 1).astype(object)).astype(dtype)

    total = folded(np.add, start, terms)
    magnitude = np.where(hits, folded(np.add, np.abs(start), np.abs(terms)), 0)
    if reduction == "add":
        return within_sum(total, dtype, hits, magnitude, data, updates)
    mean = total / (hits + 1)
    error = sum_error(hits, magnitude, dtype) / (hits + 1) + DIVISION_ULPS * ulp(mean, dtype)
    return within(mean, dtype, np.where(hits, error, 0))


@implements("TensorScatter", versions=[24])
def tensor_scatter(
    past_cache: Array, update: Array, write_indices: Array | None = None, *, axis: int, mode: str
) -> Array:
    axis = normal_axis(axis, past_cache.ndim)
    require(axis != 0, "the axis cannot be the batch dimension")
    require(mode in ("linear", "circular"), f"there is no mode {mode}")
    require(update.ndim == past_cache.ndim, "the update must have the cache's rank")
    present = past_cache.copy()
    cache, new = np.moveaxis(present, axis, 1), np.moveaxis(update, axis, 1)
    (batch, capacity), length = cache.shape[:2], new.shape[1]
    require(new.shape == (batch, length, *cache.shape[2:]), "the shapes differ on another axis")
    require(length <= capacity, "the update is longer than the cache")
    starts = np.zeros(batch, np.int64) if write_indices is None else write_indices
    require(starts.shape == (batch,), "each sample needs one write index")
    if mode == "linear":
        require(np.all((starts >= 0) & (starts <= capacity - length)), "the update does not fit")
    unspecified_if(np.any(starts < 0), "The text does not mention negative write indices.")
    slots = (starts[:, None] % max(capacity, 1) + np.arange(length)) % max(capacity, 1)
    cache[np.arange(batch)[:, None], slots] = new
    return present
