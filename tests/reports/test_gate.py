"""What the gate decides, and what a job's page then shows."""

import json
import tomllib
from xml.etree import ElementTree

import pytest

from onnx_conformance.errors import UsageError
from onnx_conformance.reports.analysis.changes import compare_runs
from onnx_conformance.reports.analysis.gate import count_of
from onnx_conformance.reports.baselines import checking
from onnx_conformance.reports.baselines.checking import Baseline
from onnx_conformance.reports.baselines.writing import write_baseline
from onnx_conformance.reports.pages.specification import specification_url
from onnx_conformance.runner.nightly import spend_night
from support.commands import FAULTY, call, results
from support.made_runs import failing, grid, make_index, make_run

PASSING = grid("Abs") + grid("Cos")
FLAKY = {"unstable": ("wrong", "pass")}
QUERIES = ("Abs/13/typical:operands=inputs,opset=13", "Not/1:opset=7")


@pytest.fixture(params=["baseline", "diff"])
def compare(request, tmp_path):
    def compare(old, new):
        before, after = make_index(tmp_path / "old", old), make_index(tmp_path / "new", new)
        if request.param == "diff":
            return compare_runs(before, after)
        write_baseline(before, tmp_path / "known.toml")
        return Baseline.load(tmp_path / "known.toml").check(after)

    return compare


def check(tmp_path, text, new):
    (tmp_path / "known.toml").write_text(text)
    return Baseline.load(tmp_path / "known.toml").check(make_index(tmp_path / "new", new))


def test_losing_the_means_to_judge_fails_with_its_own_message(compare):
    unjudged = failing(PASSING, "not-run", "Abs:T=int8")
    assert compare(unjudged, unjudged).objections == []
    assert compare(PASSING, unjudged).objections == ["60 cases can no longer be judged"]


def test_a_digest_that_clashes_does_not_make_a_case_lost(tmp_path, monkeypatch):
    monkeypatch.setattr(checking, "case_digest", lambda kind, case_id: len(case_id))
    unjudged = failing(PASSING, "not-run", "Abs:T=int8")
    write_baseline(make_index(tmp_path / "old", unjudged), tmp_path / "known.toml")
    assert check(tmp_path, 'format = 1\ncases = "known.cases"\n', unjudged).objections == []


@pytest.mark.parametrize("verdict", ["error", "crash", "wrong", "unsupported", "imprecise"])
def test_a_list_excuses_only_what_it_names(tmp_path, verdict):
    text = '[valid]\n"Abs/13" = ["pass", "timeout"]\n'
    assert not check(tmp_path, text, failing(PASSING, "timeout", "Abs/13")).objections
    assert check(tmp_path, text, failing(PASSING, verdict, "Abs/13")).regressions


def test_an_array_over_several_lines_keeps_its_meaning_and_comments(tmp_path):
    text = (
        "[valid]\n'Abs/13' = [  # the small runners\n  \"pass\",\n\n  # see ] the tracker\n"
        '  "timeout",\n]  # flaky\n"Cos" = [\n"wrong"]\n'
    )
    now = failing(failing(PASSING, "timeout", "Abs/13"), "wrong", "Cos")
    assert not check(tmp_path, text, now).objections
    write_baseline(make_index(tmp_path / "run", now), tmp_path / "known.toml")
    written = (tmp_path / "known.toml").read_text()
    assert tomllib.loads(written)["valid"] == {"Abs/13": ["pass", "timeout"], "Cos": ["wrong"]}
    assert all(it in written for it in ("# the small runners", "# see ] the tracker", "# flaky"))
    with pytest.raises(UsageError, match="line 2: "):
        check(tmp_path, '[valid]\n"Abs" = [\n"pass",\n"Cos" = "wrong"\n', now)


def test_luck_does_not_fail_the_gate_and_hides_nothing_that_is_stable(compare):
    first = failing(PASSING, "wrong", "Abs/13:T=int8", **FLAKY)
    assert not compare(first, PASSING).objections
    assert not compare(first, failing(PASSING, "wrong", "Abs/13:T=int8")).objections
    by_luck = compare(first, failing(PASSING, "wrong", "Abs/13:T=bool", **FLAKY))
    assert (by_luck.objections, count_of(by_luck.unstable)) == ([], 24)

    assert compare(first, failing(PASSING, "wrong", "Abs/13:T=bool")).regressions
    assert compare(first, failing(PASSING, "wrong", "Cos/13:T=bool", **FLAKY)).regressions
    assert compare(first, failing(PASSING, "error", "Abs/13:T=int8")).regressions


def test_format_1_excuses_luck_beside_a_failure_that_it_knows(tmp_path):
    def regressions(query, number=1, **fields):
        text = f'format = {number}\n[valid]\n"Abs/13:T=int8" = "wrong"\n'
        return check(tmp_path, text, failing(PASSING, "wrong", query, **fields)).regressions

    assert not regressions("Abs/13:T=bool", **FLAKY)
    assert regressions("Abs/13:T=bool")
    assert regressions("Cos/13:T=bool", **FLAKY)
    assert regressions("Abs/13:T=bool", 2, **FLAKY)


