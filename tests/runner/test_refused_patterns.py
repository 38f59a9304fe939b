from onnx_conformance.backends.catalog import Backend
from onnx_conformance.cases.selection import Selection
from onnx_conformance.results.result import PASSES_UNOPTIMIZED
from onnx_conformance.runner.batches import Entry
from onnx_conformance.runner.job import Job
from onnx_conformance.runner.pipeline import Pipeline
from support.commands import environment


def test_a_refusal_that_the_optimizer_causes_is_an_error(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", environment()["PYTHONPATH"])
    selection = Selection.parse(["WrittenOutSwish/13/graph:alpha=scalar"])
    cases = {it.types["T"]: it for it in selection.cases() if it.form.operands == "initializers"}
    backend = Backend("fusing", "support.fusing_backend:FusingAdapter", {}, None)
    pipeline = Pipeline(Job(backend=backend, selection=selection))
    with pipeline.examiner:
        entries = [Entry.of(cases[name]) for name in ("float32", "float64", "float16")]
        found = [(result.verdict, result.notes) for result in pipeline.results(entries)]
    assert found == [("pass", ()), ("error", (PASSES_UNOPTIMIZED,)), ("unsupported", ())]
