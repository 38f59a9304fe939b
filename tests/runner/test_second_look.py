"""A failure that needs earlier cases is marked, even where a lasting one looks the same."""

import pytest

from onnx_conformance.backends.catalog import Backend
from onnx_conformance.cases.selection import find_case
from onnx_conformance.results.result import FAILS_UNOPTIMIZED, PASSES_ALONE
from onnx_conformance.runner.batches import Entry
from onnx_conformance.runner.job import Job
from onnx_conformance.runner.pipeline import Pipeline
from support.commands import environment

CASE = "Identity/13/any_value:T={},dims=static,encoding=raw,operands=inputs,opset=13,shape=rank3"


@pytest.mark.parametrize(
    ("fault", "optimizes", "lasting"),
    [
        ("wrong", "no", ()),
        ("wrong", "yes", (FAILS_UNOPTIMIZED,)),
        ("crash", "yes", ()),
        ("timeout", "no", ()),
    ],
)
def test_a_confirmed_cause_does_not_hide_a_failure_that_goes_away(
    monkeypatch, fault, optimizes, lasting
):
    monkeypatch.setenv("PYTHONPATH", environment()["PYTHONPATH"])
    options = {"fault": fault, "optimizes": optimizes}
    pipeline = Pipeline(
        Job(Backend("spoiling", "support.spoiling_backend:SpoilingAdapter", options), timeout=1)
    )
    types = ("int32", "int8", "int32", "int16", "int32", "int8")
    with pipeline.examiner:
        entries = [Entry.of(find_case(CASE.format(name))) for name in types]
        found = [(result.verdict, result.notes) for result in pipeline.results(entries)]
    assert found[::2] == [("pass", ())] * 3
    assert found[1::2] == [(fault, lasting), (fault, (PASSES_ALONE,)), (fault, lasting)]
