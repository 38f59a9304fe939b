"""The commands, on real cases and backends with planted faults."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from onnx_conformance.backends.catalog import find_backend
from onnx_conformance.backends.questions import Reply
from onnx_conformance.cases.preparing import prepare
from onnx_conformance.cases.reproducer import Reproducer
from onnx_conformance.cases.selection import Selection
from onnx_conformance.judging.judge import judge
from onnx_conformance.reference.bounds.answers import Bounded
from support import planted_backend
from support.commands import NO_VARIATIONS, call
from support.made_runs import HOSTILE, failing, grid, make_run

# Runs a script as if the suite were not installed.
_OUTSIDE = """
import runpy, sys
sys.modules["onnx_conformance"] = None
sys.path.insert(0, sys.argv[1])
runpy.run_path(sys.argv[1] + "/repro.py")
"""


def run_outside(folder, cwd):
    command = [sys.executable, "-I", "-B", "-c", _OUTSIDE, str(folder)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)


def test_a_planted_fault_is_one_finding_and_its_reproducer_stands_alone(tmp_path):
    backend = Path(shutil.copy(planted_backend.__file__, tmp_path / "planted.py"))
    choice = ("--backend", "module:planted")
    selection = "--op=Flatten", "--dtype=float32", "--dtype=int8", NO_VARIATIONS
    call("run", *selection, *choice, "-n1", "--out=run", cwd=tmp_path)
    (finding,) = json.loads((tmp_path / "run/summary.json").read_text())["findings"]
    assert (finding["verdict"], finding["title"]) == (
        "wrong",
        "Flatten 11 and later, axis=-1 or -2",
    )
    assert finding["failing"] == finding["out_of"]

    call("repro", finding["example"], *choice, "--out", "bug", cwd=tmp_path)
    assert finding["detail"] in (tmp_path / "bug/report.md").read_text()
    assert "AssertionError: shape" in run_outside(tmp_path / "bug", tmp_path).stderr
    backend.write_text(backend.read_text().replace("data.ndim + 1", "data.ndim"))
    assert run_outside(tmp_path / "bug", tmp_path).stdout == "The answer is right.\n"


def first_trial(query):
    return prepare(next(it for it in Selection.parse([query]).cases() if it.kind == "valid"))


@pytest.mark.parametrize(
    "query", ["Transpose/21:T=int4", "Reshape/14:T=float16,target=split", "Identity:V=seq.string"]
)
def test_a_reproducer_passes_on_a_backend_that_is_right(tmp_path, query):
    trial = first_trial(query)
    result = judge(trial, Reply("error", message=HOSTILE, stderr=HOSTILE))
    Reproducer(trial, find_backend("onnx-reference"), HOSTILE, result, []).write(tmp_path, 60)
    assert run_outside(tmp_path, tmp_path).stdout == "The answer is right.\n"
    assert "\n````\n</script>" in (tmp_path / "report.md").read_text()


def test_a_reproducer_shows_a_fault_that_no_tolerance_can(tmp_path):
    trial = first_trial("Flatten/13:T=float32,operands=inputs")
    right = np.zeros_like(trial.expected[0])
    zeros = {name: np.zeros_like(value) for name, value in trial.inputs.items()}
    # The backend's zeros are positive, so it is at fault if negative ones are expected.
    signed = Bounded(-right, -right.astype(np.float64), 0.0, signed_zero=True)
    trial = replace(trial, inputs=zeros, expected=[signed])
    result = judge(trial, Reply("ok", [right]))
    assert Reproducer(trial, find_backend("onnx-reference"), "1", result, [right]).write(
        tmp_path, 60
    )
    with pytest.raises(ValueError, match="is not empty"):
        Reproducer(trial, find_backend("onnx-reference"), "1", result, []).write(tmp_path, 60)


def test_diff_and_baseline_and_report(tmp_path):
    make_run(tmp_path / "old", grid("Abs"))
    make_run(tmp_path / "new", failing(grid("Abs"), "wrong", "Abs:T=int8"), backend="other")
    make_run(tmp_path / "apart", grid("Cos"))
    assert "Abs, T=int8: 60 of 60 fail" in call("diff", "old", "new", cwd=tmp_path)
    gate = ("--fail-on-regression", "--format")
    assert "### Regressions" in call(
        "diff", "old", "new", *gate, "markdown", cwd=tmp_path, status=1
    )
    fixes = json.loads(call("diff", "new", "old", *gate, "json", cwd=tmp_path))["fixes"]
    assert [it["title"] for it in fixes] == ["Abs, T=int8"]
    assert "no case in common" in call("diff", "old", "apart", cwd=tmp_path, status=2)

    call("baseline", "new", "--out", "known.toml", cwd=tmp_path)
    assert 'title = "Abs, T=int8", cases = "60 wrong"' in (tmp_path / "known.toml").read_text()
    call("report", "old", "new", "--out", "site", cwd=tmp_path)
    assert "Abs, T=int8" in (tmp_path / "site/index.html").read_text()


def test_a_night_says_what_changed_since_the_last_that_ran(tmp_path):
    night = ("nightly", "Flatten/13/every_axis:axis=0", "-n", 1, "--out", tmp_path, "--backend")
    backend = "module:support.faulty_backend"
    assert "Score 100.0%" in call(*night, backend)
    assert "No new run of" in call(*night, f"{backend}={tmp_path}/gone", status=3)
    assert "No new run of" in (tmp_path / "site/index.html").read_text()
    said = call(*night, backend, env={"FAULT": "value"}, status=1)
    assert "Regressions:\n  wrong       Flatten 13, T=int16" in said
    history = json.loads((tmp_path / "site/history.json").read_text())["runs"]
    assert [it["score"] == 100 for it in history] == [True, False]
