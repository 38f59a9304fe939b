"""Each command does its job once. On Linux, each has tests of its own that go further."""

import subprocess
import sys

import onnx
import pytest

from onnx_conformance import testing
from onnx_conformance.backends.catalog import find_backend
from onnx_conformance.cases.selection import Selection
from onnx_conformance.systems.shells import join_command
from support.commands import FAULTY, call, environment, results, run_info
from support.debugging import model_of

pytestmark = pytest.mark.skipif(sys.platform == "linux", reason="for the other systems")

STRUCK = (
    "Identity/13/any_value:T=int16,dims=static,encoding=raw,operands=inputs,opset=13,shape=rank3"
)
FEW = "Not/1", "--profile=smoke"


@pytest.fixture
def folder(tmp_path):
    (path := tmp_path / "é 日本").mkdir()
    return path


def verdicts(run):
    return {it["verdict"] for it in results(run).values()}


def test_exported_cases_run_and_are_stored_with_plain_newlines(folder):
    (folder / "ids.txt").write_text(call("list", *FEW), encoding="utf-8-sig")
    call("export", "--ids-from", folder / "ids.txt", "--out", folder / "cases")
    call("run", "--cases", folder / "cases", "--in-process", "--out", folder / "run")
    assert verdicts(folder / "run") == {"pass"}
    texts = [it for it in folder.glob("*/**/*.*") if it.suffix not in (".pb", ".onnx")]
    assert len(texts) > 5 and not [it for it in texts if b"\r" in it.read_bytes()]


def test_a_baseline_gates_a_later_run_though_git_changed_its_newlines(folder):
    good, bad, baseline = folder / "good", folder / "bad", folder / "baseline.toml"
    call("run", STRUCK, FAULTY, "--out", good)
    call("baseline", good, "--out", baseline)
    for file in folder.glob("baseline.*"):
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    gate = "--baseline", baseline
    call("run", STRUCK, FAULTY, "--out", bad, *gate, env={"FAULT": "value"}, status=1)
    assert (bad / "causes.json").exists()
    assert "Identity" in call("diff", good, bad, "--fail-on-regression", status=1)
    assert "Score 100.0%" in call("report", good, "--out", folder / "report", *gate)


@pytest.mark.parametrize("fault", ["value", "crash"])
def test_a_reproducer_fails_alike(folder, fault):
    said = call("repro", STRUCK, FAULTY, "--diagnose=0", "--out", folder, env={"FAULT": fault})
    assert "fails alike" in said
    subprocess.run([sys.executable, folder / "repro.py"], env=environment(), check=True)


def test_a_second_night_is_compared_with_the_first(folder):
    for _ in range(2):
        call("nightly", *FEW, f"--backend=onnxruntime={sys.executable}", "-n1", "--out", folder)
    assert verdicts(folder / "runs" / "onnxruntime" / "previous") == {"pass"}


def test_a_model_is_checked_and_debugged(folder):
    model = folder / "model.onnx"
    text = "g (float[2] x) => (float[2] z) <float[2] w = {1, 2}> { y = Neg(x) z = Sub(y, w) }"
    onnx.save(model_of(text), model)
    assert "2 nodes" in call("check", model, "-n1")
    assert "Every node is right" in call("debug", model, "--out", folder / "debug")


def test_exploring(folder):
    call("explore", "--graphs=5", "--nodes=2-3", "-n1", "--out", folder)
    assert run_info(folder)["results"] >= 5


def test_a_program_passes_the_self_test():
    call("self-test", f"--backend=command:{join_command(find_backend('reference').command())}")


def test_external_data_that_the_backend_has_mapped_is_no_error():
    cases = Selection.parse(["MatMul/13:T=float32"]).cases()
    with testing.Backend("onnxruntime") as backend:
        for case in [it for it in cases if "external_data" in it.id] or pytest.fail("no case"):
            backend.check(case.id)
