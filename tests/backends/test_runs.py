"""Several runs of one loaded model, threads and external data, from the case to the verdict."""

import subprocess
import sys
from pathlib import Path

import pytest

from onnx_conformance.backends.catalog import find_backend
from onnx_conformance.cases.preparing import prepare
from onnx_conformance.cases.selection import Selection
from onnx_conformance.judging.examiner import Examiner
from support.commands import call, results

RERUN = "Neg/13/*.reruns:placed=among_nodes,T=float32"
THREADS = "Neg/13/*.threads"
EXTERNAL = "Reshape/14/*.storage:stored=external_data"
COUNTING = """
import numpy as np

class Prepared:
    def run(self, inputs):
        self.runs = getattr(self, "runs", 0) + 1
        with open("calls.txt", "a") as calls:
            print(self.runs, file=calls)
        return [np.asarray(-inputs[0])]

def prepare(model, device):
    return Prepared()
"""


def first_case(query):
    return next(Selection.parse([query]).cases())


def result_of(query, backend, *options):
    with Examiner(find_backend(backend, options, None)) as examiner:
        return examiner.examine(prepare(first_case(query))).result


@pytest.fixture(autouse=True)
def importable_support(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))


@pytest.mark.parametrize(
    ("fault", "query", "verdict", "words"),
    [
        ("none", RERUN, "pass", ""),
        ("stale", RERUN, "wrong", "in run 2: "),
        ("one_buffer", RERUN, "wrong", "changed after the run had returned it"),
        ("in_place", RERUN, "wrong", "run 1 changed its input"),
        ("raises", RERUN, "error", "in run 2: ValueError: the arena is spent"),
        ("race", THREADS, "wrong", "in a repeat of the run: "),
        ("race", RERUN, "pass", ""),
        ("none", EXTERNAL, "pass", ""),
        ("no_files", EXTERNAL, "error", "cannot open the external data"),
    ],
)
def test_a_fault_shows_in_its_situation(fault, query, verdict, words):
    result = result_of(query, "adapter:support.forgetful_backend:Faulty", f"fault={fault}")
    assert (result.verdict, words in result.detail) == (verdict, True), result.detail


def test_an_adapter_with_only_run_is_asked_for_nothing_new():
    backend = find_backend("adapter:support.forgetful_backend:WithRunOnly", [], None)
    with Examiner(backend) as examiner:
        verdicts = [
            examiner.examine(prepare(first_case(query))).result.verdict
            for query in (RERUN, EXTERNAL, THREADS)
        ]
    assert verdicts == ["not-run", "not-run", "pass"]


def test_a_module_is_prepared_once_and_run_many_times(tmp_path):
    (tmp_path / "counting.py").write_text(COUNTING)
    case_id = first_case("Neg/13/*.reruns:placed=alone").id
    call("run", case_id, "--backend=module:counting", "--out=run", cwd=tmp_path)
    assert results(tmp_path / "run")[case_id]["verdict"] == "pass"
    assert (tmp_path / "calls.txt").read_text().split() == ["1", "2", "3", "4"]


@pytest.mark.parametrize("query", [THREADS, "Gather/13/*.storage:stored=external_data"])
def test_the_script_of_a_case_runs_it_as_the_suite_does(tmp_path, query):
    call("repro", first_case(query).id, "--out", tmp_path)
    script = tmp_path / "repro.py"
    assert ("intra_op_num_threads = 4" in script.read_text()) == (query == THREADS)
    assert "right" in subprocess.check_output([sys.executable, script], text=True)
