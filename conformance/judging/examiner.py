"""Puts trials to a backend. Every command reaches a backend through here."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby
from typing import Literal, Self

from onnx_conformance.backends import wire
from onnx_conformance.backends.catalog import DEFAULT_MEMORY_MB, DEFAULT_TIMEOUT, Backend
from onnx_conformance.backends.local import LocalProcess
from onnx_conformance.backends.process import BackendProcess
from onnx_conformance.backends.questions import Question, Reply, to_run
from onnx_conformance.errors import UsageError
from onnx_conformance.ir.values import to_plain, type_of
from onnx_conformance.judging.inference import question_of_types
from onnx_conformance.judging.judge import judge, suite_fault
from onnx_conformance.judging.rewriting import run_rewritten
from onnx_conformance.judging.trials import Trial
from onnx_conformance.results.result import Result

# The backend runs in this process, and with "pdb" an exception of its own opens the debugger.
Debugging = Literal["here", "pdb"]
_THREADS = 4
_LACKS = {
    wire.RUNS: "the adapter cannot run a loaded model again",
    wire.FILES: "the adapter cannot hand over external data",
    wire.OVERRIDES: "the adapter cannot feed an input that overrides an initializer",
}


@dataclass(slots=True)
class Examination:
    trial: Trial
    reply: Reply
    result: Result


class Examiner:
    """Owns a backend's processes. Each starts when it is first needed, and again after a crash."""

    def __init__(
        self,
        backend: Backend,
        timeout: float = DEFAULT_TIMEOUT,
        memory_mb: int = DEFAULT_MEMORY_MB,
        debugging: Debugging | None = None,
    ) -> None:
        if debugging:
            require_local(backend)
        self.backend = backend
        self._debugging = debugging
        self._limits = timeout, memory_mb
        self._processes: dict[Hashable, BackendProcess] = {}
        self._main = self._process("main", {}, has_threads=False)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """Raises RunError if the backend does not come up."""
        self._main.start()

    def stop(self) -> None:
        for process in self._processes.values():
            process.stop()

    @property
    def version(self) -> str:
        return self._main.version

    @property
    def rewrites(self) -> bool:
        return self._main.rewrites

    @property
    def without_optimizer(self) -> dict[str, str]:
        """The options that would turn the optimizer off. Empty if it is off, or cannot be."""
        options = self._main.without_optimizer
        return {} if options.items() <= self.backend.options.items() else options

    @property
    def reads_files(self) -> bool:
        """Whether it can be given a model with external data."""
        return wire.FILES in self._main.features and not self._main.rewrites

    def examine(self, trial: Trial) -> Examination:
        return next(self.examine_in_turns([trial]))[0]

    def result_of(self, trial: Trial) -> Result:
        """Without evidence, which takes time to write."""
        ((reply,),) = self._ask("main", {}, [trial])
        return self._examination(trial, reply, evidence=False).result

    def reply_to(self, trial: Trial) -> Reply:
        """For a caller that judges the outputs itself."""
        ((reply,),) = self._ask("main", {}, [trial])
        return self._examination(trial, reply, evidence=False).reply

    def examine_in_turns(self, trials: Sequence[Trial]) -> Iterator[list[Examination]]:
        """As many at a time as were queued together. The backend is idle between turns."""
        waiting = iter(trials)
        for replies in self._ask("main", {}, trials):
            yield [self._examination(next(waiting), reply, evidence=True) for reply in replies]

    def repeat_apart(self, trials: Sequence[Trial], options: Mapping[str, str]) -> Iterator[Result]:
        """In a process with these further options, which is given nothing but such repeats."""
        replies = chain.from_iterable(self._ask("apart", options, trials))
        for trial, reply in zip(trials, replies, strict=True):
            yield self._examination(trial, reply, evidence=False).result

    def repeat_afresh(self, trial: Trial) -> Result:
        """In a process that has run nothing else."""
        self._process("fresh", {}, trial.has_threads).isolate_next()
        ((reply,),) = self._ask("fresh", {}, [trial])
        return self._examination(trial, reply, evidence=False).result

    def _ask(
        self, role: str, options: Mapping[str, str], trials: Sequence[Trial]
    ) -> Iterator[list[Reply]]:
        for (obstacle, has_threads), alike in groupby(trials, self._route):
            if obstacle:
                yield [Reply("not-run", message=obstacle) for _ in alike]
            else:
                process = self._process(role, options, has_threads)
                yield from process.ask_in_turns([self._question(it) for it in alike])

    def _route(self, trial: Trial) -> tuple[str, bool]:
        """Why the backend cannot be given the trial, if so; and whether it needs threads."""
        needs = {
            wire.RUNS: bool(trial.further_runs),
            wire.FILES: trial.has_external_data,
            wire.OVERRIDES: trial.overrides_an_initializer,
        }
        if not (any(needs.values()) or trial.has_threads):
            return "", False
        self.start()
        offered = self._main.features
        if self.backend.infers or (self._main.rewrites and trial.has_threads):
            return "the case is about running a model, which this backend does not do", False
        if self._main.rewrites:  # the reference runs what it returns
            offered = [wire.RUNS, wire.OVERRIDES]
        lacking = [name for name, is_needed in needs.items() if is_needed and name not in offered]
        return _LACKS[lacking[0]] if lacking else "", trial.has_threads

    def _process(self, role: str, options: Mapping[str, str], has_threads: bool) -> BackendProcess:
        key = role, frozenset(options.items()), has_threads
        if key not in self._processes:
            threaded = self._main.with_threads if has_threads else {}
            backend = replace(self.backend, options={**self.backend.options, **options, **threaded})
            threads = _THREADS if has_threads else 1
            if self._debugging and role == "main":
                self._processes[key] = LocalProcess(backend, post_mortem=self._debugging == "pdb")
            else:
                self._processes[key] = BackendProcess(
                    backend, *self._limits, threads, tracebacks=role == "main"
                )
        return self._processes[key]

    def _question(self, trial: Trial) -> Question:
        if self.backend.infers:
            return question_of_types(trial)
        further = () if self._main.rewrites else trial.further_runs
        runs = [
            [(name, type_of(value), to_plain(value)) for name, value in inputs.items()]
            for inputs in (trial.inputs, *[it.inputs for it in further])
        ]
        model, files = trial.serialized()
        return to_run(trial.label.id, model, runs, trial.outputs, files, trial.repeats)

    def _examination(self, trial: Trial, reply: Reply, *, evidence: bool) -> Examination:
        try:
            # A rewriter replies with a model, which has yet to be run.
            if self._main.rewrites and not self.backend.infers:
                reply = run_rewritten(trial, reply)
            return Examination(trial, reply, judge(trial, reply, evidence=evidence))
        except Exception as error:
            return Examination(trial, reply, suite_fault(trial.label, error))


def require_local(backend: Backend) -> None:
    if backend.python or backend.program:
        raise UsageError(
            "Only a Python backend in the suite's own environment can run in its process."
            " For another interpreter, `repro` writes a script."
        )


def version_of(backend: Backend) -> str:
    """Raises RunError if the backend does not start."""
    with Examiner(backend) as examiner:
        return examiner.version
