"""Gaps in the specification that many operators share. docs/gaps.md lists them."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from onnx_conformance.ir.types import BY_DTYPE
from onnx_conformance.ir.values import Array
from onnx_conformance.reference.bounds.numerics import DType, is_float
from onnx_conformance.reference.engine.extremes import INFINITY_OR_NAN
from onnx_conformance.reference.engine.validity import unspecified_if

NO_ZERO_STRING = "The text does not say which string is zero."
WIDE_INTEGERS = "The text does not say in which type an integer meets a float32 threshold."
INTEGER_ROUNDING = "The text does not say how an integer result is rounded."


def note_nan_order(*compared: Array) -> None:
    unspecified_if(
        any(is_float(it) and np.count_nonzero(it != it) for it in compared),
        "The text does not say how NaN compares.",
    )


def note_infinity(array: Array) -> None:
    unspecified_if(is_float(array) and np.isinf(array.astype(np.float64)).any(), INFINITY_OR_NAN)


def note_overflow(exact: Array, dtype: DType) -> None:
    """`exact` is an integer result, worked out in a type that holds it."""
    least, greatest = BY_DTYPE[dtype].limits
    unspecified_if(
        np.count_nonzero((exact < least) | (exact > greatest)),
        "The text does not say what an integer overflow gives.",
    )


def in_integers(formula: Callable[..., Array], *operands: Array) -> Array:
    """`formula` in the first operand's type. An overflow is a gap, and the guess is to wrap."""
    dtype = operands[0].dtype
    if BY_DTYPE[dtype].is_integer:
        # Its 64 digits hold every integer, and rounding cannot bring an overflow back in range.
        note_overflow(formula(*(it.astype(np.longdouble) for it in operands)), dtype)
    return np.asarray(formula(*operands)).astype(dtype)
