"""What a release stored still opens. The files in released/ stay as it wrote them."""

import json
import shutil
from pathlib import Path

import pytest

from onnx_conformance.cases.preparing import prepare
from onnx_conformance.cases.selection import find_case
from onnx_conformance.judging.evidence import evidence_of
from onnx_conformance.reports.analysis.tables import IndexedRun
from onnx_conformance.reports.baselines.checking import Baseline
from onnx_conformance.results.runs import RESULTS_FILE, Run
from support.commands import call, results, run_info

RELEASED = Path(__file__).with_name("released")
FOLDERS = sorted(RELEASED.glob("format-*"))


@pytest.fixture(params=FOLDERS, ids=lambda folder: folder.name)
def run(request):
    return Run.open(request.param)


def test_every_field_is_read(run):
    lines = (run.folder / RESULTS_FILE).read_text().splitlines()
    assert [result.to_line() for result in run.results()] == lines


def test_its_baseline_expects_its_failures(run):
    index = IndexedRun.read(run)
    assert any(table.having(["wrong"]) for table in index)
    assert not Baseline.load(run.folder / "baseline.toml").check(index).regressions


def test_its_ids_rebuild_the_same_models_and_data(run):
    shown = [result for result in run.results() if result.evidence]
    assert shown
    for result in shown:
        today = evidence_of(prepare(find_case(result.id)))
        assert today["model"] == result.evidence["model"]
        assert today["inputs"] == result.evidence["inputs"]


@pytest.fixture(params=[pytest.param("nightly-1", marks=pytest.mark.slow), "nightly-69d0543"])
def night(request, tmp_path):
    """With a baseline of that night's run, which has `not-run` cases."""
    return shutil.copytree(RELEASED / request.param, tmp_path / "night")


def queries_of(night):
    return run_info(night / "runs/onnxruntime/latest")["selection"]["queries"]


def test_a_released_baseline_passes_an_unchanged_backend(night):
    baseline = night / "baseline.toml"
    call("run", *queries_of(night), "-n1", "--baseline", baseline, "--out", night / "now")
    assert {"not-run", "wrong", "pass"} <= {it["verdict"] for it in results(night / "now").values()}
    call("diff", night / "runs/onnxruntime/latest", night / "now", "--fail-on-regression")


def test_a_released_history_goes_on(night):
    before = json.loads((night / "site/history.json").read_text())
    call("nightly", "--backend=onnxruntime", *queries_of(night), "--out", night)
    after = json.loads((night / "site/history.json").read_text())
    assert after["runs"][:-1] == before["runs"]


def test_a_released_night_is_what_the_next_is_held_to(night):
    for stored in night.glob("runs/onnxruntime/*/results.jsonl"):
        stored.write_text(stored.read_text().replace('"verdict":"wrong"', '"verdict":"pass"', 1))
    said = call("nightly", "--backend=onnxruntime", *queries_of(night), "--out", night, status=1)
    assert "1 case regressed" in said


def test_a_released_diagnosis_keeps_its_id_and_title(tmp_path):
    call("report", RELEASED / "nightly-69d0543/runs/onnxruntime/latest", "--out", tmp_path)
    finding = json.loads((tmp_path / "summary.json").read_text())["findings"][0]
    assert "c9f67c09" in finding["ids"] and "too fine for float32" in finding["title"]


def test_a_released_discovery_replays(tmp_path):
    cases = RELEASED / "explored-69d0543"
    call("run", "--cases", cases, "--backend=reference", "-n1", "--out", tmp_path)
    assert [it["verdict"] for it in results(tmp_path).values()] == ["pass"]
