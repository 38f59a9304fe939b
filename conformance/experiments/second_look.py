"""Runs a failure again, to tell whether it is stable, and whether the optimizer caused it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress

from onnx_conformance.ir.schemas import PATTERN_DOMAIN
from onnx_conformance.judging.examiner import Examination, Examiner
from onnx_conformance.reference.bounds.answers import NEAR_CHANCE, Judged
from onnx_conformance.results.result import (
    FAILS_UNOPTIMIZED,
    PASSES_ALONE,
    PASSES_UNOPTIMIZED,
    SUITE_FAULT,
    UNSTABLE,
    Result,
)
from onnx_conformance.results.verdicts import standing

# Each of these costs a restart or a time-out, so they are run again only in a fresh process.
_FATAL = ("crash", "timeout")
_FAILURES = ("wrong", "imprecise", "error", *_FATAL)
# Once a cause has proved unstable, its other failures may repeat themselves by chance.
_TRIES_OF_A_SUSPECT = 4


class SecondLook:
    def __init__(self, examiner: Examiner) -> None:
        self._examiner = examiner
        self._confirmed_causes: set[tuple[str, ...]] = set()
        self._unstable_causes: set[tuple[str, ...]] = set()

    def at_each(self, examinations: Sequence[Examination]) -> Iterator[Result]:
        """Each result, with a note of what running it again has shown."""
        wanted = [self._wants_apart(it.result) for it in examinations]
        trials = [it.trial for it in compress(examinations, wanted)]
        repeats = self._examiner.repeat_apart(trials, self._examiner.without_optimizer)
        for first, is_repeated in zip(examinations, wanted, strict=True):
            yield self._noted(first, next(repeats) if is_repeated else None)

    def _wants_apart(self, result: Result) -> bool:
        if _is_refused_pattern(result):
            return self._has_optimizer
        return _has_failed(result) and result.verdict not in _FATAL

    def _noted(self, first: Examination, apart: Result | None) -> Result:
        result = first.result
        passes_apart = apart is not None and apart.verdict == "pass"
        if passes_apart and _is_refused_pattern(result):
            # The backend has all that the model needs. It lacks what its own rewrite asked for.
            return replace(result, verdict="error", notes=(PASSES_UNOPTIMIZED,))
        if not _has_failed(result):
            return result

        if NEAR_CHANCE in result.detail:  # no number of repeats would settle it
            return replace(result, unstable=(result.verdict, "pass"))

        fresh = self._in_fresh_process(first, apart)
        for again in (*fresh, apart):
            if again is not None and again.verdict == SUITE_FAULT:
                return again
        # With the optimizer off it is another backend, whose other result shows no instability.
        repeats = [*fresh, *([apart] if apart and not self._has_optimizer else [])]
        if any(_differ(first, it) for it in repeats):
            passes_alone = first.reply.had_company and any(it.verdict == "pass" for it in fresh[:1])
            seen = tuple(dict.fromkeys(it.verdict for it in (result, *repeats)))
            return replace(
                result, notes=(PASSES_ALONE if passes_alone else UNSTABLE,), unstable=seen
            )
        if apart is not None and self._has_optimizer:
            note = PASSES_UNOPTIMIZED if passes_apart else FAILS_UNOPTIMIZED
            return replace(result, notes=(note,))
        return result

    def _in_fresh_process(self, first: Examination, apart: Result | None) -> list[Result]:
        """A fresh process is dear, so a cause that has failed in one needs a reason for another."""
        result, cause = first.result, _cause_of(first.result)
        is_in_doubt = result.verdict in _FATAL or (apart is not None and _differ(first, apart))
        is_suspect = cause in self._unstable_causes
        if cause in self._confirmed_causes and not (is_in_doubt or is_suspect):
            return []
        repeats: list[Result] = []
        for _ in range(_TRIES_OF_A_SUSPECT if is_suspect and result.verdict != "timeout" else 1):
            repeats.append(self._examiner.repeat_afresh(first.trial))
            if _differ(first, repeats[-1]):
                self._unstable_causes.add(cause)
                return repeats
        self._confirmed_causes.add(cause)
        return repeats

    @property
    def _has_optimizer(self) -> bool:
        return bool(self._examiner.without_optimizer)


def _has_failed(result: Result) -> bool:
    return result.verdict in (_FAILURES if result.kind == "valid" else _FATAL)


def _differ(first: Examination, again: Result) -> bool:
    """Wrong values that vary come from stray memory or a race, and are right now and then."""
    result = first.result
    if standing(result.kind, result.verdict) != standing(again.kind, again.verdict):
        return True
    may_vary = any(isinstance(answer, Judged) for answer in first.trial.expected or ())
    return result.verdict == "wrong" and result.detail != again.detail and not may_vary


def _is_refused_pattern(result: Result) -> bool:
    return result.verdict == "unsupported" and result.domain == PATTERN_DOMAIN


def _cause_of(result: Result) -> tuple[str, ...]:
    if result.aspect:
        generator = result.id.partition(":")[0].rpartition("/")[2]
        return result.op, result.verdict, generator, result.aspect
    words = re.sub(r"\(.*?\)|\[.*?\]|\{.*?\}|'.*?'|\S*\d\S*", "", result.detail)
    return result.op, result.verdict, words
