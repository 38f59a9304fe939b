import numpy as np

from support.nodes import evaluate, floats, ints


def test_one_hot_casts_indices_and_turns_off_those_out_of_range():
    found = evaluate("OneHot", 11, floats([1.25, -1, -3, 2]), ints([2]), ints([0, 1]))
    assert found.tolist() == [[0, 1], [0, 1], [0, 0], [0, 0]]


def test_an_integer_range_is_exact():
    found = evaluate("Range", 11, ints(2**53), ints(2**53 + 3), ints(1))
    assert found.tolist() == [2**53, 2**53 + 1, 2**53 + 2]


def test_a_float16_range_is_counted_and_summed_in_a_wider_type():
    found = evaluate("Range", 27, *(np.array(it, np.float16) for it in (2048, 2054, 1)))
    assert found.tolist() == [2048, 2048, 2050, 2052, 2052, 2052]
