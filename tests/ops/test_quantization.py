import ml_dtypes
import numpy as np

from onnx_conformance.judging.compare import compare
from support.nodes import answers, evaluate, floats


def uint8(numbers):
    return np.array(numbers, np.uint8)


def accepts(expected, result):
    return compare(["y"], expected, [result]) is None


def test_a_tie_goes_to_even_before_the_zero_point_is_added():
    expected = answers("QuantizeLinear", 13, floats([1, 3, 5]), floats(2), uint8(1))
    assert accepts(expected, uint8([1, 3, 3]))
    assert not accepts(expected, uint8([2, 2, 4]))


def test_only_a_quotient_beside_a_tie_may_go_either_way():
    expected = answers("QuantizeLinear", 13, floats([0.25, 0.26]), floats(0.1))
    assert accepts(expected, uint8([2, 3]))
    assert accepts(expected, uint8([3, 3]))
    assert not accepts(expected, uint8([2, 2]))


def test_precision_overrides_the_scales_type():
    inputs = floats([2049]), np.array(1, np.float16), np.array(0, np.int16)
    in_float16 = np.array([2048], np.int16)
    assert accepts(answers("QuantizeLinear", 23, *inputs), in_float16)
    assert not accepts(answers("QuantizeLinear", 23, *inputs, precision=1), in_float16)


def test_numbers_beyond_int32_saturate():
    assert evaluate("QuantizeLinear", 13, floats([3e9, -np.inf]), floats(1)).tolist() == [255, 0]


def test_a_float_zero_point_is_applied():
    two = np.array(2, ml_dtypes.float8_e4m3fn)
    assert float(evaluate("QuantizeLinear", 19, floats(1), floats(1), two)) == 3
    assert evaluate("DequantizeLinear", 19, two, floats(1), two) == 0


def test_the_last_block_is_the_short_one():
    y = evaluate("DequantizeLinear", 21, uint8([[1] * 5]), floats([[1, 2]]), block_size=4)
    assert y.tolist() == [[1, 1, 1, 1, 2]]


def test_a_vector_of_zero_points_runs_down_the_rows_of_a():
    y = evaluate("MatMulInteger", 10, uint8([[5, 5], [5, 5]]), uint8(np.eye(2)), uint8([1, 2]))
    assert y.tolist() == [[4, 4], [3, 3]]


def test_products_are_not_added_in_16_bits():
    y = evaluate("MatMulInteger", 10, uint8([255, 255]), np.array([127, 127], np.int8))
    assert y == 64770
