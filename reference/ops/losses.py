"""Classification losses."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from onnx_conformance.ir.values import Array
from onnx_conformance.reference import implements, require, unanswerable_if, unspecified_if
from onnx_conformance.reference.bounds.answers import Bounded
from onnx_conformance.reference.bounds.tracked import Tracked

_NO_CLASSES = "The text has no input without classes."


@implements("NegativeLogLikelihoodLoss", versions=[12, 13, 22])
def negative_log_likelihood(
    log_prob: Array,
    target: Array,
    weight: Array | None = None,
    *,
    reduction: str,
    ignore_index: int | None = None,
) -> Bounded:
    return _loss(Tracked.of(log_prob), target, weight, reduction, ignore_index)


@implements("SoftmaxCrossEntropyLoss", versions=[12, 13])
def softmax_cross_entropy(
    scores: Array,
    labels: Array,
    weights: Array | None = None,
    *,
    reduction: str,
    ignore_index: int | None = None,
) -> list[Bounded]:
    require(scores.ndim >= 2, "the scores have no class axis")
    unanswerable_if(not scores.shape[1], _NO_CLASSES)
    shifted = Tracked.of(scores) - scores.max(1, keepdims=True)
    log_sum = shifted.exp().sum(1, keepdims=True).log()
    # The greatest term is 1. Leaving it to log1p keeps the digits of a very small loss.
    lesser_terms = np.sort(np.exp(shifted.exact), 1)[:, :-1].sum(1, keepdims=True)
    lesser_terms = np.where(np.isnan(log_sum.exact), np.nan, lesser_terms)
    log_prob = shifted - replace(log_sum, exact=np.log1p(lesser_terms))
    return [_loss(log_prob, labels, weights, reduction, ignore_index), log_prob.bounded()]


def _loss(
    log_prob: Tracked, target: Array, weight: Array | None, reduction: str, ignored: int | None
) -> Bounded:
    require(reduction in ("none", "sum", "mean"), "the reduction is none, sum or mean")
    require(len(log_prob.shape) >= 2, "the input has no class axis")
    batch, classes, *others = log_prob.shape
    require(target.shape == (batch, *others), "the target's shape is not (N, d1, ..., dk)")
    require(weight is None or weight.shape == (classes,), "the weight's shape is not (C)")
    unanswerable_if(not classes, _NO_CLASSES)

    labels = target.astype(np.int64)
    counts = np.ones(labels.shape, bool) if ignored is None else labels != ignored
    labels = np.where(counts, labels, 0)
    require(((labels >= 0) & (labels < classes)).all(), "a label is outside [0, C)")

    loss = -log_prob.rearranged(lambda it: np.take_along_axis(it, labels[:, None], 1)[:, 0])
    if weight is None:
        total_weight = Tracked.of(counts.astype(log_prob.precision)).sum()
    else:
        loss = loss * weight[labels]
        total_weight = Tracked.of(weight[labels]).where(counts, 0).sum()
    loss = loss.where(counts, 0)
    unspecified_if(reduction == "mean" and total_weight.exact == 0, "The mean divides by zero.")
    if reduction == "none":
        return loss.bounded()
    return (loss.sum() if reduction == "sum" else loss.sum() / total_weight).bounded()
