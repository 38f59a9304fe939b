"""Operators that make a tensor out of their attributes."""

from __future__ import annotations

from typing import Any

import numpy as np

from onnx_conformance.ir.values import Array
from onnx_conformance.reference import implements, require, unspecified_if
from onnx_conformance.reference.parts.operands import checked_shape, vector

_PLAIN_DTYPES = {"value_float": np.float32, "value_int": np.int64, "value_string": object}


@implements("Constant", versions=[1, 9, 11, 12, 13, 19, 21, 23, 24, 25])
def constant(**attributes: Any) -> Array:
    require(len(attributes) == 1, "exactly one attribute must be given")
    ((name, value),) = attributes.items()
    return np.asarray(value, _PLAIN_DTYPES.get(name.removesuffix("s")))


@implements("ConstantOfShape", versions=[9, 20, 21, 23, 24, 25])
def constant_of_shape(shape: Array, *, value: Array | None = None) -> Array:
    if value is None:
        value = np.zeros(1, np.float32)
    require(value.size == 1, "the value must have one element")
    unspecified_if(value.ndim != 1, "The text takes any one element, and shape inference a vector.")
    sizes = checked_shape(vector(shape, "the input"), "the shape")
    return np.broadcast_to(value.reshape(()), sizes).copy()
