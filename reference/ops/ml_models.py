"""The linear models and support vector machines of ai.onnx.ml.

Their text names the attributes and little else. The layout of the lists and the sign of `rho` are
those that converters write: LIBSVM's, but with `rho` added.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from onnx_conformance.ir.values import Array
from onnx_conformance.reference import (
    Invalid,
    implements,
    limit_size,
    require,
    unanswerable_if,
    unspecified_if,
)
from onnx_conformance.reference.bounds.answers import Bounded, Judged, only_where
from onnx_conformance.reference.bounds.numerics import (
    FLOAT32,
    epsilon,
    sum_error,
    transcendental_ulps,
    widen,
)
from onnx_conformance.reference.parts.ml_scores import ONE_SCORE_FOR_TWO, Scores, one_list

Floats = Sequence[float]
_NO_RHO = "The text gives rho no default."


def _examples(x: Array) -> Scores:
    """The input as a matrix. It may be rounded to float32, which the model's own numbers are."""
    require(x.ndim in (1, 2), "the input must have rank 1 or 2")
    rows = np.atleast_2d(x)
    return Scores(widen(rows), np.abs(widen(rows) - rows.astype(np.float32)))


def _matrix(numbers: Floats, rows: int, columns: int) -> Array:
    require(rows >= 1, "the model must give at least one score")
    limit_size([rows, columns])
    require(len(numbers) == rows * columns, f"a list needs {rows} x {columns} entries")
    return np.array(numbers, np.float64).reshape(rows, columns)


def _weighted(terms: Scores, weights: Array, intercepts: Floats | Array = ()) -> Scores:
    """A score for each row of `weights`."""
    require(len(intercepts) in (0, len(weights)), "each score needs one intercept")
    shift = np.array(intercepts) if len(intercepts) else 0.0
    magnitude = np.abs(terms.exact) @ np.abs(weights.T) + np.abs(shift)
    error = sum_error(weights.shape[1] + 1, magnitude, FLOAT32) + terms.error @ np.abs(weights.T)
    return Scores(terms.exact @ weights.T + shift, error)


def _linear(x: Array, count: int, coefficients: Floats, intercepts: Floats) -> Scores:
    examples = _examples(x)
    return _weighted(examples, _matrix(coefficients, count, x.shape[-1]), intercepts)


@implements("LinearRegressor", versions=[1])
def linear_regressor(
    x: Array,
    *,
    targets: int,
    post_transform: str,
    coefficients: Floats = (),
    intercepts: Floats = (),
) -> Bounded:
    return _linear(x, targets, coefficients, intercepts).transformed(post_transform)


@implements("LinearClassifier", versions=[1])
def linear_classifier(
    x: Array,
    *,
    coefficients: Floats,
    multi_class: int,  # how the model was trained; post_transform alone shapes the scores
    post_transform: str,
    intercepts: Floats = (),
    classlabels_ints: Sequence[int] = (),
    classlabels_strings: Sequence[str] = (),
) -> tuple[Bounded, Bounded]:
    labels = one_list("labels", classlabels_ints, classlabels_strings)
    unanswerable_if(len(labels) == 2 and x.shape[-1:] == (len(coefficients),), ONE_SCORE_FOR_TWO)
    unspecified_if(
        not intercepts,
        "The schema lets the intercepts be left out, but shape inference counts classes by them.",
    )
    scores = _linear(x, len(labels), coefficients, intercepts)
    return scores.classified(labels, post_transform)


def _kernel(x: Array, count: int, support_vectors: Floats, kind: str, params: Floats) -> Scores:
    """The kernel of each example with each support vector."""
    examples = _examples(x)
    vectors = _matrix(support_vectors, count, x.shape[-1])
    require(len(params) in (0, 3), "kernel_params holds gamma, coef0 and degree")
    gamma, coef0, degree = params or (0.0, 0.0, 0.0)
    rounding = transcendental_ulps(FLOAT32) * epsilon(FLOAT32)
    if kind == "LINEAR":
        return _weighted(examples, vectors)
    if kind == "RBF":
        rows = examples.exact[:, None]
        exact = np.exp(-gamma * np.square(rows - vectors).sum(-1))
        # The distance may be expanded into squares and products, which cancel.
        magnitude = abs(gamma) * np.square(np.abs(rows) + np.abs(vectors)).sum(-1)
        moved = sum_error(x.shape[-1] + 4, magnitude, FLOAT32)
        return Scores(exact, exact * (np.expm1(moved) + rounding))
    inner = _weighted(examples, gamma * vectors, np.full(count, coef0))
    if kind == "SIGMOID":
        exact = np.tanh(inner.exact)
        return Scores(exact, inner.error + np.abs(exact) * rounding)
    if kind == "POLY":
        exact = inner.exact**degree
        unspecified_if(
            np.any(np.abs(exact) > 2.0**100),
            "The text does not say in which type a power is taken.",
        )
        moved = (np.abs(inner.exact) + inner.error) ** degree - np.abs(exact)
        return Scores(exact, np.abs(moved) + np.abs(exact) * rounding)
    raise Invalid(f"no kernel_type {kind}")


