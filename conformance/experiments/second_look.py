"""Runs a failure again, to tell whether it is stable, and whether the optimizer caused it."""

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
from onnx_conformance.judging.judge import judge_briefly, suite_fault, with_outputs
from onnx_conformance.judging.trials import Trial
from onnx_conformance.reference.bounds.answers import Judged
from onnx_conformance.results.result import (
    FAILS_UNOPTIMIZED,
    PASSES_ALONE,
    PASSES_UNOPTIMIZED,
    UNSTABLE,
    Result,
)
from onnx_conformance.results.verdicts import standing

# Each of these costs a restart or a time-out, so they are run again only in a fresh process.
_FATAL = ("crash", "timeout")
_FAILURES = ("wrong", "imprecise", "error", *_FATAL)
# Once a cause has proved unstable, its other failures may repeat themselves by chance.
_TRIES_OF_A_SUSPECT = 4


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
        self._unstable_causes: set[tuple[str, ...]] = set()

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
        return _has_failed(result) and result.verdict not in _FATAL

    def _ask_apart(self, questions: Sequence[Question]) -> Iterator[Reply]:
        if self._apart is None:
            backend = self._main.backend
            options = backend.options | self._main.without_optimizer
            self._apart = self._launch(replace(backend, options=options))
        yield from self._apart.ask_each(questions)

    def _noted(self, attempt: Attempt, reply: Reply | None) -> Result:
        result = attempt.result
        apart = None if reply is None else self._judged(attempt.trial, reply)
        passes_apart = apart is not None and apart.verdict == "pass"
        if passes_apart and _is_refused_pattern(result):
            # The backend has all that the model needs. It lacks what its own rewrite asked for.
            return replace(result, verdict="error", notes=(PASSES_UNOPTIMIZED,))
        if not _has_failed(result):
            return result

        fresh = self._in_fresh_process(attempt, apart)
        # With the optimizer off it is another backend, whose other result shows no instability.
        repeats = [*fresh, *([apart] if apart and not self._has_optimizer else [])]
        if any(_differ(attempt, it) for it in repeats):
            passes_alone = attempt.had_company and any(it.verdict == "pass" for it in fresh[:1])
            seen = tuple(dict.fromkeys(it.verdict for it in (result, *repeats)))
            return replace(
                result, notes=(PASSES_ALONE if passes_alone else UNSTABLE,), unstable=seen
            )
        if apart is not None and self._has_optimizer:
            note = PASSES_UNOPTIMIZED if passes_apart else FAILS_UNOPTIMIZED
            return replace(result, notes=(note,))
        return result

    def _in_fresh_process(self, attempt: Attempt, apart: Result | None) -> list[Result]:
        """A fresh process is dear, so a cause that has failed in one needs a reason for another."""
        result, cause = attempt.result, _cause_of(attempt.result)
        is_in_doubt = result.verdict in _FATAL or (apart is not None and _differ(attempt, apart))
        is_suspect = cause in self._unstable_causes
        if cause in self._confirmed_causes and not (is_in_doubt or is_suspect):
            return []
        repeats: list[Result] = []
        for _ in range(_TRIES_OF_A_SUSPECT if is_suspect and result.verdict != "timeout" else 1):
            self._fresh.isolate_next()
            repeats.append(self._judged(attempt.trial, self._fresh.ask(attempt.question)))
            if _differ(attempt, repeats[-1]):
                self._unstable_causes.add(cause)
                return repeats
        self._confirmed_causes.add(cause)
        return repeats

    def _judged(self, trial: Trial, reply: Reply) -> Result:
        return judge_briefly(trial, with_outputs(self._main, trial, reply))

    @property
    def _has_optimizer(self) -> bool:
        return not self._main.without_optimizer.items() <= self._main.backend.options.items()


def _has_failed(result: Result) -> bool:
    return result.verdict in (_FAILURES if result.kind == "valid" else _FATAL)


def _differ(attempt: Attempt, again: Result) -> bool:
    """Wrong values that vary come from stray memory or a race, and are right now and then."""
    first = attempt.result
    if standing(first.kind, first.verdict) != standing(again.kind, again.verdict):
        return True
    may_vary = any(isinstance(answer, Judged) for answer in attempt.trial.expected or ())
    return first.verdict == "wrong" and first.detail != again.detail and not may_vary


def _is_refused_pattern(result: Result) -> bool:
    return result.verdict == "unsupported" and result.domain == PATTERN_DOMAIN


def _cause_of(result: Result) -> tuple[str, ...]:
    if result.aspect:
        generator = result.id.partition(":")[0].rpartition("/")[2]
        return result.op, result.verdict, generator, result.aspect
    words = re.sub(r"\(.*?\)|\[.*?\]|\{.*?\}|'.*?'|\S*\d\S*", "", result.detail)
    return result.op, result.verdict, words
