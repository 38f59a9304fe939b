"""Probes: changes to a case that should wake a fault, whatever the generators hold."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
from onnx import NodeProto

from onnx_conformance.ir.types import BY_DTYPE
from onnx_conformance.ir.values import Array
from onnx_conformance.reference.bounds.numerics import is_float

from .calls import Call, Change

AXIS_NAMES = ("axis", "axes")

Probe = Callable[[Call], Call | None]


def on_data(change: Change) -> Probe:
    return lambda call: call.changed(change, call.data)


def with_axes(call: Call, move: Callable[[int], int]) -> Call | None:
    def edit(node: NodeProto) -> None:
        for attribute in node.attribute:
            if attribute.name in AXIS_NAMES:
                attribute.ints[:] = [move(axis) for axis in attribute.ints]
                if attribute.HasField("i"):
                    attribute.i = move(attribute.i)

    def change(axes: Array) -> Array:
        return np.array([move(int(it)) for it in axes.flat], axes.dtype).reshape(axes.shape)

    return call.edited(edit) or call.changed(change, AXIS_NAMES)


def with_negative_axes(call: Call) -> Call | None:
    """Only where the text allows them."""
    schema = call.op.schema
    described = [*schema.attributes.values(), *schema.inputs]
    text = " ".join(it.description for it in described if it.name in AXIS_NAMES).lower()
    ranks = [array.ndim for array in call.tensors(call.data)]
    if not ranks or not ("negative value" in text or "[-r" in text):
        return None
    return with_axes(call, lambda axis: axis - ranks[0] if axis >= 0 else axis)


def with_all_digits(wide: np.dtype, array: Array) -> Array:
    if array.dtype != wide or not array.size:
        return array
    if is_float(array):
        return array * (1 + 2.0**-30)
    return np.where(array == array.flat[-1], 2**53 + 1, array)


def with_nan(array: Array) -> Array:
    if not BY_DTYPE[array.dtype].has_nan:
        return array
    changed = array.copy()
    changed.flat[::3] = np.nan
    return changed


def with_ties(array: Array) -> Array:
    if not is_float(array):
        return array
    return (np.rint(array.astype(np.float64) * 2) / 2).astype(array.dtype)


def resizings(size: int) -> list[Probe]:
    """Resize the first or the last axis: in the data, or in every operand that shares it."""
    return [partial(_resized, size, axis, shared) for axis in (0, -1) for shared in (False, True)]


def _resized(size: int, axis: int, shared: bool, call: Call) -> Call | None:
    lengths = [it.shape[axis] for it in call.tensors(call.data) if it.ndim and it.size]

    def change(array: Array) -> Array:
        if not array.ndim or not array.size or (shared and array.shape[axis] != lengths[0]):
            return array
        return array.take(np.arange(size) % array.shape[axis], axis)

    return call.changed(change, None if shared else call.data) if lengths else None
