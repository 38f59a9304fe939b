from dataclasses import replace

import pytest

from onnx_conformance.reports.analysis.changes import compare_runs, lone_failures
from onnx_conformance.reports.analysis.findings import find
from onnx_conformance.results.result import FAILS_UNOPTIMIZED, PASSES_UNOPTIMIZED
from support.made_runs import failing, grid, make_index

OPS = ("Abs", "Cos", "Neg", "Sin")


def brief(findings):
    return [(it.verdict, it.title, it.count, it.out_of) for it in findings]


@pytest.mark.parametrize(
    ("queries", "title", "count"),
    [
        (["Abs"], "Abs", 300),
        (["Abs:T=int8"], "Abs, T=int8", 60),
        (["Abs/11:axis=-1", "Abs/13:axis=-1"], "Abs 11 and later, axis=-1", 80),
        (["Abs:axis=1,operands=constant"], "Abs, axis=1, all inputs constant", 25),
        (["Abs:T=int8,axis=0", "Abs:T=int64,axis=0"], "Abs, T=int64 or int8, axis=0", 40),
        (["Abs:opset=12"], "Abs 11, opset 12", 60),
        ([f"Abs:T={it}" for it in ("float16", "int8", "int64", "bool")], "Abs, T not float32", 240),
    ],
)
def test_one_cause_is_one_finding_with_its_condition(tmp_path, queries, title, count):
    index = make_index(tmp_path, failing(grid("Abs", "Cos"), "wrong", *queries))
    assert brief(find(index)) == [("wrong", title, count, count)]


def test_causes_come_apart_and_the_most_harmful_comes_first(tmp_path):
    results = failing(grid("Abs"), "wrong", "Abs:axis=-1", "Abs:operands=constant,T=int8")
    results = failing(results, "error", "Abs/1:axis=0", detail="cannot parse node 12")
    results = failing(results, "crash", "Abs/13:axis=1,T=int64")
    results = failing(results, "unsupported", "Abs:T=bool")
    assert [(it.verdict, it.title) for it in find(make_index(tmp_path, results))] == [
        ("crash", "Abs 13, T=int64, axis=1"),
        ("wrong", "Abs, axis=-1"),
        ("wrong", "Abs, T=int8, all inputs constant"),
        ("error", "Abs 1, axis=0"),
        ("unsupported", "Abs, T=bool"),
    ]


def test_a_message_is_one_cause_whatever_its_numbers_and_types(tmp_path):
    results = grid("Abs")
    for name in ("int8", "bool"):
        detail = f"Node 'to {name}' has tensor({name}) and {name} at [{len(name)}, 0x{id(name):x}]"
        results = failing(results, "error", f"Abs:T={name}", detail=detail)
    assert brief(find(make_index(tmp_path, results))) == [
        ("error", "Abs, T=bool or int8", 120, 120)
    ]


def test_what_many_operators_lack_is_one_finding(tmp_path):
    results = grid(*OPS, "Erf", "Exp", "Log")
    results = failing(results, "unsupported", "*:T=bool", "*:opset=14", "Erf", "Exp", "Log")
    assert {it.title: it.count for it in find(make_index(tmp_path, results))} == {
        "Opset 14, in 7 operators": 420,
        "3 whole operators: Erf, Exp, Log": 720,
        "Type bool, in 4 operators": 192,
    }


def test_one_condition_or_message_in_many_operators_is_one_finding(tmp_path):
    results = failing(grid(*OPS), "wrong", "*:T=int64,axis=0")
    for op in ("Abs", "Cos", "Neg"):
        results = failing(results, "error", f"{op}:axis=-1", detail=f"{op}: Absurd axis")
    assert [it.title for it in find(make_index(tmp_path, results))] == [
        "Abs, Cos, Neg, Sin, each with T=int64, axis=0",
        "Abs, Cos, Neg: errors with like messages, perhaps of several causes",
    ]


def test_failures_without_a_pattern_are_counted_once_and_honestly(tmp_path):
    results = grid("Abs")
    scattered = [it.id for number, it in enumerate(results) if number * number % 101 < 25]
    findings = find(make_index(tmp_path, failing(results, "wrong", *scattered)))
    assert sum(it.count for it in findings) == len(scattered)
    assert len(findings) <= 5
    assert any(it.out_of > it.count for it in findings)


