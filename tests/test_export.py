"""An export holds only checks that can fail, in a layout that other runners read."""

import json
import unittest
from types import SimpleNamespace

import onnx.backend.test.runner
import pytest
from onnx.backend.test.loader import load_model_tests

from onnx_conformance.cases.export import export_cases, folder_name
from onnx_conformance.cases.selection import Selection
from support.cases import unvaried
from support.commands import call

OPEN = ("NonMaxSuppression/11", "Cast/13:T2=string", "TopK/11:sorted=0", "MelWeightMatrix")


def tolerances(folder):
    return {it.parent.name: json.loads(it.read_text()) for it in folder.glob("*/data.json")}


def test_what_no_tolerance_can_check_is_left_out_and_listed(tmp_path):
    said = call("export", *OPEN, "LinearClassifier", "--out", tmp_path)
    assert max(it["atol"] for it in tolerances(tmp_path).values()) < 1e30
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    valid = [
        it.id for it in Selection.parse([*OPEN, "LinearClassifier"]).cases() if it.kind == "valid"
    ]
    assert sorted([*manifest["cases"].values(), *manifest["left_out"]]) == sorted(valid)
    assert "of NonMaxSuppression: many outputs are right" in said
    assert any("LinearClassifier" in it and "T2=string" in it for it in manifest["cases"].values())

    call("export", "MelWeightMatrix", "--unchecked", "--out", tmp_path)
    assert "MelWeightMatrix" not in str(
        json.loads((tmp_path / "manifest.json").read_text())["left_out"]
    )


def test_onnxruntimes_runner_gets_the_same_tolerance(tmp_path):
    case = next(Selection.parse(["Exp/13:T=float32"]).cases())
    export_cases([case], tmp_path)
    lines = (tmp_path / folder_name(case.id) / "config.txt").read_text().splitlines()
    config = {key: float(value) for key, value in (line.split(":") for line in lines)}
    (stored,) = tolerances(tmp_path).values()
    assert stored["rtol"] > 0
    assert config == {
        "per_sample_tolerance": stored["atol"],
        "relative_per_sample_tolerance": stored["rtol"],
    }


@pytest.mark.parametrize("is_faulty", [False, True])
def test_onnxs_runner_runs_an_export(tmp_path, monkeypatch, is_faulty):
    import onnxruntime

    queries = ["Exp/13/typical:T=float32", "SequenceAt/11:T=float32", "StringConcat/20"]
    cases = [it for it in unvaried(*queries, opsets=["11-21"]) if it.kind == "valid"]
    export_cases(cases, tmp_path / "ours")

    def prepare(model, device):
        session = onnxruntime.InferenceSession(model.SerializeToString())

        def run(inputs):
            feeds = dict(zip([it.name for it in session.get_inputs()], inputs, strict=True))
            outputs = session.run(None, feeds)
            is_struck = is_faulty and model.graph.node[-1].op_type == "Exp"
            return [outputs[0] * 1.0001] if is_struck else outputs

        return SimpleNamespace(run=run)

    monkeypatch.setattr(
        onnx.backend.test.runner,
        "load_model_tests",
        lambda kind: load_model_tests(str(tmp_path), "ours") if kind == "simple" else [],
    )
    backend = SimpleNamespace(prepare=prepare, supports_device=lambda device: device == "CPU")
    outcome = onnx.backend.test.runner.Runner(backend, __name__).test_suite.run(
        unittest.TestResult()
    )
    failed = {test.id().rpartition(".")[2].removesuffix("_cpu") for test, _ in outcome.failures}
    assert not outcome.errors, outcome.errors[0][1]
    assert outcome.testsRun >= len(cases)
    struck = [it for it in cases if is_faulty and it.op.name == "Exp" and "empty" not in it.id]
    assert failed == {folder_name(it.id) for it in struck}
