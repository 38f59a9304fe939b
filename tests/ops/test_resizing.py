import numpy as np
from pytest import approx

from onnx_conformance.judging.compare import compare
from support.nodes import answers, evaluate, floats, ints


def verdict(expected, actual):
    mismatch = compare(["Y"], expected, [actual])
    return mismatch.verdict if mismatch else "pass"


def test_a_tie_that_float32_can_miss_is_a_matter_of_accuracy():
    x = floats(range(20))
    y = answers("Resize", 13, x, None, None, ints([6]), nearest_mode="round_prefer_ceil")
    assert verdict(y, floats([1, 5, 8, 11, 15, 18])) == "pass"
    assert verdict(y, floats([1, 4, 8, 11, 14, 18])) == "imprecise"


def test_a_tie_that_float32_holds_is_not():
    y = answers("Resize", 13, floats(range(4)), None, floats([0.5]))
    assert verdict(y, floats([0, 2])) == "pass"
    assert verdict(y, floats([1, 3])) == "wrong"


def test_antialias_widens_the_filter():
    y = evaluate(
        "Resize", 18, floats([0, 8, 0, 0]), None, None, ints([2]), mode="linear", antialias=1
    )
    assert y.tolist() == [3, 1]


def test_cropping_by_scales_counts_the_region():
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize", "mode": "linear"}
    y = evaluate("Resize", 13, floats([0, 4, 8, 12]), floats([0.5, 1]), floats([1]), **crop)
    assert y.tolist() == [6, 12]


def test_the_symmetric_transform_centres_a_fractional_length():
    symmetric = {"coordinate_transformation_mode": "half_pixel_symmetric", "mode": "linear"}
    y = evaluate("Resize", 19, floats([0, 10]), None, floats([1.25]), **symmetric)
    assert y.tolist() == approx([1, 9])


def test_an_integer_result_may_be_rounded_either_way():
    y = answers("Resize", 13, np.array([10, 13], np.uint8), None, None, ints([1]), mode="linear")
    verdicts = [verdict(y, np.array([it], np.uint8)) for it in range(10, 14)]
    assert verdicts == ["wrong", "pass", "pass", "wrong"]


def test_rounding_integers_after_each_axis_is_a_matter_of_accuracy():
    # The mean is 10.875. With halves rounded up, the rows give 11, 11, 11 and 12, the planes 11 and
    # 12, and the whole 12.
    x = np.array([[[10, 11], [10, 11]], [[11, 11], [11, 12]]], np.uint8)
    y = answers("Resize", 13, x, None, None, ints([1, 1, 1]), mode="linear")
    verdicts = [verdict(y, np.full((1, 1, 1), it, np.uint8)) for it in (10, 11, 12, 15)]
    assert verdicts == ["pass", "pass", "imprecise", "wrong"]


def test_old_linear_scaling_accepts_any_alignment_but_not_repetition():
    y = answers("Upsample", 9, floats([0, 12]), floats([2]), mode="linear")
    assert verdict(y, floats([0, 6, 12, 12])) == verdict(y, floats([0, 3, 9, 12])) == "pass"
    assert verdict(y, floats([0, 0, 12, 12])) == "wrong"
