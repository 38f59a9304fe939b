import numpy as np
import pytest

from onnx_conformance.judging.compare import compare
from onnx_conformance.reference import Invalid
from support.nodes import evaluate, floats, ints, ruling


def test_axis_lines_b_up_from_the_front_before_opset_7():
    a, b = floats([[0, 0], [0, 0]]), floats([1, 2])
    assert evaluate("Add", 6, a, b, broadcast=1, axis=0).tolist() == [[1, 1], [2, 2]]
    assert evaluate("Add", 6, a, b, broadcast=1).tolist() == [[1, 2], [1, 2]]
    with pytest.raises(Invalid):
        evaluate("Add", 6, a, b)


def test_integer_division_truncates_and_keeps_every_digit():
    quotients = evaluate("Div", 14, ints([-11, 11, 2**63 - 1]), ints([3, -3, 1]))
    assert quotients.tolist() == [-3, -3, 2**63 - 1]


def test_fmod_chooses_whose_sign_the_remainder_has():
    a, b = ints([-7, 7, -(2**63)]), ints([3, -3, -1])
    assert evaluate("Mod", 28, a, b).tolist() == [2, -2, 0]
    assert evaluate("Mod", 28, a, b, fmod=1).tolist() == [-1, 1, 0]


def test_the_floored_remainder_follows_the_special_cases_of_version_28():
    found = evaluate("Mod", 28, floats([0, 2, -2, np.inf, 1]), floats([-3, np.inf, np.inf, 1, 0]))
    np.testing.assert_array_equal(found, [0, 2, np.inf, np.nan, np.nan])
    assert np.signbit(found[0])


def test_integer_powers_and_exponents_do_not_pass_through_a_float():
    assert evaluate("Pow", 15, ints([3, -3]), ints([39, 39])).tolist() == [3**39, -(3**39)]
    assert evaluate("Pow", 15, floats([-1, -1]), ints([2**63 - 1, 2**63 - 2])).tolist() == [-1, 1]


def test_prelu_does_not_multiply_a_zero():
    assert evaluate("PRelu", 16, floats([0, -1]), floats([np.inf, 2])).tolist() == [0, -2]


def test_shifts_past_the_width_leave_the_sign():
    x, amounts = np.array([-8, -8, 8, 64], np.int8), np.array([1, 8, -1, 1], np.int8)
    assert evaluate("BitShift", 28, x, amounts, direction="RIGHT").tolist() == [-4, -1, 0, 32]
    assert evaluate("BitShift", 28, x, amounts, direction="LEFT").tolist() == [-16, 0, 0, -128]


def test_a_min_above_the_max_clips_to_the_max():
    assert evaluate("Clip", 13, floats([0, 9]), floats(6), floats(2)).tolist() == [2, 2]


def test_a_subnormal_that_is_compared_as_zero_and_then_copied_is_imprecise():
    expected = ruling("PRelu", 16, floats([-1e-40]), floats([0.25])).answers
    verdicts = [compare(["y"], expected, [floats([it])]).verdict for it in (-1e-40, -1e-30)]
    assert verdicts == ["imprecise", "wrong"]
