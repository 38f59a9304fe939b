"""The audit: which failures two backends share."""

from dataclasses import replace

import pytest

from onnx_conformance.errors import UsageError
from onnx_conformance.reports.analysis.agreement import answer_alike
from onnx_conformance.reports.analysis.audit import Audit, audit_lines, common_query
from onnx_conformance.reports.analysis.tables import IndexedRun
from support.commands import call
from support.made_runs import HOSTILE, evidence, failing, grid, make_index, make_run

PASSING = grid("Abs", "Neg")


def wrong(*queries, actual="7", results=PASSING):
    return failing(results, "wrong", *queries, evidence=evidence(actual))


def answer(expected="2", aspect="value", detail="", **shown):
    found = evidence()
    found["expected"][0]["values"] = ["1", expected]
    found["actual"][0] |= shown
    return replace(PASSING[0], verdict="wrong", aspect=aspect, detail=detail, evidence=found)


@pytest.mark.parametrize(
    ("expected", "one", "other", "alike"),
    [
        ("2", "7", "7", True),
        ("2", "7", "7.0001", True),
        ("2", "7", "-7", False),
        ("2", "2.001", "2.002", False),
        ("2", "nan", "nan", True),
        ("2", "nan", "7", False),
        ("inf", "7", "9", False),
        ("0", str(2**62), str(2**62 + 1), False),
        ("'a'", "'b'", "'c'", False),
    ],
)
def test_values_are_alike_if_far_nearer_each_other_than_the_reference(expected, one, other, alike):
    first, second = (answer(expected, values=["1", it]) for it in (one, other))
    assert answer_alike(first, second) == answer_alike(second, first) == alike


def test_answers_that_are_wrong_in_other_places_or_ways_are_not_alike():
    assert not answer_alike(answer(), answer(values=["5", "7"], differing=[0, 1]))
    assert not answer_alike(answer(), answer(start=24, differing=[25]))
    assert not answer_alike(answer(), answer(aspect="type"))
    assert not answer_alike(answer(), replace(answer(), evidence={"actual": 5}))


def test_shapes_and_broken_rules_are_compared_as_such():
    row, column = (answer(aspect="shape", shape=it) for it in ([1, 2], [2, 1]))
    assert answer_alike(row, row)
    assert not answer_alike(row, column)
    low, high = (answer(detail=it, differing=[]) for it in ("too low", "too high"))
    assert answer_alike(low, low)
    assert not answer_alike(low, high)


def test_only_a_shared_answer_is_listed_with_who_gives_it_and_who_passes(tmp_path):
    results = {
        "first": wrong("Abs:T=int8", "Neg:axis=1", "Neg:T=bool"),
        "second": wrong("Abs:T=int8", results=wrong("Neg:axis=1", actual="-3")),
        "third": PASSING,
    }
    runs = [make_index(tmp_path / name, it, backend=name) for name, it in results.items()]
    [cause] = Audit(runs).agreements()
    assert cause.ids == sorted(it.id for it in PASSING if it.op == "Abs" and it.dtype == "int8")
    assert cause.answering == {"first": 60, "second": 60}
    assert cause.passing == {"third": 60}
    assert str(common_query(cause.ids)) == "Abs/*/plain:T=int8"
    assert {it.finding.example.op for it in Audit(runs).wrong_on("first")} == {"Abs", "Neg"}
    assert not Audit(runs).wrong_on("third")


def test_an_accepted_invalid_model_is_no_agreement(tmp_path):
    accepted = wrong("Abs", results=grid("Abs", kind="invalid"))
    runs = [make_index(tmp_path / name, accepted, backend=name) for name in "ab"]
    assert not Audit(runs).agreements()


def test_a_backend_has_one_voice_which_is_that_of_its_last_run(tmp_path):
    old = make_index(tmp_path / "old", wrong("Abs", "Neg"))
    tuned = make_index(tmp_path / "tuned", wrong("Abs", "Neg"), options={"level": "0"})
    with pytest.raises(UsageError, match="two backends"):
        audit_lines([old, tuned], [], every_id=False)
    mended = make_index(tmp_path / "mended", grid("Abs"))
    other = make_index(tmp_path / "other", wrong("Abs", "Neg"), backend="other")
    assert [it.finding.title for it in Audit([old, mended, other]).agreements()] == ["Neg"]


def test_what_a_backend_says_stays_on_its_line(tmp_path):
    results = failing(PASSING, "wrong", "Abs", detail=HOSTILE)
    runs = [make_run(tmp_path / it, results, backend=HOSTILE + it) for it in "ab"]
    lines = audit_lines([IndexedRun.read(it) for it in runs], [HOSTILE + "a"], every_id=True)
    assert all(line.isprintable() for line in lines)


def test_the_command(tmp_path):
    folders = [make_run(tmp_path / it, wrong("Abs/13:T=int8"), backend=it).folder for it in "ab"]
    output = call("audit", *folders, "--wrong-on", "b", "--all")
    assert "Answered alike, and unlike the reference: 24 cases, 1 cause" in output
    assert "Wrong on b: 24 cases, 1 cause" in output
    assert "query   Abs/13/plain:T=int8\n" in output
    assert output.count("  case    Abs/13/") == 48
    assert "tvm" in call("audit", *folders, "--wrong-on", "tvm", status=2)
