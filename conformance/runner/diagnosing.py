"""Finds the causes of a finished run's failures, the worst first, in a limited time."""

from __future__ import annotations

import signal
import sys
import time
from collections.abc import Callable, Iterator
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
from onnx_conformance.experiments.bench import MOST_EXPERIMENTS
from onnx_conformance.experiments.sorting import Pile, Sorting
from onnx_conformance.generators.recipes.registry import all_histories
from onnx_conformance.judging.examiner import Examiner
from onnx_conformance.judging.trials import Trial
from onnx_conformance.judging.widening import Widening
from onnx_conformance.reports.analysis.findings import suspects
from onnx_conformance.reports.analysis.tables import IndexedRun, members
from onnx_conformance.reports.text import one_line
from onnx_conformance.results.causes import Diagnoses
from onnx_conformance.results.result import PASSES_UNOPTIMIZED, Result
from onnx_conformance.results.runs import Run
from onnx_conformance.results.verdicts import FATAL
from onnx_conformance.runner.garbage import collect_seldom
from onnx_conformance.runner.job import Job, digest
from onnx_conformance.runner.session import usable_cores
from onnx_conformance.systems.pools import worker_pool

SHARE_OF_RUN = 1 / 5
LEAST_SECONDS = 10.0
# How many diagnoses a pile may have had by the end of each round. Most have a head start.
_DIAGNOSES_BY_ROUND = (0, 1, 2, 3, 6, 30, 200)
_MANY_CASES, _MANY_REFUSALS = 8, 64
_LEAST_FOR_A_CAUSE = 3.0
# A refusal says why in its own words, so experiments have less to add.
_SHARE_OF_REFUSALS, _KEPT_FOR_REFUSALS = 1 / 4, 1 / 25
# With less time than this, starting further processes would take much of it.
_WORTH_WORKERS = 20.0
# Of those that give one message. A few cases of any other can wait a round.
_FIRST_OPERATORS = 2
_SMALL = 3000  # by a table's measure of a case

_Map = Callable[..., Iterator[Pile]]


def diagnose_run(run: Run, job: Job, jobs: int | None, seconds: float | None = None) -> IndexedRun:
    """Stores what it finds in the run's folder. Ctrl-C ends it, and keeps what was found."""
    index = IndexedRun.read(run)
    if seconds is None:
        seconds = max(run.info.seconds * SHARE_OF_RUN, LEAST_SECONDS)
    began, piles = time.time(), list(_piles(index, seconds / job.timeout))
    if not piles:
        return index
    # After the grave ones, those in which a diagnosis settles the most cases.
    piles.sort(key=lambda it: 0 if _is_urgent(it.waiting[0]) else 1 / len(it.waiting))
    failures = [it for it in piles if it.waiting[0].verdict != "unsupported"]
    refusals = [it for it in piles if it.waiting[0].verdict == "unsupported"]
    # Neither one cause nor an experiment that hangs may take all the time.
    a_case = sum(run.info.times.values()) / (run.info.results or 1)
    a_cause = max(MOST_EXPERIMENTS * a_case, seconds / 30, _LEAST_FOR_A_CAUSE)
    job = replace(job, timeout=min(job.timeout, max(seconds / 2, LEAST_SECONDS)))
    workers = (jobs or usable_cores()) if seconds >= _WORTH_WORKERS else 1
    # A backend that only other hosts have does not start here.
    with suppress(RunError, BrokenProcessPool, KeyboardInterrupt), _mapping(job, workers) as each:
        sort, for_refusals = partial(_sort, job.to_json(), a_cause), seconds * _SHARE_OF_REFUSALS
        for number in range(len(_DIAGNOSES_BY_ROUND)):
            kept_back = 0 if number or not refusals else seconds * _KEPT_FOR_REFUSALS
            _round(each, partial(sort, began + seconds - kept_back), failures, number)
            now = time.time()
            _round(each, partial(sort, min(began + seconds, now + for_refusals)), refusals, number)
            for_refusals -= time.time() - now
    causes = [cause for pile in (*failures, *refusals) for cause in pile.causes]
    for fault in [it for pile in (*failures, *refusals) for it in pile.faults][:1]:
        tqdm.write(f"warning: the suite failed to diagnose {one_line(fault, 400)}", sys.stderr)
    unreached = sum(len(it.waiting) for it in failures)
    found = Diagnoses(causes, round(time.time() - began, 1), unreached)
    Diagnoses.joined([found]).write(run.folder)
    return index


