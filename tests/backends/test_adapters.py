"""The adapters for the backends that are always installed, and what all adapters share."""

import io

import numpy as np
import pytest
from onnx import parser

from onnx_conformance.backends import wire
from onnx_conformance.backends.adapter import Request
from onnx_conformance.backends.adapters.common import declines
from onnx_conformance.backends.adapters.onnx_reference import OnnxReference
from onnx_conformance.backends.catalog import find_backend
from onnx_conformance.cases.preparing import prepare
from onnx_conformance.cases.selection import Selection
from onnx_conformance.ir.types import ELEMENTS
from onnx_conformance.judging.examiner import Examiner


@pytest.fixture(scope="module")
def onnxruntime():
    with Examiner(find_backend("onnxruntime")) as process:
        yield process


@pytest.mark.parametrize(
    ("query", "verdict"),
    [
        ("Constant/13/sparse_value:T=float32", "pass"),
        ("Cast/21:T1=string,T2=bfloat16,operands=inputs", "pass"),
        ("Transpose/21:T=int4,operands=inputs", "pass"),
        ("Identity/16:V=optional.seq.string", "pass"),
        ("Identity/16:V=complex64", "unsupported"),
    ],
)
def test_onnxruntime(onnxruntime, query, verdict):
    trials = [prepare(it) for it in Selection.parse([query]).cases() if it.kind == "valid"]
    assert {onnxruntime.examine(it).result.verdict for it in trials} == {verdict}


def test_onnx_reference_gives_an_optional_as_its_content():
    model = parser.parse_model(
        '<ir_version: 8, opset_import: ["": 15]> g (float[1] x) => (y, z)'
        "{ y = Optional(x) s = SequenceConstruct(x) z = Optional(s) }"
    )
    x = np.ones(1, np.float32)
    types = {"y": "optional.float32", "z": "optional.seq.float32"}
    request = Request("id", model.SerializeToString(), {"x": x}, {"x": "float32"}, types)
    y, z = OnnxReference({}).run(request)
    assert y is x
    assert len(z) == 1 and z[0] is x


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Dilation is not supported for AutoPadType::SAME_UPPER", True),
        ("Only 2-D inputs are supported", True),
        ("Unimplemented(Col2Im)", True),
        ("the supported path gave a null pointer", False),
        ("only integer scalar arrays can be converted to a scalar index", False),
        ("TypeError: unsupported operand type(s) for +: 'int' and 'NoneType'", False),
        ("TypeError: '<' not supported between instances of 'str' and 'int'", False),
    ],
)
def test_a_refusal_is_told_from_an_error(message, expected):
    assert declines(RuntimeError(message)) is expected


def test_the_protocol_knows_every_type():
    assert {name: element.code for name, element in ELEMENTS.items()} == wire.TYPE_CODES


def test_the_bytes_are_those_in_the_documentation():
    chunks = []
    narrow = np.array([1, -2, 3], ELEMENTS["int4"].dtype)
    description = wire.encode([narrow, None], chunks)
    assert description == {"sequence": [{"type": "int4", "shape": [3], "bytes": 2}, None]}
    assert chunks == [b"\xe1\x03"]
    decoded = wire.with_arrays(wire.decode(description, io.BytesIO(b"\xe1\x03")))
    assert decoded[0].tolist() == [1, -2, 3]
