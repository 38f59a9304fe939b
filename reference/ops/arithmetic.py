"""Arithmetic on two operands."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from onnx_conformance.ir.types import BY_DTYPE
from onnx_conformance.ir.values import Array
from onnx_conformance.reference import implements, require, unspecified_if
from onnx_conformance.reference.bounds.answers import Bounded, Either
from onnx_conformance.reference.bounds.numerics import (
    ARITHMETIC_ULPS,
    DIVISION_ULPS,
    exp_ulps,
    has_wide_long_double,
    is_float,
    widen,
    within_ulps,
)
from onnx_conformance.reference.parts.axes import broadcast_shape
from onnx_conformance.reference.parts.broadcasting import binary
from onnx_conformance.reference.parts.conversion import convert
from onnx_conformance.reference.parts.gaps import (
    INTEGER_ROUNDING,
    in_integers,
    note_overflow,
    note_overflow_in,
)

_VERSIONS = [1, 6, 7, 13, 14]


def _rounded_once(function: Callable[[Array, Array], Array], a: Array, b: Array) -> Array | Bounded:
    if not is_float(a):
        return in_integers(function, a, b)
    return within_ulps(function(widen(a), widen(b)), a.dtype, ARITHMETIC_ULPS)


@binary("Add", versions=_VERSIONS)
def add(a: Array, b: Array) -> Array | Bounded:
    return _rounded_once(np.add, a, b)


@binary("Sub", versions=_VERSIONS)
def subtract(a: Array, b: Array) -> Array | Bounded:
    return _rounded_once(np.subtract, a, b)


@binary("Mul", versions=_VERSIONS)
def multiply(a: Array, b: Array) -> Array | Bounded:
    return _rounded_once(np.multiply, a, b)


@binary("Div", versions=_VERSIONS)
def divide(a: Array, b: Array) -> Array | Bounded:
    if is_float(a):
        return within_ulps(widen(a) / widen(b), a.dtype, DIVISION_ULPS)
    _note_zero_divisor(b)
    note_overflow_in(lambda a, b: (b == -1) * -a, *np.atleast_1d(a, b))
    return (a - np.fmod(a, b)) // b  # rounds toward zero


def _note_zero_divisor(b: Array) -> None:
    unspecified_if(not b.all(), "The text does not say what an integer division by zero gives.")


@binary("Mod", versions=[10])
def modulo_of_ordinary_numbers(a: Array, b: Array, *, fmod: int) -> Array | Bounded | Either:
    require(fmod or not is_float(a), "floats need fmod=1")
    is_ordinary = np.isfinite(widen(a)).all() and np.isfinite(widen(b)).all() and b.all()
    unspecified_if(is_float(a) and not is_ordinary, "Special values depend on the platform.")
    return modulo(a, b, fmod=fmod)


@binary("Mod", versions=[13])
def modulo_by_type(a: Array, b: Array, *, fmod: int) -> Array | Bounded | Either:
    require(fmod or not is_float(a), "floats need fmod=1")
    unspecified_if(
        fmod and not is_float(a),
        "This version's text keeps fmod=1 for floats; the versions around it do not.",
    )
    return modulo(a, b, fmod=fmod)


@binary("Mod", versions=[28])
def modulo(a: Array, b: Array, *, fmod: int) -> Array | Bounded | Either:
    require(fmod in (0, 1), "fmod must be 0 or 1")
    if not is_float(a):
        _note_zero_divisor(b)
        return np.fmod(a, b) if fmod else np.mod(a, b)
    x, y = widen(a), widen(b)
    if not fmod:
        return within_ulps(np.mod(x, y), a.dtype, ARITHMETIC_ULPS, signed_zero=True)
    remainder = np.fmod(x, y)
    other_zero = np.where((x == 0) & np.signbit(x) & (y > 0), 0, remainder)
    return Either([np.asarray(remainder).astype(a.dtype), other_zero.astype(a.dtype)])


@binary("Pow", versions=[1, 7, 12, 13, 15])
def power(base: Array, exponent: Array) -> Array | Bounded:
    x = widen(base)
    y = widen(exponent)
    exact = np.power(x, y)
    unspecified_if(
        _needs_a_convention(x, y).any(),
        "The text does not adopt C's conventions for 0^0, 1^NaN and the like.",
    )
    if not is_float(exponent):  # a float may not hold the exponent's parity
        exact = np.where(exponent % 2 == 1, np.copysign(exact, x), np.abs(exact))
    if is_float(base):
        logarithm = np.where(exact == 0, 0, np.log(np.abs(exact)))
        return within_ulps(exact, base.dtype, exp_ulps(logarithm, base.dtype))
    unspecified_if(np.count_nonzero((y < 0) | (exact != np.rint(exact))), INTEGER_ROUNDING)
    note_overflow(exact, base.dtype)
    is_natural = (y >= 0) & (y == np.trunc(y)) & (y < 64)
    naturals = np.where(is_natural, y, 0).astype(base.dtype)
    if not has_wide_long_double():  # `exact` cannot tell the greatest integer from the next
        note_overflow_in(np.power, base, naturals)
    whole = np.power(base, naturals)
    return np.where(is_natural, whole, convert(exact, BY_DTYPE[base.dtype]))


def _needs_a_convention(x: Array, y: Array) -> Array:
    """Where arithmetic alone does not give x to the power of y."""
    return np.select(
        [np.isnan(x) | np.isnan(y), np.isinf(y), (x == 0) | np.isinf(x)],
        [(y == 0) | (x == 1), (x < 0) | (x == 1), (y <= 0) | ((x < 0) & (y != np.rint(y)))],
        False,
    )


@implements("PRelu", versions=[7, 9, 16])
def prelu(x: Array, slope: Array) -> Array | Bounded:
    require(broadcast_shape(x.shape, slope.shape) == x.shape, "the slope must broadcast to X")
    if not is_float(x):
        return in_integers(lambda x, slope: np.where(x < 0, slope * x, x), x, slope)
    wide = widen(x)
    exact = np.where(wide < 0, widen(slope) * wide, wide)
    return within_ulps(exact, x.dtype, ARITHMETIC_ULPS * (wide < 0))


@implements("PRelu", versions=[1, 6])
def prelu_by_channel(x: Array, slope: Array) -> Array | Bounded:
    """The text names channels only in passing; they are taken to be axis 1."""
    unspecified_if(
        slope.size != 1 and x.ndim > 2 and slope.shape != x.shape,
        "The text does not say which axis holds the channels.",
    )
    if slope.size == 1:
        slope = slope.reshape(())
    elif slope.ndim == 1 and x.ndim > 2:
        slope = slope.reshape((-1,) + (1,) * (x.ndim - 2))
    return prelu(x, slope)