@implements("SVMRegressor", versions=[1])
def svm_regressor(
    x: Array,
    *,
    kernel_type: str,
    n_supports: int,
    one_class: int,
    post_transform: str,
    coefficients: Floats = (),
    kernel_params: Floats = (),
    rho: Floats = (),
    support_vectors: Floats = (),
) -> Bounded:
    unspecified_if(not rho, _NO_RHO)
    if n_supports:
        kernel = _kernel(x, n_supports, support_vectors, kernel_type, kernel_params)
        scores = _weighted(kernel, _matrix(coefficients, 1, n_supports), rho)
    else:
        scores = _linear(x, 1, coefficients, rho)
    unspecified_if(
        one_class, "The text does not say if a one-class machine gives a score or a sign."
    )
    if one_class:
        undecided = np.abs(scores.exact) <= scores.error
        scores = Scores(np.where(scores.exact > 0, 1.0, -1.0), 2.0 * undecided)
    return scores.transformed(post_transform)


@implements("SVMClassifier", versions=[1])
def svm_classifier(
    x: Array,
    *,
    kernel_type: str,
    post_transform: str,
    classlabels_ints: Sequence[int] = (),
    classlabels_strings: Sequence[str] = (),
    coefficients: Floats = (),
    kernel_params: Floats = (),
    prob_a: Floats = (),
    prob_b: Floats = (),
    rho: Floats = (),
    support_vectors: Floats = (),
    vectors_per_class: Sequence[int] = (),
) -> tuple[Bounded, Bounded | Judged]:
    labels = one_list("labels", classlabels_ints, classlabels_strings)
    require(len(prob_a) == len(prob_b), "prob_a and prob_b must have the same size")
    unspecified_if(not rho, _NO_RHO)
    if not sum(vectors_per_class):
        unspecified_if(len(support_vectors), "The text gives these support vectors no class.")
        intercepts = list(rho) * len(labels) if len(rho) == 1 else rho
        scores = _linear(x, len(labels), coefficients, intercepts)
        return scores.classified(labels, post_transform)

    require(len(vectors_per_class) == len(labels), "each class needs its number of vectors")
    require(len(labels) >= 2 and min(vectors_per_class) >= 0, "there must be classes to tell apart")
    kernel = _kernel(x, sum(vectors_per_class), support_vectors, kernel_type, kernel_params)
    duels = _weighted(kernel, _duel_weights(coefficients, vectors_per_class), rho)
    votes = _tally(duels.exact > 0, len(labels))
    # Only a class that surely beats every other is the winner by any rule.
    is_fixed = (votes.max(1) == len(labels) - 1) & (np.abs(duels.exact) > duels.error).all(1)
    if not prob_a:
        unspecified_if(
            duels.exact.shape[1] != len(labels),
            "The text asks for a score for each class, but raw scores belong to pairs.",
        )
        return only_where(is_fixed, labels[votes.argmax(1)]), duels.transformed(post_transform)

    slopes, shifts = (_matrix(it, 1, duels.exact.shape[1]) for it in (prob_a, prob_b))
    chances = _tally(1 / (1 + np.exp(slopes * duels.exact + shifts)), len(labels))
    example = (chances / chances.sum(1, keepdims=True)).astype(np.float32)
    is_fixed &= example.argmax(1) == votes.argmax(1)
    probabilities = Judged(example, "a probability for each class", _not_probabilities)
    return only_where(is_fixed, labels[votes.argmax(1)]), probabilities


def _duel_weights(coefficients: Floats, vectors_per_class: Sequence[int]) -> Array:
    """A row for each pair of classes, which weighs the support vectors of those two."""
    classes = len(vectors_per_class)
    owners = np.repeat(np.arange(classes), vectors_per_class)
    duals = _matrix(coefficients, classes - 1, len(owners))
    return np.array(
        [
            duals[second - 1] * (owners == first) + duals[first] * (owners == second)
            for first, second in combinations(range(classes), 2)
        ]
    )


def _tally(first_wins: Array, classes: int) -> Array:
    """Each class's total over its duels, given the share of each duel's first class."""
    totals = np.zeros((len(first_wins), classes))
    for duel, (first, second) in enumerate(combinations(range(classes), 2)):
        totals[:, first] += first_wins[:, duel]
        totals[:, second] += 1 - first_wins[:, duel]
    return totals


def _not_probabilities(actual: Array, outputs: Sequence[Any]) -> str | None:
    """The text does not say how the duels become probabilities."""
    if not ((actual >= 0) & (actual <= 1)).all():
        return "a probability is outside [0, 1]"
    totals = actual.sum(1, dtype=np.float64)
    off = np.abs(totals - 1) > np.sqrt(epsilon(FLOAT32))
    return f"a row of probabilities adds up to {totals[off][0]:g}" if off.any() else None
