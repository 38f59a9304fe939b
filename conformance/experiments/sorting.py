"""Sorts failures that look alike by their causes, with as few diagnoses as will do.

One is diagnosed. Any other that has the traits of its cause, and its symptom, is put down to it.
So is a failure that looks different, if what cured the first cures it too.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from onnx_conformance.errors import RunError
from onnx_conformance.experiments.bench import Bench, Exhausted, symptom_of
from onnx_conformance.experiments.diagnosis import diagnose
from onnx_conformance.experiments.implications import is_about_the_node
from onnx_conformance.experiments.specimen import Specimen
from onnx_conformance.experiments.traits import BY_KIND
from onnx_conformance.judging.examiner import Examiner
from onnx_conformance.judging.trials import Trial
from onnx_conformance.results.causes import Cause, Term
from onnx_conformance.results.result import PASSES_UNOPTIMIZED, Result

# After this many that do not recur, the rest of a group are not tried.
_MOST_IN_VAIN = 3
# Once so many in a row have had known causes, a message is taken to name its cause.
_CONVINCING = 8
# Each is prepared again in the next round.
_MOST_PUT_OFF = 24
_WORDED = ("error", "unsupported")


class _Failure:
    def __init__(self, result: Result, trial: Trial) -> None:
        self.result, self.trial = result, trial
        self._terms: dict[str, set[Term]] = {}

    @cached_property
    def specimen(self) -> Specimen:
        return Specimen.of(self.trial)

    @property
    def symptom(self) -> tuple[object, ...]:
        result = self.result
        return result.verdict, symptom_of(result), PASSES_UNOPTIMIZED in result.notes

    @property
    def generator(self) -> str:
        return self.result.id.partition(":")[0].rpartition("/")[2].partition(".")[0]

    def terms(self, kind: str) -> set[Term]:
        """Without their wording. Each kind is worked out only if it is asked for."""
        if kind not in self._terms:
            traits = BY_KIND[kind](self.specimen) if kind in BY_KIND else ()
            self._terms[kind] = {it.term._replace(wording="") for it in traits}
        return self._terms[kind]


@dataclass(frozen=True)
class _Signs:
    """What a failure must have to be put down to a cause."""

    cause: Cause
    symptom: tuple[object, ...]
    terms: Sequence[Term]
    generator: str | None  # where the terms say too little to go by

    @classmethod
    def of(cls, cause: Cause, failure: _Failure) -> _Signs:
        """Shrinking may have changed a value. The signs are those of the case as it was."""
        terms, is_whole = [], True
        for term in (it for it in cause.terms if it.kind in BY_KIND):
            own = failure.terms(term.kind)
            if term._replace(wording="") in own:
                terms.append(term._replace(wording=""))
            elif in_its_place := [it for it in own if it[:3] == term[:3]]:
                terms += in_its_place
                if term.kind == "type":
                    cause.also += tuple(it._replace(wording=term.wording) for it in in_its_place)
            else:
                is_whole = False
        is_worded = failure.result.verdict in _WORDED
        is_telling = is_whole and (is_worded or not cause.is_bare)
        return cls(cause, failure.symptom, terms, None if is_telling else failure.generator)

    def is_like(self, other: _Signs) -> bool:
        """But for the operator."""
        keys = [{it.key[1:] for it in own.cause.terms} for own in (self, other)]
        return self.symptom == other.symptom and keys[0] == keys[1] != set()

    def are_shown_by(self, failure: _Failure) -> bool:
        if failure.symptom != self.symptom or self.generator not in (None, failure.generator):
            return False
        operators = {node.op_type for node in failure.specimen.all_nodes}
        return operators.issuperset(self.cause.operators) and all(
            term in failure.terms(term.kind) for term in self.terms
        )


@dataclass
class Pile:
    """Failures that look alike, and how far their sorting has come."""

    waiting: list[Result]
    head_start: int = 0  # in rounds, for its harm and size
    known: list[_Signs] = field(default_factory=list)
    diagnoses: int = 0
    in_vain: int = 0  # diagnoses that came to nothing
    in_a_row: int = 0  # failures since the last new cause
    faults: list[str] = field(default_factory=list)  # of the suite's own

    @property
    def causes(self) -> list[Cause]:
        return [it.cause for it in self.known]


@dataclass
class Sorting:
    examiner: Examiner
    trial_of: Callable[[str], Trial | None]
    adjust: Callable[[Trial], Trial]
    deadline: float = 0.0  # by `time.time`, which other processes share
    seconds_a_cause: float = 0.0
    found: list[_Signs] = field(default_factory=list)  # in any pile

    def sort(self, pile: Pile, most_diagnoses: int) -> None:
        """Those that would need one diagnosis more, or more time, are left waiting."""
        results, pile.waiting = pile.waiting, []
        for result in results:
            try:
                if len(pile.waiting) >= _MOST_PUT_OFF or not self._settle(
                    pile, result, most_diagnoses
                ):
                    pile.waiting.append(result)
            except RunError:
                raise
            except Exception as error:  # a title is not worth a run's report
                pile.faults.append(f"{result.id}: {type(error).__name__}: {error}")
                pile.in_vain += 1

    def _settle(self, pile: Pile, result: Result, most_diagnoses: int) -> bool:
        if pile.in_a_row >= _CONVINCING and (cause := _only_cause(pile.known, result)):
            cause.cases.append(result.id)
            return True
        if self._seconds_left <= 0:
            return False
        is_hopeless = pile.in_vain >= _MOST_IN_VAIN
        trial = None if is_hopeless and not pile.known else self.trial_of(result.id)
        if trial is None:
            return True
        failure = _Failure(result, trial)
        signs = next((it for it in pile.known if it.are_shown_by(failure)), None)
        if signs is None and (signs := self._borrowed(failure)):
            pile.known.append(signs)
        if signs is None and not is_hopeless:
            if pile.diagnoses + pile.in_vain >= most_diagnoses:
                return False
            signs = self._diagnosed(failure)
            if signs is None:
                pile.in_vain += 1
                return self._seconds_left > 0
            if all(it.id != signs.cause.id for it in pile.causes):
                # Several other operators have shown as much as a row of cases would.
                alike = {it.cause.operators for it in self.found if it.is_like(signs)}
                pile.in_a_row = _CONVINCING if len(alike) > 2 else 0
            pile.known.append(signs)
            pile.diagnoses += 1
            self.found.append(signs)
        if signs:
            signs.cause.cases.append(result.id)
            pile.in_a_row += 1
        return True

    def _borrowed(self, failure: _Failure) -> _Signs | None:
        """Another pile's cause, if a change of each of its traits cures this failure too."""
        bench = Bench(self.examiner, failure.result, self._seconds_left, self.adjust)
        with suppress(Exhausted):
            for signs in (it for it in self.found if it.terms and it.are_shown_by(failure)):
                telling = [it for it in signs.terms if is_about_the_node(it)] or signs.terms
                if all(bench.is_cured_without(it, failure.specimen) for it in telling):
                    return replace(signs, cause=replace(signs.cause, cases=[], model=""))
        return None

    def _diagnosed(self, failure: _Failure) -> _Signs | None:
        seconds = min(self._seconds_left, self.seconds_a_cause)
        found = diagnose(self.examiner, failure.trial, failure.result, seconds, self.adjust)
        is_telling = found and (found.is_complete or not found.cause.is_bare)
        return _Signs.of(found.cause, failure) if found and is_telling else None

    @property
    def _seconds_left(self) -> float:
        return self.deadline - time.time()


def _only_cause(known: Sequence[_Signs], result: Result) -> Cause | None:
    """Of an error or a refusal with this message."""
    symptom = result.verdict, symptom_of(result)
    alike = {it.cause.id: it.cause for it in known if it.symptom[:2] == symptom}
    return alike.popitem()[1] if result.verdict in _WORDED and len(alike) == 1 else None
