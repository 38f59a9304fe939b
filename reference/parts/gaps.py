"""Gaps in the specification that many operators share. docs/gaps.md lists them."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence

import numpy as np

from onnx_conformance.ir.types import BY_DTYPE
from onnx_conformance.ir.values import Array
from onnx_conformance.reference.bounds.numerics import (
    WHOLE_IN_FLOAT64,
    DType,
    has_wide_long_double,
    is_float,
    is_too_long,
)
from onnx_conformance.reference.engine.extremes import INFINITY_OR_NAN
from onnx_conformance.reference.engine.validity import unspecified_if

NO_ZERO_STRING = "The text does not say which string is zero."
WIDE_INTEGERS = "The text does not say in which type an integer meets a float32 threshold."
INTEGER_ROUNDING = "The text does not say how an integer result is rounded."
NO_WIDER_FLOAT = "The reference needs a float type wider than float64, and this system has none."
_FAR_OUT_OF_RANGE = 2.0**100


def note_nan_order(*compared: Array) -> None:
    unspecified_if(
        any(is_float(it) and np.count_nonzero(it != it) for it in compared),
        "The text does not say how NaN compares.",
    )


def note_infinity(array: Array) -> None:
    unspecified_if(is_float(array) and np.isinf(array.astype(np.float64)).any(), INFINITY_OR_NAN)


def note_lost_powers(terms: Array, p: float, axis: int = -1) -> None:
    """The root of a sum of powers may be in float64's range, and the sum outside it."""
    if has_wide_long_double() or terms.dtype != np.float64:
        return
    largest = np.abs(terms).max(axis, initial=0)
    power = largest[np.isfinite(largest) & (largest > 0)] ** p
    unspecified_if(np.any((power < sys.float_info.min) | np.isinf(power)), NO_WIDER_FLOAT)


def note_overflow(exact: Array, dtype: DType) -> None:
    """`exact` is an integer result, worked out in a type that holds it."""
    least, greatest = BY_DTYPE[dtype].limits
    unspecified_if(
        np.count_nonzero((exact < least) | (exact > greatest)),
        "The text does not say what an integer overflow gives.",
    )


def note_overflow_in(formula: Callable[..., Array], *operands: Array) -> None:
    """Of `formula`, which adds and multiplies, in the first operand's type."""
    note_overflow(_without_wrapping(formula, operands), operands[0].dtype)


def _without_wrapping(formula: Callable[..., Array], operands: Sequence[Array]) -> Array:
    # Its 64 digits hold every integer, and rounding cannot bring an overflow back in range.
    rough = formula(*(it.astype(np.longdouble) for it in operands))
    if has_wide_long_double():
        return rough
    # With 53 digits, only Python's integers tell on which side of a limit a long result lies.
    size = np.abs(rough).max(initial=0)
    is_short = size < WHOLE_IN_FLOAT64 and not any(map(is_too_long, operands))
    if is_short or size > _FAR_OUT_OF_RANGE:
        return rough
    return np.asarray(formula(*(it.astype(object) for it in operands)), object)


def in_integers(formula: Callable[..., Array], *operands: Array) -> Array:
    """`formula` in the first operand's type. An overflow is a gap, and the guess is to wrap."""
    dtype = operands[0].dtype
    if BY_DTYPE[dtype].is_integer:
        note_overflow_in(formula, *operands)
    return np.asarray(formula(*operands)).astype(dtype)
