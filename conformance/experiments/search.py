"""Makes a failing model as plain as it can be, and names what had to stay."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from onnx_conformance.experiments.bench import Bench, Outcome
from onnx_conformance.experiments.implications import is_about_the_node
from onnx_conformance.experiments.shrinking import smaller_graphs
from onnx_conformance.experiments.specimen import Specimen
from onnx_conformance.experiments.traits import traits_of
from onnx_conformance.experiments.traits.trait import Naming, Trait
from onnx_conformance.reference.bounds.answers import Judged, value_of
from onnx_conformance.results.causes import GIVEN, Term

_MOST_UNCHANGEABLE = 2
_RESIZING_KINDS = ("attribute", "input")


class Search:
    def __init__(self, bench: Bench, specimen: Specimen) -> None:
        self._bench = bench
        self.specimen = specimen
        assert specimen.trial is not None
        expected = specimen.trial.expected or ()
        # A fault in random draws shows only in many like ones, so their data is left alone.
        is_random = any(isinstance(it, Judged) and it.is_random for it in expected)
        self._untouched = ("shape", "values") if is_random and bench.is_about_values else ()
        # What each trait's changes last did, and to which model.
        self._seen: dict[object, tuple[Specimen, Outcome]] = {}
        self.with_first_data: Specimen | None = None  # once the nodes were as few as can be

    def shrink(self) -> None:
        """Until a whole round changes nothing, as one change may make room for an earlier one."""
        before = None
        while self.specimen is not before:
            before = self.specimen
            self.shrink_graph()
            self.with_first_data = self.with_first_data or self.specimen
            self._simplify()

    def shrink_graph(self) -> None:
        while smaller := self._bench.first_kept(smaller_graphs(self.specimen)):
            self.specimen = smaller

    def _traits(self) -> Iterator[Trait]:
        return (it for it in traits_of(self.specimen) if it.term.kind not in self._untouched)

    def _simplify(self) -> None:
        needed: set[object] = set()
        while True:
            for trait in self._traits():
                if not trait.is_reduction or trait.place in needed:
                    continue
                if plainer := self._reduced(trait, needed):
                    self.specimen = plainer
                    self._seen.pop(trait.place, None)
                    break
                needed.add(trait.place)
            else:
                return

    def _reduced(self, trait: Trait, needed: set[object]) -> Specimen | None:
        outcomes = []
        for changed in trait.changes():
            outcomes.append(self._bench.outcome(changed))
            if outcomes[-1] is not Outcome.ALIKE:
                continue
            has_drifted = trait.term.kind == "values" and self._has_drifted(changed, needed)
            if not has_drifted and self._bench.keep(changed):
                return changed
        self._seen[trait.place] = self.specimen, _together(outcomes)
        return None

    def _has_drifted(self, changed: Specimen, needed: set[object]) -> bool:
        """New values may wake another fault: a NaN appears, or an attribute stops mattering."""
        if _has_only_finite_answers(self.specimen) and not _has_only_finite_answers(changed):
            return True
        telling = (it for it in traits_of(changed, "attribute") if it.place in needed)
        return any(self._outcome(it) is Outcome.ALIKE for it in telling if it.is_reduction)

    def terms_so_far(self) -> list[Term]:
        """For a search that was cut short: what cured the failure while it was being shrunk."""
        cured = {place for place, it in self._seen.items() if it[1] is Outcome.CURED}
        traits = (it for it in self._traits() if it.naming is Naming.ALWAYS and it.place in cured)
        sure = (it for it in traits if not (it.term.is_weak or it.term.value == "a tie"))
        return list({it.topic or it.term: it.term for it in sure}.values())

    @cached_property
    def cures(self) -> list[Trait]:
        """Of the model once it is shrunk."""
        return self._cures(Naming.ALWAYS)

    @cached_property
    def _proven_cures(self) -> list[Trait]:
        cures = list(self.cures)
        for trait in cures[::-1]:
            if any(self._takes_away(trait, it) for it in cures if it is not trait):
                cures.remove(trait)
        return cures

    @cached_property
    def vague_cures(self) -> list[Trait]:
        """An ordinary rank or value, where nothing else about the node is to blame."""
        if any(is_about_the_node(it.term) for it in self._proven_cures):
            return []
        vague = self._cures(Naming.IF_NOTHING_ELSE)
        return sorted(vague, key=lambda it: it.term.subject == "rank")[:1]

    @cached_property
    def named_terms(self) -> list[Term]:
        named = [it.term for it in (*self._proven_cures, *self.vague_cures)]
        if not any(map(is_about_the_node, named)):
            named += self.unchangeable_terms
        return list(dict.fromkeys(named))

    def _cures(self, naming: Naming) -> list[Trait]:
        topics: set[object] = set()
        named: list[Trait] = []
        for trait in self._traits():
            is_said = trait.topic in topics or any(it.term == trait.term for it in named)
            if trait.naming is naming and not is_said and self.effect(trait) is Outcome.CURED:
                topics |= {trait.topic} - {None}
                named.append(trait)
        return named

    def _takes_away(self, trait: Trait, other: Trait) -> bool:
        """Whether each cure of the first also changes the second, and so proves nothing more."""
        is_about_data = {trait.term.kind, other.term.kind} <= {"values", "shape"}
        is_beside_size = other.term.value == "long" and trait.term.kind in _RESIZING_KINDS
        if trait.term.is_telling or not (is_about_data or is_beside_size):
            return False
        cured = [it for it in trait.changes() if self._bench.outcome(it) is Outcome.CURED]
        left = (traits_of(it, other.term.kind) for it in cured)
        return bool(cured) and not any(it.place == other.place for own in left for it in own)

    @cached_property
    def untested_terms(self) -> list[Term]:
        """What is unusual, and could not be taken away to see whether it matters."""
        unusual = (it for it in self._traits() if it.is_reduction and it.naming is Naming.ALWAYS)
        unclear = (
            it for it in unusual if self._is_unusual(it) and self.effect(it) is Outcome.UNCLEAR
        )
        return list(dict.fromkeys(it.term for it in unclear))

    @property
    def unchangeable_terms(self) -> list[Term]:
        """A few of those say more than a title with no condition."""
        if len(self.specimen.nodes) > 1:  # whose meeting is a condition already
            return []
        unique = self.untested_terms
        if self._bench.is_refusal:  # which comes before any value is read
            unique = [it for it in unique if it.kind != "values"]
        if sum(it.kind == "attribute" for it in unique) > _MOST_UNCHANGEABLE:  # as a tree's lists
            unique = [it for it in unique if it.kind != "attribute"]
        return sorted(unique, key=lambda it: it.kind not in ("type", "shape"))[:_MOST_UNCHANGEABLE]

    def _is_unusual(self, trait: Trait) -> bool:
        term = trait.term
        if term.kind == "attribute":
            op = next(it.op for it in self.specimen.calls if it.op.name == term.op)
            is_usual = term.subject in (*op.required_attributes, "value")
            return not is_usual or term.subject == "equation"
        if term.kind == "input":  # a wrong answer has told that the backend takes it
            return term.value == GIVEN and not self._bench.is_about_an_answer
        if term.kind == "shape":
            return term.value in ("empty", "long") or (
                term.subject == "rank" and int(term.value) > 4
            )
        if term.kind == "type":
            return term.value not in ("float32", "int64", "int32", "bool", "uint8", "int8")
        return term.kind == "values" and term.value not in ("negative", "zero", "a tie")

    def effect(self, trait: Trait) -> Outcome:
        """A small model may leave no room for a change that the first one had."""
        tried_on, outcome = self._seen.get(trait.place, (None, Outcome.UNCLEAR))
        if tried_on is not self.specimen:
            outcome = self._outcome(trait)
            self._seen[trait.place] = self.specimen, outcome
        first = self.with_first_data
        if outcome is Outcome.UNCLEAR and first and trait.term.kind not in ("shape", "values"):
            same = (it for it in traits_of(first, trait.term.kind) if it.place == trait.place)
            outcome = next(map(self._outcome, same), outcome)
        return outcome

    def _outcome(self, trait: Trait) -> Outcome:
        return _together(map(self._bench.outcome, trait.changes()))


def _together(outcomes: Iterable[Outcome]) -> Outcome:
    """One change that keeps the failure outweighs any that cure it."""
    found = Outcome.UNCLEAR
    for outcome in outcomes:
        if outcome is Outcome.ALIKE:
            return outcome
        found = outcome if outcome is Outcome.CURED else found
    return found


def _has_only_finite_answers(specimen: Specimen) -> bool:
    results = (value_of(it) for it in (specimen.trial and specimen.trial.expected) or ())
    floats = (it for it in results if isinstance(it, np.ndarray) and it.dtype.kind == "f")
    return all(np.isfinite(it).all() for it in floats)
