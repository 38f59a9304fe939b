from onnx_conformance.judging.compare import compare
from support.nodes import answers, evaluate, floats, ints

IMAGE = floats([[[[0, 4], [8, 12]]]])
APART = floats([[[0, 0, 1, 1], [2, 2, 3, 3]]])
SCORES = floats([[[0.25, 0.5]]])


def test_max_pools_the_interpolated_samples():
    y = evaluate("RoiAlign", 10, IMAGE, floats([[0, 0, 1, 1]]), ints([0]), mode="max")
    assert y.item() == 6


def test_max_may_pool_the_weighted_terms_as_the_published_example_does():
    expected = answers("RoiAlign", 10, IMAGE, floats([[0, 0, 1, 1]]), ints([0]), mode="max")
    right = [it for it in (3, 6, 12) if not compare(["Y"], expected, [floats([[[[it]]]])])]
    assert right == [3, 6]


def test_version_16_shifts_by_half_a_pixel():
    rois = floats([[0, 0, 1, 1]])
    assert [evaluate("RoiAlign", it, IMAGE, rois, ints([0])).item() for it in (10, 16)] == [6, 0]


def test_a_region_lists_x_before_y():
    y = evaluate("MaxRoiPool", 1, IMAGE, floats([[0, 0, 0, 1, 0]]), pooled_shape=[1, 1])
    assert y.item() == 4


def test_a_score_at_the_threshold_stays():
    selected = evaluate("NonMaxSuppression", 11, APART, SCORES, ints(5), floats(0), floats(0.5))
    assert selected.tolist() == [[0, 0, 1]]


def test_selected_rows_may_come_in_any_order():
    selected = answers("NonMaxSuppression", 11, APART, SCORES, ints(5))
    assert not compare(["Y"], selected, [ints([[0, 0, 0], [0, 0, 1]])])
    assert compare(["Y"], selected, [ints([[0, 0, 1], [0, 0, 1]])])
