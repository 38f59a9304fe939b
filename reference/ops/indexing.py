"""The Gather and Scatter operators."""

from __future__ import annotations

import math

import numpy as np

from onnx_conformance.ir.schemas import OpVersion
from onnx_conformance.ir.values import Array, Shape
from onnx_conformance.reference import implements, require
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


def _taken(data: Array, positions: Array) -> Array:
    return data.ravel()[positions.ravel()].reshape(positions.shape)


@implements("Gather", versions=[1, 11, 13])
def gather(data: Array, indices: Array, *, axis: int) -> Array:
    axis = normal_axis(axis, data.ndim)
    slices = data.take(_from_the_front(indices.ravel(), data.shape[axis]), axis)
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
    return _scattered(data, positions, updates, reduction, op.version)


@implements("ScatterND", versions=[11, 13, 16, 18, 29])
def scatter_nd(
    data: Array, indices: Array, updates: Array, *, reduction: str = "none", op: OpVersion
) -> Array | Bounded:
    positions = _slice_positions(data.shape, indices)
    return _scattered(data, positions, updates, reduction, op.version)


def _scattered(
    data: Array, positions: Array, updates: Array, reduction: str, version: int
) -> Array | Bounded:
    require(updates.shape == positions.shape, f"updates must have shape {list(positions.shape)}")
    require(version >= _REDUCTION_SINCE.get(reduction, math.inf), f"no reduction {reduction}")
    if reduction == "none":
        output = data.copy()
        output.reshape(-1)[positions.ravel()] = updates.ravel()
        return output

    def folded(combine: np.ufunc, start: Array, terms: Array) -> Array:
        output = start.copy()
        combine.at(output.reshape(-1), positions.ravel(), terms.ravel())
        return output

    start, terms, dtype = computable(data), computable(updates), data.dtype
    if reduction in ("max", "min"):
        extreme = np.maximum if reduction == "max" else np.minimum
        return with_either_zero(folded(extreme, start, terms).astype(dtype))
    hits = np.bincount(positions.ravel(), minlength=data.size).reshape(data.shape)
    if reduction == "mul":
        product = folded(np.multiply, start, terms)
        return within_product(product, dtype, hits, data, updates) if is_float(data) else product
    if not is_float(data):
        if reduction == "add":
            return folded(np.add, start, terms)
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
    slots = (starts[:, None] % max(capacity, 1) + np.arange(length)) % max(capacity, 1)
    cache[np.arange(batch)[:, None], slots] = new
    return present
