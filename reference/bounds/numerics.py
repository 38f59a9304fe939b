"""Wide arithmetic, rounding once, and the error bounds of docs/tolerances.md."""

from __future__ import annotations

import math
from functools import cache
from typing import Any

import numpy as np

from onnx_conformance.ir.types import BY_DTYPE
from onnx_conformance.ir.values import Array
from onnx_conformance.reference.bounds.answers import Bounded

DType = np.dtype[Any]
FLOAT32 = np.dtype(np.float32)
FLOAT64 = np.dtype(np.float64)
_WIDEST = np.dtype(np.longdouble)
_INT64 = np.dtype(np.int64)
_FRACTION_BITS = np.array(52, np.int64)

WHOLE_IN_FLOAT64 = 2.0**53  # float64 holds every integer up to this
ARITHMETIC_ULPS = 1.0
DIVISION_ULPS = 2.5


def transcendental_ulps(dtype: DType) -> float:
    return 16.0 if dtype.itemsize >= 4 else 4.0


def is_float(array: Array) -> bool:
    return BY_DTYPE[array.dtype].family == "float"


def is_whole(array: Array) -> bool:
    numbers = widen(np.asarray(array))
    return not np.count_nonzero(numbers != np.rint(numbers))


def has_wide_long_double() -> bool:
    """On Windows, and on macOS with Apple's processors, it is only a double."""
    return _WIDEST.itemsize > 8


def widen(array: Array) -> Array:
    """The same numbers in a type wide enough to compute in: float64, or wider for float64.

    Where there is none wider, an integer that float64 lacks becomes its odd neighbour. That
    compares with any narrower float as the integer does, and rounds to the same one.
    """
    if array.itemsize < 8:
        return array.astype(FLOAT64)
    return _rounded_to_odd(array) if is_too_long(array) else array.astype(_WIDEST)


def widen_exactly(array: Array) -> Array:
    """As `widen`, but integers that it would round become Python's."""
    return array.astype(object) if is_too_long(array) else widen(array)


def is_too_long(array: Array) -> bool:
    """Whether it has integers with more digits than any float type here."""
    if _WIDEST.itemsize > 8 or array.dtype.kind not in "iu" or array.itemsize < 8:
        return False
    return bool(np.count_nonzero(np.abs(array.astype(FLOAT64)) >= WHOLE_IN_FLOAT64))


def _rounded_to_odd(integers: Array) -> Array:
    nearest, bits = integers.astype(FLOAT64), integers.astype(np.uint64)
    size = np.where(integers < 0, np.negative(bits), bits)
    lost = np.maximum(np.frexp(nearest)[1] - 53, 0).astype(np.uint64)
    kept = size >> lost
    odd = (kept | (kept << lost != size)) << lost
    return np.asarray(np.copysign(odd.astype(FLOAT64), nearest), _WIDEST)


def saturated(whole: Array, dtype: DType) -> Array:
    """Whole floats in an integer type, or its limits. A float may not hold the greatest."""
    least, greatest = BY_DTYPE[dtype].limits
    is_over = whole >= greatest
    inside = np.where(is_over, 0, np.maximum(whole, least)).astype(dtype)
    return np.where(is_over, dtype.type(greatest), inside)


def zero_unless(condition: Array, numbers: Array) -> Array:
    """`np.where(condition, numbers, 0)`, which is quick where the condition holds throughout."""
    if np.count_nonzero(condition) == condition.size and numbers.shape == condition.shape:
        return np.asarray(numbers)
    return np.where(condition, numbers, 0)


@cache
def epsilon(dtype: DType) -> float:
    return float(BY_DTYPE[dtype].finfo.eps)


def coarsest(*dtypes: DType) -> DType:
    """The float type with the fewest digits: mixed types may be computed in any of them."""
    return max(dtypes, key=epsilon)


def ulp(exact: Array, dtype: DType) -> Array:
    """The spacing of `dtype` at each value, as if its exponent had no upper limit."""
    exact = np.asarray(exact)
    if exact.dtype != FLOAT64:
        return _spacing(exact, dtype)
    # Nearly every bound comes through here. The sign bit only makes the index count from the end.
    return _spacing_by_exponent(dtype)[exact.view(_INT64) >> _FRACTION_BITS]


