"""Runs a script, and says whether it ends as its case did."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from onnx_conformance.backends.catalog import DEFAULT_MEMORY_MB
from onnx_conformance.results.result import Result
from onnx_conformance.systems.endings import was_killed
from onnx_conformance.systems.machine import memory_of
from onnx_conformance.systems.native import Family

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
            has_raised = "Traceback (most recent call last)" in self.printed
            return was_killed(self.status) or not has_raised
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
    with tempfile.TemporaryFile() as log:
        family = Family(command, os.environ, (subprocess.DEVNULL, log.fileno(), log.fileno()))
        try:
            status = _wait(family, time.monotonic() + timeout)
        finally:
            family.end()
        log.seek(max(log.seek(0, os.SEEK_END) - _READ_BYTES, 0))
        return Ending(status, log.read().decode(errors="replace"))


def _wait(family: Family, deadline: float) -> int | None:
    while time.monotonic() < deadline:
        with suppress(subprocess.TimeoutExpired):
            return family.leader.wait(_POLL_SECONDS)
        if memory_of(family.members()) > DEFAULT_MEMORY_MB << 20:
            family.leader.kill()
    return None
