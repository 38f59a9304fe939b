"""Writes a run's folder, so that no interruption and no second run loses finished results."""

from __future__ import annotations

import os
import time
from array import array
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from io import FileIO
from pathlib import Path
from typing import Any, Self

from onnx_conformance.errors import RunError, UsageError
from onnx_conformance.ir.files import write
from onnx_conformance.reports.pages.publish import OWN_NAMES
from onnx_conformance.results.causes import CAUSES_FILE, move_causes
from onnx_conformance.results.runs import RESULTS_FILE, RUN_FILE, Run, RunInfo, difference
from onnx_conformance.runner.job import digest
from onnx_conformance.runner.locking import locked
from onnx_conformance.systems.paths import move

PREVIOUS_FOLDER = "previous-run"


class Recorder:
    """Leaves the folder as it is until the first results arrive."""

    def __init__(self, folder: Path, info: RunInfo, *, resume: bool = False) -> None:
        self.folder = folder
        self.info = info
        self.digests = array("Q")
        self._resume = resume
        self._resumed: Run | None = None
        self._held = ExitStack()
        self._file: FileIO | None = None
        self._is_full = False
        self._began = time.monotonic()

    def __enter__(self) -> Self:
        with ExitStack() as held:
            held.enter_context(locked(self.folder))
            self._open()
            self._held = held.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        if self._file is not None:
            self._file.close()
        self._held.close()

    @property
    def count(self) -> int:
        return len(self.digests)

    @property
    def has_begun(self) -> bool:
        return self._file is not None

    def append(self, versions: Mapping[str, str], lines: str, digests: Sequence[int]) -> None:
        self._check_versions(versions)
        if self._is_full or not (lines or self._resumed):
            return
        try:
            if self._file is None:
                self._file = self._begin()
            unwritten = memoryview(lines.encode())
            while unwritten:
                unwritten = unwritten[self._file.write(unwritten) :]
        except OSError as error:
            self._is_full = True  # more lines would follow one that was cut short
            raise RunError(
                f"Cannot write {error.filename or self.folder / RESULTS_FILE}: {error.strerror}."
                " Finished results are kept: make room, and run again with --resume."
            ) from None
        self.digests.extend(digests)

    def keep(self, discoveries: Mapping[str, Any]) -> None:
        """What comes with an exploration's results. Only its recorder has a use for it."""

    def add_times(self, times: Mapping[str, float]) -> None:
        for name, seconds in times.items():
            self.info.times[name] = round(self.info.times.get(name, 0) + seconds, 3)

    def finish(self, *, complete: bool, left_out: int = 0) -> Run:
        self.info.complete = complete and not self._is_full
        self.info.results, self.info.left_out = self.count, left_out
        self.info.seconds = round(self.info.seconds + time.monotonic() - self._began, 1)
        self.info.write(self.folder)
        return Run(self.folder, self.info)

    def _open(self) -> None:
        earlier = _run_in(self.folder)
        _run_in(self.folder / PREVIOUS_FOLDER)
        if self._resume and earlier is not None:
            if found := difference(earlier.info, self.info, ignoring=("backend_version",)):
                raise UsageError(f"Cannot resume the run in {self.folder}: {found}.")
            self.digests.extend(digest(result.id) for result in earlier.results())
            self._resumed = earlier
            self.info.started, self.info.seconds = earlier.info.started, earlier.info.seconds
            self.add_times(earlier.info.times)

    def _check_versions(self, versions: Mapping[str, str]) -> None:
        info = self.info
        if self._resumed and versions["backend"] != self._resumed.info.backend_version:
            raise UsageError(
                f"Cannot resume the run in {self.folder}: it tested {info.backend}"
                f" {self._resumed.info.backend_version}, and this is {versions['backend']}."
            )
        info.backend_version = info.backend_version or versions["backend"]
        ours = {
            "suite": info.suite_version,
            "onnx": info.onnx_version,
            "backend": info.backend_version,
        }
        for part, version in ours.items():
            if versions[part] != version:
                raise RunError(f"A worker's {part} is version {versions[part]}, not {version}.")

    def _begin(self) -> FileIO:
        results = self.folder / RESULTS_FILE
        for name in OWN_NAMES:  # an old report must not speak for the new results
            if (self.folder / name).is_file():
                (self.folder / name).unlink()
        if self._resumed:
            _drop_unfinished_line(results)
        elif results.exists():
            previous = self.folder / PREVIOUS_FOLDER
            previous.mkdir(exist_ok=True)
            write(previous / RUN_FILE, (self.folder / RUN_FILE).read_bytes())
            move(results, previous / RESULTS_FILE)
            move_causes(self.folder, previous)
        self.info.write(self.folder)
        return results.open("ab", buffering=0)


def _run_in(folder: Path) -> Run | None:
    """The run that a folder holds. Raises UsageError if a run would replace files of the user's."""
    if (folder / RUN_FILE).exists():
        run = Run.open(folder)
        return run if (folder / RESULTS_FILE).exists() else None
    for name in (RESULTS_FILE, CAUSES_FILE, *OWN_NAMES):
        if (folder / name).exists():
            raise UsageError(f"{folder / name} is not from a run. Choose another --out.")
    return None


def _drop_unfinished_line(path: Path) -> None:
    with path.open("rb") as lines:
        whole = sum(len(line) for line in lines if line.endswith(b"\n"))
    os.truncate(path, whole)
