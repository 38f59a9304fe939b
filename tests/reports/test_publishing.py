import json
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from onnx_conformance.backends.catalog import find_backend
from onnx_conformance.errors import UsageError
from onnx_conformance.reports.pages.publish import OWN_NAMES, publish, write_report
from onnx_conformance.reports.pages.scoreboard import write_scoreboard
from support.made_runs import HOSTILE, failing, grid, hostile_run, make_run

SCORE_FILES = ("index.html", "summary.md", "summary.json", "junit.xml", "badge.svg")


def test_operators_weigh_the_same_and_only_valid_cases_count(tmp_path):
    results = failing(grid("Abs"), "unsupported", "Abs:T=bool", "Abs:T=int8")
    results = failing(results, "imprecise", "Abs:T=int64")
    results += grid("Cos")[:1]
    results += failing(grid("Cos", generator="bad", kind="invalid"), "wrong", "Cos")
    results += failing(grid("Sin"), "not-run", "Sin")
    results += failing(grid("PadIntoPool", domain="pattern"), "wrong", "*:T=int8")
    summary = write_report(make_run(tmp_path, results))
    stored = json.loads((tmp_path / "summary.json").read_text())
    assert summary.score == stored["score"] == pytest.approx((40 + 100) / 2)
    assert stored["support"] == pytest.approx((60 + 100) / 2)
    assert stored["correctness"] == pytest.approx((200 / 3 + 100) / 2)
    assert stored["patterns"]["score"] == pytest.approx(80)
    of_the_pattern = [it for it in stored["findings"] if "PadIntoPool" in str(it["example"])]
    assert [it["specification"] for it in of_the_pattern] == [None]
    assert {it.name for it in tmp_path.iterdir()} == {*OWN_NAMES, "run.json", "results.jsonl"}


def test_one_failure_in_thousands_is_not_a_full_score(tmp_path):
    results = grid(*"ABCDEFGH")
    summary = write_report(make_run(tmp_path, [replace(results[0], verdict="wrong"), *results[1:]]))
    assert summary.lines()[1].startswith("Score 99.9% on 8 operators")


def test_a_run_with_nothing_scored_has_no_score(tmp_path):
    assert write_report(make_run(tmp_path, [], complete=False)).score is None


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"complete": False}, "did not finish"),
        ({"complete": False, "left_out": 1200}, "left out 1,200 cases"),
        ({"shard": [2, 4]}, "shard 2 of 4"),
        ({"unclaimed": ["Abs/99"]}, "Abs/99"),
        ({"widened": ["Abs=4"]}, "widened error bounds: Abs=4"),
        ({"selection": {"ops": ["Abs"], "opsets": [7, 21]}}, "only opset 7 to 21"),
        ({"selection": {"profile": "smoke"}}, "smoke profile"),
    ],
)
def test_a_score_never_hides_its_limits(tmp_path, fields, words):
    run = make_run(tmp_path / "run", grid("Abs")[:5], **fields)
    assert words in "\n".join(write_report(run).lines())
    write_scoreboard([run], tmp_path / "site")
    paths = [run.folder / name for name in SCORE_FILES]
    for path in (*paths, tmp_path / "site/index.html", tmp_path / "site/summary.md"):
        assert words in path.read_text(), path


def test_junit_has_a_test_for_each_operator_version(tmp_path):
    results = failing(failing(grid("Abs"), "wrong", "Abs/13:T=int8"), "unsupported", "Abs/1")
    write_report(make_run(tmp_path, results))
    suite = ElementTree.parse(tmp_path / "junit.xml").find("testsuite")
    assert {it.get("name"): it[0].tag for it in suite.iter("testcase")} == {
        "Abs/1": "skipped",
        "Abs/11": "system-out",
        "Abs/13": "failure",
    }
    assert [suite.get(name) for name in ("tests", "failures", "skipped")] == ["3", "1", "1"]
    assert "onnx-conformance run Abs/13/plain:T=int8" in suite.find(".//failure").text


@pytest.mark.parametrize("name", ["onnx-shape-inference", "module:my.backend"])
def test_a_rerun_does_not_repeat_the_options_that_a_name_implies(tmp_path, name):
    results = failing(grid("Abs")[:1], "wrong", "Abs")
    write_report(make_run(tmp_path, results, backend=name, options=find_backend(name).options))
    (finding,) = json.loads((tmp_path / "summary.json").read_text())["findings"]
    assert f"--backend {name} --out" in finding["rerun"]


def test_a_backends_words_stay_text(tmp_path):
    run = hostile_run(tmp_path / "run")
    summary = write_report(run)
    later = hostile_run(tmp_path / "later", started="2026-02-02T00:00:00+00:00")
    write_scoreboard([run, later], tmp_path / "site")

    assert all(line.isprintable() for line in summary.lines())
    stored = json.loads((run.folder / "summary.json").read_text())
    assert stored["findings"][0]["detail"] == HOSTILE
    for name in ("junit.xml", "badge.svg"):
        root = ElementTree.parse(run.folder / name).getroot()
        assert "<img src=x" in "".join(root.itertext())
    for folder in (run.folder, tmp_path / "site"):
        assert "<img" not in (folder / "index.html").read_text()
        markdown = (folder / "summary.md").read_text()
        assert markdown.replace("\n", "").isprintable()
        page = MarkdownIt("commonmark").enable("table").render(markdown)
        assert "&lt;img src=x" in page
        assert not any(tag in page for tag in ("<img", "<a ", "<strong>bold", "<h1", "</script"))


def test_a_report_replaces_only_a_report(tmp_path):
    summary = write_report(make_run(tmp_path / "run", grid("Abs")[:5]))
    publish(summary, tmp_path / "out")
    (tmp_path / "out/report-data/mine.js").write_text("mine")
    publish(summary, tmp_path / "out")
    assert (tmp_path / "out/report-data/mine.js").read_text() == "mine"

    (tmp_path / "out/index.html").write_text("my home page")
    with pytest.raises(UsageError, match="is not from a report"):
        publish(summary, tmp_path / "out")
    assert (tmp_path / "out/index.html").read_text() == "my home page"
    with pytest.raises(UsageError, match="holds a run"):
        publish(summary, make_run(tmp_path / "other", []).folder)


def test_the_history_outlives_its_runs(tmp_path):
    for day, failed in ((1, "Abs:T=int8"), (2, "Abs:axis=0"), (2, "Abs:axis=0")):
        results = failing(grid("Abs"), "wrong", failed)
        run = make_run(tmp_path / "run", results, started=f"2026-01-0{day}T00:00:00+00:00")
        write_scoreboard([run], tmp_path / "site", keep_history=True)
    history = json.loads((tmp_path / "site/history.json").read_text())
    assert [round(it["score"]) for it in history["runs"]] == [80, 67]
    assert 'points="50.0,62.0 570.0,83.3 "' in (tmp_path / "site/index.html").read_text()

    (tmp_path / "site/history.json").write_text("{")
    with pytest.raises(UsageError, match=r"history\.json"):
        write_scoreboard([run], tmp_path / "site", keep_history=True)
