"""The commands, on real cases and backends with planted faults."""

import json
import shutil

from support import planted_backend
from support.commands import NO_VARIATIONS, call
from support.made_runs import failing, grid, make_run


def test_a_planted_fault_is_one_finding(tmp_path):
    shutil.copy(planted_backend.__file__, tmp_path / "planted.py")
    choice = ("--backend", "module:planted")
    selection = "--op=Flatten", "--dtype=float32", "--dtype=int8", NO_VARIATIONS
    call("run", *selection, *choice, "-n1", "--out=run", cwd=tmp_path)
    (finding,) = json.loads((tmp_path / "run/summary.json").read_text())["findings"]
    assert (finding["verdict"], finding["title"]) == (
        "wrong",
        "Flatten: negative axis gives the wrong shape",
    )
    assert finding["failing"] == finding["out_of"]


def test_diff_and_baseline_and_report(tmp_path):
    make_run(tmp_path / "old", grid("Abs"))
    make_run(tmp_path / "new", failing(grid("Abs"), "wrong", "Abs:T=int8"), backend="other")
    make_run(tmp_path / "apart", grid("Cos"))
    assert "Abs, T=int8: 60 of 60 fail" in call("diff", "old", "new", cwd=tmp_path)
    gate = ("--fail-on-regression", "--format")
    assert "### Regressions" in call(
        "diff", "old", "new", *gate, "markdown", cwd=tmp_path, status=1
    )
    fixes = json.loads(call("diff", "new", "old", *gate, "json", cwd=tmp_path))["fixes"]
    assert [it["title"] for it in fixes] == ["Abs, T=int8"]
    assert "no case in common" in call("diff", "old", "apart", cwd=tmp_path, status=2)

    call("baseline", "new", "--out", "known.toml", cwd=tmp_path)
    assert 'title = "Abs, T=int8", cases = "60 wrong"' in (tmp_path / "known.toml").read_text()
    call("report", "old", "new", "--out", "site", cwd=tmp_path)
    assert "Abs, T=int8" in (tmp_path / "site/index.html").read_text()


def test_a_night_says_what_changed_since_the_last_that_ran(tmp_path):
    night = ("nightly", "Flatten/13/every_axis:axis=0", "-n", 1, "--out", tmp_path, "--backend")
    backend = "module:support.faulty_backend"
    assert "Score 100.0%" in call(*night, backend)
    assert "No new run of" in call(*night, f"{backend}={tmp_path}/gone", status=3)
    assert "No new run of" in (tmp_path / "site/index.html").read_text()
    said = call(*night, backend, env={"FAULT": "value"}, status=1)
    assert "Regressions:\n  wrong       Flatten: int16 with" in said
    history = json.loads((tmp_path / "site/history.json").read_text())["runs"]
    assert [it["score"] == 100 for it in history] == [True, False]
