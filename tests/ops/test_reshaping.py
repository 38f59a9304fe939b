import numpy as np
import pytest
from parameterized import parameterized

from onnx_conformance import all_versions_for
from onnx_conformance.reference import Invalid
from support.nodes import evaluate, ints

RESHAPE = all_versions_for("Reshape")
WITH_ALLOWZERO = [(name, version) for name, version in RESHAPE if version >= 14]


def reshaped(version, source, shape, **attributes):
    data = np.zeros(source, np.float32)
    if version == 1:
        return evaluate("Reshape", 1, data, shape=shape).shape
    return evaluate("Reshape", version, data, ints(shape), **attributes).shape


@parameterized.expand(RESHAPE)
def test_a_zero_copies_its_dimension(_, version):
    assert reshaped(version, (2, 3), [0, 3]) == (2, 3)
    assert reshaped(version, (2, 5, 768), [0, 0, 12, 64]) == (2, 5, 12, 64)
    assert reshaped(version, (2, 0), [0, 0, 3]) == (2, 0, 3)


@parameterized.expand(WITH_ALLOWZERO)
def test_allowzero_keeps_zeros_and_leaves_minus_one_alone(_, version):
    assert reshaped(version, (2, 0), [0, 2], allowzero=1) == (0, 2)
    assert reshaped(version, (3, 4), [-1, 2], allowzero=1) == (6, 2)
    with pytest.raises(Invalid):
        reshaped(version, (0, 4), [0, -1], allowzero=1)


@parameterized.expand(all_versions_for("Unsqueeze")[2:])
def test_unsqueeze_counts_negative_axes_in_the_output(_, version):
    assert evaluate("Unsqueeze", version, np.zeros((3, 4)), ints([-1, -3])).shape == (3, 1, 4, 1)
