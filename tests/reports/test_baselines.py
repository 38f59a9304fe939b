import hashlib
import random
import tomllib
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onnx_conformance.errors import UsageError
from onnx_conformance.ids import Query
from onnx_conformance.reports.analysis.findings import find
from onnx_conformance.reports.analysis.tables import members
from onnx_conformance.reports.baselines.checking import Baseline
from onnx_conformance.reports.baselines.known import Batch, KnownCases, case_digest
from onnx_conformance.reports.baselines.writing import write_baseline
from onnx_conformance.results.causes import Cause, Diagnoses, Term
from support.made_runs import failing, grid, make_index

PASSING = grid("Abs", "Cos", "Sin")
KNOWN = failing(failing(PASSING, "wrong", "Abs/13:axis=-1,T=int8"), "unsupported", "*:T=bool")
AXIS, BOOL = "Abs 13, T=int8, axis=-1", "Type bool, in 3 operators"


@pytest.fixture
def path(tmp_path):
    record(tmp_path / "known.toml", KNOWN)
    return tmp_path / "known.toml"


def record(path, results, **fields):
    write_baseline(make_index(path.parent / "run", results, **fields), path)
    return tomllib.loads(path.read_text())


def check(path, results, **fields):
    return Baseline.load(path).check(make_index(path.parent / "run", results, **fields))


def listed(path):
    """Each finding's fields, by its title."""
    return {it["title"]: it for it in tomllib.loads(path.read_text())["findings"].values()}


def edit(path, title, change):
    lines = path.read_text().splitlines()
    (place,) = (at for at, it in enumerate(lines) if f'title = "{title}"' in it)
    lines[place] = change(lines[place])
    path.write_text("\n".join(lines) + "\n")


def explain(path, title, reason):
    edit(path, title, lambda line: line.replace('reason = ""', f'reason = "{reason}"'))


def reasons(path):
    return {title: it["reason"] for title, it in listed(path).items()}


def diagnosed(folder, results, causes):
    """`causes` has a query for the wrong answers of each value of an attribute."""
    index = make_index(folder, results)
    found = [
        Cause(("Abs",), "Abs", (Term("Abs", "attribute", *name.split("=")),), "wrong", "value")
        for name in causes
    ]
    for cause, query in zip(found, causes.values(), strict=True):
        wrong = (it.id for it in results if it.verdict == "wrong")
        cause.cases = list(filter(Query.parse(query).matches, wrong))
    Diagnoses(found).write(folder)
    return index


def test_the_file_lists_findings_and_its_run_meets_it(path):
    assert list(listed(path).values()) == [
        {"title": AXIS, "cases": "8 wrong", "reason": ""},
        {"title": BOOL, "cases": "180 unsupported", "reason": ""},
    ]
    assert check(path, KNOWN).lines() == ["Against the baseline: 0 regressions, 0 fixed, 0 new."]
    files = [path.read_bytes(), path.with_suffix(".cases").read_bytes()]
    record(path, KNOWN[::-1])
    assert [path.read_bytes(), path.with_suffix(".cases").read_bytes()] == files


def test_each_finding_excuses_its_own_cases_however_scattered(tmp_path):
    choose, path = random.Random(1).choice, tmp_path / "b.toml"
    verdicts = ["pass"] * 5 + ["wrong", "error", "crash", "unsupported", "imprecise", "not-run"]
    results = [replace(it, verdict=choose(verdicts)) for it in grid("Abs")[::2]]
    index = make_index(tmp_path / "run", results)
    write_baseline(index, path)
    assert not Baseline.load(path).check(index).objections

    passed = {it.id for it in results if it.verdict == "pass"}
    for verdict in ("imprecise", "wrong"):
        worse = [replace(it, verdict=verdict) if it.id in passed else it for it in results]
        found = Baseline.load(path).check(make_index(tmp_path / verdict, worse))
        assert ids_of(found.regressions) == passed
    whole = path.read_text().splitlines()
    for finding in find(index):
        path.write_text("\n".join(it for it in whole if not it.startswith(finding.id)))
        assert ids_of(Baseline.load(path).check(index).regressions) == ids_of([finding])


def test_a_deleted_finding_is_not_excused_as_luck(tmp_path):
    path = tmp_path / "b.toml"
    flaky = failing(PASSING, "wrong", "Abs:T=int8", unstable=("wrong", "pass"))
    assert record(path, flaky)["unstable"] and not check(path, flaky).objections
    edit(path, "Abs, T=int8", lambda line: "")
    assert check(path, flaky).objections == ["60 cases regressed"]


