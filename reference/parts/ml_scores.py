"""Scores, their post-transforms and the top class, for the models of ai.onnx.ml."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from onnx_conformance.ir.values import Array
from onnx_conformance.reference.bounds.answers import Bounded, only_where
from onnx_conformance.reference.bounds.numerics import (
    FLOAT32,
    DType,
    epsilon,
    transcendental_ulps,
    within,
)
from onnx_conformance.reference.engine.validity import require, unspecified_if

# In the order of TreeEnsemble's numbers.
POST_TRANSFORMS = ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT")
ONE_SCORE_FOR_TWO = "The text does not say how one score serves two classes."
# The probit has no closed form. A usual approximation, good to two digits, is `imprecise`.
_PROBIT_SLACK = 2.0**-7


@dataclass(frozen=True)
class Scores:
    """A row for each example, in a wide type, and the error that computing each may bring."""

    exact: Array
    error: Array

    def transformed(self, post_transform: str, dtype: DType = FLOAT32) -> Bounded:
        require(post_transform in POST_TRANSFORMS, f"no post_transform {post_transform}")
        unspecified_if(
            post_transform.startswith("SOFTMAX") and self.exact.shape[1] == 1,
            "The text only names the softmax, and does not say what it makes of a lone score.",
        )
        unspecified_if(
            post_transform == "SOFTMAX_ZERO" and not self.exact.all(),
            "The text names SOFTMAX_ZERO, but does not say what it makes of a score of 0.",
        )
        if post_transform == "NONE":
            return within(self.exact, dtype, self.error)
        if post_transform == "LOGISTIC":
            return self._logistic(dtype)
        if post_transform == "PROBIT":
            return self._probit(dtype)
        return self._softmax(dtype, keep_zeros=post_transform == "SOFTMAX_ZERO")

    def classified(self, labels: Array, post_transform: str) -> tuple[Bounded, Bounded]:
        """The top class of each example, and the transformed scores.

        Any label is right where the best scores are within their errors of each other, and where
        the transform has no value, since the text does not say which scores are compared.
        """
        require(self.exact.shape[1] == len(labels), "each class needs one score")
        unspecified_if(np.isnan(self.exact).any(), "The text does not say how NaN compares.")
        least_of_best = (self.exact - self.error).max(1, keepdims=True)
        contenders = (self.exact + self.error >= least_of_best).sum(1)
        transformed = self.transformed(post_transform)
        is_fixed = (contenders == 1) & ~np.isnan(transformed.exact).any(1)
        return only_where(is_fixed, labels[self.exact.argmax(1)]), transformed

    def _logistic(self, dtype: DType) -> Bounded:
        result = 1 / (1 + np.exp(-self.exact))
        ulps = transcendental_ulps(dtype) + 2 * np.abs(self.exact)
        relative = np.expm1(self.error) + ulps * epsilon(dtype)
        return within(result, dtype, result * relative, slack=3 * epsilon(dtype))

    def _softmax(self, dtype: DType, keep_zeros: bool) -> Bounded:
        shifted = self.exact - self.exact.max(1, keepdims=True)
        weights = np.where(keep_zeros & (self.exact == 0), 0, np.exp(shifted))
        result = weights / weights.sum(1, keepdims=True)
        ulps = 2 * transcendental_ulps(dtype) + shifted.shape[1] + 2 * np.abs(shifted)
        relative = np.expm1(2 * self.error.max(1, keepdims=True)) + ulps * epsilon(dtype)
        return within(result, dtype, result * relative)

    def _probit(self, dtype: DType) -> Bounded:
        result = _normal_quantile(self.exact)
        moved = self.error + epsilon(dtype)  # by way of erfinv(2p - 1), which rounds p
        ends = _normal_quantile(self.exact - moved), _normal_quantile(self.exact + moved)
        error = np.maximum(result - ends[0], ends[1] - result)
        error += transcendental_ulps(dtype) * epsilon(dtype) * np.abs(result)
        return within(result, dtype, error, slack=_PROBIT_SLACK)


def _normal_quantile(probabilities: Array) -> Array:
    result = np.select([probabilities == 0, probabilities == 1], [-np.inf, np.inf], np.nan)
    inside = (probabilities > 0) & (probabilities < 1)
    result[inside] = [NormalDist().inv_cdf(float(it)) for it in probabilities[inside]]
    return result


def one_list(what: str, integers: Sequence[int], strings: Sequence[str]) -> Array:
    """Whichever of an attribute's two spellings is set."""
    require(bool(integers) != bool(strings), f"exactly one list of {what} must be set")
    return np.array(integers, np.int64) if integers else np.array(strings, object)
