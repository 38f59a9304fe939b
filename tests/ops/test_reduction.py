import math

import numpy as np
import pytest

from onnx_conformance.judging.compare import compare
from support.nodes import answers, evaluate, floats, ints


def accepts(expected, actual):
    return compare(["y"], expected, [np.asarray(actual)]) is None


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ReduceSum", [-3, 2]),
        ("ReduceL1", [3, 2]),
        ("ReduceL2", [3, 2]),
        ("ReduceSumSquare", [9, 4]),
    ],
)
def test_no_axes_skips_only_the_reducing_step(name, expected):
    assert evaluate(name, 18, floats([-3, 2]), noop_with_empty_axes=1).tolist() == expected


def test_empty_axes_reduce_everything_by_default():
    assert evaluate("ReduceSum", 13, floats([[1, 2], [3, 4]]), ints([])).tolist() == [[10]]


@pytest.mark.parametrize(
    ("name", "dtype", "expected"),
    [
        ("ReduceMax", np.float32, -np.inf),
        ("ReduceMax", np.int8, -128),
        ("ReduceMax", np.bool_, False),
        ("ReduceMin", np.uint64, 2**64 - 1),
        ("ReduceMin", np.bool_, True),
        ("ReduceProd", np.int32, 1),
        ("ReduceLogSumExp", np.float16, -np.inf),
    ],
)
def test_an_empty_set_yields_the_identity(name, dtype, expected):
    assert evaluate(name, 20, np.zeros(0, dtype)).tolist() == [expected]


def test_integers_never_pass_through_a_float():
    assert evaluate("ReduceSum", 13, ints([2**53, 1])).tolist() == [2**53 + 1]
    assert evaluate("ReduceMean", 18, ints([2**53, 2**53 + 2])).tolist() == [2**53 + 1]


def test_an_integer_mean_may_round_either_way():
    expected = answers("ReduceMean", 18, ints([-1, -2]))
    assert [it for it in range(-4, 2) if accepts(expected, ints([it]))] == [-2, -1]


def test_a_long_sum_in_float16_shows_one_lost_term():
    expected = answers("ReduceSum", 13, np.ones(131, np.float16))
    assert accepts(expected, np.float16([131]))
    assert not accepts(expected, np.float16([130]))


def test_log_sum_exp_of_large_values():
    found = evaluate("ReduceLogSumExp", 18, np.float64([1000, 1000]))
    assert found.tolist() == pytest.approx([1000 + math.log(2)], rel=1e-15)


def test_log_sum_exp_of_integers_lies_between_the_peak_and_the_rounded_result():
    expected = answers("ReduceLogSumExp", 13, ints([8, 7, 7, 7, 7, 7]), keepdims=0)  # 9.04
    right = [it for it in range(6, 13) if not compare(["Y"], expected, [ints(it)])]
    assert right == [8, 9, 10]