def ids_of(findings):
    parts = (part for finding in findings for part in finding.parts)
    return {part.table.ids()[row] for part in parts for row in members(part.rows)}


def test_the_gate_reads_no_diagnosis(tmp_path):
    path = tmp_path / "b.toml"
    write_baseline(diagnosed(tmp_path / "first", KNOWN, {"axis=-1": "Abs"}), path)
    assert not check(path, KNOWN).objections
    other = diagnosed(tmp_path / "other", KNOWN, {"mode=odd": "Abs:T=int8"})
    assert not Baseline.load(path).check(other).objections
    grown = failing(KNOWN, "wrong", "Abs/11:axis=-1,T=int8")
    alike = diagnosed(tmp_path / "grown", grown, {"axis=-1": "Abs"})
    assert Baseline.load(path).check(alike).objections == ["8 cases regressed"]


def test_an_exploration_is_held_to_the_findings_that_are_listed(tmp_path):
    def explored(seed, cause, verdict="wrong"):
        graph = replace(PASSING[0], id=f"seed{seed}-0-1", verdict=verdict)
        selection = {"cases": "cases", "explore": {"seed": seed}}
        index = make_index(tmp_path / "graphs", [graph], selection=selection)
        terms = (Term("Abs", "attribute", *cause.split("=")),)
        found = Cause(("Abs",), "Abs", terms, verdict, "value", cases=[graph.id])
        Diagnoses([found]).write(tmp_path / "graphs")
        return index

    def objections(*arguments):
        return Baseline.load(path).check(explored(*arguments)).objections

    path = tmp_path / "b.toml"
    write_baseline(diagnosed(tmp_path / "run", KNOWN, {"axis=-1": "Abs"}), path)
    assert not objections(1, "axis=-1")
    assert objections(1, "axis=-1", "crash") and objections(1, "mode=odd")
    write_baseline(explored(1, "mode=odd"), path)
    assert not check(path, KNOWN).objections
    record(path, KNOWN)
    assert not objections(2, "mode=odd") and objections(1, "mode=even")


def test_a_reason_follows_its_finding_as_it_is_named_split_and_joined(path):
    def accept(causes):
        write_baseline(diagnosed(path.parent / "next", KNOWN, causes), path)
        return {title.split()[1]: it for title, it in reasons(path).items() if title != BOOL}

    explain(path, AXIS, "bug 1")
    assert accept({"axis=-1": "Abs"}) == {"axis": "bug 1"}
    before = path.read_text()
    record(path, KNOWN)  # with no diagnosis
    assert path.read_text() == before
    split = {"axis=-1": "Abs:opset=13", "mode=odd": "Abs:opset=14"}
    assert accept(split) == {"axis": "bug 1", "mode": "bug 1"}
    edit(path, "Abs: mode = odd gives wrong values", lambda it: it.replace("bug 1", "bug 2"))
    assert accept(split) == {"axis": "bug 1", "mode": "bug 2"}
    assert accept({"axis=-1": "Abs"}) == {"axis": "bug 1; bug 2"}
    assert reasons(path)[BOOL] == ""

    record(path, PASSING)
    assert 'reason = "bug 1; bug 2"' in path.read_text().splitlines()[-1]
    assert not listed(path)


def test_a_reason_stays_with_an_id_whose_cases_are_all_others(tmp_path):
    path = tmp_path / "b.toml"
    write_baseline(diagnosed(tmp_path / "run", KNOWN, {"axis=-1": "Abs"}), path)
    explain(path, "Abs: axis = -1 gives wrong values", "bug 1")
    moved = failing(PASSING, "wrong", "Abs/11")
    causes = {"axis=-1": "Abs/11:T=int8", "axis=-2": "Abs/11", "axis=-3": "Abs/11:T=bool"}
    for results in (moved, moved + [it for it in KNOWN if it.verdict == "wrong"]):
        write_baseline(diagnosed(tmp_path / "run", KNOWN, {"axis=-1": "Abs"}), path)
        unique = list({it.id: it for it in results}.values())
        write_baseline(diagnosed(tmp_path / "run", unique, causes), path)
        assert reasons(path) == {"Abs: axis = -1 or -2 or -3 gives wrong values": "bug 1"}


