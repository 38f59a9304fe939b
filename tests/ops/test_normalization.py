import numpy as np
import pytest

from onnx_conformance.judging.compare import compare
from support.nodes import answers, evaluate, floats

ONE, ZERO = floats([1]), floats([0])


def test_running_variance_is_the_populations():
    inputs = floats([[1], [3]]), ONE, ZERO, floats([10]), floats([5])
    options = {"training_mode": 1, "momentum": 0.25, "epsilon": 0.0, "outputs": 3}
    results = evaluate("BatchNormalization", 15, *inputs, **options)
    assert [it.tolist() for it in results] == [[[-1], [1]], [4], [2]]


def test_statistics_that_are_not_spatial_are_per_element():
    x, each = floats([[[1, 10]], [[3, 30]]]), floats([[1, 1]])
    options = {"spatial": 0, "epsilon": 0.0, "outputs": 5}
    y, _, _, mean, _ = evaluate("BatchNormalization", 7, x, each, 0 * each, each, each, **options)
    assert y.tolist() == [[[-1, -1]], [[1, 1]]]
    assert mean.tolist() == [[2, 20]]


def test_layer_bound_takes_two_passes_and_refuses_one():
    x = floats([[20001, 20002.5, 19998, 20003]])
    expected = answers("LayerNormalization", 17, x, ONE)
    deviation = x - x.mean()
    two_passes = deviation / np.sqrt((deviation**2).mean() + np.float32(1e-5))
    one_pass = deviation / np.sqrt(abs((x**2).mean() - x.mean() ** 2) + np.float32(1e-5))
    assert compare(["Y"], expected, [two_passes]) is None
    assert compare(["Y"], expected, [one_pass]).verdict == "wrong"


def test_stash_type_sets_the_precision_of_float64():
    x, scale = np.array([1.1, 2.3]), np.ones(2)
    (single,) = answers("RMSNormalization", 23, x, scale)
    (double,) = answers("RMSNormalization", 23, x, scale, stash_type=11)
    rounded = single.value.astype(np.float32).astype(np.float64)
    assert compare(["Y"], [single], [rounded]) is None
    assert compare(["Y"], [double], [rounded]) is not None


def test_an_even_region_reaches_further_up():
    x = floats([1, 2, 3]).reshape(1, 3, 1, 1)
    y = evaluate("LRN", 13, x, size=2, alpha=2.0, beta=1.0, bias=0.0)
    assert y.ravel() == pytest.approx([1 / 5, 2 / 13, 3 / 9])


def test_nan_stays_in_its_region():
    y = evaluate("LRN", 13, floats([np.nan, 1, 1, 1]).reshape(1, 4, 1, 1), size=3)
    assert np.isnan(y).ravel().tolist() == [True, True, False, False]


def test_zeros_normalize_to_zeros():
    zeros = floats([[0, 0]])
    assert evaluate("LpNormalization", 22, zeros).tolist() == [[0, 0]]
    assert evaluate("MeanVarianceNormalization", 13, zeros, axes=[1]).tolist() == [[0, 0]]
