"""Conversion between numeric element types, by the rules of Cast, rounding once."""

from __future__ import annotations

import numpy as np

from onnx_conformance.ir.types import BY_DTYPE, Element
from onnx_conformance.ir.values import Array
from onnx_conformance.reference.bounds.numerics import is_too_long, ulp, widen, zero_unless
from onnx_conformance.reference.engine.validity import require


def convert(
    numbers: Array, target: Element, *, saturate: bool = True, round_mode: str = "up"
) -> Array:
    """`numbers`, of any numeric element type, `longdouble` or `widen_exactly`'s, in `target`.

    Floats round to nearest, ties to even. `saturate` concerns the 8-bit floats and `round_mode`
    float8e8m0 alone; the 4- and 6-bit floats have nothing to overflow to, and always saturate.
    An integer target drops the fraction, and then the bits that it cannot hold.
    """
    numbers = np.asarray(numbers)
    with np.errstate(all="ignore"):
        if target.is_integer:
            return _low_bits(_as_integers(numbers), target)
        if target.name == "float64" and is_too_long(numbers):
            return numbers.astype(np.float64)
        exact = widen(numbers)
        if target.family == "bool":
            return np.asarray(exact != 0)
        if target.name == "float8e8m0":
            rounded = _to_power_of_two(exact, target, saturate, round_mode)
        else:
            rounded = _to_float(exact, target, saturate)
        return np.asarray(rounded).astype(np.float64).astype(target.dtype)


def _as_integers(numbers: Array) -> Array:
    """The two's complement of each whole part, in 64 bits."""
    if numbers.dtype == object:
        return np.asarray(numbers % 2**64, object).astype(np.uint64)
    source = BY_DTYPE.get(numbers.dtype)
    if source is not None and source.family != "float":
        return numbers.astype(np.int64).view(np.uint64)
    exact = widen(numbers)
    whole = np.trunc(zero_unless(np.isfinite(exact), exact))
    size = np.abs(whole)
    if not np.count_nonzero(size >= 2.0**63):
        return whole.astype(np.int64).view(np.uint64)
    low_bits = np.fmod(size, 2.0**64).astype(np.uint64)
    return np.where(whole < 0, -low_bits, low_bits)


def _low_bits(bits: Array, target: Element) -> Array:
    kept = np.asarray(bits & np.uint64(2**target.bits - 1))
    return kept.astype(f"u{target.dtype.itemsize}").view(target.dtype)


def _to_float(exact: Array, target: Element, saturate: bool) -> Array:
    spacing = ulp(exact, target.dtype)
    rounded = np.rint(exact / spacing) * spacing
    greatest = target.limits[1]
    if target.bits < 8 or (target.bits == 8 and saturate):
        beyond = greatest
    else:
        beyond = np.inf if target.has_infinity else np.nan
    return np.where(np.abs(rounded) > greatest, np.copysign(beyond, rounded), rounded)


def _to_power_of_two(exact: Array, target: Element, saturate: bool, round_mode: str) -> Array:
    require(round_mode in ("up", "down", "nearest"), f"there is no round_mode {round_mode}")
    size = np.abs(exact)  # the result for a negative number is unspecified
    least, greatest = target.limits
    fraction, exponent = np.frexp(size.clip(least, greatest))  # the fraction is in [0.5, 1)
    goes_up = {"up": fraction > 0.5, "down": False, "nearest": fraction >= 0.75}[round_mode]
    rounded = np.ldexp(1.0, exponent - 1 + goes_up)
    has_result = ~np.isnan(size) if saturate else (size >= least) & (size <= greatest)
    return np.where(has_result, rounded, np.nan)
