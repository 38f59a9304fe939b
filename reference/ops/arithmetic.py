"""Arithmetic on two operands. An integer result that overflows wraps, as a best guess."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from onnx_conformance.ir.types import BY_DTYPE
from onnx_conformance.ir.values import Array
from onnx_conformance.reference import implements, require
from onnx_conformance.reference.bounds.answers import Bounded, Either
from onnx_conformance.reference.bounds.numerics import (
    ARITHMETIC_ULPS,
    DIVISION_ULPS,
    exp_ulps,
    is_float,
    widen,
    within_ulps,
)
from onnx_conformance.reference.parts.axes import broadcast_shape
from onnx_conformance.reference.parts.broadcasting import binary
from onnx_conformance.reference.parts.conversion import convert

_VERSIONS = [1, 6, 7, 13, 14]


def _rounded_once(function: Callable[[Array, Array], Array], a: Array, b: Array) -> Array | Bounded:
    if not is_float(a):
        return function(a, b)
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
    return (a - np.fmod(a, b)) // b  # rounds toward zero


@binary("Mod", versions=[10, 13])
def modulo_by_type(a: Array, b: Array, *, fmod: int) -> Array | Bounded | Either:
    require(fmod or not is_float(a), "floats need fmod=1")
    return modulo(a, b, fmod=fmod)


@binary("Mod", versions=[28])
def modulo(a: Array, b: Array, *, fmod: int) -> Array | Bounded | Either:
    require(fmod in (0, 1), "fmod must be 0 or 1")
    if not is_float(a):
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
    if not is_float(exponent):  # a float may not hold the exponent's parity
        exact = np.where(exponent % 2 == 1, np.copysign(exact, x), np.abs(exact))
    if is_float(base):
        logarithm = np.where(exact == 0, 0, np.log(np.abs(exact)))
        return within_ulps(exact, base.dtype, exp_ulps(logarithm, base.dtype))
    is_natural = (y >= 0) & (y == np.trunc(y)) & (y < 64)
    whole = np.power(base, np.where(is_natural, y, 0).astype(base.dtype))
    return np.where(is_natural, whole, convert(exact, BY_DTYPE[base.dtype]))


@implements("PRelu", versions=[7, 9, 16])
def prelu(x: Array, slope: Array) -> Array | Bounded:
    require(broadcast_shape(x.shape, slope.shape) == x.shape, "the slope must broadcast to X")
    if not is_float(x):
        return np.where(x < 0, slope * x, x)
    wide = widen(x)
    exact = np.where(wide < 0, widen(slope) * wide, wide)
    return within_ulps(exact, x.dtype, ARITHMETIC_ULPS * (wide < 0))


@implements("PRelu", versions=[1, 6])
def prelu_by_channel(x: Array, slope: Array) -> Array | Bounded:
    """The text names channels only in passing; they are taken to be axis 1."""
    if slope.size == 1:
        slope = slope.reshape(())
    elif slope.ndim == 1 and x.ndim > 2:
        slope = slope.reshape((-1,) + (1,) * (x.ndim - 2))
    return prelu(x, slope)
