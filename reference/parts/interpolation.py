"""Reading a tensor between its elements, and how far a rounded coordinate can move the result."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from onnx_conformance.ir.types import BY_DTYPE
from onnx_conformance.ir.values import Array
from onnx_conformance.reference.bounds.answers import Bounded, Either
from onnx_conformance.reference.bounds.numerics import DType, saturated, sum_error, within
from onnx_conformance.reference.engine.validity import limit_size, unanswerable_if, unspecified_if


def working_type(dtype: DType) -> DType:
    """The least precise type in which elements of `dtype` may be interpolated."""
    unanswerable_if(
        BY_DTYPE[dtype].family in ("bool", "string", "complex"),
        "The text interpolates only real numbers.",
    )
    return dtype if BY_DTYPE[dtype].family == "float" else np.dtype(np.float32)


@dataclass(frozen=True)
class Filter:
    weight: Callable[[Array], Array]  # of a distance, which is never negative
    radius: float
    roundings: float  # the absolute error of a computed weight, in epsilons

    def stretched(self, factor: Array) -> Filter:
        return Filter(
            lambda it: self.weight(it / factor), self.radius * float(factor), self.roundings
        )


LINEAR = Filter(lambda distance: np.maximum(1 - distance, 0), radius=1, roundings=1)


@lru_cache(maxsize=16)
def cubic(a: float) -> Filter:
    """Equation 4 of Keys, "Cubic convolution interpolation for digital image processing"."""

    def weight(s: Array) -> Array:
        cube = np.float_power(s, 3)  # `**` has another last bit on processors with AVX-512
        inner = (a + 2) * cube - (a + 3) * s**2 + 1
        outer = a * (cube - 5 * s**2 + 8 * s - 4)
        return np.where(s < 1, inner, np.where(s < 2, outer, 0))

    # The terms of the outer piece are far larger than their sum.
    return Filter(weight, radius=2, roundings=8)


@dataclass(slots=True)
class Taps:
    """What each sample reads along one axis. The last axis of each array runs over the taps."""

    indices: Array
    weights: Array
    leeway: Array  # how far a computed weight may be from the exact one

    def only(self, kept: Array) -> Taps:
        return Taps(self.indices, self.weights * kept, self.leeway * kept)

    def inside(self, size: int) -> Taps:
        """Nothing is read outside the axis."""
        return self.only((self.indices >= 0) & (self.indices < size)).clamped(size)

    def clamped(self, size: int) -> Taps:
        """The edge is read outside the axis."""
        return Taps(np.minimum(np.maximum(self.indices, 0), size - 1), self.weights, self.leeway)

    def normalised(self) -> Taps:
        total = self.weights.sum(-1, keepdims=True)
        total = np.where(total == 0, 1, total)
        weights = self.weights / total
        leeway = (self.leeway + np.abs(weights) * self.leeway.sum(-1, keepdims=True)) / np.abs(
            total
        )
        return replace(self, weights=weights, leeway=leeway)


def taps_at(coordinates: Array, kernel: Filter, drift: Array | float, epsilon: float) -> Taps:
    """The taps around `coordinates`, which an implementation may get wrong by `drift`."""
    reach = math.ceil(kernel.radius)
    limit_size([*coordinates.shape, 2 * reach + 1])
    nearest = np.rint(coordinates).astype(np.int64)
    indices = nearest[..., None] + np.arange(-reach, reach + 1)
    distance = np.abs(indices - coordinates[..., None])
    shift = np.asarray(drift)[..., None]
    distances = np.array([distance, distance + shift, np.abs(distance - shift)])
    weights, further, nearer = kernel.weight(distances)
    leeway = np.maximum(np.abs(further - weights), np.abs(nearer - weights))
    leeway += epsilon * kernel.roundings * (distance <= kernel.radius + shift)
    return Taps(indices, weights, leeway)


@dataclass(slots=True)
class Samples:
    exact: Array
    magnitude: Array  # the same sums over absolute values
    ceiling: Array  # the magnitude, were each weight as large as its leeway allows

    @classmethod
    def of(cls, exact: Array) -> Samples:
        return cls(exact, np.abs(exact), np.abs(exact))

    @property
    def weight_error(self) -> Array:
        return np.asarray(self.ceiling - self.magnitude)

    def map(self, move: Callable[[Array], Array]) -> Samples:
        return Samples(move(self.exact), move(self.magnitude), move(self.ceiling))

    def weighted(self, weights: Array, leeway: Array) -> Samples:
        """Sums over the last axis. A tap without weight is not read, even if it is infinite."""

        def total(values: Array, factors: Array) -> Array:
            return np.asarray(np.where(factors == 0, 0, values * factors).sum(-1))

        sizes = np.abs(weights)
        return Samples(
            total(self.exact, weights),
            total(self.magnitude, sizes),
            total(self.ceiling, sizes + leeway),
        )

    def along(self, axis: int, taps: Taps) -> Samples:
        """One axis read at new positions, given (positions, taps)."""
        read = self.map(lambda it: it.swapaxes(axis, -1)[..., taps.indices])
        sums = read.weighted(taps.weights, taps.leeway)
        _note_unread_nan(read.exact, sums.exact)
        return sums.map(lambda it: it.swapaxes(axis, -1))

    def error(self, working: DType, terms: int) -> Array:
        return np.asarray(self.weight_error + sum_error(terms, self.magnitude, working))

    def bounded(self, dtype: DType, working: DType, terms: int) -> Bounded:
        return within(self.exact, dtype, self.error(working, terms))

    def integers(
        self,
        dtype: DType,
        working: DType,
        terms: int,
        roundings: Sequence[Callable[[Array], Array]],
    ) -> Either:
        """Each integer that one of `roundings` makes of a value within the error."""
        error = self.error(working, terms)
        candidates = (self.exact, self.exact - error, self.exact + error)
        limits = BY_DTYPE[dtype].limits
        levels = [rounded(it).clip(*limits) for it in candidates for rounded in roundings]
        # An error of more than one also admits the integers between these.
        least, greatest = np.minimum.reduce(levels), np.maximum.reduce(levels)
        reach = np.floor((greatest - least) / 2)
        middle = saturated(least + reach, dtype)
        between = [Bounded(middle, middle, reach)] if reach.any() else []
        return Either([*(saturated(it, dtype) for it in levels), *between])


def sample_points(image: Array, taps: Sequence[Taps]) -> Samples:
    """(C, *image) at P points, given (P, taps) for each axis. The result is (C, P)."""
    rank = len(taps)

    def on_own_axis(array: Array, axis: int, axes: int) -> Array:
        return np.expand_dims(array, [1 + other for other in range(axes) if other != axis])

    indices = [on_own_axis(it.indices, axis, rank) for axis, it in enumerate(taps)]
    channels = np.arange(len(image)).reshape(-1, *[1] * (rank + 1))
    samples = read = Samples.of(image[channels, *indices])
    for axis in reversed(range(rank)):
        weights = on_own_axis(taps[axis].weights, axis, axis + 1)
        samples = samples.weighted(weights, on_own_axis(taps[axis].leeway, axis, axis + 1))
    _note_unread_nan(read.exact, samples.exact)
    return samples


def _note_unread_nan(taps: Array, sums: Array) -> None:
    """`taps` has further axes. If all are NaN, those without weight lie outside the image."""
    is_nan = np.isnan(taps)
    if is_nan.any() and not is_nan.all():
        is_spared = is_nan.reshape(*sums.shape, -1).any(-1) & ~np.isnan(sums)
        unspecified_if(is_spared.any(), "The text does not say whether a NaN of weight 0 is read.")
