"""Sequences of nights, in which verdicts change, selections shrink and runs stop at any point.

A plain model of the rule in docs/nightly.md says what `nightly`, `--baseline` and `diff` must do.
"""

import itertools
import os
import shutil
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from unittest import mock

from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from onnx_conformance.reports.analysis.changes import compare_runs
from onnx_conformance.reports.analysis.tables import members
from onnx_conformance.reports.baselines.checking import Baseline
from onnx_conformance.reports.baselines.writing import write_baseline
from onnx_conformance.reports.pages.summary import Summary
from onnx_conformance.runner.nightly import spend_night
from support.made_runs import grid, make_index, make_run

CASES = {it.id: it for it in grid("Abs")[::75] + grid("Cos")[::150]}
HARM = {
    "pass": 0,
    "imprecise": 1,
    "unsupported": 2,
    "error": 3,
    "wrong": 4,
    "crash": 4,
    "timeout": 4,
}
ids = st.sampled_from(list(CASES))
verdicts = st.sampled_from(["pass", "pass", "not-run", *HARM])
selections = st.just(set(CASES)) | st.sets(ids, min_size=1)


def got_worse(before, now):
    if now == "not-run":
        return True
    return HARM[now] > HARM[before] or (HARM[now] == 4 and (now == "wrong") != (before == "wrong"))


def worsened(last, tonight):
    return {it for it in tonight.keys() & last.keys() if got_worse(last[it], tonight[it])}


def judged(tonight):
    return {case: verdict for case, verdict in tonight.items() if verdict != "not-run"}


def objected_to(comparison):
    findings = [*comparison.regressions, *comparison.lost] if comparison else []
    parts = [part for finding in findings for part in finding.parts]
    return {part.table.ids()[row] for part in parts for row in members(part.rows)}


class Killed(BaseException):
    pass


class Nights(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.backend = dict.fromkeys(CASES, "pass")
        self.serial = itertools.count()
        self.reported = {}  # each case's last verdict, on a night that was reported
        self.known_lost = set()
        self.accepted = None  # the run that the baseline was written from

    def teardown(self):
        shutil.rmtree(self.folder)

    def tonight(self, selection):
        return {case: self.backend[case] for case in CASES if case in selection}

    def made(self, make, folder, tonight, **fields):
        results = [replace(CASES[case], verdict=verdict) for case, verdict in tonight.items()]
        queries = [] if len(tonight) == len(CASES) else list(tonight)
        started = f"2026-01-01T00:00:00.{next(self.serial):06}"
        return make(folder, results, selection={"queries": queries}, started=started, **fields)

    def index(self, tonight, **fields):
        return self.made(make_index, self.folder / f"run{next(self.serial)}", tonight, **fields)

    @initialize()
    def first_night(self):
        self.night(set(CASES), None)

    @rule(changed=st.dictionaries(ids, verdicts, min_size=1, max_size=3))
    def the_backend_changes(self, changed):
        self.backend |= changed

    @rule(selection=selections, steps=st.none() | st.integers(0, 32))
    def night(self, selection, steps):
        """It is killed at the file that it is about to put in place after so many steps."""
        tonight, told = self.tonight(selection), []
        counter, real_replace = itertools.count(), os.replace

        def replace_or_die(source, target):
            if next(counter) == steps:
                raise Killed
            real_replace(source, target)
            if Path(target).parts[-2:] == ("known", "results.jsonl"):
                assert told, "a night is remembered only once it has been reported"
                self.known_lost = (self.known_lost | set(tonight)) - set(judged(tonight))
                self.reported |= judged(tonight)

        expected = worsened(self.reported, tonight)
        expected -= {it for it in self.known_lost if tonight.get(it) == "not-run"}
        runners = [("made", lambda folder: self.made(make_run, folder, tonight))]
        with mock.patch("os.replace", replace_or_die), suppress(Killed):
            spend_night(self.folder / "nights", runners, told.append)
            assert not list(self.folder.glob("nights/runs/.unfinished*"))
        for board in told:
            assert objected_to(board.summaries[0].changes) == expected
            assert board.gate.passed == (not expected and bool(judged(tonight)))

    @rule(selection=selections)
    def a_fresh_baseline(self, selection):
        (self.folder / "known.toml").unlink(missing_ok=True)
        self.accepted = self.tonight(selection)
        write_baseline(self.index(self.accepted), self.folder / "known.toml")

    @precondition(lambda self: self.accepted)
    @rule()
    def the_baseline_is_brought_up_to_date(self):
        self.accepted = self.tonight(CASES)
        write_baseline(self.index(self.accepted), self.folder / "known.toml")

    @precondition(lambda self: self.accepted)
    @rule(selection=selections, finishes=st.booleans())
    def the_baseline_and_diff_agree(self, selection, finishes):
        tonight, last = self.tonight(selection), judged(self.accepted)
        index, expected = self.index(tonight, complete=finishes), worsened(last, tonight)
        by_baseline = Baseline.load(self.folder / "known.toml").check(index)
        for comparison in (by_baseline, compare_runs(self.index(self.accepted), index)):
            assert objected_to(comparison) == expected
            passes = finishes and not expected and bool(tonight.keys() & last.keys())
            assert Summary.gated(index, comparison, None).gate.passed == passes


TestNights = seed(15)(Nights).TestCase
TestNights.settings = settings(
    max_examples=40,
    stateful_step_count=20,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
