"""Softmax, LogSoftmax and Hardmax."""

from __future__ import annotations

import math

import numpy as np

from onnx_conformance.ir.types import BY_DTYPE
from onnx_conformance.ir.values import Array
from onnx_conformance.reference import implements, unspecified_if
from onnx_conformance.reference.bounds.accumulation import accumulator, log_of_sum
from onnx_conformance.reference.bounds.answers import Bounded
from onnx_conformance.reference.bounds.numerics import (
    DIVISION_ULPS,
    epsilon,
    transcendental_ulps,
    ulp,
    widen,
    within,
)
from onnx_conformance.reference.parts.axes import normal_axis
from onnx_conformance.reference.parts.gaps import note_nan_order


class _Exponentials:
    """exp(x - max) and its sum along an axis, with their relative errors in x's type."""

    def __init__(self, x: Array, axis: int) -> None:
        axis = normal_axis(axis, x.ndim)
        wide = widen(x)
        self.peak = wide.max(axis, keepdims=True, initial=-np.inf)
        unspecified_if(
            x.size and np.isinf(self.peak).any(),
            "With infinite logits, the formula and its stable form disagree.",
        )
        self.shifted = wide - self.peak
        self.terms = np.exp(self.shifted)
        self.total = self.terms.sum(axis, keepdims=True)

        distance = np.where(np.isfinite(self.shifted), -self.shifted, 0)
        self.term_error = (transcendental_ulps(x.dtype) + 2 * distance) * epsilon(x.dtype)
        inherited = (self.terms * self.term_error).sum(axis, keepdims=True) / self.total
        self.total_error = inherited + x.shape[axis] * epsilon(x.dtype) / 2


@implements("Softmax", versions=[13])
def softmax(x: Array, *, axis: int) -> Bounded:
    parts = _Exponentials(x, axis)
    exact = parts.terms / parts.total
    relative = parts.term_error + parts.total_error + DIVISION_ULPS * epsilon(x.dtype)
    if x.dtype.itemsize == 2:
        # Equal terms have equal errors, which cancel. In 16 bits, that decides whether 1% shows.
        ulps = max(x.shape[axis] / 2 + DIVISION_ULPS, transcendental_ulps(x.dtype))
        is_level = (parts.shifted == 0).all(axis, keepdims=True)
        relative = np.where(is_level, ulps * epsilon(x.dtype), relative)
    underflow = transcendental_ulps(x.dtype) * float(BY_DTYPE[x.dtype].finfo.smallest_subnormal)
    return within(exact, x.dtype, relative * exact + underflow, slack=epsilon(accumulator(x.dtype)))


@implements("LogSoftmax", versions=[13])
def log_softmax(x: Array, *, axis: int) -> Bounded:
    parts = _Exponentials(x, axis)
    logarithm = log_of_sum(parts.terms, axis)
    exact = parts.shifted - logarithm
    of_logarithm = parts.total_error + transcendental_ulps(x.dtype) * ulp(logarithm, x.dtype)
    # The maximum may be subtracted first, or be added to the logarithm.
    of_differences = 2 * ulp(exact, x.dtype) + ulp(parts.peak + logarithm, x.dtype)
    return within(exact, x.dtype, of_logarithm + of_differences)


@implements("Hardmax", versions=[13])
def hardmax(x: Array, *, axis: int) -> Array:
    axis = normal_axis(axis, x.ndim)
    note_nan_order(x)
    marks = np.zeros_like(x)
    if x.size:
        np.put_along_axis(marks, widen(x).argmax(axis, keepdims=True), 1, axis)
    return marks


def _as_matrix(x: Array, axis: int) -> Array:
    """Before version 13, the input is read as a matrix that splits at `axis`."""
    axis = normal_axis(axis, x.ndim)
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


@implements("Softmax", versions=[1, 11])
def softmax_of_rows(x: Array, *, axis: int) -> Bounded:
    return softmax(_as_matrix(x, axis), axis=1).reshape(x.shape)


@implements("LogSoftmax", versions=[1, 11])
def log_softmax_of_rows(x: Array, *, axis: int) -> Bounded:
    return log_softmax(_as_matrix(x, axis), axis=1).reshape(x.shape)


@implements("Hardmax", versions=[1, 11])
def hardmax_of_rows(x: Array, *, axis: int) -> Array:
    return hardmax(_as_matrix(x, axis), axis=1).reshape(x.shape)
