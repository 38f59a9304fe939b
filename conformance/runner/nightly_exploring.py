"""A night's exploration of one backend: what earlier nights found is run again, then new graphs.

FOLDER/found has a case for each finding so far, FOLDER/replayed an `Archive` of their runs, and
FOLDER/latest the night's exploration.
"""

from __future__ import annotations

import shutil
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from onnx_conformance.cases.selection import Selection
from onnx_conformance.explore.plan import Exploration
from onnx_conformance.reports.analysis.changes import compare_runs
from onnx_conformance.reports.analysis.findings import top_lines
from onnx_conformance.reports.analysis.tables import IndexedRun
from onnx_conformance.reports.pages.publish import Summary, publish
from onnx_conformance.reports.text import plural
from onnx_conformance.results.runs import RUN_FILE, Run
from onnx_conformance.runner.discoveries import CASES_FOLDER
from onnx_conformance.runner.exploring import explore_job
from onnx_conformance.runner.job import Job
from onnx_conformance.runner.locking import locked
from onnx_conformance.runner.nightly import Archive, finished_run
from onnx_conformance.systems.paths import move

_LISTED = 10


def explore_tonight(
    job: Job, seconds: float, folder: Path, jobs: int | None, tell: Callable[[str], None]
) -> list[str]:
    """The objections of the gate. A new finding is a new case, and so no regression."""
    with locked(folder):
        objections = _replay(job, folder, jobs, tell)
        _explore(job, seconds, folder, jobs, tell)
    return objections


def _replay(job: Job, folder: Path, jobs: int | None, tell: Callable[[str], None]) -> list[str]:
    found = folder / "found"
    if not any(found.glob("[!.]*")):
        return []
    archive = Archive(folder / "replayed")
    known = archive.known()
    stored = replace(job, selection=Selection(), cases=str(found.resolve()), budget=None)
    run = archive.add(partial(finished_run, stored, jobs))
    index = IndexedRun.read(run)
    changes = compare_runs(IndexedRun.read(known), index) if known else None
    failing = sum(
        table.having().bit_count() - table.having(["pass"]).bit_count() for table in index
    )
    tell(f"Of {plural(run.info.results or 0, 'graph')} that earlier nights found, {failing} fail.")
    if changes and changes.harms:
        tell("\n".join(changes.lines()))
    archive.remember(run)
    return (
        [f"of the graphs that were found before, {it}" for it in changes.harms] if changes else []
    )


def _explore(
    job: Job, seconds: float, folder: Path, jobs: int | None, tell: Callable[[str], None]
) -> None:
    latest = folder / "latest"
    plan = Exploration(_new_seed(latest), seconds)
    shutil.rmtree(latest / CASES_FOLDER, ignore_errors=True)  # those that matter are in `found`
    run, outcome = explore_job(replace(job, budget=None), plan, latest, jobs=jobs)
    if outcome.interrupted:
        raise KeyboardInterrupt
    if outcome.error is not None:
        raise outcome.error
    summary = Summary(IndexedRun.read(run))
    publish(summary, latest)
    new = [
        it for it in summary.findings if not any((folder / "found" / n).exists() for n in it.ids)
    ]
    tell(f"Explored with the seed {plan.seed}. {summary.exploration}")
    tell(
        "\n".join(
            [f"{plural(len(new), 'new finding')}{':' if new else '.'}", *top_lines(new, _LISTED)]
        )
    )
    for finding in new:
        # Whole or not at all, as a later night must be able to read it.
        draft = folder / "found" / f".{finding.id}"
        shutil.copytree(latest / CASES_FOLDER / finding.example.id, draft, dirs_exist_ok=True)
        move(draft, draft.with_name(finding.id))


def _new_seed(latest: Path) -> int:
    """From the date, so that a folder that was lost does not bring old graphs back."""
    today = int(datetime.now(UTC).strftime("%Y%m%d00"))
    earlier = (
        Run.open(latest).info.selection.get("explore") if (latest / RUN_FILE).exists() else None
    )
    return max(today, earlier["seed"] + 1) if earlier else today
