"""Finds the causes of a finished run's failures, the worst first, in a limited time."""

from __future__ import annotations

import multiprocessing
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from tqdm import tqdm

from onnx_conformance.cases import folders
from onnx_conformance.cases.preparing import prepare
from onnx_conformance.cases.selection import case_with_id
from onnx_conformance.errors import RunError
from onnx_conformance.experiments.sorting import Sorted, Sorting
from onnx_conformance.generators.recipes.registry import all_histories
from onnx_conformance.judging.examiner import Examiner
from onnx_conformance.judging.trials import Trial
from onnx_conformance.judging.widening import Widening
from onnx_conformance.reports.analysis.findings import suspects
from onnx_conformance.reports.analysis.tables import IndexedRun, members
from onnx_conformance.results.causes import Cause, Diagnoses
from onnx_conformance.results.result import Result
from onnx_conformance.results.runs import Run
from onnx_conformance.runner.garbage import collect_seldom
from onnx_conformance.runner.job import Job, digest
from onnx_conformance.runner.session import usable_cores

SHARE_OF_RUN = 1 / 5
LEAST_SECONDS = 10.0
# Every group of failures gets a few diagnoses before any gets more.
_DIAGNOSES_IN_ROUNDS = (4, 16, 64, 256)
# A refusal says why in its own words, so experiments have less to add.
_SHARE_OF_REFUSALS = 1 / 4
# With less time than this, starting further processes would take much of it.
_WORTH_WORKERS = 20.0

Group = Sequence[Result]
_Map = Callable[..., Iterator[Sorted]]


def diagnose_run(run: Run, job: Job, jobs: int | None, seconds: float | None = None) -> IndexedRun:
    """Stores what it finds in the run's folder. Ctrl-C ends it, and keeps what was found."""
    index = IndexedRun.read(run)
    if seconds is None:
        seconds = max(run.info.seconds * SHARE_OF_RUN, LEAST_SECONDS)
    began, groups = time.time(), list(_groups(index, seconds / job.timeout))
    if not groups:
        return index
    failures = [it for it in groups if it[0].verdict != "unsupported"]
    refusals = [it for it in groups if it[0].verdict == "unsupported"]
    # An experiment that hangs must not take all the time.
    job = replace(job, timeout=min(job.timeout, max(seconds / 2, LEAST_SECONDS)))
    workers = (jobs or usable_cores()) if seconds >= _WORTH_WORKERS else 1
    causes: list[Cause] = []
    given_up: set[str] = set()
    # A backend that only other hosts have does not start here.
    with suppress(RunError, BrokenProcessPool, KeyboardInterrupt), _mapping(job, workers) as each:
        unreached = _in_rounds(each, job, failures, began + seconds, causes)
        given_up = {it.id for group in failures for it in group} - unreached
        deadline = min(began + seconds, time.time() + seconds * _SHARE_OF_REFUSALS)
        _in_rounds(each, job, refusals, deadline, causes)
    settled = given_up.union(*(it.cases for it in causes))
    left = sum(it.id not in settled for group in failures for it in group)
    Diagnoses.joined([Diagnoses(causes, round(time.time() - began, 1), left)]).write(run.folder)
    return index


def _in_rounds(
    each: _Map, job: Job, groups: list[Group], deadline: float, causes: list[Cause]
) -> set[str]:
    """Adds to `causes`, and returns the cases that it did not reach."""
    for most in _DIAGNOSES_IN_ROUNDS:
        waiting, groups = groups, []
        outcomes = each(partial(_sort, job.to_json(), deadline, most), waiting)
        for found, left in tqdm(outcomes, "Finding causes", len(waiting), False, disable=None):
            causes += found
            groups += [left] if left else []
    return {it.id for group in groups for it in group}


def _groups(index: IndexedRun, timeouts: float) -> Iterator[Group]:
    """`timeouts` is how many of them would fit in the time. A diagnosis waits out dozens."""
    for finding in suspects(index):
        is_lacking = finding.is_wholesale and finding.verdict == "unsupported"
        if finding.kind != "valid" or is_lacking or (finding.verdict == "timeout" and timeouts < 5):
            continue
        for part in finding.parts:
            first = replace(finding, parts=[part]).smallest[1]
            others = (index.result(part.table, it) for it in members(part.rows) if it != first)
            # In no order, so that the first few are a fair sample.
            results = [
                index.result(part.table, first),
                *sorted(others, key=lambda it: digest(it.id)),
            ]
            yield [replace(it, evidence=None, traceback="", stderr="") for it in results]


@contextmanager
def _mapping(job: Job, workers: int) -> Iterator[_Map]:
    if workers == 1:
        try:
            yield map
        finally:
            _examiner(job.to_json()).stop()
            _examiner.cache_clear()
        return
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker)
    try:
        yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    collect_seldom()


@cache
def _examiner(stored_job: str) -> Examiner:
    """A worker's backend ends with it."""
    job = Job.from_json(stored_job)
    return Examiner(job.backend, job.timeout, job.memory_mb)


def _sort(stored_job: str, deadline: float, most_diagnoses: int, group: Group) -> Sorted:
    if time.time() >= deadline:
        return [], list(group)
    job, examiner = Job.from_json(stored_job), _examiner(stored_job)
    examiner.start()
    widening = Widening.parse(job.widened, all_histories())
    sorting = Sorting(examiner, deadline, partial(_trial, job), widening.apply)
    return sorting.sort(group, most_diagnoses)


def _trial(job: Job, case_id: str) -> Trial | None:
    if job.cases is not None:
        return folders.load_trial(Path(job.cases), case_id)
    case = case_with_id(case_id)
    return case and prepare(case)
