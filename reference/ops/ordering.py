"""Operators that find the largest or smallest elements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from onnx_conformance.ir.values import Array
from onnx_conformance.reference import implements, require
from onnx_conformance.reference.bounds.accumulation import computable
from onnx_conformance.reference.bounds.answers import Answer, Judged
from onnx_conformance.reference.parts.axes import normal_axis


@implements("ArgMax", versions=[1, 11, 12, 13])
def arg_max(data: Array, *, axis: int, keepdims: int, select_last_index: int = 0) -> Array:
    return _position_of_least(_reversed_order(data), axis, keepdims, select_last_index)


@implements("ArgMin", versions=[1, 11, 12, 13])
def arg_min(data: Array, *, axis: int, keepdims: int, select_last_index: int = 0) -> Array:
    return _position_of_least(computable(data), axis, keepdims, select_last_index)


def _reversed_order(data: Array) -> Array:
    """Keys that sort the other way round. Unlike negation, `~` cannot overflow."""
    keys = computable(data)
    return -keys if keys.dtype.kind == "f" else ~keys


def _position_of_least(keys: Array, axis: int, keepdims: int, last: int) -> Array:
    axis = normal_axis(axis, keys.ndim)
    require(keys.shape[axis] > 0, "an empty axis has no element to select")
    found = (np.flip(keys, axis) if last else keys).argmin(axis, keepdims=bool(keepdims))
    return np.asarray(keys.shape[axis] - 1 - found if last else found, np.int64)


@implements("TopK", versions=[1, 10, 11, 24])
def top_k(
    x: Array, k: Array, *, axis: int, largest: int = 1, sorted: int = 1
) -> tuple[Answer, Answer]:
    axis = normal_axis(axis, x.ndim)
    require(k.size == 1, "K must hold a single value")
    count = int(k.item())
    require(0 <= count <= x.shape[axis], f"the axis does not have {count} elements")
    order = np.argsort(_reversed_order(x) if largest else computable(x), axis, kind="stable")
    indices = order.take(np.arange(count), axis).astype(np.int64)
    if sorted or count <= 1:
        return np.take_along_axis(x, indices, axis), indices
    return _in_any_order(x, indices, axis)


def _in_any_order(x: Array, indices: Array, axis: int) -> tuple[Judged, Judged]:
    top = np.take_along_axis(x, indices, axis)

    def set_fault(actual: Array, expected: Array) -> str | None:
        found, wanted = np.sort(computable(actual), axis), np.sort(computable(expected), axis)
        differing = np.argwhere((found != wanted) & ~(np.isnan(found) & np.isnan(wanted)))
        if not len(differing):
            return None
        at = tuple(differing[0].tolist())
        return f"once sorted, element {list(at)} is {found[at]}, expected {wanted[at]}"

    def indices_fault(actual: Array, outputs: Sequence[Any]) -> str | None:
        if fault := set_fault(actual, indices):
            return fault
        # In a larger graph, the model's other outputs need not be this node's values.
        if len(outputs) != 2 or outputs[1] is not actual or np.shape(outputs[0]) != top.shape:
            return None
        pointed_at = computable(np.take_along_axis(x, actual, axis))
        paired = np.array_equal(pointed_at, computable(outputs[0]), equal_nan=True)
        return None if paired else "the indices are not in the order of the values"

    return (
        Judged(top, "in any order", lambda actual, _: set_fault(actual, top)),
        Judged(indices, "in the order of the values", indices_fault),
    )
