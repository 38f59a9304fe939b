"""The onnx-mlir adapter, against a stand-in with the layout and interface of a build."""

import sys

import pytest

from onnx_conformance.backends.catalog import find_backend
from onnx_conformance.backends.process import BackendProcess
from onnx_conformance.cases.preparing import prepare
from onnx_conformance.cases.selection import Selection
from onnx_conformance.judging.judge import ask, judge

COMPILER = """#!/bin/sh
[ "$1" = --version ] && { printf 'onnx-mlir version 0.5.0\\nLLVM version 21\\n'; exit; }
[ "$1 $2 $4" = "-O3 --EmitLib -o" ] || exit 9
if grep -q Flatten "$3"; then echo "error: failed to legalize operation 'onnx.Flatten'"; exit 1; fi
if grep -q Squeeze "$3"; then echo "error: shape inference failed" >&2; exit 1; fi
if grep -q Size "$3"; then kill -s KILL $$; fi
cp "$3" "$5.so"
"""
RUNTIME = """
import os

class OMExecutionSession:
    tags = set()

    def __init__(self, path):
        tag = os.path.basename(path)
        assert os.path.exists(path) and tag not in self.tags
        self.tags.add(tag)

    def run(self, inputs):
        return [inputs[0].transpose()]
"""


@pytest.fixture(scope="module")
def process(tmp_path_factory):
    build = tmp_path_factory.mktemp("a build")
    for name, text in {"bin/onnx-mlir": COMPILER, "lib/PyRuntime.py": RUNTIME}.items():
        (build / name).parent.mkdir()
        (build / name).write_text(text)
        (build / name).chmod(0o755)
    backend = find_backend("onnx-mlir", [f"compiler={build}/bin/onnx-mlir"], sys.executable)
    with BackendProcess(backend) as started:
        yield started


def result_of(process, query):
    trial = prepare(next(iter(Selection.parse([f"{query},operands=inputs"]).cases())))
    return judge(trial, ask(process, trial))


def test_each_model_gets_a_library_of_its_own(process):
    assert process.version == "0.5.0"
    for type_name in ("float32", "int64"):
        assert result_of(process, f"Transpose/13:T={type_name},perm=omitted").verdict == "pass"


@pytest.mark.parametrize(
    ("query", "verdict", "stage", "words"),
    [
        ("Flatten/13:T=float32", "unsupported", "compile", "failed to legalize"),
        ("Squeeze/11:T=float32", "error", "compile", "shape inference failed"),
        ("Size/13:T=float32", "error", "compile", "killed by signal 9"),
        ("Transpose/13:T=bfloat16", "not-run", "", "cannot carry bfloat16"),
    ],
)
def test_refusals(process, query, verdict, stage, words):
    result = result_of(process, query)
    assert (result.verdict, result.stage) == (verdict, stage)
    assert words in result.detail


def test_what_the_compiler_prints_is_kept(process):
    assert "shape inference failed" in result_of(process, "Squeeze/11:T=float32").stderr
