"""Elementwise activation functions."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from onnx_conformance.ir.types import BY_DTYPE
from onnx_conformance.ir.values import Array
from onnx_conformance.reference import Context, implements, require, unspecified_if
from onnx_conformance.reference.bounds.answers import Bounded, Either
from onnx_conformance.reference.bounds.numerics import (
    ARITHMETIC_ULPS,
    DIVISION_ULPS,
    DType,
    cancellation_slack,
    epsilon,
    erf,
    exp_ulps,
    is_float,
    round_to,
    transcendental_ulps,
    ulp,
    widen,
    widen_exactly,
    with_either_zero,
    within,
    within_ulps,
)
from onnx_conformance.reference.parts.conversion import convert
from onnx_conformance.reference.parts.gaps import INTEGER_ROUNDING, note_nan_order, note_overflow

# A product with an attribute, which may be rounded to the operand's type first.
SCALING_ULPS = 2 * ARITHMETIC_ULPS
# A gate's absolute error is multiplied by x, but this far from zero the gate has closed.
GATE_REACH = 16
# In earlier opsets, Softplus's own function body gives infinity once exp(x) overflows.
STABLE_SOFTPLUS_SINCE = 29


@implements("Relu", versions=[1, 6, 13, 14])
def relu(x: Array) -> Array | Bounded:
    note_nan_order(x)
    return with_either_zero(np.maximum(x, np.zeros_like(x)))


@implements("ThresholdedRelu", versions=[10, 22])
def thresholded_relu(x: Array, *, alpha: float) -> Array | Bounded:
    return with_either_zero(np.where(widen(x) > alpha, x, np.zeros_like(x)))


@implements("LeakyRelu", versions=[1, 6, 16])
def leaky_relu(x: Array, *, alpha: float) -> Bounded:
    wide = widen(x)
    return within_ulps(np.where(wide < 0, alpha * wide, wide), x.dtype, SCALING_ULPS * (wide < 0))


@implements("Shrink", versions=[9])
def shrink(x: Array, *, bias: float, lambd: float) -> Array | Bounded:
    wide = widen(x) if bias % 1 else widen_exactly(x)
    step = np.array(int(bias), object) if wide.dtype == object else bias
    below, above = (np.asarray(it, wide.dtype) for it in (wide + step, wide - step))
    exact = np.where(wide < -lambd, below, np.where(wide > lambd, above, 0))
    if not is_float(x):
        unspecified_if(bias % 1, INTEGER_ROUNDING)
        note_overflow(exact, x.dtype)
        return convert(exact, BY_DTYPE[x.dtype])
    bias_rounding = abs(float(round_to(np.array(bias), x.dtype)) - bias)
    error = ARITHMETIC_ULPS * ulp(exact, x.dtype) / 2 + bias_rounding
    return within(exact, x.dtype, error * (np.abs(wide) > lambd))


def _exponential_unit(x: Array, argument: Array, below: float, above: float) -> Bounded:
    """`below` * (exp(`argument`) - 1) where x is negative, and `above` * x elsewhere."""
    wide = widen(x)
    exact = np.where(wide < 0, below * np.expm1(argument), above * wide)
    ulps = SCALING_ULPS + np.where(wide < 0, transcendental_ulps(x.dtype), 0)
    return within_ulps(exact, x.dtype, ulps, slack=cancellation_slack(x.dtype, abs(below)))


@implements("Elu", versions=[1, 6, 22])
def elu(x: Array, *, alpha: float) -> Bounded:
    return _exponential_unit(x, widen(x), alpha, 1)


@implements("Selu", versions=[1, 6, 22])
def selu(x: Array, *, alpha: float, gamma: float) -> Bounded:
    return _exponential_unit(x, widen(x), gamma * alpha, gamma)


@implements("Celu", versions=[12, 28])
def celu(x: Array, *, alpha: float) -> Bounded:
    note_nan_order(x)
    unspecified_if(alpha == 0, "The formula divides by 0.")
    unspecified_if(alpha < 0, "The text and the function body differ for a negative alpha.")
    return _exponential_unit(x, widen(x) / alpha, alpha, 1)


def _logistic(x: Array) -> Array:
    small = np.exp(-np.abs(x))
    return np.where(x < 0, small, 1) / (1 + small)


def _softplus(x: Array) -> Array:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


@implements("Sigmoid", versions=[1, 6, 13])
def sigmoid(x: Array) -> Bounded:
    wide = widen(x)
    ulps = exp_ulps(np.minimum(wide, 0), x.dtype)
    return within_ulps(_logistic(wide), x.dtype, ulps, slack=cancellation_slack(x.dtype))


@implements("Softplus", versions=[1, 22])
def softplus(x: Array, *, context: Context) -> Bounded | Either:
    wide = widen(x)
    ulps = exp_ulps(np.minimum(wide, 0), x.dtype)
    result = within_ulps(_softplus(wide), x.dtype, ulps, slack=cancellation_slack(x.dtype))
    overflows = np.exp(wide) > BY_DTYPE[x.dtype].limits[1]
    if context.opsets[""] >= STABLE_SOFTPLUS_SINCE or not overflows.any():
        return result
    return Either([result], imprecise=[np.where(overflows, x.dtype.type(np.inf), result.value)])


def _or_limit(formula: Bounded, x: Array, limit: Array) -> Bounded | Either:
    """At an infinity a formula may give NaN though the function has a limit. Both are right."""
    undefined = np.isinf(widen(x)) & np.isnan(formula.exact)
    if not undefined.any():
        return formula
    at_limit = np.where(undefined, limit.astype(x.dtype), formula.value)
    return Either([formula, with_either_zero(at_limit)])


def _gated(x: Array, gate: Array, gate_error: Array, gate_slack: Array | float) -> Bounded | Either:
    """x times a `gate` in [0, 1], of which the absolute error is given."""
    wide = widen(x)
    exact, size = wide * gate, np.abs(wide)
    error = size * gate_error + ulp(exact, x.dtype) / 2
    slack = np.minimum(size, GATE_REACH) * gate_slack
    return _or_limit(within(exact, x.dtype, error, slack=slack), x, np.zeros_like(x))


def _gated_by_exp(x: Array, gate: Array, argument: Array) -> Bounded | Either:
    ulps = exp_ulps(np.minimum(argument, 0), x.dtype) + SCALING_ULPS
    return _gated(x, gate, ulps * ulp(gate, x.dtype), cancellation_slack(x.dtype))


@implements("Swish", versions=[24])
def swish(x: Array, *, alpha: float) -> Bounded | Either:
    scaled = alpha * widen(x)
    return _gated_by_exp(x, _logistic(scaled), scaled)


@implements("Mish", versions=[18, 22])
def mish(x: Array) -> Bounded | Either:
    wide = widen(x)
    return _gated_by_exp(x, np.tanh(_softplus(wide)), wide)


def _with_constants(
    formula: Callable[..., Bounded | Either], x: Array, *constants: float
) -> Bounded | Either:
    """The text's constants are real numbers and the function body's are float32.

    Only float64 tells them apart, and there both are right.
    """
    if x.dtype != np.float64:
        return formula(x, *constants)
    readings = formula(x, *constants), formula(x, *(float(np.float32(it)) for it in constants))
    return Either(
        [it for one in readings for it in (one.right if isinstance(one, Either) else [one])]
    )


def _gelu_of(x: Array, curve: Array) -> Bounded | Either:
    # The text adds the curve to 1, so its error counts in full even where the sum is tiny.
    curve_error = (transcendental_ulps(x.dtype) + SCALING_ULPS) * epsilon(x.dtype) / 2
    return _gated(x, (1 + curve) / 2, np.where(widen(x) > -GATE_REACH, curve_error / 2, 0), 0.0)


def _gelu_by_tanh(x: Array, two_over_pi: float, cubic: float) -> Bounded | Either:
    wide = widen(x)
    return _gelu_of(x, np.tanh(math.sqrt(two_over_pi) * (wide + cubic * wide**3)))


@implements("Gelu", versions=[20])
def gelu(x: Array, *, approximate: str) -> Bounded | Either:
    if approximate == "tanh":
        return _with_constants(_gelu_by_tanh, x, 2 / math.pi, 0.044715)
    require(approximate == "none", f"there is no approximation {approximate}")
    return _gelu_of(x, erf(widen(x) / math.sqrt(2)))


@implements("Softsign", versions=[1, 22])
def softsign(x: Array) -> Bounded | Either:
    wide = widen(x)
    formula = within_ulps(wide / (1 + np.abs(wide)), x.dtype, DIVISION_ULPS + ARITHMETIC_ULPS)
    return _or_limit(formula, x, np.sign(wide))


def _ramp(x: Array, alpha: float, beta: float, dtype: DType) -> tuple[Array, Array]:
    """max(0, min(1, alpha * x + beta)), and how far rounding its terms can move it."""
    line = alpha * x + beta
    error = 2 * epsilon(dtype) * (np.abs(alpha * x) + abs(beta))
    is_flat = np.isinf(line) | (line + error < 0) | (line - error > 1)
    return line.clip(0, 1), np.where(is_flat, 0, error)


@implements("HardSigmoid", versions=[1, 6, 22])
def hard_sigmoid(x: Array, *, alpha: float, beta: float) -> Bounded:
    note_nan_order(x)
    unspecified_if(not alpha and np.isinf(widen(x)).any(), "0 times infinity has no order.")
    ramp, error = _ramp(widen(x), alpha, beta, x.dtype)
    return within(ramp, x.dtype, error)


def _gated_by_ramp(x: Array, alpha: float) -> Bounded | Either:
    return _gated(x, *_ramp(widen(x), alpha, 0.5, x.dtype), 0.0)


@implements("HardSwish", versions=[14, 22])
def hard_swish(x: Array) -> Bounded | Either:
    return _with_constants(_gated_by_ramp, x, 1 / 6)
