"""Puts one case after another to a backend."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from onnx_conformance.backends.catalog import Backend
from onnx_conformance.backends.process import BackendProcess, Reply
from onnx_conformance.backends.questions import Question
from onnx_conformance.cases.folders import BrokenCase
from onnx_conformance.experiments.second_look import Attempt, SecondLook
from onnx_conformance.generators.recipes.registry import all_histories
from onnx_conformance.judging.judge import judge, question_for, suite_fault, with_outputs
from onnx_conformance.judging.trials import Trial
from onnx_conformance.judging.widening import Widening
from onnx_conformance.results.result import BROKEN_CASE_STAGE, Result
from onnx_conformance.runner.batches import Entry, Step
from onnx_conformance.runner.job import Job

_BURST_SECONDS = 0.02

_Item = TypeVar("_Item")


@dataclass(slots=True)
class _Ready:
    trial: Trial
    question: Question


class _Preparation:
    """An entry on its way to the backend. If a step fails, `made` is its result."""

    def __init__(self, entry: Entry) -> None:
        self.entry = entry
        self.made: Any
        try:
            self.made = entry.begin()
        except Exception as error:
            self._fail(error)

    def take(self, step: Step) -> None:
        try:
            if not isinstance(self.made, Result):
                self.made = step(self.made)
        except Exception as error:
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        label = self.entry.label()
        if isinstance(error, BrokenCase):
            stage, cause = BROKEN_CASE_STAGE, str(error)
            self.made = Result(**vars(label), verdict="not-run", stage=stage, detail=cause)
        else:
            self.made = suite_fault(label, error)


class Examiner:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._widening = Widening.parse(job.widened, all_histories())
        self._main = self._process(job.backend)
        self._second_look = SecondLook(self._main, self._process)

    def start(self) -> str:
        """The backend's version. Raises RunError if it does not start."""
        self._main.start()
        return self._main.version

    def stop(self) -> None:
        self._main.stop()
        self._second_look.stop()

    def examine(self, entries: Iterable[Entry]) -> Iterator[Result]:
        """Each step takes many cases in a row: warm caches make that about a quarter cheaper."""
        for burst in _bursts(map(_Preparation, entries)):
            for steps in zip(*(it.entry.steps for it in burst), strict=True):
                for preparation, step in zip(burst, steps, strict=True):
                    preparation.take(step)
            for preparation in burst:
                preparation.take(self._ready)
            made = [preparation.made for preparation in burst]
            results = self._results([it for it in made if isinstance(it, _Ready)])
            for it in made:
                yield next(results) if isinstance(it, _Ready) else it

    def _ready(self, trial: Trial) -> _Ready:
        return _Ready(self._widening.apply(trial), question_for(self._main, trial))

    def _results(self, ready: list[_Ready]) -> Iterator[Result]:
        waiting = iter(ready)
        for replies in self._main.ask_in_turns([it.question for it in ready]):
            attempts = [self._attempt(next(waiting), reply) for reply in replies]
            yield from self._second_look.at_each(attempts)

    def _attempt(self, ready: _Ready, reply: Reply) -> Attempt:
        trial = ready.trial
        try:
            result = judge(trial, with_outputs(self._main, trial, reply))
        except Exception as error:
            result = suite_fault(trial.label, error)
        return Attempt(trial, ready.question, result, reply.had_company)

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