def test_nights_remember_instability_without_going_blind(tmp_path):
    def night(results):
        runners = [("made", lambda folder: make_run(folder, results))]
        return spend_night(tmp_path, runners, lambda board: None).gate.passed

    flaky, broken = (failing(PASSING, "wrong", "Abs/13:T=int8", **it) for it in (FLAKY, {}))
    nights = [flaky, PASSING, PASSING, flaky, PASSING, broken]
    assert [night(it) for it in nights] == [True] * 5 + [False]


def test_a_night_clears_what_a_killed_one_left(tmp_path):
    make_run(tmp_path / "runs/.unfinished-k2x9/run", PASSING[:1], complete=False)
    spend_night(tmp_path, [("made", lambda folder: make_run(folder, PASSING))], lambda board: None)
    assert [it.name for it in (tmp_path / "runs").iterdir()] == ["made"]


def test_an_unfinished_run_does_not_pass_diff(tmp_path):
    make_run(tmp_path / "whole", PASSING)
    make_run(tmp_path / "stopped", PASSING[:5], complete=False)
    make_run(tmp_path / "budget", PASSING[:5], complete=False, left_out=595)
    gate = "diff", "--fail-on-regression"
    for runs in (("whole", "stopped"), ("stopped", "whole")):
        assert "stopped did not finish" in call(*gate, *runs, cwd=tmp_path, status=1)
    assert "The gate passed" in call(*gate, "whole", "budget", cwd=tmp_path)


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    folder = tmp_path_factory.mktemp("accepted")
    call("run", *QUERIES, FAULTY, "-n1", "--out", folder)
    call("baseline", folder, "--out", folder / "known.toml")
    return f"--baseline={folder}/known.toml"


def test_every_file_leads_with_the_decision_and_resuming_repeats_it(tmp_path, baseline):
    run = "run", *QUERIES, FAULTY, "-n1", "--out", tmp_path
    for arguments in ([baseline], ["--resume"]):
        said = call(*run, *arguments, env={"FAULT": "value"}, status=1)
        assert said.splitlines()[-1].startswith("The gate failed: ")
        gate = json.loads((tmp_path / "summary.json").read_text())["gate"]
        assert not gate["passed"]
        assert gate["regressions"][0]["title"].startswith("Abs: int16 with")
        markdown = (tmp_path / "summary.md").read_text()
        assert markdown.index("The gate failed") < markdown.index("### Regressions")
        assert markdown.index("### Regressions") < markdown.index("| Score")
        assert "The gate failed" in (tmp_path / "index.html").read_text()
        tests = list(ElementTree.parse(tmp_path / "junit.xml").iter("testcase"))
        found = [(it.get("name"), it[0].tag) for it in tests]
        assert found == [("gate", "failure"), ("Abs/13", "failure"), ("Not/1", "system-out")]
        assert all(float(it.get("time")) > 0 for it in tests[1:])
    assert "The gate failed" in call("report", tmp_path, "--out", tmp_path)


def test_known_failures_do_not_fail_junit(tmp_path):
    make_run(tmp_path / "run", failing(PASSING, "wrong", "Abs:T=int8"))
    call("baseline", "run", "--out", "known.toml", cwd=tmp_path)
    call("report", "run", "--out", "run", "--baseline", "known.toml", cwd=tmp_path)
    suite = ElementTree.parse(tmp_path / "run/junit.xml").find("testsuite")
    assert suite.get("failures") == "0"
    assert "**The gate passed.**" in (tmp_path / "run/summary.md").read_text()


def test_a_baseline_that_shares_no_case_decides_nothing(tmp_path, baseline):
    said = call("run", "Neg/13:T=int8", FAULTY, baseline, "-n1", "--out", tmp_path, status=2)
    assert "no case in common" in said
    assert not json.loads((tmp_path / "summary.json").read_text())["gate"]["passed"]


@pytest.mark.parametrize("fault", ["tired", "stray"])
def test_unstable_cases_are_found_recorded_and_named(tmp_path, fault):
    run = "run", *QUERIES, FAULTY, "-n1", "--out", tmp_path
    assert "Unstable when run again" in call(*run, env={"FAULT": fault})
    unstable = {it["id"] for it in results(tmp_path).values() if it.get("unstable")}
    assert unstable == {it for it in results(tmp_path) if "T=int16" in it}
    assert "records them as unstable" in call("baseline", tmp_path, "--out", tmp_path / "b.toml")
    assert tomllib.loads((tmp_path / "b.toml").read_text())["unstable"] == {
        "Abs/13/typical": ["wrong"]
    }


@pytest.mark.parametrize(
    ("op", "domain", "page"),
    [
        ("Adagrad", "ai.onnx.preview.training", "onnx_aionnxpreviewtraining_Adagrad.html"),
        ("FlexAttention", "ai.onnx.preview", "onnx_aionnxpreview_FlexAttention.html"),
    ],
)
def test_links_for_the_preview_domains(op, domain, page):
    assert specification_url(op, 1, domain).startswith(f"https://onnx.ai/onnx/operators/{page}#")
