import numpy as np
import pytest

from onnx_conformance.judging.compare import compare
from support.nodes import answers, evaluate, floats

LINEAR = {"activations": ["Relu"]}


def column(*numbers):
    """A tensor [1, n, 1]: a weight for each gate of one neuron."""
    return floats(numbers).reshape(1, -1, 1)


def test_r_is_transposed():
    r, h = floats([[[0, 1], [0, 0]]]), floats([[[3, 5]]])
    y = evaluate("RNN", 14, column(0), column(0, 0), r, None, None, h, **LINEAR)
    assert y.ravel().tolist() == [5, 0]


def test_a_reversed_sequence_starts_at_its_own_end():
    x, lengths = floats([1, 2, 100]).reshape(3, 1, 1), np.int32([2])
    y, y_h = evaluate(
        "RNN", 14, x, column(1), column(10), None, lengths, direction="reverse", outputs=2, **LINEAR
    )
    assert y.ravel()[:2].tolist() == [21, 2]
    assert y_h.item() == 21


def test_clip_bounds_the_input_of_the_activation():
    y = evaluate("RNN", 14, column(3), column(1), column(0), clip=0.5)
    assert y.item() == pytest.approx(np.tanh(0.5))


def test_thresholded_relu_has_its_operators_default_alpha():
    y = evaluate("RNN", 14, column(0.5, 2), column(1), column(0), activations=["ThresholdedRelu"])
    assert y.ravel().tolist() == [0, 2]


@pytest.mark.parametrize(("linear_before_reset", "expected"), [(0, 10), (1, 6)])
def test_the_reset_gate_scales_the_bias_only_if_linear_before_reset(linear_before_reset, expected):
    # z = 0, r = 0.5, H = 4, Rh = 1 and Rbh = 8.
    operands = column(1), column(0, 0.5, 0), column(0, 0, 1), floats([[0, 0, 0, 0, 0, 8]])
    attributes = {"activations": ["Relu"] * 2, "linear_before_reset": linear_before_reset}
    assert evaluate("GRU", 14, *operands, None, column(4), **attributes).item() == expected


def test_the_output_peephole_sees_the_new_cell():
    # i = 1, f = 2, c = 3 and C = 5 give a new cell of 13, and o = 13 from the peephole alone.
    operands = column(1), column(1, 0, 2, 3), column(0, 0, 0, 0), None, None, None, column(5)
    y = evaluate("LSTM", 14, *operands, floats([[0, 1, 0]]), activations=["Relu"] * 3)
    assert y.item() == 13 * 13


@pytest.mark.parametrize(
    ("i", "f", "right"), [(0.5, 0.5, True), (0.75, 0.25, True), (0.5, 0.25, False)]
)
def test_either_gate_may_follow_the_other(i, f, right):
    # Uncoupled, i = 0.5, o = 1, f = 0.25, c = 4 and C = 16.
    operands = column(1), column(0.5, 1, 0.25, 4), column(0, 0, 0, 0), None, None, None, column(16)
    expected = answers("LSTM", 14, *operands, activations=["Relu"] * 3, input_forget=1)
    assert (compare(["Y"], expected, [floats([[[[16 * f + 4 * i]]]])]) is None) == right
