"""Puts changed copies of a failure to the backend, and says what became of the failure."""

from __future__ import annotations

import hashlib
import re
import time
from collections.abc import Callable, Iterable
from enum import Enum

import numpy as np

from onnx_conformance.experiments.specimen import Specimen
from onnx_conformance.experiments.traits import traits_like
from onnx_conformance.ir.messages import words_of
from onnx_conformance.ir.values import map_tensors
from onnx_conformance.judging.examiner import Examiner
from onnx_conformance.judging.trials import Trial
from onnx_conformance.results.causes import Term
from onnx_conformance.results.result import Result

MOST_EXPERIMENTS = 600
# Changes that prove invalid cost the reference time too. All may take as long as that many
# experiments like the first, or this long.
_LEAST_SECONDS = 5.0
# A failure that comes and goes is taken for cured only if it stays away this often.
_TRIES_IF_UNSTABLE = 4


class Outcome(Enum):
    ALIKE = "fails as before"
    CURED = "passes"
    UNCLEAR = "is not valid, or fails in another way"


class Exhausted(Exception):
    """The time, or the count of experiments, has run out."""


def symptom_of(result: Result) -> str:
    """What a wrong answer gets wrong, or else the words of the complaint."""
    is_worded = result.verdict in ("error", "unsupported", "wrong") and not result.aspect
    if not is_worded:
        return result.aspect
    # In which run it came is for experiments to judge.
    return words_of(re.sub(r"^in run \d+: ", "", result.detail), result.op)


class Bench:
    def __init__(
        self,
        examiner: Examiner,
        failure: Result,
        seconds: float,
        adjust: Callable[[Trial], Trial] = lambda trial: trial,
    ) -> None:
        """`adjust` is what the run did to each trial, such as widening its bounds."""
        self.examiner = examiner
        self.adjust = adjust
        self.is_about_an_answer = bool(failure.aspect)
        self.is_refusal = failure.verdict == "unsupported"
        self.is_about_values = failure.aspect == "value"
        self._failure = failure
        self._deadline = time.monotonic() + seconds
        self._tries = _TRIES_IF_UNSTABLE if failure.unstable else 1
        self._cures = ("pass",) if failure.aspect else ("pass", "imprecise")
        self._outcomes: dict[bytes, Outcome] = {}
        self._kept: set[bytes] = set()

    def outcome(self, specimen: Specimen) -> Outcome:
        """Raises Exhausted."""
        if time.monotonic() > self._deadline or len(self._outcomes) >= MOST_EXPERIMENTS:
            raise Exhausted
        if specimen.trial is None:
            return Outcome.UNCLEAR
        key = _digest(specimen.trial)
        if key not in self._outcomes:
            began = time.monotonic()
            self._outcomes[key] = self._tried(self.adjust(specimen.trial))
            if len(self._outcomes) == 1:
                allowed = max(MOST_EXPERIMENTS * (time.monotonic() - began), _LEAST_SECONDS)
                self._deadline = min(self._deadline, began + allowed)
        return self._outcomes[key]

    def keep(self, specimen: Specimen) -> bool:
        """Whether it fails alike and is new. Going back to an earlier one might never end."""
        if self.outcome(specimen) is not Outcome.ALIKE:
            return False
        assert specimen.trial is not None
        key = _digest(specimen.trial)
        is_new = key not in self._kept
        self._kept.add(key)
        return is_new

    def first_kept(self, specimens: Iterable[Specimen]) -> Specimen | None:
        return next(filter(self.keep, specimens), None)

    def is_cured_without(self, term: Term, specimen: Specimen) -> bool:
        changes = (it for trait in traits_like(term, specimen) for it in trait.changes())
        return any(self.outcome(it) is Outcome.CURED for it in changes)

    def is_cured_unoptimized(self, trial: Trial) -> bool:
        options = self.examiner.without_optimizer
        trials = [self.adjust(trial)] * self._tries if options else []
        results = list(self.examiner.repeat_apart(trials, options))
        return bool(results) and all(it.verdict == "pass" for it in results)

    def _tried(self, trial: Trial) -> Outcome:
        outcomes = set()
        for _ in range(self._tries):
            result = self.examiner.result_of(trial)
            if self._is_alike(result, trial):
                return Outcome.ALIKE
            outcomes.add(Outcome.CURED if result.verdict in self._cures else Outcome.UNCLEAR)
        return outcomes.pop() if len(outcomes) == 1 else Outcome.UNCLEAR

    def _is_alike(self, result: Result, trial: Trial) -> bool:
        first = self._failure
        if (first.verdict, result.verdict) == ("error", "unsupported"):
            # A refusal is an error where only the backend's own rewrite has asked for too much.
            is_same = words_of(first.detail, result.op) == words_of(result.detail, result.op)
            return is_same and self.is_cured_unoptimized(trial)
        return (result.verdict, symptom_of(result)) == (first.verdict, symptom_of(first))


def _digest(trial: Trial) -> bytes:
    digest = hashlib.blake2b(trial.model.SerializeToString())
    digest.update(bytes([trial.has_threads, trial.has_external_data, len(trial.runs)]))

    def take(tensor: np.ndarray) -> np.ndarray:
        is_text = tensor.dtype == object
        digest.update(repr((tensor.shape, tensor.tolist() if is_text else "")).encode())
        digest.update(b"" if is_text else tensor.tobytes())
        return tensor

    for run in trial.runs:
        for name, value in run.inputs.items():
            digest.update(name.encode())
            map_tensors(take, value)
    return digest.digest()
