"""Random operators. No stream is specified, so a result is judged by its distribution.

A right result fails with a probability below FALSE_ALARM, so that ten thousand cases raise less
than one false alarm in a million runs. The limits come from inequalities that hold for every
sample size, not from approximations.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np

from onnx_conformance.ir.types import BY_DTYPE
from onnx_conformance.ir.values import Array
from onnx_conformance.reference import implements, require, unspecified_if
from onnx_conformance.reference.bounds.answers import Judged, fault_of_counts
from onnx_conformance.reference.bounds.numerics import FLOAT32, DType, epsilon, round_to, widen
from onnx_conformance.reference.parts.operands import checked_shape, element_coded

FALSE_ALARM = 1e-11
# The shares of a distribution at which the draws below its quantile are counted.
LEVELS = np.array([0.001, 0.01, *np.arange(1, 16) / 16, 0.99, 0.999])
NORMAL_QUANTILES = np.array([NormalDist().inv_cdf(level) for level in LEVELS])
# A normal draw lies further from its mean with a probability of 1.5e-23.
FURTHEST_DEVIATION = 10
PROBABILITY_GROUPS = 8


def _source() -> np.random.Generator:
    """For the examples, which no result is compared with."""
    return np.random.default_rng(0)


def _surprise_of_many(count: Array, trials: Array | int, probability: Array, checks: int) -> Array:
    """Chernoff's bound: over 1 if so many successes are rarer than one check's false alarm."""
    share = count / np.maximum(trials, 1)
    with np.errstate(all="ignore"):
        hits = np.where(share > 0, share * np.log(share / probability), 0)
        misses = np.where(share < 1, (1 - share) * np.log((1 - share) / (1 - probability)), 0)
        surprise = trials * (hits + misses)
    return np.where(share > probability, surprise / math.log(checks / FALSE_ALARM), 0)


def _surprise(count: Array, trials: Array | int, probability: Array, margin: float) -> Array:
    """Over 1 where a count is too high or too low for every probability within `margin`."""
    checks = 2 * max(count.size, 1)
    if_high = _surprise_of_many(count, trials, probability + margin, checks)
    if_low = _surprise_of_many(trials - count, trials, 1 - probability + margin, checks)
    return np.asarray(np.fmax(if_high, if_low))


def _continuous(
    example: Array,
    rule: str,
    limits: tuple[float, float],
    quantiles: Array,
    rounding: Callable[[Array], Array],
) -> Judged:
    """`rounding` says how far computing in the output's type may move a draw of a given value."""

    def fault(actual: Array, _: Sequence[Any]) -> str | None:
        draws = actual.astype(np.float64).ravel()
        low, high = np.array(limits) + rounding(np.array(limits)) * [-1, 1]
        if len(outside := draws[~((draws >= low) & (draws <= high))]):
            return f"{outside[0]:g} is not a draw from {rule}"
        below = (draws[:, None] < quantiles - rounding(quantiles)).sum(0)
        above = (draws[:, None] > quantiles + rounding(quantiles)).sum(0)
        for side, counts, shares in (("below", below, LEVELS), ("above", above, 1 - LEVELS)):
            surprise = _surprise_of_many(counts, draws.size, shares, 4 * len(LEVELS))
            for at in np.flatnonzero(surprise > 1):
                found = f"{counts[at] / draws.size:.1%} of the draws are {side} {quantiles[at]:g}"
                expected = f"expected {shares[at]:.1%} for {rule}"
                return fault_of_counts(f"{found}, {expected}", surprise.max())
        middle = quantiles[len(LEVELS) // 2]
        return _dependence(draws > middle + rounding(middle))

    return Judged(example, rule, fault, is_random=True)


def _dependence(is_high: Array) -> str | None:
    """Two independent draws are both above the median at most a quarter of the time."""
    half = is_high.size // 2
    pairings = {
        "neighbouring draws": is_high[: 2 * half].reshape(half, 2).all(1),
        "the two halves": is_high[: 2 * half].reshape(2, half).all(0),
    }
    for name, both in pairings.items():
        count = np.asarray(both.sum())
        surprise = float(_surprise_of_many(count, half, np.asarray(0.25), 2 * len(pairings)))
        if surprise > 1:
            return fault_of_counts(f"{name} are not independent", surprise)
    return None


def _float_type(dtype: int) -> DType:
    element = element_coded(dtype)
    require(element.family == "float" and element.bits >= 16, "the output type must be a float")
    return element.dtype


def _note_overflow(dtype: DType, *numbers: float) -> None:
    greatest = BY_DTYPE[dtype].limits[1]
    is_held = all(abs(number) <= greatest for number in numbers)
    unspecified_if(not is_held, "The distribution reaches beyond the output's type.")


def _precision(dtype: DType) -> float:
    """Attributes are float32, and arithmetic on them may be too."""
    return max(epsilon(dtype), epsilon(FLOAT32))


@implements("RandomNormal", versions=[1, 22])
def random_normal(
    *, shape: Sequence[int], dtype: int, mean: float, scale: float, seed: float | None = None
) -> Judged:
    checked_shape(list(shape), "shape")
    unspecified_if(scale <= 0, "The text has only a positive standard deviation.")
    output_type, reach = _float_type(dtype), FURTHEST_DEVIATION * abs(scale)
    _note_overflow(output_type, mean - reach, mean + reach)
    return _continuous(
        round_to(mean + scale * _source().standard_normal(tuple(shape)), output_type),
        f"a normal distribution of mean {mean:g} and deviation {scale:g}",
        (mean - reach, mean + reach),
        mean + abs(scale) * NORMAL_QUANTILES,
        lambda x: 2 * _precision(output_type) * (abs(mean) + abs(scale) + np.abs(x - mean)),
    )


@implements("RandomUniform", versions=[1, 22])
def random_uniform(
    *, shape: Sequence[int], dtype: int, low: float, high: float, seed: float | None = None
) -> Judged:
    checked_shape(list(shape), "shape")
    unspecified_if(low > high, "The text has no lower boundary above the upper.")
    output_type = _float_type(dtype)
    _note_overflow(output_type, low, high, high - low)
    return _continuous(
        round_to(low + (high - low) * _source().random(tuple(shape)), output_type),
        f"a uniform distribution on [{low:g}, {high:g}]",
        (low, high),
        low + (high - low) * LEVELS,
        lambda x: _precision(output_type) * (abs(low) + 2 * (high - low)) * np.ones_like(x),
    )


def _or_like(dtype: int | None, x: Array) -> int:
    return BY_DTYPE[x.dtype].code if dtype is None else dtype


@implements("RandomNormalLike", versions=[1, 22])
def random_normal_like(x: Array, *, dtype: int | None = None, **attributes: float) -> Judged:
    return random_normal(shape=x.shape, dtype=_or_like(dtype, x), **attributes)


@implements("RandomUniformLike", versions=[1, 22])
def random_uniform_like(x: Array, *, dtype: int | None = None, **attributes: float) -> Judged:
    return random_uniform(shape=x.shape, dtype=_or_like(dtype, x), **attributes)


@implements("Bernoulli", versions=[15, 22])
def bernoulli(p: Array, *, dtype: int | None = None, seed: float | None = None) -> Judged:
    chances = p.astype(np.float64).ravel()
    require(np.all((chances >= 0) & (chances <= 1)), "a probability is outside [0, 1]")
    # Chernoff's bound also holds for unequal probabilities, with their mean. 0 and 1 stand alone.
    group = np.ceil(chances * PROBABILITY_GROUPS).astype(np.int64) + (chances == 1)
    trials = np.bincount(group)
    mean_chance = np.bincount(group, chances) / np.maximum(trials, 1)

    def fault(actual: Array, _: Sequence[Any]) -> str | None:
        draws = actual.astype(np.float64).ravel()
        if len(others := draws[(draws != 0) & (draws != 1)]):
            return f"{others[0]:g} is neither 0 nor 1"
        ones = np.bincount(group, draws)
        surprise = _surprise(ones, trials, mean_chance, epsilon(p.dtype))
        for at in np.flatnonzero(surprise > 1):
            found = f"{ones[at]:g} of {trials[at]} draws are 1"
            expected = f"where p is about {mean_chance[at]:.2g}"
            return fault_of_counts(f"{found}, {expected}", surprise.max())
        return None

    example = (_source().random(p.shape) < chances.reshape(p.shape)).astype(np.float64)
    output_type = p.dtype if dtype is None else element_coded(dtype).dtype
    return Judged(
        np.asarray(example).astype(output_type), "1 with probability p, or 0", fault, is_random=True
    )


@implements("Multinomial", versions=[7, 22])
def multinomial(
    logits: Array, *, dtype: int, sample_size: int, seed: float | None = None
) -> Judged:
    require(logits.ndim == 2 and logits.shape[1], "the input must be [batch_size, class_size]")
    require(
        element_coded(dtype).name in ("int32", "int64"), "the output type must be int32 or int64"
    )
    batch, classes = logits.shape
    checked_shape([batch, sample_size, classes], "sample_size")
    weights = np.exp(widen(logits) - widen(logits).max(1, keepdims=True)).astype(np.float64)
    chances = weights / weights.sum(1, keepdims=True)
    unspecified_if(np.isnan(chances).any(), "These inputs give the classes no probabilities.")

    def fault(actual: Array, _: Sequence[Any]) -> str | None:
        if len(outside := actual[(actual < 0) | (actual >= classes)]):
            return f"{outside[0]} is not one of {classes} classes"
        counts = np.zeros(chances.shape)
        np.add.at(counts, (np.arange(batch)[:, None], actual), 1)
        margin = (classes + 4) * epsilon(logits.dtype)  # of a running sum of the probabilities
        surprise = _surprise(counts, sample_size, chances, margin)
        for row, outcome in np.argwhere(surprise > 1):
            found = f"row {row} has class {outcome} {counts[row, outcome]:g} times in {sample_size}"
            expected = f"where its probability is {chances[row, outcome]:.2g}"
            return fault_of_counts(f"{found}, {expected}", surprise.max())
        return None

    points = _source().random((batch, sample_size, 1))
    example = (points >= chances.cumsum(1)[:, None, :-1]).sum(-1).astype(element_coded(dtype).dtype)
    return Judged(example, "classes in proportion to exp(input)", fault, is_random=True)
