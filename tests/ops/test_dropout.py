import numpy as np

from onnx_conformance.judging.compare import compare
from support.nodes import answers, floats

DATA = np.linspace(1, 2, 1500, dtype=np.float32)
KEPT = np.arange(DATA.size) % 4 == 0


def fault(output, mask):
    expected = answers("Dropout", 13, DATA, floats(0.75), np.array(True), outputs=2)
    mismatch = compare(["output", "mask"], expected, [output, mask])
    return mismatch and mismatch.detail


def test_any_mask_of_the_right_share_passes():
    assert fault(4 * DATA * KEPT, KEPT) is None


def test_each_way_of_dropping_wrongly_is_named():
    assert "neither 0 nor" in fault(DATA * KEPT, KEPT)
    assert "375 of 1500 are dropped" in fault(4 * DATA * ~KEPT, ~KEPT)
    assert "disagree with the output" in fault(4 * DATA * KEPT, ~KEPT)
