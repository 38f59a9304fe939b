"""The onnx-mlir adapter: on replays of what the real programs printed, and on a real build."""

import os
import sys
import tomllib
from pathlib import Path

import pytest

from onnx_conformance.backends.catalog import find_backend
from onnx_conformance.cases.preparing import prepare
from onnx_conformance.cases.selection import Selection, find_case
from onnx_conformance.judging.examiner import Examiner

PRINTED = tomllib.loads((Path(__file__).with_name("printed") / "onnx_mlir.toml").read_text())
REPLAY = """#!{python}
import os, sys
if "--version" in sys.argv:
    sys.exit(print({version!r}))
print({stdout!r}, end="", flush=True)
print({stderr!r}, end="", file=sys.stderr, flush=True)
sys.exit({status}) if {status} >= 0 else os.kill(os.getpid(), -({status}))
"""
FAILURES = [
    ("Bernoulli/15/probabilities", "unsupported", "failed to legalize operation 'onnx.Bernoulli'"),
    ("BitCast/26/same_width", "unsupported", "not currently available"),
    ("GRU/7/activation_parameters", "unsupported", "Unsupported activation"),
    ("Cast/19/unsaturated", "error", "'arith.truncf' (compiler exited with status 14)"),
    ("ConcatFromSequence/11/joined", "error", ": TypeUtilities.cpp:62: Assertion `isRanked"),
    ("CastMap/1/ordered", "error", "unexpected type (compiler killed by SIGABRT)"),
    ("OptionalGetElement/15/unwrapped", "error", "not ranked"),
]
on_a_real_build = pytest.mark.skipif(
    not os.environ.get("ONNX_MLIR_HOME"), reason="ONNX_MLIR_HOME names no build"
)


def plainest(query):
    return prepare(next(Selection.parse([query], profile="smoke").cases()))


def replaying(build, programs, *options):
    """A build whose programs print what they are given. Its runtime is never reached."""
    (build / "bin").mkdir()
    (build / "lib").mkdir()
    (build / "lib" / "PyRuntime.py").write_text("OMExecutionSession = None")
    for name, printed in programs.items():
        fields = {"status": 0, "stdout": "", "stderr": "", **printed}
        program = build / "bin" / name
        program.write_text(
            REPLAY.format(python=sys.executable, version=PRINTED["version"], **fields)
        )
        program.chmod(0o755)
    return Examiner(find_backend("onnx-mlir", [f"compiler={build}/bin/onnx-mlir", *options]))


@pytest.mark.parametrize(("query", "verdict", "words"), FAILURES)
def test_each_failure_names_its_cause(tmp_path, query, verdict, words):
    printed = PRINTED["compiled"][query]
    with replaying(tmp_path, {"onnx-mlir": printed}) as examiner:
        result = examiner.examine(plainest(query)).result
    assert (result.verdict, result.stage) == (verdict, "compile")
    assert words in result.detail and "[1/6]" not in result.detail
    assert printed["stderr"].strip() in result.stderr
    assert examiner.version == "0.5.1+ec744fe6d"


@pytest.mark.parametrize(
    ("build", "verdict"), [("main", "pass"), ("without_713fc2e1c", "imprecise")]
)
def test_open_dimensions_must_survive_reshape(tmp_path, build, verdict):
    analysed = PRINTED["analysed"]
    programs = {"onnx-mlir": {}, "onnx-mlir-opt": {"stdout": analysed[build]}}
    with replaying(tmp_path, programs, "check=shapes") as examiner:
        assert examiner.examine(prepare(find_case(analysed["case"]))).result.verdict == verdict


@on_a_real_build
def test_a_real_build_runs_one_model_after_another():
    with Examiner(find_backend("onnx-mlir")) as examiner:
        for query in ("Transpose/13", "Less/13", "Split/13"):
            assert examiner.examine(plainest(query)).result.verdict == "pass"
        for query, _, _ in FAILURES:
            assert "printed no cause" not in examiner.examine(plainest(query)).result.detail


@on_a_real_build
def test_a_real_build_keeps_open_dimensions():
    cases = Selection.parse(["Reshape/14/attention_heads:T=float32,dims=symbolic"]).cases()
    with Examiner(find_backend("onnx-mlir", ["check=shapes"])) as examiner:
        assert {examiner.examine(prepare(it)).result.verdict for it in cases} == {"pass"}
