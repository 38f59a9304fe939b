"""Reading a model's nodes without its weights."""

import os
import tracemalloc

import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser

from onnx_conformance.check.matching import Matcher, types_of
from onnx_conformance.check.relevance import assess
from onnx_conformance.errors import UsageError
from onnx_conformance.graphs.reading import nodes_of
from onnx_conformance.graphs.weightless import _varint, read_model
from onnx_conformance.results.result import Result

HEADER = '<ir_version: 9, opset_import: ["": 18, "local": 1, "com.acme": 1]>'


def linear():
    model = parser.parse_model(
        HEADER + "g (float[2, 600] x) => (float[?] z) <int64[1] shape = {-1}>"
        "{ y = MatMul(x, w) r = Reshape(y, shape) c = Cast<to = 7>(r) z = Cast<to = 1>(c) }"
    )
    model.graph.initializer.append(numpy_helper.from_array(np.ones((600, 3), np.float32), "w"))
    return model


def described(model):
    return [(it.label, str(it.op), types_of(it)) for it in nodes_of(model) if it.op]


def test_weights_are_left_out_and_parameters_kept(tmp_path):
    onnx.save(linear(), tmp_path / "m.onnx")
    model = read_model(tmp_path / "m.onnx")
    assert model.ByteSize() < 400
    product, reshape, *_ = nodes_of(model)
    weights = product.inputs[1]
    assert (weights.type, weights.dims, weights.source) == ("float32", [600, 3], "initializer")
    assert reshape.inputs[0].dims == [2, 3]
    assert reshape.inputs[1].value.tolist() == [-1]


def test_the_file_of_external_data_may_be_missing(tmp_path):
    model = linear()
    model.graph.initializer[0].CopyFrom(numpy_helper.from_array(np.array([-1]), "shape"))
    path = tmp_path / "m.onnx"
    onnx.save(model, path, save_as_external_data=True, location="weights", size_threshold=0)
    (tmp_path / "weights").unlink()
    assert described(read_model(path)) == described(linear())


def test_a_file_over_2_gb(tmp_path):
    size = 3 * 2**30
    model = parser.parse_model(HEADER + "g (float[1] x) => (float[?] y) { y = Add(x, w) }")
    # A second `graph` field merges into the first. Its one initializer is a hole in the file.
    opening = onnx.TensorProto(name="w", data_type=1, dims=[size // 4]).SerializeToString()
    opening += b"\x4a" + _varint(size)
    for tag in (b"\x2a", b"\x3a"):
        opening = tag + _varint(len(opening) + size) + opening
    path = tmp_path / "m.onnx"
    path.write_bytes(model.SerializeToString() + opening)
    os.truncate(path, path.stat().st_size + size)
    tracemalloc.start()
    read = read_model(path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2**20
    assert nodes_of(read)[0].inputs[1].dims == [size // 4]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"<html>Not found</html>", "another format"),
        (b"PK\x03\x04" + bytes(99), "another format"),
        (linear().SerializeToString()[:-999], "cut short"),
        (onnx.ModelProto(ir_version=9).SerializeToString(), "no graph"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
    ],
    ids=range(6),
)
def test_a_file_that_is_no_model(tmp_path, content, cause):
    (tmp_path / "m.onnx").write_bytes(content)
    with pytest.raises(UsageError, match=cause):
        read_model(tmp_path / "m.onnx")


def test_subgraphs_and_functions_with_their_callers_types_and_attributes():
    model = parser.parse_model(
        HEADER
        + """g (bool c, float[2, 3] x, double[2, 3] d) => (float[2, 3] y, double[2, 3] e) {
            [pick] y = If(c) <then_branch = a () => (float[2, 3] p) { [minus] p = Neg(x) },
                              else_branch = b () => (float[2, 3] q) { q = local.F<k = 0>(x) }>
            e = local.F<k = 1>(d)
        }
        <domain: "local", opset_import: ["": 17]> F<k>(i) => (o) {
            [soft] o = Softmax<axis: int = @k>(i)
        }"""
    )
    assert described(model) == [
        ("pick", "If/16", {"B": ["bool"], "V": ["float32"]}),
        ("minus in then_branch of pick", "Neg/13", {"T": ["float32"]}),
        ("soft in function F", "Softmax/13", {"T": ["float32"]}),
        ("soft in function F", "Softmax/13", {"T": ["float64"]}),
    ]
    assert [it.proto.attribute[0].i for it in nodes_of(model)[2:]] == [0, 1]


def test_a_function_that_calls_itself():
    model = parser.parse_model(
        HEADER + "g (float[2] x) => (float[2] y) { y = local.F(x) }"
        '<domain: "local", opset_import: ["local": 1]> F(i) => (o) { o = local.F(i) }'
    )
    with pytest.raises(UsageError, match="local functions are not valid"):
        nodes_of(model)


@pytest.mark.parametrize(
    ("body", "gap"),
    [
        ("y = com.acme.Relu(x)", "domain com.acme is not part of ONNX"),
        ("t = com.acme.Fused(x) y = Relu(t)", "type T is not declared"),
        ("y = Gelu(x)", "no such operator in opset 18"),
        ("y = Relu<alpha = 1.0>(x)", "no attribute alpha"),
        ("t = Cast<to = 7>(x) y = Sqrt(t)", "does not allow T=int64"),
        ('y = DepthToSpace<blocksize = 2, mode = "RDC">(x)', "has mode=RDC"),
    ],
)
def test_what_the_suite_cannot_speak_for(body, gap):
    model = parser.parse_model(f"{HEADER} g (float[1, 4, 2, 2] x) => (y) {{ {body} }}")
    match = Matcher().match(nodes_of(model)[-1])
    results = {it: Result(it, "", 0, 0, "valid", "pass") for it in match.ids}
    found = assess(match, results)
    assert found.level == "untested"
    assert gap in found.gaps[0]


def test_types_are_followed_past_an_unknown_operator():
    model = parser.parse_model(
        HEADER + "g (float[2] x) => (y) { t = com.acme.Fused(x) s = Add(t, x) y = Relu(s) }"
    )
    assert described(model)[-1] == ("(gives y)", "Relu/14", {"T": ["float32"]})
