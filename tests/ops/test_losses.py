import numpy as np
import pytest

from support.nodes import evaluate, floats, ints

LOG_PROB = floats([[-1, -2], [np.nan, np.nan], [-3, -5]])


def test_a_mean_leaves_ignored_samples_out_of_both_sums():
    inputs = LOG_PROB, ints([0, 9, 1])
    assert evaluate("NegativeLogLikelihoodLoss", 13, *inputs, ignore_index=9) == 3
    assert evaluate("NegativeLogLikelihoodLoss", 13, *inputs, floats([3, 1]), ignore_index=9) == 2


def test_scores_far_apart_give_finite_losses():
    scores = floats([[1000, 0], [40, 0]])
    loss = evaluate("SoftmaxCrossEntropyLoss", 13, scores, ints([1, 0]), reduction="none")
    assert loss == pytest.approx([1000, np.exp(-40)], rel=1e-6, abs=0)
