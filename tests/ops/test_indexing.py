import numpy as np
import pytest

from onnx_conformance.reference import Invalid
from support.nodes import evaluate, ints


def test_gather_copies_whole_rows_of_strings():
    data = np.array([["a", "b"], ["c", "d"]], object)
    assert evaluate("Gather", 13, data, ints([-1])).tolist() == [["c", "d"]]


def test_indices_may_be_smaller_than_the_data_on_other_axes():
    data = ints([[1, 2, 3], [4, 5, 6]])
    assert evaluate("GatherElements", 13, data, ints([[1, 0]])).tolist() == [[4, 2]]


def test_each_batch_has_its_own_tuples():
    data = ints([[1, 2, 3], [4, 5, 6]])
    assert evaluate("GatherND", 13, data, ints([[-1], [0]]), batch_dims=1).tolist() == [3, 4]


def test_an_integer_mean_counts_the_data_once_and_rounds_down():
    operands = ints([-1, 9]), ints([0, -2]), ints([-2, -2])
    assert evaluate("ScatterElements", 29, *operands, reduction="mean").tolist() == [-2, 9]


def test_a_reduction_is_refused_before_its_version():
    with pytest.raises(Invalid, match="max"):
        evaluate("ScatterND", 16, ints([1]), ints([[0]]), ints([2]), reduction="max")


def test_a_circular_cache_wraps_round():
    operands = ints([[0, 0, 0]]), ints([[1, 2]]), ints([5])
    found = evaluate("TensorScatter", 24, *operands, axis=1, mode="circular")
    assert found.tolist() == [[2, 0, 1]]
