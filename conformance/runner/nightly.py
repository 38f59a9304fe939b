"""One night's work: run each backend, and hold it to each case's last verdict.

FOLDER/runs/BACKEND holds an `Archive`, and FOLDER/site the scoreboard.
"""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from onnx_conformance.backends.catalog import Backend, adapters, find_backend
from onnx_conformance.errors import RunError, UsageError
from onnx_conformance.ir.files import replacing
from onnx_conformance.judging.examiner import version_of
from onnx_conformance.reports.pages.scoreboard import (
    Board,
    check_site,
    folder_name,
    write_scoreboard,
)
from onnx_conformance.results.causes import move_causes
from onnx_conformance.results.result import NOT_JUDGED_SINCE, ONCE_UNSTABLE, SUITE_FAULT, Result
from onnx_conformance.results.runs import RESULTS_FILE, RUN_FILE, Run
from onnx_conformance.results.verdicts import UNSCORED
from onnx_conformance.runner.diagnosing import diagnose_run
from onnx_conformance.runner.job import Job, digest
from onnx_conformance.runner.locking import locked
from onnx_conformance.runner.session import run_job
from onnx_conformance.systems.paths import move

_UNFINISHED = ".unfinished-"


@dataclass(frozen=True)
class Archive:
    """One backend's `latest` and `previous` runs, and what is `known` of it.

    `known` has each case's last verdict. It takes in a night only once that has been reported, so
    a night that is stopped at any point leaves its regressions for the next to find.
    """

    folder: Path

    @classmethod
    def of(cls, out: Path, backend: str) -> Archive:
        return cls(out / "runs" / folder_name(backend))

    def runs(self) -> list[Run]:
        return [run for name in ("previous", "latest") if (run := self._open(name))]

    def known(self) -> Run | None:
        """Where nothing is known yet, the runs that are there have their say."""
        if self._open("known") is None and self.runs():
            scratch = self._scratch("known")
            for run in self.runs():
                _take_in(run, scratch)
            self._put(scratch, "known")
        return self._open("known")

    def add(self, make_run: Callable[[Path], Run]) -> Run:
        """A run that fails is not kept."""
        scratch = self._scratch("latest")
        try:
            run = make_run(scratch)
            if self._open("latest"):
                self._put(self.folder / "latest", "previous")
            self._put(scratch, "latest")
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
        return Run(self.folder / "latest", run.info)

    def remember(self, run: Run) -> None:
        _take_in(run, self.folder / "known")

    def _open(self, name: str) -> Run | None:
        folder = self.folder / name
        is_whole = (folder / RUN_FILE).exists() and (folder / RESULTS_FILE).exists()
        return Run.open(folder) if is_whole else None

    def _scratch(self, name: str) -> Path:
        return self.folder.with_name(f"{_UNFINISHED}{self.folder.name}-{name}")

    def _put(self, source: Path, name: str) -> None:
        """`run.json` leaves first and comes last, so that no folder is ever half of two runs."""
        target = self.folder / name
        target.mkdir(parents=True, exist_ok=True)
        (target / RUN_FILE).unlink(missing_ok=True)
        move_causes(source, target)
        for file in (RESULTS_FILE, RUN_FILE):
            move(source / file, target / file)
        if source.name.startswith(_UNFINISHED):
            shutil.rmtree(source)


def _take_in(night: Run, folder: Path) -> None:
    earlier = Run.open(folder) if (folder / RUN_FILE).exists() else None
    folder.mkdir(parents=True, exist_ok=True)
    with replacing(folder / RESULTS_FILE) as file:
        file.writelines(f"{result.to_line()}\n".encode() for result in _last(earlier, night))
    # With no count of results, either file may be the newer one.
    replace(night.info, results=None).write(folder)


def _last(earlier: Run | None, night: Run) -> Iterator[Result]:
    """Each case's last result that has a verdict."""
    history = {it.id: it.verdicts_seen for it in _results(earlier) if it.verdicts_seen}
    judged, unjudged = set(), set()
    for result in night.results():
        if result.verdict in UNSCORED:
            unjudged.add(digest(result.id))
            continue
        judged.add(digest(result.id))
        if result.id in history and not result.verdicts_seen:
            result = replace(_noted(result, ONCE_UNSTABLE), unstable=history[result.id])
        yield result
    for result in _results(earlier):
        if digest(result.id) not in judged:
            yield _noted(result, NOT_JUDGED_SINCE) if digest(result.id) in unjudged else result


def _results(run: Run | None) -> Iterator[Result]:
    return run.results() if run else iter(())


def _noted(result: Result, note: str) -> Result:
    return result if note in result.notes else replace(result, notes=(*result.notes, note))


def spend_night(
    out: Path, runners: Sequence[tuple[str, Callable[[Path], Run]]], tell: Callable[[Board], None]
) -> Board:
    """`runners` are the backends' names, each with a function that makes its run in a folder."""
    archives = [Archive.of(out, name) for name, _ in runners]
    if len(set(archives)) < len(archives):
        raise UsageError("Two of the backends have the same name. Give one its own --out.")
    with locked(out / "runs"):
        check_site(out / "site")  # now, and not after hours of work
        for leftover in (out / "runs").glob(f"{_UNFINISHED}*"):
            shutil.rmtree(leftover)

        shown: list[Run] = []
        problems: list[str] = []
        held_to: dict[Path, Run | None] = {}
        finished: list[tuple[Archive, Run]] = []
        for (name, make_run), archive in zip(runners, archives, strict=True):
            try:
                known = archive.known()
                run = archive.add(make_run)
            except (RunError, UsageError) as error:
                problems.append(f"No new run of {name}: {error}")
                shown += archive.runs()[-1:]
                continue
            if faults := sum(1 for _ in run.results(containing=f'"verdict":"{SUITE_FAULT}"')):
                problems.append(f"The suite itself failed on {faults} cases for {name}.")
            shown += archive.runs()
            held_to[run.folder] = known
            finished.append((archive, run))

        board = write_scoreboard(
            shown, out / "site", keep_history=True, problems=problems, held_to=held_to
        )
        tell(board)
        for archive, run in finished:
            archive.remember(run)
    return board


def finished_run(job: Job, jobs: int | None, folder: Path) -> Run:
    run, outcome = run_job(job, folder, jobs=jobs)
    if outcome.interrupted:
        raise KeyboardInterrupt
    if outcome.error is not None:
        raise outcome.error
    diagnose_run(run, job, jobs)
    return run


def installed_backends(out: Path) -> list[Backend]:
    """Also those that ran on an earlier night: one that stops starting must not just vanish."""
    found = []
    for name in adapters():
        try:
            backend = find_backend(name)
            if not Archive.of(out, name).runs():
                version_of(backend)
        except RunError:
            continue
        found.append(backend)
    return [backend for backend in found if backend.name != "reference"]
