"""Runs a script, and says whether it ends as its case did."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from onnx_conformance.backends.catalog import DEFAULT_MEMORY_MB
from onnx_conformance.backends.descendants import end_all
from onnx_conformance.results.result import Result

SCRIPT = "repro.py"
_READ_BYTES = 2**20  # of the end of what it prints
_POLL_SECONDS = 0.1
# Of the words of the backend's message. An adapter may add some of its own.
_WORDS_IN_COMMON = 0.6
_FAILED_CHECK = re.compile(r"^AssertionError: ?(count|type|shape)?", re.MULTILINE)


@dataclass(frozen=True)
class Ending:
    status: int | None  # None if the time ran out
    printed: str

    def is_like(self, result: Result) -> bool:
        """A script that fails for a reason of its own shows nothing."""
        if result.verdict == "pass":
            return self.status == 0
        if result.verdict == "timeout" or not self.status:
            return result.verdict == "timeout" and self.status is None
        if result.verdict == "crash":
            return self.status < 0 or "Traceback (most recent call last)" not in self.printed
        if result.aspect:
            failed = _FAILED_CHECK.search(self.printed)
            return failed is not None and (failed[1] or "value") == result.aspect
        # A rewriter's fault is told in the suite's words, and then in the checker's.
        words = _words(result.detail.removeprefix("the rewritten model fails the checker"))
        return len(words & _words(self.printed)) >= _WORDS_IN_COMMON * len(words)


def _words(text: str) -> set[str]:
    return set(re.findall(r"[A-Za-z]{3,}", text))


def run_script(folder: Path, python: str | None, timeout: float) -> Ending:
    """Under a backend's usual limit of memory. Nothing that it starts outlives it."""
    command = [python or sys.executable, "-B", os.path.abspath(folder / SCRIPT)]
    mark = f"ONNX_CONFORMANCE_{uuid.uuid4().hex}"
    with tempfile.TemporaryFile() as log:
        process = psutil.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=os.environ | {mark: "1"},
            start_new_session=True,
        )
        try:
            status = _wait(process, time.monotonic() + timeout)
        finally:
            end_all(process.pid, mark)
            process.wait()
        log.seek(max(log.seek(0, os.SEEK_END) - _READ_BYTES, 0))
        return Ending(status, log.read().decode(errors="replace"))


def _wait(process: psutil.Popen, deadline: float) -> int | None:
    while time.monotonic() < deadline:
        with suppress(psutil.TimeoutExpired):
            return process.wait(_POLL_SECONDS) or 0
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            if sum(it.memory_info().rss for it in family) > DEFAULT_MEMORY_MB << 20:
                process.kill()
    return None
