import random
import tomllib
from dataclasses import replace

import pytest

from onnx_conformance.errors import UsageError
from onnx_conformance.ids import Query
from onnx_conformance.reports.baselines.checking import Baseline
from onnx_conformance.reports.baselines.writing import write_baseline
from support.made_runs import failing, grid, make_index

PASSING = grid("Abs", "Cos", "Sin")
KNOWN = failing(failing(PASSING, "unsupported", "*:T=bool"), "wrong", "Abs/13:axis=-1")


@pytest.fixture
def path(tmp_path):
    record(tmp_path / "known.toml", KNOWN)
    return tmp_path / "known.toml"


def record(path, results, **fields):
    write_baseline(make_index(path.parent / "run", results, **fields), path)
    return tomllib.loads(path.read_text())


def check(path, results, **fields):
    return Baseline.load(path).check(make_index(path.parent / "run", results, **fields))


def test_the_file_is_short_and_its_run_meets_it(tmp_path):
    assert list(record(tmp_path / "b.toml", KNOWN)["valid"].items()) == [
        ("*:T=bool", "unsupported"),
        ("Abs/13:axis=-1", "wrong"),
    ]
    assert check(tmp_path / "b.toml", KNOWN).lines() == [
        "Against the baseline: 0 regressions, 0 fixed, 0 new."
    ]


def test_no_entry_covers_a_pass_however_scattered_the_failures(tmp_path):
    choose = random.Random(1).choice
    verdicts = ["pass"] * 5 + ["wrong", "error", "crash", "unsupported"]
    results = [replace(it, verdict=choose(verdicts)) for it in grid("Abs")]
    entries = record(tmp_path / "b.toml", results)["valid"]
    queries = [Query.parse(text) for text in entries]
    for result in results:
        params = Query.parse(result.id).params
        covered = any(it.reaches("Abs", result.version) and it.admits(params) for it in queries)
        assert covered == (result.verdict != "pass")
    assert not check(tmp_path / "b.toml", results).regressions


def test_only_a_worse_verdict_is_a_regression(path):
    results = failing(KNOWN, "error", "Abs/13:axis=-1,T=int8", "Cos:T=bool")
    results = failing(results, "imprecise", "Abs/1:T=float16")
    assert [(it.verdict, it.title) for it in check(path, results).regressions] == [
        ("error", "Cos, T=bool"),
        ("imprecise", "Abs 1, T=float16"),
    ]


def test_fixes_and_stale_entries_are_listed(path):
    path.write_text(path.read_text() + '"Abs:axsi=0" = "crash"\n')
    found = check(path, failing(PASSING, "unsupported", "Abs:T=bool", "Cos:T=bool"))
    assert (found.regressions, found.fixed) == ([], 32 + 60)
    assert found.improved == ["line 7, *:T=bool: now 60 pass, 120 unsupported"]
    assert [line.partition(", ")[2] for line in found.stale] == [
        "Abs/13:axis=-1: now 32 pass, 8 unsupported",
        "Abs:axsi=0: it matches no case",
    ]


def test_a_partial_run_makes_no_entry_stale_and_loses_none(path):
    part, selection = [it for it in KNOWN if it.op == "Cos"], {"ops": ["Cos"]}
    assert check(path, part, selection=selection).stale == []
    before = path.read_text()
    record(path, part, selection=selection)
    assert path.read_text() == before
    assert check(path, failing(KNOWN, "wrong", "Sin:T=int8")).regressions


def test_cases_that_a_newer_suite_adds_are_new(path):
    results = KNOWN + failing(grid("Abs", generator="later"), "crash", "Abs:T=int8")
    found = check(path, results)
    assert (found.regressions, found.added, found.new_failures[0].count) == ([], 300, 60)

    path.with_suffix(".cases").write_bytes(path.with_suffix(".cases").read_bytes()[:-400])
    with pytest.raises(UsageError, match="damaged"):
        Baseline.load(path)
    path.with_suffix(".cases").unlink()
    found = check(path, results)
    assert found.regressions
    assert "known.cases is missing" in found.lines()[-1]


def test_writing_again_keeps_every_note(path):
    text = path.read_text().replace('"unsupported"', '"unsupported"  # no bool # yet')
    text = text.replace('"Abs/13', '# See the tracker.\n"Abs/13').replace('"wrong"', '"wrong" # é')
    path.write_text(f'# Ours.\n{text}"Cos:axis=1" = ["pass", "timeout"]  # flaky\n# The end.\n')
    record(path, failing(PASSING, "unsupported", "Abs:T=bool"))
    lines = path.read_text().splitlines()
    assert {
        "# Ours.",
        '"Abs:T=bool" = "unsupported"  # no bool # yet',
        '"Cos:axis=1" = ["pass", "timeout"]  # flaky',
        "# The end.",
        "# See the tracker.",
        '# No longer needed: "Abs/13:axis=-1" = "wrong"  # é',
    } <= set(lines)
    record(path, failing(PASSING, "unsupported", "Abs:T=bool"))
    assert path.read_text().splitlines() == lines


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("wrong", "Wrong").replace("Abs", "ABS").encode(),
        lambda text: text.replace("[valid]", " [Valid] # ours").rstrip().encode(),
    ],
)
def test_the_file_reads_the_same_however_it_was_saved(path, save):
    path.write_bytes(save(path.read_text()))
    (regression,) = check(path, failing(KNOWN, "crash", "Sin:T=int8")).regressions
    assert regression.title == "Sin, T=int8"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (b'"Cos" = "wrnog"', "Did you mean wrong"),
        (b'"Cos" = wrong', "An entry is"),
        (b'Cos/13 = "wrong"', "An entry is"),
        (b'"Cos/x" = "wrong"', "not a number"),
        (b'"Cos" = 3', "verdict in quotes"),
        (b'"Cos" = []', "verdict in quotes"),
        (b"[vaild]", "Did you mean valid"),
        (b"[[valid]]", "heading"),
        (b"# caf\xe9", "UTF-8"),
    ],
)
def test_a_mistake_names_its_line_and_the_file_is_left_alone(path, line, words):
    damaged = b'format = 1\n[valid]\n\n"Abs" = "wrong"\n' + line + b"\n"
    path.write_bytes(damaged)
    with pytest.raises(UsageError, match=f"known.toml, line 5: .*{words}"):
        record(path, KNOWN)
    assert path.read_bytes() == damaged


def test_stored_cases_are_known_by_their_names(tmp_path):
    names = ['a "b": #c', "test_abs/test_data_set_1", "test_abs"]
    passing = [replace(grid("Abs")[0], id=name) for name in names]
    wrong = [replace(it, verdict="wrong") for it in passing]
    path, stored = tmp_path / "b.toml", {"selection": {"cases": "cases"}}
    assert list(record(path, wrong[:2] + passing[2:], **stored)["stored"]) == names[:2]
    assert [it.example.id for it in check(path, wrong, **stored).regressions] == ["test_abs"]
