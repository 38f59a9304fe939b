"""Puts one case after another to a backend, and takes a second look at its failures."""

from __future__ import annotations

import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from onnx_conformance.backends.catalog import Backend
from onnx_conformance.backends.process import BackendProcess, Reply
from onnx_conformance.backends.questions import Question
from onnx_conformance.errors import RunError
from onnx_conformance.folders import BrokenCase
from onnx_conformance.ir.schemas import PATTERN_DOMAIN
from onnx_conformance.judge import ask, judge, passes, question_for, suite_fault, with_outputs
from onnx_conformance.reports.results import (
    BROKEN_CASE_STAGE,
    FAILS_UNOPTIMIZED,
    PASSES_ALONE,
    PASSES_UNOPTIMIZED,
    Result,
)
from onnx_conformance.runner.batches import Entry, Step
from onnx_conformance.runner.job import Job
from onnx_conformance.trials import Trial
from onnx_conformance.widening import Widening

_FAILURES = ("wrong", "imprecise", "error", "crash", "timeout")
# Each of these costs a restart or a time-out, so they are not run again without the optimizer.
_FATAL = ("crash", "timeout")
_BURST_SECONDS = 0.02

_Item = TypeVar("_Item")


class _Ready(NamedTuple):
    trial: Trial
    question: Question


class _Preparation:
    """An entry on its way to the backend. If a step fails, `made` is its result."""

    def __init__(self, entry: Entry) -> None:
        self.entry = entry
        self.made: Any = None
        self.take(lambda _: entry.begin())

    def take(self, step: Step) -> None:
        if isinstance(self.made, Result):
            return
        try:
            self.made = step(self.made)
        except BrokenCase as error:
            label, cause = vars(self.entry.label()), str(error)
            self.made = Result(**label, verdict="not-run", stage=BROKEN_CASE_STAGE, detail=cause)
        except Exception as error:
            self.made = suite_fault(self.entry.label(), error)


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

    def examine(self, entries: Iterable[Entry]) -> Iterator[Result]:
        """Each step takes many cases in a row: warm caches make that about a quarter cheaper."""
        for burst in _bursts(map(_Preparation, entries)):
            for steps in zip(*(it.entry.steps for it in burst), strict=True):
                for preparation, step in zip(burst, steps, strict=True):
                    preparation.take(step)
            for preparation in burst:
                preparation.take(self._ready)
            made = [preparation.made for preparation in burst]
            replies = self._main.ask_each([it.question for it in made if isinstance(it, _Ready)])
            for it in made:
                yield self._conclude(it.trial, next(replies)) if isinstance(it, _Ready) else it

    def _ready(self, trial: Trial) -> _Ready:
        return _Ready(self._widening.apply(trial), question_for(self._main, trial))

    def _conclude(self, trial: Trial, reply: Reply) -> Result:
        try:
            return self._judge(trial, reply)
        except RunError:
            raise
        except Exception as error:
            return suite_fault(trial.label, error)

    def _judge(self, trial: Trial, reply: Reply) -> Result:
        result = judge(trial, with_outputs(self._main, trial, reply))
        is_refused_pattern = result.domain == PATTERN_DOMAIN and result.verdict == "unsupported"
        if is_refused_pattern and self._passes_unoptimized(trial):
            # The backend has all that the model needs. It lacks what its own rewrite asked for.
            return replace(result, verdict="error", notes=(PASSES_UNOPTIMIZED,))
        counts = result.verdict in (_FAILURES if result.kind == "valid" else _FATAL)
        if not counts:
            return result
        if reply.had_company and self._passes_alone(trial, result):
            return replace(result, notes=(PASSES_ALONE,))
        if result.verdict not in _FATAL and self._without_optimizer():
            note = PASSES_UNOPTIMIZED if self._passes_unoptimized(trial) else FAILS_UNOPTIMIZED
            return replace(result, notes=(note,))
        return result

    def _passes_alone(self, trial: Trial, result: Result) -> bool:
        """A fresh process is dear, so a cause that has failed in one is not tried in another."""
        cause = _cause_of(result)
        if cause in self._confirmed_causes:
            return False
        self._fresh.isolate_next()
        if passes(trial, ask(self._fresh, trial)):
            return True
        self._confirmed_causes.add(cause)
        return False

    def _passes_unoptimized(self, trial: Trial) -> bool:
        process = self._without_optimizer()
        return process is not None and passes(trial, ask(process, trial))

    def _without_optimizer(self) -> BackendProcess | None:
        backend = self._job.backend
        options = backend.options | self._main.without_optimizer
        if self._unoptimized is None and options != backend.options:
            self._unoptimized = self._process(replace(backend, options=options))
        return self._unoptimized

    def _process(self, backend: Backend) -> BackendProcess:
        return BackendProcess(backend, self._job.timeout, self._job.memory_mb)


def _bursts(items: Iterable[_Item]) -> Iterator[list[_Item]]:
    """The items, as many at a time as can be drawn in a moment."""
    burst = []
    until = time.monotonic() + _BURST_SECONDS
    for item in items:
        burst.append(item)
        if time.monotonic() > until:
            yield burst
            burst, until = [], time.monotonic() + _BURST_SECONDS
    yield burst


def _cause_of(result: Result) -> tuple[str, ...]:
    if result.aspect:
        generator = result.id.partition(":")[0].rpartition("/")[2]
        return result.op, result.verdict, generator, result.aspect
    words = re.sub(r"\(.*?\)|\[.*?\]|\{.*?\}|'.*?'|\S*\d\S*", "", result.detail)
    return result.op, result.verdict, words
