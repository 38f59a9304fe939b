import numpy as np
import pytest

from onnx_conformance.cases.preparing import prepare
from onnx_conformance.cases.selection import Selection
from onnx_conformance.generators.data import image_files
from onnx_conformance.reference.bounds.answers import value_of
from support.nodes import evaluate

PIXELS = np.arange(45, dtype=np.uint8).reshape(3, 5, 3) * 5


@pytest.mark.parametrize(
    "file",
    [
        image_files.png(PIXELS),
        image_files.bmp(PIXELS),
        image_files.bmp(PIXELS, top_down=True),
        image_files.tiff(PIXELS),
        image_files.tiff(PIXELS, big_endian=True),
        image_files.netpbm(PIXELS),
        image_files.netpbm(PIXELS, plain=True),
    ],
    ids=lambda file: file[:2].hex(),
)
def test_written_files_decode_to_their_pixels(file):
    decoded = evaluate("ImageDecoder", 20, np.frombuffer(file, np.uint8), pixel_format="BGR")
    assert decoded.tolist() == PIXELS[..., ::-1].tolist()


def test_no_valid_case_expects_the_empty_result_of_a_broken_file():
    valid = [case for case in Selection(ops=("ImageDecoder",)).cases() if case.kind == "valid"]
    assert min(value_of(prepare(case).expected[0]).size for case in valid) > 0
