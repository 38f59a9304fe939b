"""Which causes make one finding, and what a finding is called where none was found."""

from dataclasses import replace

import pytest

from onnx_conformance.reports.analysis.findings import find
from onnx_conformance.results.causes import Cause, Diagnoses, Term
from support.made_runs import failing, grid, make_index

WIDE = Term("Abs", "type", "", "float64", "{value}")
LONG = Term("Abs", "type", "", "int64", "{value}")


def values(name, subject="X"):
    return Term("Abs", "values", subject, name, "{value} in {subject}")


def attribute(name, value):
    return Term("Abs", "attribute", name, value)


def cause(*terms, verdict="wrong", **fields):
    return Cause(("Abs",), "Abs", terms, verdict, "value", **fields)


def findings_of(folder, *causes):
    results = grid("Abs")
    for number, it in enumerate(causes):
        results[number] = replace(results[number], verdict=it.verdict)
        it.cases = [results[number].id]
    index = make_index(folder, results)
    Diagnoses(list(causes)).write(index.run.folder)
    return find(index)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (cause(WIDE, values("fine")), cause(LONG, values("a value beyond 2^24"))),
        (cause(WIDE, values("fine")), cause(WIDE, attribute("mode", "a"), loses_digits=True)),
        (cause(attribute("labels_int64s", "2")), cause(attribute("labels_strings", "2"))),
        (
            cause(attribute("mode", "a"), ignored="mode"),
            cause(attribute("mode", "b"), attribute("ceil", "1"), ignored="mode"),
        ),
    ],
)
def test_one_fault_seen_from_two_sides_is_one_finding(tmp_path, first, second):
    (finding,) = findings_of(tmp_path, first, second)
    assert set(finding.ids) == {first.id, second.id}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (cause(WIDE, values("fine")), cause(values("INT64_MAX", "ends"))),
        (cause(WIDE, values("fine")), cause(WIDE, values("NaN"), attribute("mode", "a"))),
        (cause(attribute("mode", "a")), cause(attribute("mode", "b"), attribute("ceil", "1"))),
        (cause(values("NaN")), cause(values("particular"))),
        (
            cause(attribute("labels", "2")),
            cause(attribute("mode", "a"), values("NaN"), untested=(attribute("labels", "given"),)),
        ),
        (
            cause(attribute("mode", "a"), ignored="mode"),
            cause(attribute("mode", "a"), verdict="imprecise"),
        ),
        (
            cause(attribute("sizes", "given"), verdict="error"),
            cause(attribute("mode", "a"), untested=(attribute("sizes", "given"),)),
        ),
    ],
)
def test_two_faults_stay_two_findings(tmp_path, first, second):
    assert len({it.id for it in findings_of(tmp_path, first, second)}) == 2


def test_an_error_joins_the_ignored_attribute_that_it_could_not_do_without(tmp_path):
    targets = attribute("targets", "given")
    error = cause(WIDE, verdict="error", untested=(targets,))
    (finding,) = findings_of(tmp_path, error, cause(WIDE, targets, ignored="targets"))
    assert "targets" in finding.title and error.id in finding.ids


def test_a_chain_with_a_common_operator_comes_before_a_rare_operator(tmp_path):
    optimized = Term("", "optimizer", "optimizer", "on", "with the optimizer on")
    chain = Cause(("DequantizeLinear", "Conv"), "A chain", (optimized,), "wrong", "value")
    rare = Cause(("DFT",), "A DFT", (values("NaN"),), "crash", "")
    assert [it.causes[0].subject for it in findings_of(tmp_path, rare, chain)] == [
        "A chain",
        "A DFT",
    ]


def test_a_former_id_still_leads_to_its_finding(tmp_path):
    found = cause(values("NaN"), former_ids=("0123abcd",))
    assert findings_of(tmp_path, found)[0].ids == [found.id, "0123abcd"]


@pytest.mark.parametrize(
    ("tag", "title", "released_id"),
    [
        ("size=no_items", "Elu, T=int8, in some cases", "75e485a4"),
        ("alpha=tiny", "Elu, T=int8, in some cases", "7ac9a003"),
        ("alpha=0.5", "Elu, T=int8, alpha=0.5", "0a7703f1"),
        ("extent=0", "Elu, T=int8, an empty tensor", "ed0742c6"),
    ],
)
def test_an_undiagnosed_title_has_no_tag_and_keeps_its_id(tmp_path, tag, title, released_id):
    results = failing(grid("Elu"), "wrong", "Elu:T=int8,axis=0")
    results = [replace(it, id=it.id.replace("axis=0", tag)) for it in results]
    (finding,) = find(make_index(tmp_path, results))
    assert (finding.title, finding.id) == (title, released_id)


def test_a_crash_with_an_open_answer_is_grave_only_for_a_common_operator_in_float32(tmp_path):
    left_open = grid("Relu", "Shrink", kind="unspecified", reason="It is open.")
    results = failing([*left_open, *grid("Det")], "crash", "Relu:T=float32", "Shrink:T=float32")
    findings = find(make_index(tmp_path, failing(results, "wrong", "Det:T=int8")))
    assert [it.parts[0].table.op for it in findings] == ["Relu", "Det", "Shrink"]
