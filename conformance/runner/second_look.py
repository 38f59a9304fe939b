"""Runs a failure again, to tell whether earlier cases or the backend's optimizer caused it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress

from onnx_conformance.backends.catalog import Backend
from onnx_conformance.backends.process import BackendProcess, Reply
from onnx_conformance.backends.questions import Question
from onnx_conformance.errors import RunError
from onnx_conformance.ir.schemas import PATTERN_DOMAIN
from onnx_conformance.judge import passes, suite_fault, with_outputs
from onnx_conformance.reports.results import (
    FAILS_UNOPTIMIZED,
    PASSES_ALONE,
    PASSES_UNOPTIMIZED,
    Result,
)
from onnx_conformance.trials import Trial

# Each of these costs a restart or a time-out, so they are run again only in a fresh process.
_FATAL = ("crash", "timeout")
_FAILURES = ("wrong", "imprecise", "error", *_FATAL)


@dataclass(slots=True)
class Attempt:
    """A case that has been put to the main process."""

    trial: Trial
    question: Question
    result: Result
    had_company: bool  # whether that process had run other cases


class SecondLook:
    def __init__(self, main: BackendProcess, launch: Callable[[Backend], BackendProcess]) -> None:
        self._main = main
        self._launch = launch
        self._fresh = launch(main.backend)
        # It is asked only what has failed, with the optimizer off where the backend allows that.
        self._apart: BackendProcess | None = None
        self._confirmed_causes: set[tuple[str, ...]] = set()

    def stop(self) -> None:
        self._fresh.stop()
        if self._apart is not None:
            self._apart.stop()

    def at_each(self, attempts: Sequence[Attempt]) -> Iterator[Result]:
        """Each result, with a note of what running it again has shown."""
        wanted = [self._wants_apart(it) for it in attempts]
        replies = self._ask_apart([it.question for it in compress(attempts, wanted)])
        for attempt, is_asked in zip(attempts, wanted, strict=True):
            reply = next(replies) if is_asked else None
            try:
                yield self._noted(attempt, reply)
            except RunError:
                raise
            except Exception as error:
                yield suite_fault(attempt.trial.label, error)

    def _wants_apart(self, attempt: Attempt) -> bool:
        result = attempt.result
        if _is_refused_pattern(result):
            return self._has_optimizer
        is_cheap_failure = _has_failed(result) and result.verdict not in _FATAL
        return is_cheap_failure and (attempt.had_company or self._has_optimizer)

    def _ask_apart(self, questions: Sequence[Question]) -> Iterator[Reply]:
        if self._apart is None:
            backend = self._main.backend
            options = backend.options | self._main.without_optimizer
            self._apart = self._launch(replace(backend, options=options))
        yield from self._apart.ask_each(questions)

    def _noted(self, attempt: Attempt, apart: Reply | None) -> Result:
        trial, result = attempt.trial, attempt.result
        passes_apart = apart is not None and self._passes(trial, apart)
        if passes_apart and _is_refused_pattern(result):
            # The backend has all that the model needs. It lacks what its own rewrite asked for.
            return replace(result, verdict="error", notes=(PASSES_UNOPTIMIZED,))
        if not _has_failed(result):
            return result
        if attempt.had_company and self._passes_alone(attempt, passes_apart):
            return replace(result, notes=(PASSES_ALONE,))
        if apart is not None and self._has_optimizer:
            note = PASSES_UNOPTIMIZED if passes_apart else FAILS_UNOPTIMIZED
            return replace(result, notes=(note,))
        return result

    def _passes_alone(self, attempt: Attempt, passes_apart: bool) -> bool:
        """A fresh process is dear, so a cause that has failed in one needs a reason for another."""
        trial, cause = attempt.trial, _cause_of(attempt.result)
        is_in_doubt = passes_apart or attempt.result.verdict in _FATAL
        if cause in self._confirmed_causes and not is_in_doubt:
            return False
        self._fresh.isolate_next()
        if self._passes(trial, self._fresh.ask(attempt.question)):
            return True
        self._confirmed_causes.add(cause)
        return False

    def _passes(self, trial: Trial, reply: Reply) -> bool:
        return passes(trial, with_outputs(self._main, trial, reply))

    @property
    def _has_optimizer(self) -> bool:
        return not self._main.without_optimizer.items() <= self._main.backend.options.items()


def _has_failed(result: Result) -> bool:
    return result.verdict in (_FAILURES if result.kind == "valid" else _FATAL)


def _is_refused_pattern(result: Result) -> bool:
    return result.verdict == "unsupported" and result.domain == PATTERN_DOMAIN


def _cause_of(result: Result) -> tuple[str, ...]:
    if result.aspect:
        generator = result.id.partition(":")[0].rpartition("/")[2]
        return result.op, result.verdict, generator, result.aspect
    words = re.sub(r"\(.*?\)|\[.*?\]|\{.*?\}|'.*?'|\S*\d\S*", "", result.detail)
    return result.op, result.verdict, words
