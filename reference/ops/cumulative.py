"""Running sums and products."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from onnx_conformance.ir.values import Array
from onnx_conformance.reference import implements
from onnx_conformance.reference.bounds.accumulation import accumulator, within_product
from onnx_conformance.reference.bounds.answers import Bounded
from onnx_conformance.reference.bounds.numerics import (
    epsilon,
    is_float,
    sum_error,
    transcendental_ulps,
    widen,
    within,
    within_sum,
)
from onnx_conformance.reference.parts.axes import normal_axis
from onnx_conformance.reference.parts.gaps import in_integers
from onnx_conformance.reference.parts.operands import scalar


def _running(combine: np.ufunc, x: Array, axis: int, exclusive: int = 0, reverse: int = 0) -> Array:
    lanes = np.moveaxis(x, axis, 0)[:: -1 if reverse else 1]
    totals = combine.accumulate(lanes, dtype=x.dtype)
    if exclusive:
        totals = np.concatenate([np.full_like(totals[:1], combine.identity), totals[:-1]])
    return np.moveaxis(totals[:: -1 if reverse else 1], 0, axis)


def _axis_of(x: Array, axis: Array) -> int:
    return normal_axis(scalar(axis, "axis"), x.ndim)


@implements("CumSum", versions=[11, 14])
def cum_sum(x: Array, axis: Array, *, exclusive: int, reverse: int) -> Array | Bounded:
    along = _axis_of(x, axis)
    if not is_float(x):
        return in_integers(lambda it: _running(np.add, it, along, exclusive, reverse), x)
    terms = widen(x)
    exact = _running(np.add, terms, along, exclusive, reverse)
    counts = _running(np.add, np.ones_like(terms), along, exclusive, reverse)
    magnitude = _running(np.add, np.abs(terms), along, exclusive, reverse)
    # Subtracting from the total gives the same sums, but less accurately.
    total = np.abs(np.where(np.isfinite(terms), terms, 0)).sum(along, keepdims=True)
    slack = sum_error(x.shape[along], total, accumulator(x.dtype))
    return replace(within_sum(exact, x.dtype, counts, magnitude, x), slack=slack)


@implements("CumProd", versions=[26])
def cum_prod(x: Array, axis: Array, *, exclusive: int, reverse: int) -> Array | Bounded:
    along = _axis_of(x, axis)

    def product(factors: Array) -> Array:
        return _running(np.multiply, factors, along, exclusive, reverse)

    if not is_float(x):
        return in_integers(product, x)
    counts = _running(np.add, np.ones(x.shape), along, exclusive, reverse)
    return within_product(product, counts, x)


@implements("LogCumSumExp", versions=[29])
def log_cum_sum_exp(x: Array, *, axis: int) -> Bounded:
    axis = normal_axis(axis, x.ndim)
    exact = _running(np.logaddexp, widen(x), axis)
    # Each step takes an exponential and a logarithm, and rounds a result of about this size.
    inner = accumulator(x.dtype)
    steps = _running(np.add, np.ones(x.shape), axis)
    error = steps * ((transcendental_ulps(inner) + np.abs(exact)) * (2 * epsilon(inner)))
    return within(exact, x.dtype, error)
