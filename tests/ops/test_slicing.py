from parameterized import parameterized

from onnx_conformance import all_versions_for
from support.nodes import evaluate, floats, ints


def sliced(start, end, step):
    operands = [ints([it]) for it in (start, end, 0, step)]
    return evaluate("Slice", 13, ints([0, 1, 2, 3]), *operands).tolist()


def test_backward_slices_clamp_as_the_text_says():
    assert sliced(-1, -(2**63), -1) == [3, 2, 1, 0]
    assert sliced(3, 2**63 - 1, -1) == []
    assert sliced(-100, -200, -1) == [0]  # NumPy gives nothing here


@parameterized.expand([it for it in all_versions_for("Pad") if it[1] >= 19])
def test_wrap_goes_round_more_than_once(_, version):
    padded = evaluate("Pad", version, ints([1, 2]), ints([3, 3]), mode="wrap")
    assert padded.tolist() == [2, 1, 2, 1, 2, 1, 2, 1]


def test_reflect_gives_the_example_of_version_11():
    padded = evaluate("Pad", 11, floats([[1, 2]]), ints([0, 2, 0, 0]), mode="reflect")
    assert padded.tolist() == [[1, 2, 1, 2]]


def test_only_the_last_part_of_a_split_is_smaller():
    parts = evaluate("Split", 18, ints(range(7)), num_outputs=3, outputs=3)
    assert [part.tolist() for part in parts] == [[0, 1, 2], [3, 4, 5], [6]]
