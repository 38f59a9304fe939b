import gc
import weakref

import pytest

from onnx_conformance.backends.catalog import find_backend
from onnx_conformance.cases.selection import Selection
from onnx_conformance.runner.batches import batches_of, count_cases
from onnx_conformance.runner.job import Job

SELECTION = Selection.parse(["Reshape/14", "Abs/13", "Not/1:dims=static,operands=inputs"])
JOB = Job(find_backend("reference"), SELECTION, budget=60)


@pytest.mark.parametrize("workers", [1, 3])
def test_the_rounds_hold_each_case_once_whichever_worker_takes_them(workers):
    views = zip(*(batches_of(JOB) for _ in range(workers)), strict=True)
    ids = [
        it.label.id for turn, batch in enumerate(views) for it in batch[turn % workers].entries()
    ]
    assert sorted(ids) == sorted(case.id for case in SELECTION.cases())
    assert count_cases(JOB) == len(ids)


def test_few_cases_stay_in_memory_between_rounds():
    batches = batches_of(JOB)
    cases = [weakref.ref(entry.source) for batch in batches for entry in batch.entries()]
    gc.collect()
    assert len(cases) > 500
    assert sum(case() is not None for case in cases) <= 16 * len(SELECTION.op_versions())


def test_the_plain_cases_come_first_and_then_quick():
    selection = Selection(ops=("Abs", "Flatten"))
    batches = batches_of(Job(find_backend("reference"), selection, budget=60))
    cases = [entry.source for batch in batches for entry in batch.entries()]
    assert {(it.op.name, it.types["T"]) for it in cases[:2]} == {
        ("Abs", "float32"),
        ("Flatten", "float32"),
    }
    quick = {it.id for it in Selection(ops=selection.ops, profile="quick").cases()}
    assert {it.id for it in cases[: len(quick)]} == quick
