import numpy as np

from onnx_conformance.judging.compare import compare
from support.nodes import answers, evaluate, floats, ints


def test_a_tie_goes_to_the_first_or_the_last():
    data = ints([-(2**63), 7, 7, -(2**63)])
    found = [
        evaluate(name, 13, data, select_last_index=last).item()
        for name in ("ArgMax", "ArgMin")
        for last in (0, 1)
    ]
    assert found == [1, 2, 0, 3]


def test_top_k_puts_the_lower_index_first():
    top, indices = evaluate("TopK", 11, np.uint8([0, 9, 3, 9, 3]), ints([3]), outputs=2)
    assert (top.tolist(), indices.tolist()) == ([9, 9, 3], [1, 3, 2])


def test_unsorted_top_k_may_come_in_any_order_that_both_outputs_share():
    expected = answers("TopK", 11, floats([5, 1, 7]), ints([2]), sorted=0, outputs=2)

    def accepts(top, indices):
        return compare(["top", "indices"], expected, [floats(top), ints(indices)]) is None

    assert accepts([7, 5], [2, 0])
    assert accepts([5, 7], [0, 2])
    assert not accepts([5, 7], [2, 0])
    assert not accepts([7, 1], [2, 1])
