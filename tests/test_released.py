"""What a release stored still opens. The files in released/ stay as it wrote them."""

from pathlib import Path

import pytest

from onnx_conformance.cases.preparing import prepare
from onnx_conformance.cases.selection import find_case
from onnx_conformance.judging.evidence import evidence_of
from onnx_conformance.reports.analysis.tables import IndexedRun
from onnx_conformance.reports.baselines.checking import Baseline
from onnx_conformance.results.runs import RESULTS_FILE, Run

FOLDERS = sorted(Path(__file__).with_name("released").glob("format-*"))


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
