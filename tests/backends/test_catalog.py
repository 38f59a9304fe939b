"""Choosing a backend: by name, entry point and command."""

import json
import shlex
import sys
from dataclasses import asdict
from pathlib import Path

import pytest

from onnx_conformance.backends import catalog
from onnx_conformance.backends.catalog import Backend, find_backend
from onnx_conformance.errors import RunError, UsageError
from support.commands import call, results

EXAMPLE = Path(__file__).parents[2] / "examples" / "entry-point"
TRANSPOSE = "Transpose/13/orders:T=float32,operands=inputs,dims=static,perm=omitted"


def register(folder, line):
    """What installing a package with this entry point leaves."""
    info = folder / "plugin-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: plugin\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[{catalog.ENTRY_POINT_GROUP}]\n{line}\n")


@pytest.mark.parametrize(
    ("name", "options", "python", "words"),
    [
        ("openvno", [], None, "Did you mean openvino"),
        ("tvm", ["targe=llvm"], None, "Did you mean target"),
        ("tvm", ["check=shape"], None, "Did you mean shapes"),
        ("tvm", ["target"], None, "expected KEY=VALUE"),
        ("tract", ["check=shapes"], None, "has no options"),
        ("command:", [], None, "needs a program"),
        ("command:node 'a", [], None, "No closing quotation"),
        ("command:node a", [], "python3", "--python does not apply"),
    ],
)
def test_bad_usage(name, options, python, words):
    with pytest.raises(UsageError, match=words):
        find_backend(name, options, python)


def test_a_command_is_split_but_never_given_to_a_shell():
    backend = find_backend("command:run 'a b' $HOME; c", ["any=thing"])
    sent = Backend(**json.loads(json.dumps(asdict(backend))))
    assert sent.command() == ["run", "a b", "$HOME;", "c"]
    assert sent.options == {"any": "thing"}


def test_a_program_that_speaks_the_protocol(tmp_path):
    command = shlex.join(find_backend("onnx-reference").command())
    call("run", TRANSPOSE, f"--backend=command:{command}", "--fail-under=100", "--out", tmp_path)
    assert results(tmp_path)


def test_the_entry_point_example(tmp_path):
    register(tmp_path, "tiny = tiny_runtime:TinyAdapter")
    flatten = "Flatten/13/every_axis:T=float32,operands=inputs,dims=static,axis=0"
    env = {"PYTHONPATH": f"{tmp_path}:{EXAMPLE}"}
    call("run", TRANSPOSE, flatten, "--backend=tiny", "--out", tmp_path / "run", env=env)
    found = {(it["op"], it["verdict"]) for it in results(tmp_path / "run").values()}
    assert found == {("Transpose", "pass"), ("Flatten", "unsupported")}


@pytest.mark.parametrize(
    ("target", "words"), [("absent:Adapter", "No module named"), ("json:loads", "not a subclass")]
)
def test_a_broken_entry_point_harms_no_other_backend(tmp_path, monkeypatch, target, words):
    register(tmp_path, f"broken = {target}\ntvm = {target}")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(RunError, match=words):
        find_backend("broken")
    assert find_backend("tvm").adapter == catalog.BUILT_IN["tvm"]


def test_listing_tells_what_is_missing_and_how_to_get_it(tmp_path):
    (tmp_path / "tract.py").write_text("raise ImportError('no tract here')")
    broken = {"PYTHONPATH": str(tmp_path)}
    lines = call("backends", "onnxruntime", "tract", "--python", sys.executable, env=broken)
    assert "installed, version" in lines.splitlines()[0]
    assert "--option optimization=" in lines
    assert lines.endswith("not available: no tract here. Install it with: pip install tract\n")
