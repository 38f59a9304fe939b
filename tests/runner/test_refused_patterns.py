from onnx_conformance.backends.catalog import Backend
from onnx_conformance.cases.selection import Selection
from onnx_conformance.results.result import PASSES_UNOPTIMIZED
from onnx_conformance.runner.batches import Generated
from onnx_conformance.runner.examiner import Examiner
from onnx_conformance.runner.job import Job
from support.commands import environment


def test_a_refusal_that_the_optimizer_causes_is_an_error(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", environment()["PYTHONPATH"])
    selection = Selection.parse(["WrittenOutSwish/13:alpha=scalar"])
    cases = {it.types["T"]: it for it in selection.cases() if it.form.operands == "initializers"}
    backend = Backend("fusing", "support.fusing_backend:FusingAdapter", {}, None)
    examiner = Examiner(Job(backend=backend, selection=selection))
    try:
        examiner.start()
        entries = [Generated(cases[name]) for name in ("float32", "float64", "float16")]
        found = [(result.verdict, result.notes) for result in examiner.examine(entries)]
    finally:
        examiner.stop()
    assert found == [("pass", ()), ("error", (PASSES_UNOPTIMIZED,)), ("unsupported", ())]
