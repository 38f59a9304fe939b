"""Mathematical functions and predicates of one operand."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from onnx_conformance.ir.values import Array
from onnx_conformance.reference import implements, unspecified_if
from onnx_conformance.reference.bounds.answers import Bounded, Either
from onnx_conformance.reference.bounds.numerics import (
    DIVISION_ULPS,
    cancellation_slack,
    erf,
    exp_ulps,
    is_float,
    transcendental_ulps,
    widen,
    with_either_zero,
    within_ulps,
)
from onnx_conformance.reference.parts.gaps import in_integers, note_nan_order

Function = Callable[[Array], Array]


def exact(function: Function, x: Array) -> Array:
    return function(widen(x)).astype(x.dtype) if is_float(x) else in_integers(function, x)


def of_bits(function: Function, x: Array) -> Array:
    return function(x)


def exact_but_for_zero(function: Function, x: Array) -> Array | Bounded:
    return with_either_zero(exact(function, x))


def algebraic(function: Function, x: Array) -> Bounded:
    return within_ulps(function(widen(x)), x.dtype, DIVISION_ULPS)


def transcendental(function: Function, x: Array) -> Bounded:
    ulps = transcendental_ulps(x.dtype)
    return within_ulps(function(widen(x)), x.dtype, ulps, slack=cancellation_slack(x.dtype))


def hyperbolic(function: Function, x: Array) -> Bounded:
    wide = widen(x)
    slack = cancellation_slack(x.dtype)
    return within_ulps(function(wide), x.dtype, exp_ulps(wide, x.dtype), slack=slack)


def periodic(function: Function, x: Array) -> Bounded:
    """Reducing a large angle with too few digits of pi is a matter of accuracy."""
    wide = widen(x)
    result = function(wide)
    slope = 1 + result**2 if function is np.tan else 1
    slack = np.minimum(cancellation_slack(x.dtype, np.maximum(np.abs(wide), 1)), 2) * slope
    return within_ulps(result, x.dtype, transcendental_ulps(x.dtype), slack=slack)


_TABLE: list[tuple[str, list[int], Function, Callable[[Function, Array], Array | Bounded]]] = [
    ("Abs", [1, 6, 13], np.abs, exact),
    ("Neg", [1, 6, 13], np.negative, exact_but_for_zero),
    ("Not", [1], np.logical_not, of_bits),
    ("BitwiseNot", [18], np.invert, of_bits),
    ("Reciprocal", [1, 6, 13], np.reciprocal, algebraic),
    ("Sqrt", [1, 6, 13], np.sqrt, algebraic),
    ("Log", [1, 6, 13], np.log, transcendental),
    ("Sin", [7, 22], np.sin, periodic),
    ("Cos", [7, 22], np.cos, periodic),
    ("Tan", [7, 22], np.tan, periodic),
    ("Asin", [7, 22], np.arcsin, transcendental),
    ("Acos", [7, 22], np.arccos, transcendental),
    ("Atan", [7, 22], np.arctan, transcendental),
    ("Sinh", [9, 22], np.sinh, hyperbolic),
    ("Cosh", [9, 22], np.cosh, hyperbolic),
    ("Tanh", [6, 13], np.tanh, transcendental),
    ("Asinh", [9, 22], np.arcsinh, transcendental),
    ("Acosh", [9, 22], np.arccosh, transcendental),
    ("Atanh", [9, 22], np.arctanh, transcendental),
    ("Ceil", [1, 6], np.ceil, exact_but_for_zero),
    ("Floor", [1, 6], np.floor, exact_but_for_zero),
]


def _to_whole(function: Function, x: Array) -> Either:
    """A zero is returned as it is. The text gives no sign to a fraction that becomes zero."""
    result = np.asarray(exact(function, x))
    other_zero = np.where((result == 0) & (x != 0), -result, result)
    return Either([result, other_zero])


for _name, _versions, _function, _accuracy in _TABLE:
    implements(_name, versions=_versions)(partial(_accuracy, _function))
implements("Ceil", versions=[13])(partial(_to_whole, np.ceil))
implements("Floor", versions=[13])(partial(_to_whole, np.floor))
implements("Round", versions=[11, 22])(partial(_to_whole, np.rint))


@implements("Sign", versions=[9, 13])
def sign(x: Array) -> Array | Bounded:
    note_nan_order(x)
    return exact_but_for_zero(np.sign, x)


@implements("Tanh", versions=[1])
def tanh_of_a_vector(x: Array) -> Bounded:
    unspecified_if(x.ndim != 1, "This version describes a 1-D input.")
    return transcendental(np.tanh, x)


@implements("Exp", versions=[1, 6, 13])
def exp(x: Array) -> Bounded:
    wide = widen(x)
    return within_ulps(np.exp(wide), x.dtype, exp_ulps(wide, x.dtype))


@implements("Expm1", versions=[29])
def expm1(x: Array) -> Bounded:
    """No slack: small results are what this operator and Log1p are for."""
    wide = widen(x)
    ulps = exp_ulps(np.maximum(wide, 0), x.dtype)
    return within_ulps(np.expm1(wide), x.dtype, ulps, signed_zero=True)


@implements("Log1p", versions=[29])
def log1p(x: Array) -> Bounded:
    ulps = transcendental_ulps(x.dtype)
    return within_ulps(np.log1p(widen(x)), x.dtype, ulps, signed_zero=True)


@implements("Erf", versions=[9, 13])
def error_function(x: Array) -> Bounded | Either:
    if is_float(x):
        return transcendental(erf, x)
    # Version 9 takes integers, and does not say which way a result in (-1, 1) is rounded.
    return Either([np.asarray(np.sign(x)), np.zeros_like(x)])


@implements("IsNaN", versions=[9, 13, 20])
def is_nan(x: Array) -> Array:
    return np.isnan(widen(x))


@implements("IsInf", versions=[10, 20])
def is_inf(x: Array, *, detect_negative: int, detect_positive: int) -> Array:
    wide = widen(x)
    return (np.isposinf(wide) & bool(detect_positive)) | (np.isneginf(wide) & bool(detect_negative))