def _spacing(exact: Array, dtype: DType) -> Array:
    info = BY_DTYPE[dtype].finfo
    size = np.maximum(zero_unless(np.isfinite(exact), np.abs(exact)), float(info.smallest_normal))
    _, exponent = np.frexp(size)
    return np.ldexp(size.dtype.type(1), exponent - (1 + info.nmant))


@cache
def _spacing_by_exponent(dtype: DType) -> Array:
    """For each value of float64's 11 exponent bits."""
    return _spacing((np.arange(2**11, dtype=np.int64) << 52).view(np.float64), dtype)


def round_to(exact: Array, dtype: DType) -> Array:
    """Round to the nearest value of a float type, ties to even."""
    exact = np.asarray(exact)
    if dtype.itemsize >= 4:
        return exact.astype(dtype)
    # A direct cast to a narrow type may pass through float32, and so round twice.
    spacing = ulp(exact, dtype)
    return np.asarray(np.rint(exact / spacing) * spacing, FLOAT64).astype(dtype)


def within(
    exact: Array,
    dtype: DType,
    error: Array | float,
    *,
    slack: Array | float = 0.0,
    signed_zero: bool = False,
) -> Bounded:
    """A float result that may be off by `error` before it is rounded to `dtype`."""
    exact = np.asarray(exact)
    bound = error + ulp(exact, dtype) / 2
    return Bounded(round_to(exact, dtype), exact, _finite(bound, exact), slack, signed_zero)


def within_ulps(
    exact: Array,
    dtype: DType,
    ulps: Array | float,
    *,
    slack: Array | float = 0.0,
    signed_zero: bool = False,
) -> Bounded:
    """A float result within so many units in the last place."""
    exact = np.asarray(exact)
    bound = ulps * ulp(exact, dtype)
    return Bounded(round_to(exact, dtype), exact, _finite(bound, exact), slack, signed_zero)


def _finite(bound: Array, exact: Array) -> Array:
    """An infinity or a NaN among the inputs must not become a bound that allows anything."""
    return zero_unless(np.isfinite(bound) & np.isfinite(exact), bound)


def sum_error(terms: Array | int, magnitude: Array, dtype: DType) -> Array:
    """The error of adding `terms` products in any order; `magnitude` sums their absolute values."""
    smallest = float(BY_DTYPE[dtype].finfo.smallest_subnormal)
    return (terms + 1) * (epsilon(dtype) * magnitude + smallest * (magnitude > 0))


def within_sum(
    exact: Array, dtype: DType, terms: Array | int, magnitude: Array, *operands: Array | None
) -> Bounded:
    """The result of a sum or dot product.

    If the `operands` are given and all are whole numbers, each partial sum that the type can hold
    is exact in any order, and the bound shrinks to a single rounding.
    """
    error = sum_error(terms, magnitude, dtype)
    present = [operand for operand in operands if operand is not None]
    if present and all(map(is_whole, present)):
        error = np.where(magnitude <= 2 / epsilon(dtype), 0, error)
    return within(exact, dtype, error)


def exp_ulps(argument: Array, dtype: DType) -> Array:
    """The bound of a function that holds exp(`argument`), which magnifies a rounding of it.

    It stops at an eighth of the result, so that no bound admits a result of the wrong size.
    """
    growth = 2 * np.minimum(np.abs(argument), np.log(BY_DTYPE[dtype].limits[1]))
    return np.minimum(transcendental_ulps(dtype) + growth, 1 / (8 * epsilon(dtype)))


def cancellation_slack(dtype: DType, size: Array | float = 1.0) -> Array | float:
    """What a formula loses near its zero by subtracting numbers of this `size`."""
    return 4 * epsilon(dtype) * size


def with_either_zero(value: Array) -> Array | Bounded:
    """An exact result in which a zero may have either sign."""
    value = np.asarray(value)
    return Bounded(value, widen(value), 0.0) if is_float(value) else value


def erf(x: Array) -> Array:
    """To float64 precision. NumPy has no error function."""
    return np.vectorize(math.erf, otypes=[np.float64])(x.astype(np.float64)).astype(x.dtype)