def test_the_queries_of_an_older_file_become_findings_but_for_the_users(path):
    ours = '"Cos:T=bool" = "unsupported"  # ours'
    entries = f'"Abs/13:T=int8,axis=-1" = "wrong"\n"*:T=bool" = "unsupported"\n{ours}\n'
    older = f'format = 2\ncases = "known.cases"\n[valid]\n{entries}'
    digests = b"".join(case_digest("valid", it.id).to_bytes(4) for it in KNOWN)
    checksum = hashlib.blake2b(digests, digest_size=16).digest()
    path.write_text(older)
    path.with_suffix(".cases").write_bytes(b"onnx-conformance known cases 1\n" + checksum + digests)

    part = {"selection": {"ops": ["Cos"]}}
    for results, fields in (([it for it in KNOWN if it.op == "Cos"], part), (KNOWN, {})):
        assert record(path, results, **fields)["valid"] == {"Cos:T=bool": "unsupported"}
        assert not check(path, KNOWN).objections
        assert check(path, failing(KNOWN, "wrong", "Sin:T=int8")).regressions
    assert ours in path.read_text() and list(listed(path)) == [AXIS, BOOL]


@given(st.lists(st.sets(st.integers(0, 2**32 - 1), min_size=1), min_size=1, max_size=3))
@settings(max_examples=50, database=None, deadline=None)
def test_a_known_case_is_never_forgotten(additions):
    known = KnownCases()
    for digests in additions:
        known.add({"Abs": digests})
        known = KnownCases(map(Batch.from_line, known.to_lines()))
    assert all(known.has("Abs", it) for digests in additions for it in digests)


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
    assert (found.regressions, found.fixed) == ([], 8 + 60)
    assert found.improved == [f"line 8, {BOOL}: now 60 pass, 120 unsupported"]
    assert [line.split(", ", 1)[1] for line in found.stale] == [
        f"{AXIS}: now 8 pass",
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
    edit(path, BOOL, lambda it: it.replace(" }", ', link = "http://a/#1" }  # no bool # yet'))
    edit(path, AXIS, lambda it: f"# See the tracker.\n{it} # é")
    own = '"Cos:axis=1" = ["pass", "timeout"]  # flaky\n"Sin" = "error"  # soon\n'
    own += '"Abs/1" = "crash" # x'
    path.write_text(f"# Ours.\n{path.read_text()}{own}\n# The end.\n")
    now = failing(failing(PASSING, "unsupported", "Abs:T=bool"), "error", "Sin:T=int8")
    record(path, now)
    lines = path.read_text().splitlines()
    assert {
        "# Ours.",
        '"Cos:axis=1" = ["pass", "timeout"]  # flaky',
        "# The end.",
        "# See the tracker.",
        '# No longer needed: "Abs/1" = "crash"  # x',
    } <= set(lines)
    for words in (
        ("Abs, T=bool", 'link = "http://a/#1" }  # no bool # yet'),
        ("Sin, T=int8", "# soon"),
        ("# No longer needed: ", AXIS, "# é"),
    ):
        assert any(all(it in line for it in words) for line in lines), words
    record(path, now)
    assert path.read_text().splitlines() == lines


def test_a_finding_may_be_a_table_with_a_long_reason(path):
    def as_table(line):
        return f'[findings.{line[:8].upper()}]\nReason = """\nIt\'s # "one",\n[two]"""  # ours'

    edit(path, BOOL, as_table)
    assert not check(path, KNOWN).objections
    record(path, KNOWN)
    assert reasons(path) == {AXIS: "", BOOL: 'It\'s # "one",\n[two]'}
    assert "# ours" in path.read_text()


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("reason", "reson", "Did you mean reason"),
        ('""', "3", "text in quotes"),
        ('""', "because", "An entry is 1a2b3c4d"),
        (" = {", "x = {", "no finding's id"),
    ],
)
def test_a_mistake_in_a_finding_names_its_line(path, old, new, words):
    edit(path, AXIS, lambda line: line.replace(old, new))
    with pytest.raises(UsageError, match=f"line 7: .*{words}"):
        Baseline.load(path)


def test_the_file_of_cases_survives_git_but_not_a_bad_merge(path):
    cases = path.with_suffix(".cases")
    lines = cases.read_text().splitlines()
    cases.write_bytes("\r\n".join(lines).encode())
    assert not check(path, KNOWN).objections
    for damaged in ([*lines[:-2], lines[-1]], [*lines[:2], "<<<<<<< HEAD", *lines[2:]]):
        cases.write_text("\n".join(damaged))
        with pytest.raises(UsageError, match="damaged"):
            Baseline.load(path)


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
    record(path, wrong[:2] + passing[2:], **stored)
    assert [it.example.id for it in check(path, wrong, **stored).regressions] == ["test_abs"]
