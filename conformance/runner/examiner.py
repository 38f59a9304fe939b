"""Puts one case after another to a backend, and takes a second look at its failures."""

from __future__ import annotations

import re
from dataclasses import replace

from onnx_conformance.backends.catalog import Backend
from onnx_conformance.backends.process import BackendProcess
from onnx_conformance.errors import RunError
from onnx_conformance.folders import BrokenCase
from onnx_conformance.judge import ask, judge, suite_fault
from onnx_conformance.reports.results import (
    BROKEN_CASE_STAGE,
    FAILS_UNOPTIMIZED,
    PASSES_ALONE,
    PASSES_UNOPTIMIZED,
    Result,
)
from onnx_conformance.runner.batches import Entry
from onnx_conformance.runner.job import Job
from onnx_conformance.trials import Trial
from onnx_conformance.widening import Widening

_FAILURES = ("wrong", "imprecise", "error", "crash", "timeout")
# Each of these costs a restart or a time-out, so they are not run again without the optimizer.
_FATAL = ("crash", "timeout")


class Examiner:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._widening = Widening.parse(job.widened)
        self._main = self._process(job.backend)
        self._fresh = self._process(job.backend)
        self._unoptimized: BackendProcess | None = None
        self._confirmed_causes: set[tuple[str, ...]] = set()

    def start(self) -> str:
        """The backend's version. Raises RunError if it does not start."""
        self._main.start()
        return self._main.version

    def stop(self) -> None:
        for process in (self._main, self._fresh, self._unoptimized):
            if process is not None:
                process.stop()

    def examine(self, entry: Entry) -> Result:
        try:
            return self._examine(self._widening.apply(entry.trial()))
        except BrokenCase as error:
            label = vars(entry.label())
            return Result(**label, verdict="not-run", stage=BROKEN_CASE_STAGE, detail=str(error))
        except RunError:
            raise
        except Exception as error:
            return suite_fault(entry.label(), error)

    def _examine(self, trial: Trial) -> Result:
        had_company = self._main.cases_run > 0
        result = judge(trial, ask(self._main, trial))
        counts = result.verdict in (_FAILURES if result.kind == "valid" else _FATAL)
        if not counts:
            return result
        if had_company and self._passes_alone(trial, result):
            return replace(result, notes=(PASSES_ALONE,))
        if result.verdict not in _FATAL and (process := self._without_optimizer()):
            passes = judge(trial, ask(process, trial)).verdict == "pass"
            return replace(result, notes=(PASSES_UNOPTIMIZED if passes else FAILS_UNOPTIMIZED,))
        return result

    def _passes_alone(self, trial: Trial, result: Result) -> bool:
        """A fresh process is dear, so a cause that has failed in one is not tried in another."""
        cause = _cause_of(result)
        if cause in self._confirmed_causes:
            return False
        self._fresh.isolate_next()
        if judge(trial, ask(self._fresh, trial)).verdict == "pass":
            return True
        self._confirmed_causes.add(cause)
        return False

    def _without_optimizer(self) -> BackendProcess | None:
        backend = self._job.backend
        options = backend.options | self._main.without_optimizer
        if self._unoptimized is None and options != backend.options:
            self._unoptimized = self._process(replace(backend, options=options))
        return self._unoptimized

    def _process(self, backend: Backend) -> BackendProcess:
        return BackendProcess(backend, self._job.timeout, self._job.memory_mb)


def _cause_of(result: Result) -> tuple[str, ...]:
    if result.aspect:
        generator = result.id.partition(":")[0].rpartition("/")[2]
        return result.op, result.verdict, generator, result.aspect
    words = re.sub(r"\(.*?\)|\[.*?\]|\{.*?\}|'.*?'|\S*\d\S*", "", result.detail)
    return result.op, result.verdict, words
