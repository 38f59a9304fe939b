import numpy as np

from onnx_conformance.judging.compare import compare
from support.nodes import answers, evaluate, floats, ints

ROW = floats([[[1, 2, 3, 4, 5]]])
HALVING = {"kernel_shape": [2], "strides": [2], "ceil_mode": 1}


def test_what_hangs_over_the_padding_may_count_only_as_padding_does():
    for include, allowed in ((0, [5]), (1, [5, 2.5])):
        y = answers("AveragePool", 22, ROW, count_include_pad=include, **HALVING)
        right = [it for it in (5, 2.5) if not compare(["Y"], y, [floats([[[1.5, 3.5, it]]])])]
        assert right == allowed


def test_ceil_mode_adds_no_window_to_valid():
    assert evaluate("MaxPool", 12, ROW, auto_pad="VALID", **HALVING).tolist() == [[[2, 4]]]


def test_a_window_that_starts_in_the_end_padding_is_ignored():
    assert evaluate("MaxPool", 22, ROW, pads=[1, 1], **HALVING).tolist() == [[[1, 3, 5]]]


def test_a_kernel_past_the_input_leaves_no_window():
    assert evaluate("MaxPool", 12, ROW, kernel_shape=[6], strides=[2]).shape == (1, 1, 0)


def test_padding_never_wins():
    x = floats([[[-np.inf]]])
    y, indices = evaluate("MaxPool", 12, x, kernel_shape=[2], pads=[1, 0], outputs=2)
    assert (y.item(), indices.item()) == (-np.inf, 0)


def test_any_of_equal_maxima_may_be_selected():
    _, indices = answers("MaxPool", 12, floats([[[7, 1, 7]]]), kernel_shape=[3], outputs=2)
    accepted = [at for at in range(3) if not compare(["I"], [indices], [ints([[[at]]])])]
    assert accepted == [0, 2]


def test_a_norm_takes_absolute_values():
    assert evaluate("GlobalLpPool", 2, floats([[[-3, 4]]]), p=1).item() == 7
