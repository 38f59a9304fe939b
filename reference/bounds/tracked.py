"""Arithmetic that carries a running error bound, so that an operator reads like its formula.

    x = Tracked.of(array)
    centred = x - x.mean(-1, keepdims=True)
    return (centred / (centred * centred).mean(-1, keepdims=True).sqrt()).bounded()

Each step widens the bound by all that its operands' errors can do, and by its own rounding in the
working precision. Arrays and numbers may stand on either side of an operator, and are exact.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from onnx_conformance.ir.values import Array, Shape
from onnx_conformance.reference.bounds.answers import Bounded
from onnx_conformance.reference.bounds.numerics import (
    ARITHMETIC_ULPS,
    DIVISION_ULPS,
    DType,
    epsilon,
    round_to,
    sum_error,
    transcendental_ulps,
    ulp,
    widen,
    within,
    zero_unless,
)

Operand: TypeAlias = "Tracked | Array | float"
Axes: TypeAlias = int | tuple[int, ...] | None


@dataclass(slots=True, eq=False)
class Tracked:
    """A computation in `precision` gives a result within `error` of `exact`."""

    exact: Array  # in the wide type
    error: Array  # of the same shape
    precision: DType

    __array_ufunc__ = None  # makes `array + tracked` call __radd__

    @staticmethod
    def of(array: Array, precision: DType | None = None) -> Tracked:
        """An input, to be worked on in `precision`: by default, its own type."""
        start = _without_error(widen(array), array.dtype)
        return start if precision is None else start.cast(precision)

    def constant(self, number: Array | float) -> Tracked:
        """A number, such as an attribute, that may first be rounded to this precision."""
        return self._lifted(number).cast(self.precision, force=True)

    def cast(self, precision: DType, *, force: bool = False) -> Tracked:
        """Go on in another precision."""
        if precision == self.precision and not force:
            return self
        exact = self.exact.astype(np.longdouble) if precision.itemsize >= 8 else self.exact
        known = np.abs(round_to(exact, precision).astype(exact.dtype) - exact)
        rounding = np.where(self.error == 0, known, ulp(np.abs(exact) + self.error, precision) / 2)
        return Tracked(exact, _settled(self.error + rounding, exact), precision)

    def bounded(self, dtype: DType | None = None, *, slack: Array | float = 0.0) -> Bounded:
        """The answer, as an output of type `dtype`: by default, the working precision."""
        answer = within(self.exact, dtype or self.precision, self.error, slack=slack)
        bound = np.where(np.isinf(self.error), np.inf, answer.bound)
        return Bounded(answer.value, answer.exact, bound, slack)

    # Data movement

    @property
    def shape(self) -> Shape:
        return self.exact.shape

    def rearranged(self, move: Callable[[Array], Array]) -> Tracked:
        return Tracked(np.asarray(move(self.exact)), np.asarray(move(self.error)), self.precision)

    def __getitem__(self, index: Any) -> Tracked:
        return Tracked(np.asarray(self.exact[index]), np.asarray(self.error[index]), self.precision)

    def reshape(self, shape: Sequence[int]) -> Tracked:
        return self.rearranged(lambda array: array.reshape(shape))

    def transpose(self, *axes: int) -> Tracked:
        return self.rearranged(lambda array: array.transpose(*axes))

    def where(self, condition: Array, otherwise: Operand) -> Tracked:
        """This where `condition` holds, and `otherwise` elsewhere."""
        other = self._lifted(otherwise)
        return Tracked(
            np.where(condition, self.exact, other.exact),
            np.where(condition, self.error, other.error),
            self.precision,
        )

    # Arithmetic

    def __neg__(self) -> Tracked:
        return Tracked(-self.exact, self.error, self.precision)

    def __abs__(self) -> Tracked:
        return Tracked(np.abs(self.exact), self.error, self.precision)

    def __add__(self, operand: Operand) -> Tracked:
        other = self._lifted(operand)
        return self.step(self.exact + other.exact, self.error + other.error, ARITHMETIC_ULPS)

    def __sub__(self, operand: Operand) -> Tracked:
        return self + -self._lifted(operand)

    def __rsub__(self, operand: Operand) -> Tracked:
        return -self + operand

    def __mul__(self, operand: Operand) -> Tracked:
        other = self._lifted(operand)
        carried = self.error * other._largest + np.abs(self.exact) * other.error
        return self.step(self.exact * other.exact, carried, ARITHMETIC_ULPS)

    __radd__ = __add__
    __rmul__ = __mul__

    def __truediv__(self, operand: Operand) -> Tracked:
        other = self._lifted(operand)
        quotient = self.exact / other.exact
        least_divisor = np.maximum(np.abs(other.exact) - other.error, 0)
        carried = (self.error + np.abs(quotient) * other.error) / least_divisor
        return self.step(quotient, carried, DIVISION_ULPS)

    def __rtruediv__(self, operand: Operand) -> Tracked:
        return self._lifted(operand) / self

    def __matmul__(self, operand: Operand) -> Tracked:
        other = self._lifted(operand)
        largest = other._largest
        carried = self.error @ largest + np.abs(self.exact) @ other.error
        rounding = sum_error(self.shape[-1] - 1, self._largest @ largest, self.precision)
        return self.step(self.exact @ other.exact, carried + rounding, 0)

    def __rmatmul__(self, operand: Operand) -> Tracked:
        return self._lifted(operand) @ self

    def sum(self, axis: Axes = None, *, keepdims: bool = False) -> Tracked:
        """A sum in any order."""
        exact = np.asarray(self.exact.sum(axis, keepdims=keepdims))
        additions = max(self.exact.size // max(exact.size, 1) - 1, 0)
        magnitude = self._largest.sum(axis, keepdims=keepdims)
        rounding = sum_error(additions - 1, magnitude, self.precision)
        return self.step(exact, self.error.sum(axis, keepdims=keepdims) + rounding, 0)

    def mean(self, axis: Axes = None, *, keepdims: bool = False) -> Tracked:
        total = self.sum(axis, keepdims=keepdims)
        return total / self.constant(self.exact.size // max(total.exact.size, 1))

    # Functions

    def monotonic(self, function: Callable[[Array], Array], ulps: Array | float) -> Tracked:
        """Apply a function that never turns round, and is computed to within `ulps`."""
        exact = function(self.exact)
        below, above = function(self.exact - self.error), function(self.exact + self.error)
        return self.step(exact, np.fmax(np.abs(below - exact), np.abs(above - exact)), ulps)

    def clip(self, low: float, high: float) -> Tracked:
        return self.monotonic(lambda x: np.clip(x, low, high), 0)

    def sqrt(self) -> Tracked:
        # An error may reach below zero, where the root is at its steepest.
        floor = np.minimum(self.exact, 0)
        return self.monotonic(lambda x: np.sqrt(np.maximum(x, floor)), DIVISION_ULPS)

    def exp(self) -> Tracked:
        # Far below the underflow threshold, as for a masked logit, the argument's size is harmless.
        matters = np.exp(self.exact) >= ulp(np.zeros(()), self.precision)
        growth = 2 * np.abs(np.where(matters, self.exact, 0))
        return self.monotonic(np.exp, transcendental_ulps(self.precision) + growth)

    def log(self) -> Tracked:
        floor = np.minimum(self.exact, 0)
        ulps = transcendental_ulps(self.precision)
        return self.monotonic(lambda x: np.log(np.maximum(x, floor)), ulps)

    def tanh(self) -> Tracked:
        return self.saturating(np.tanh)

    def sigmoid(self) -> Tracked:
        return self.saturating(lambda x: 1 / (1 + np.exp(-x)))

    def saturating(self, function: Callable[[Array], Array]) -> Tracked:
        """Apply a monotonic function whose usual formula rounds beside 1, even near zero."""
        result = self.monotonic(function, transcendental_ulps(self.precision))
        return result.step(result.exact, result.error + epsilon(self.precision), 0)

    def step(self, exact: Array, carried: Array, ulps: Array | float) -> Tracked:
        """The result of a step that inherits the error `carried`, and adds `ulps` of its own."""
        exact = np.asarray(exact)
        error = carried
        if isinstance(ulps, np.ndarray) or ulps:
            error = carried + ulps * ulp(np.abs(exact) + carried, self.precision)
        return Tracked(exact, _settled(error, exact), self.precision)

    @property
    def _largest(self) -> Array:
        return np.asarray(np.abs(self.exact) + self.error)

    def _lifted(self, operand: Operand) -> Tracked:
        if isinstance(operand, Tracked):
            return operand
        return _without_error(np.asarray(operand).astype(self.exact.dtype), self.precision)


def _without_error(exact: Array, precision: DType) -> Tracked:
    return Tracked(exact, np.zeros(exact.shape, exact.dtype), precision)


def _settled(error: Array, exact: Array) -> Array:
    """An infinity or a NaN must be matched, and must not spoil the bounds of later steps.

    An unbounded error times 0 is NaN, which stays unbounded.
    """
    return zero_unless(np.isfinite(exact), np.fmin(error, np.inf))


def concatenate(parts: Sequence[Tracked], axis: int = 0) -> Tracked:
    exact = np.concatenate([part.exact for part in parts], axis)
    return Tracked(exact, np.concatenate([part.error for part in parts], axis), parts[0].precision)


def stack(parts: Sequence[Tracked], axis: int = 0) -> Tracked:
    exact = np.stack([part.exact for part in parts], axis)
    return Tracked(exact, np.stack([part.error for part in parts], axis), parts[0].precision)
