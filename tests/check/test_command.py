"""`check`, as a user runs it."""

from pathlib import Path

import onnx
from onnx import parser

from support.commands import FAULTY, call, results


def saved(folder, text, names=()):
    model = parser.parse_model(f'<ir_version: 9, opset_import: ["": 18, "com.acme": 1]> {text}')
    for node, name in zip(model.graph.node, names, strict=False):
        node.name = name
    onnx.save(model, folder / "m.onnx")
    return folder / "m.onnx"


def test_nodes_are_named_grouped_and_gated(tmp_path):
    model = saved(
        tmp_path,
        "g (int16[2] i, float[2] x) => (k, y) { j = Neg(i) k = Neg(j) y = Neg(x) }",
        ["first", "second\x1b[2J\nFails", "fine"],
    )
    arguments = "check", model, FAULTY, "-n1", "--fail-on=fails", "--out", tmp_path / "out"
    out = call(*arguments, env={"FAULT": "type"}, status=1)
    assert "Neg/13 T=int16  (2 nodes)\n    at first, second\\x1b[2J Fails\n    wrong in all" in out
    assert "No problem found: 1 node\n  Neg/13 T=float32  (1 node)\n\n" in out
    assert {it["dtype"] for it in results(tmp_path / "out").values()} == {"int16", "float32"}


def test_a_model_with_no_case_to_run(tmp_path):
    model = saved(tmp_path, "g (float[2] x) => (y) { y = com.acme.Fused(x) }", ["own"])
    out = call("check", model, "--fail-on=may-fail")
    assert "The suite cannot speak for: 1 node\n  com.acme.Fused  (1 node)\n    at own" in out
    assert "1 node, 0 cases" in out


def test_a_file_that_is_no_model():
    out = call("check", __file__, status=2)
    assert out.count("\n") == 1 and "is not an ONNX model" in out


def test_a_nodes_own_attributes_and_constants_are_tried(tmp_path):
    model = saved(
        tmp_path,
        """g (float[batch, seq, 12, 32] x) => (a, b, c)
        <int64[1] one = {1}, int64[1] end = {9223372036854775807}> {
            a = Transpose<perm = [0, 2, 1, 3]>(x)
            b = Transpose<perm = [0, 2, 3, 1]>(x)
            c = Slice(x, one, end, one)
        }""",
    )
    backend = "--backend=adapter:support.spoiled_runtime:Spoiled", "--option=fault=one_permutation"
    out = call("check", model, *backend, "-n1", cwd=Path(__file__).parents[2])
    assert "Fails: 1 node\n  Transpose/13 T=float32 perm=[0,2,1,3]" in out
    assert "No problem found: 2 nodes" in out
    assert "Fusions and real sizes were not tried" in out and f"debug {model} --backend" in out
