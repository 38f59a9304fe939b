"""One night's work: run each backend, and keep its last two runs.

FOLDER/runs/BACKEND/latest and previous hold the runs, and FOLDER/site the scoreboard.
"""

from __future__ import annotations

import tempfile
from dataclasses import dataclass
from pathlib import Path

from onnx_conformance.backends.catalog import Backend, adapters, find_backend
from onnx_conformance.backends.process import BackendProcess
from onnx_conformance.errors import RunError
from onnx_conformance.reports.results import SUITE_FAULT
from onnx_conformance.reports.runs import RESULTS_FILE, RUN_FILE, Run
from onnx_conformance.reports.scoreboard import folder_name
from onnx_conformance.runner.job import Job
from onnx_conformance.runner.session import run_job


@dataclass(frozen=True)
class Archive:
    """One backend's last two runs."""

    folder: Path

    @classmethod
    def of(cls, out: Path, backend: str) -> Archive:
        return cls(out / "runs" / folder_name(backend))

    def runs(self) -> list[Run]:
        folders = [self.folder / "previous", self.folder / "latest"]
        return [Run.open(folder) for folder in folders if (folder / RUN_FILE).exists()]

    def add(self, job: Job, jobs: int | None) -> Run:
        """A run that fails is not kept, so the next is compared with the last that finished."""
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=self.folder.parent) as scratch:
            run, outcome = run_job(job, Path(scratch, "run"), jobs=jobs)
            if outcome.interrupted:
                raise KeyboardInterrupt
            if outcome.error is not None:
                raise outcome.error
            _move_run(self.folder / "latest", self.folder / "previous")
            _move_run(run.folder, self.folder / "latest")
        return Run(self.folder / "latest", run.info)


def _move_run(source: Path, target: Path) -> None:
    if (source / RUN_FILE).exists():
        target.mkdir(parents=True, exist_ok=True)
        for name in (RESULTS_FILE, RUN_FILE):
            (source / name).replace(target / name)


def installed_backends(out: Path) -> list[Backend]:
    """Also those that ran on an earlier night: one that stops starting must not just vanish."""
    found = []
    for name in adapters():
        try:
            backend = find_backend(name)
            if not Archive.of(out, name).runs():
                with BackendProcess(backend):
                    pass
        except RunError:
            continue
        found.append(backend)
    return [backend for backend in found if backend.name != "reference"]


def count_suite_faults(run: Run) -> int:
    return sum(1 for _ in run.results(containing=f'"verdict":"{SUITE_FAULT}"'))
