import numpy as np

from onnx_conformance.ir.values import Opt, Seq
from support.nodes import evaluate, ints


def listed(sequence):
    return [item.tolist() for item in sequence.items]


def test_insert_counts_negative_positions_from_the_back_and_allows_the_length():
    pair = Seq("int64", (ints(1), ints(2)))
    assert listed(evaluate("SequenceInsert", 11, pair, ints(9), ints(-1))) == [1, 9, 2]
    assert listed(evaluate("SequenceInsert", 11, pair, ints(9), ints(2))) == [1, 2, 9]


def test_keepdims_is_ignored_when_split_is_given():
    data = ints([1, 2])
    assert listed(evaluate("SplitToSequence", 11, data, keepdims=0)) == [1, 2]
    assert listed(evaluate("SplitToSequence", 11, data, ints(1), keepdims=0)) == [[1], [2]]


def test_a_new_axis_counts_from_the_back_of_the_result():
    rows = Seq("int64", (ints([1, 2]), ints([3, 4])))
    stacked = evaluate("ConcatFromSequence", 11, rows, axis=-1, new_axis=1)
    assert stacked.tolist() == [[1, 3], [2, 4]]


def test_an_empty_sequence_or_tensor_is_still_an_element():
    assert evaluate("OptionalHasElement", 18, Opt("seq.int64", Seq("int64", ())))
    assert evaluate("OptionalHasElement", 18, np.zeros(0, np.float32))
    assert not evaluate("OptionalHasElement", 18, Opt("int64", None))
