"""Operators that find the largest or smallest elements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from onnx_conformance.ir.schemas import OpVersion
from onnx_conformance.ir.values import Array
from onnx_conformance.reference import implements, require, unspecified_if
from onnx_conformance.reference.bounds.accumulation import computable
from onnx_conformance.reference.bounds.answers import Answer, Judged
from onnx_conformance.reference.parts.axes import normal_axis
from onnx_conformance.reference.parts.gaps import note_nan_order
from onnx_conformance.reference.parts.operands import single


@implements("ArgMax", versions=[1, 11, 12, 13])
def arg_max(data: Array, *, op: OpVersion, **attributes: int) -> Array:
    note_nan_order(data)
    return _position_of_least(_reversed_order(data), op.version, **attributes)


@implements("ArgMin", versions=[1, 11, 12, 13])
def arg_min(data: Array, *, op: OpVersion, **attributes: int) -> Array:
    note_nan_order(data)
    return _position_of_least(computable(data), op.version, **attributes)


def _reversed_order(data: Array) -> Array:
    """Keys that sort the other way round. Unlike negation, `~` cannot overflow."""
    keys = computable(data)
    return -keys if keys.dtype.kind == "f" else ~keys


def _position_of_least(
    keys: Array, version: int, *, axis: int, keepdims: int, select_last_index: int = 0
) -> Array:
    axis = normal_axis(axis, keys.ndim)
    require(keys.shape[axis] > 0, "an empty axis has no element to select")
    unspecified_if(
        version == 11 and not keys.size, "Version 11 asks for an input that is not empty."
    )
    first = keys.argmin(axis, keepdims=bool(keepdims))
    last = keys.shape[axis] - 1 - np.flip(keys, axis).argmin(axis, keepdims=bool(keepdims))
    unspecified_if(
        version < 12 and np.any(first != last), "Only version 12 says which of a tie wins."
    )
    return np.asarray(last if select_last_index else first, np.int64)


@implements("TopK", versions=[1, 10, 11, 24])
def top_k(
    x: Array, k: Array, *, axis: int, largest: int = 1, sorted: int = 1, op: OpVersion
) -> tuple[Answer, Answer]:
    axis = normal_axis(axis, x.ndim)
    count = single(k, "K")
    require(op.version == 1 or k.ndim == 1, "K must have rank 1")
    require(0 <= count <= x.shape[axis], f"the axis does not have {count} elements")
    unspecified_if(not count, "The text describes only a positive k.")
    note_nan_order(x)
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