def test_only_a_crash_makes_a_finding_of_a_case_that_is_not_valid(tmp_path):
    results = failing(grid("Abs", kind="invalid"), "wrong", "Abs:axis=0")
    results = failing(results, "crash", "Abs:axis=1", reason="the axis is out of range")
    results += failing(grid("Cos", kind="unspecified"), "error", "Cos")
    results += failing(grid("Sin"), "not-run", "Sin")
    (finding,) = find(make_index(tmp_path, results))
    assert finding.title == "Abs: crashes on an invalid model. The axis is out of range"
    assert finding.tally == "100 of 100 invalid cases fail"


def test_a_note_is_a_findings_own_only_if_its_cases_agree(tmp_path):
    results = failing(grid("Abs", "Cos"), "wrong", "*:axis=0", notes=(PASSES_UNOPTIMIZED,))
    results = failing(results, "wrong", "Cos/1:axis=0", notes=(FAILS_UNOPTIMIZED,))
    agreed, mixed = find(make_index(tmp_path, results))
    assert agreed.notes == ["passes with the optimizer off"]
    assert mixed.notes == ["passes with the optimizer off (80 of 100)"]


def test_the_example_is_the_smallest_case_in_the_plainest_type(tmp_path):
    results = failing(grid("Abs"), "wrong", "Abs:axis=0")
    small = "Abs/13/plain:T={},axis=0,operands=nodes,opset=14"
    tiny = {"model": "", "inputs": []}
    results = failing(
        results, "wrong", small.format("float32"), small.format("int8"), evidence=tiny
    )
    assert find(make_index(tmp_path, results))[0].example.id == small.format("float32")


def test_changes_between_runs_are_findings(tmp_path):
    before = failing(grid("Abs", "Neg"), "crash", "Abs:axis=0", "Abs:axis=1")
    before = failing(before, "unsupported", "Abs:T=bool")
    after = failing(grid("Abs", "Cos"), "error", "Abs:axis=1", "Cos:T=int8")
    after = failing(after, "wrong", "Abs:T=bool")
    changes = compare_runs(make_index(tmp_path / "a", before), make_index(tmp_path / "b", after))
    assert brief(changes.regressions) == [("wrong", "Abs, T=bool", 60, 60)]
    assert brief(changes.fixes) == [("crash", "Abs, axis=0", 80, 80)]
    assert brief(changes.milder) == [("error", "Abs, T not bool, axis=1", 80, 80)]
    assert brief(changes.new_failures) == [("error", "Cos, T=int8", 60, 60)]
    assert (changes.compared, changes.added, changes.dropped) == (300, 300, 300)


def test_a_partial_fix_says_which_part(tmp_path):
    before = make_index(tmp_path / "a", failing(grid("Abs"), "wrong", "Abs:axis=0"))
    after = make_index(tmp_path / "b", failing(grid("Abs"), "wrong", "Abs/1:axis=0"))
    assert [it.title for it in compare_runs(before, after).fixes] == ["Abs 11 and later, axis=0"]


def test_a_case_that_became_valid_is_new_and_no_regression(tmp_path):
    after = failing(grid("Abs"), "wrong", "Abs")
    before = [replace(it, kind="unspecified", verdict="pass") for it in after]
    changes = compare_runs(make_index(tmp_path / "a", before), make_index(tmp_path / "b", after))
    assert (changes.regressions, changes.added) == ([], 300)


def test_a_lone_failure_is_one_that_another_backend_passes_and_none_shares(tmp_path):
    first = failing(grid("Abs"), "wrong", "Abs:T=int8", "Abs:T=int64", "Abs:T=bool")
    second = failing(failing(grid("Abs"), "error", "Abs:T=int64"), "unsupported", "Abs:T=bool")
    alone = lone_failures([make_index(tmp_path / "a", first), make_index(tmp_path / "b", second)])
    assert [brief(it) for it in alone] == [[("wrong", "Abs, T=int8", 60, 60)], []]
