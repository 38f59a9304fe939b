import numpy as np

from support.nodes import evaluate, floats


def test_same_padding_counts_the_dilated_kernel():
    x, w = floats([[[1, 2, 3, 4]]]), floats([[[1, 10]]])
    upper = evaluate("Conv", 11, x, w, auto_pad="SAME_UPPER", dilations=[3])
    lower = evaluate("Conv", 11, x, w, auto_pad="SAME_LOWER", dilations=[3])
    assert upper.tolist() == [[[30, 41, 2, 3]]]
    assert lower.tolist() == [[[20, 30, 41, 2]]]


def test_output_shape_crops_the_other_side_since_version_11():
    x, w = floats([[[1, 2]]]), floats([[[1, 10]]])
    assert evaluate("ConvTranspose", 1, x, w, output_shape=[2]).tolist() == [[[1, 12]]]
    assert evaluate("ConvTranspose", 11, x, w, output_shape=[2]).tolist() == [[[12, 20]]]


def test_output_padding_does_not_enlarge_a_same_output():
    x, w = floats([[[1, 2]]]), floats([[[1, 10, 100]]])
    y = evaluate("ConvTranspose", 11, x, w, auto_pad="SAME_UPPER", strides=[2], output_padding=[1])
    assert y.tolist() == [[[10, 102, 20, 200]]]


def test_an_integer_input_is_padded_with_its_zero_point():
    x, w = np.array([[[7]]], np.uint8), np.array([[[3, 4]], [[3, 4]]], np.uint8)
    zeros = np.array(5, np.uint8), np.array([1, 2], np.uint8)
    assert evaluate("ConvInteger", 10, x, w, *zeros, pads=[1, 0]).tolist() == [[[6], [4]]]


def test_quantized_ties_go_to_even():
    x, w = np.array([[[1, 3, 5]]], np.int8), np.array([[[1]]], np.int8)
    one, zero = floats(1), np.array(0, np.int8)
    y = evaluate("QLinearConv", 10, x, one, zero, w, one, zero, floats(2), np.array(2, np.int8))
    assert y.tolist() == [[[2, 4, 4]]]


def test_deformed_taps_interpolate_and_read_zero_outside():
    x, offset = floats([[[4, 8, 16]]]), floats([[[0.25, 0.5, 9]]])
    assert evaluate("DeformConv", 19, x, floats([[[1]]]), offset).tolist() == [[[5, 12, 0]]]
