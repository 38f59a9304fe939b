"""Puts trials to a backend. Every command reaches a backend through here."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from onnx_conformance.backends.catalog import DEFAULT_MEMORY_MB, DEFAULT_TIMEOUT, Backend
from onnx_conformance.backends.process import BackendProcess
from onnx_conformance.backends.questions import Question, Reply, to_run
from onnx_conformance.ir.values import to_plain, type_of
from onnx_conformance.judging.inference import question_of_types
from onnx_conformance.judging.judge import judge, suite_fault
from onnx_conformance.judging.rewriting import run_rewritten
from onnx_conformance.judging.trials import Trial
from onnx_conformance.results.result import Result


@dataclass(slots=True)
class Examination:
    trial: Trial
    reply: Reply
    result: Result


class Examiner:
    """Owns a backend's processes. Each starts when it is first needed, and again after a crash."""

    def __init__(
        self, backend: Backend, timeout: float = DEFAULT_TIMEOUT, memory_mb: int = DEFAULT_MEMORY_MB
    ) -> None:
        self.backend = backend
        self._limits = timeout, memory_mb
        self._main = self._process({})
        self._fresh = self._process({})
        self._apart: dict[frozenset[tuple[str, str]], BackendProcess] = {}

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """Raises RunError if the backend does not come up."""
        self._main.start()

    def stop(self) -> None:
        for process in (self._main, self._fresh, *self._apart.values()):
            process.stop()

    @property
    def version(self) -> str:
        return self._main.version

    @property
    def without_optimizer(self) -> dict[str, str]:
        """The options that would turn the optimizer off. Empty if it is off, or cannot be."""
        options = self._main.without_optimizer
        return {} if options.items() <= self.backend.options.items() else options

    def examine(self, trial: Trial) -> Examination:
        return next(self.examine_in_turns([trial]))[0]

    def examine_in_turns(self, trials: Sequence[Trial]) -> Iterator[list[Examination]]:
        """As many at a time as were queued together. The backend is idle between turns."""
        waiting = iter(trials)
        for replies in self._main.ask_in_turns([self._question(it) for it in trials]):
            yield [self._examination(next(waiting), reply, evidence=True) for reply in replies]

    def repeat_apart(self, trials: Sequence[Trial], options: Mapping[str, str]) -> Iterator[Result]:
        """In a process with these further options, which is given nothing but such repeats."""
        key = frozenset(options.items())
        if key not in self._apart:
            self._apart[key] = self._process(options)
        replies = self._apart[key].ask_each([self._question(it) for it in trials])
        for trial, reply in zip(trials, replies, strict=True):
            yield self._examination(trial, reply, evidence=False).result

    def repeat_afresh(self, trial: Trial) -> Result:
        """In a process that has run nothing else."""
        self._fresh.isolate_next()
        reply = self._fresh.ask(self._question(trial))
        return self._examination(trial, reply, evidence=False).result

    def _process(self, options: Mapping[str, str]) -> BackendProcess:
        backend = replace(self.backend, options={**self.backend.options, **options})
        return BackendProcess(backend, *self._limits)

    def _question(self, trial: Trial) -> Question:
        if self.backend.infers:
            return question_of_types(trial)
        inputs = [(name, type_of(value), to_plain(value)) for name, value in trial.inputs.items()]
        return to_run(trial.label.id, trial.model.SerializeToString(), inputs, trial.outputs)

    def _examination(self, trial: Trial, reply: Reply, *, evidence: bool) -> Examination:
        try:
            # A rewriter replies with a model, which has yet to be run.
            if self._main.rewrites and not self.backend.infers:
                reply = run_rewritten(trial, reply)
            return Examination(trial, reply, judge(trial, reply, evidence=evidence))
        except Exception as error:
            return Examination(trial, reply, suite_fault(trial.label, error))


def version_of(backend: Backend) -> str:
    """Raises RunError if the backend does not start."""
    with Examiner(backend) as examiner:
        return examiner.version
