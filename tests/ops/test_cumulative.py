import numpy as np

from support.nodes import evaluate, floats, ints


def test_exclusive_reverse_gives_the_examples_of_the_text():
    flags = {"exclusive": 1, "reverse": 1}
    assert evaluate("CumSum", 14, ints([1, 2, 3]), ints(0), **flags).tolist() == [5, 3, 0]
    assert evaluate("CumProd", 26, ints([1, 2, 3]), ints(0), **flags).tolist() == [6, 3, 1]


def test_an_excluded_infinity_leaves_no_nan():
    found = evaluate("CumSum", 14, floats([1, np.inf, 2]), ints(0), exclusive=1)
    assert found.tolist() == [0, 1, np.inf]


def test_each_prefix_of_log_cum_sum_exp_follows_the_rules_in_order():
    found = evaluate("LogCumSumExp", 29, floats([-np.inf, -np.inf, 3, np.inf, np.inf, np.nan, 1]))
    np.testing.assert_array_equal(found, [-np.inf, -np.inf, 3, np.inf, np.inf, np.nan, np.nan])
