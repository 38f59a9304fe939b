"""Comparisons, operators on truth values and bits, and Where."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from onnx_conformance.ir.values import Array
from onnx_conformance.reference import implements, require, unspecified_if
from onnx_conformance.reference.parts.axes import broadcast_shape
from onnx_conformance.reference.parts.broadcasting import binary

_TABLE: list[tuple[str, list[int], Callable[[Array, Array], Array]]] = [
    ("Equal", [1, 7, 11, 13, 19], np.equal),
    ("Greater", [1, 7, 9, 13], np.greater),
    ("GreaterOrEqual", [12, 16], np.greater_equal),
    ("Less", [1, 7, 9, 13], np.less),
    ("LessOrEqual", [12, 16], np.less_equal),
    ("And", [1, 7], np.logical_and),
    ("Or", [1, 7], np.logical_or),
    ("Xor", [1, 7], np.logical_xor),
    ("BitwiseAnd", [18], np.bitwise_and),
    ("BitwiseOr", [18], np.bitwise_or),
    ("BitwiseXor", [18], np.bitwise_xor),
]

for _name, _versions, _function in _TABLE:
    binary(_name, versions=_versions)(_function)


@binary("BitShift", versions=[11])
def bit_shift_within_the_width(x: Array, y: Array, *, direction: str) -> Array:
    unspecified_if(
        np.any(y >= 8 * x.itemsize), "The text does not shift by the type's width or more."
    )
    return bit_shift(x, y, direction=direction)


@binary("BitShift", versions=[28])
def bit_shift(x: Array, y: Array, *, direction: str) -> Array:
    require(direction in ("LEFT", "RIGHT"), f"there is no direction {direction}")
    in_range = (y >= 0) & (y < 8 * x.dtype.itemsize)
    amount = np.where(in_range, y, np.zeros_like(y))
    if direction == "LEFT":
        return np.where(in_range, x << amount, np.zeros_like(x))
    sign_fill = -(x < 0).astype(x.dtype)
    return np.where(in_range, x >> amount, sign_fill)


@implements("Where", versions=[9, 16])
def where(condition: Array, x: Array, y: Array) -> Array:
    broadcast_shape(condition.shape, x.shape, y.shape)
    return np.where(condition, x, y)