def _round(each: _Map, sort: Callable[[int, Pile], Pile], piles: list[Pile], number: int) -> None:
    """Each pile in the list is replaced as it comes back."""
    rounds = _DIAGNOSES_BY_ROUND[number:]
    allowed = [rounds[min(it.head_start, len(rounds) - 1)] for it in piles]
    open_ones = [at for at, pile in enumerate(piles) if pile.waiting and allowed[at]]
    done = each(sort, [allowed[at] for at in open_ones], [piles[at] for at in open_ones])
    shown = tqdm(done, "Finding causes", len(open_ones), leave=False, disable=None)
    for at, pile in zip(open_ones, shown, strict=True):
        piles[at] = pile


def _is_urgent(result: Result) -> bool:
    is_of_optimizer = result.verdict == "error" and PASSES_UNOPTIMIZED in result.notes
    return result.verdict in ("wrong", *FATAL) or is_of_optimizer


def _head_start(results: list[Result], is_shared: bool) -> int:
    """In rounds. A few failures that only variations show, or that share a message, can wait."""
    first = results[0]
    if first.verdict == "unsupported":
        return int(len(results) >= _MANY_REFUSALS)
    if first.verdict in ("wrong", *FATAL):
        return 3
    is_plain = any("." not in it.id.partition(":")[0] for it in results)
    return int(_is_urgent(first) or len(results) >= _MANY_CASES or (is_plain and not is_shared))


def _piles(index: IndexedRun, timeouts: float) -> Iterator[Pile]:
    """`timeouts` is how many of them would fit in the time. A diagnosis waits out dozens."""
    parts = [
        (finding.verdict == "error" and number >= _FIRST_OPERATORS, finding, part)
        for finding in suspects(index)
        if finding.kind == "valid" and (finding.verdict != "timeout" or timeouts >= 5)
        if not (finding.is_wholesale and finding.verdict == "unsupported")
        for number, part in enumerate(finding.parts)
    ]
    for is_shared, finding, part in parts:
        first = replace(finding, parts=[part]).smallest[1]
        results = {row: index.result(part.table, row) for row in members(part.rows)}
        # Small ones are quicker to shrink. Otherwise in no order, so that a few are a sample.
        places = {
            row: (row != first, part.table.sizes[row] > _SMALL, digest(it.id))
            for row, it in results.items()
        }
        ordered = (results[row] for row in sorted(results, key=places.__getitem__))
        waiting = [replace(it, evidence=None, traceback="", stderr="") for it in ordered]
        yield Pile(waiting, _head_start(waiting, is_shared))


@contextmanager
def _mapping(job: Job, workers: int) -> Iterator[_Map]:
    if workers == 1:
        try:
            yield map
        finally:
            _sorting(job.to_json()).examiner.stop()
            _sorting.cache_clear()
        return
    pool = worker_pool(workers, _start_worker)
    try:
        yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    collect_seldom()


@cache
def _sorting(stored_job: str) -> Sorting:
    """One for each worker, whose backend ends with it."""
    job = Job.from_json(stored_job)
    examiner = Examiner(job.backend, job.timeout, job.memory_mb)
    widening = Widening.parse(job.widened, all_histories())
    return Sorting(examiner, partial(_trial, job), widening.apply)


def _sort(
    stored_job: str, a_cause: float, deadline: float, most_diagnoses: int, pile: Pile
) -> Pile:
    if time.time() < deadline:
        sorting = replace(_sorting(stored_job), deadline=deadline, seconds_a_cause=a_cause)
        sorting.examiner.start()
        sorting.sort(pile, most_diagnoses)
    return pile


def _trial(job: Job, case_id: str) -> Trial | None:
    if job.cases is not None:
        return folders.load_trial(Path(job.cases), case_id)
    case = case_with_id(case_id)
    return prepare(case) if case else None
