import numpy as np
import pytest

from support.nodes import evaluate, floats


@pytest.mark.parametrize(("version", "share"), [(1, 1 / 8), (11, 1 / 8), (13, 1 / 2)])
def test_the_axis_splits_a_matrix_before_version_13(version, share):
    assert np.all(evaluate("Softmax", version, np.zeros((3, 2, 4), np.float32), axis=1) == share)


def test_log_softmax_survives_a_probability_that_underflows():
    assert evaluate("LogSoftmax", 13, floats([0, -300])).tolist() == [0, -300]


def test_hardmax_marks_only_the_first_maximum():
    data = floats([[[1, 2], [2, 0]]])
    assert evaluate("Hardmax", 11, data).tolist() == [[[0, 1], [0, 0]]]
    assert evaluate("Hardmax", 13, data).tolist() == [[[0, 1], [1, 0]]]
