import numpy as np
from onnx import parser

from onnx_conformance.judging.compare import compare
from support.nodes import answers, evaluate, floats, ints

# Asks to stop after the first iteration.
DOUBLING = parser.parse_graph("""
    doubling (int64 i, bool go, float[2] x) => (bool on, float[2] twice, float[2] seen) {
        on = Constant <value = bool {0}> () twice = Add(x, x) seen = Identity(x)
    }""")
SUMMING = parser.parse_graph("""
    summing (float s, float x) => (float total, float seen) {
        total = Add(s, x) seen = Identity(total)
    }""")


def looped(count, cond):
    return evaluate("Loop", 16, ints(count), cond, floats([1, 3]), body=DOUBLING, outputs=2)


def test_the_body_stops_a_loop_only_if_cond_is_an_input():
    assert looped(3, np.array(True))[1].tolist() == [[1, 3]]
    assert looped(3, None)[1].tolist() == [[1, 3], [2, 6], [4, 12]]


def test_a_loop_of_no_iterations_keeps_its_state_and_the_rank_of_its_scan_output():
    state, seen = looped(0, None)
    assert state.tolist() == [1, 3]
    assert seen.shape == (0, 2)


def test_scan_reads_and_writes_in_either_direction():
    def sums(**directions):
        inputs = floats(0), floats([1, 2, 4])
        results = evaluate(
            "Scan", 16, *inputs, body=SUMMING, num_scan_inputs=1, outputs=2, **directions
        )
        return results[1].tolist()

    assert sums(scan_input_directions=[1]) == [4, 6, 7]
    assert sums(scan_output_directions=[1]) == [7, 3, 1]


def test_scan_8_leaves_open_only_what_follows_a_short_sequence():
    inputs = ints([1, 2]), floats([0, 10]), floats([[1, 2], [3, 4]])
    expected = answers("Scan", 8, *inputs, body=SUMMING, num_scan_inputs=1, outputs=2)
    names, totals = ["totals", "sums"], floats([1, 17])
    assert compare(names, expected, [totals, floats([[1, np.nan], [13, 17]])]) is None
    assert compare(names, expected, [totals, floats([[1, 0], [13, 0]])]).verdict == "wrong"
