"""Makes a failing model as plain as it can be, and names what had to stay."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from onnx_conformance.experiments.bench import Bench, Outcome
from onnx_conformance.experiments.implications import is_about_the_node
from onnx_conformance.experiments.shrinking import smaller_graphs
from onnx_conformance.experiments.specimen import Specimen
from onnx_conformance.experiments.traits import BY_KIND, attributes, traits_of
from onnx_conformance.experiments.traits.trait import Naming, Trait
from onnx_conformance.reference.bounds.answers import Judged
from onnx_conformance.results.causes import Term

_MOST_UNCHANGEABLE = 2


class Search:
    def __init__(self, bench: Bench, specimen: Specimen) -> None:
        self._bench = bench
        self.specimen = specimen
        assert specimen.trial is not None
        expected = specimen.trial.expected or ()
        # A fault in random draws shows only in many like ones, so their data is left alone.
        is_random = any(isinstance(it, Judged) and it.is_random for it in expected)
        self._untouched = ("shape", "values") if is_random and bench.is_about_values else ()
        self._with_first_data: Specimen | None = None  # once the nodes were as few as can be

    def shrink(self) -> None:
        """Until a whole round changes nothing, as one change may make room for an earlier one."""
        before = None
        while self.specimen is not before:
            before = self.specimen
            self.shrink_graph()
            self._with_first_data = self._with_first_data or self.specimen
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
                if plainer := self._bench.first_kept(self._reductions(trait, needed)):
                    self.specimen = plainer
                    break
                needed.add(trait.place)
            else:
                return

    def _reductions(self, trait: Trait, needed: set[object]) -> Iterator[Specimen]:
        """New values may wake another fault. That shows in an attribute that no longer matters."""
        for changed in trait.changes():
            is_new_data = trait.term.kind == "values"
            if is_new_data and self._bench.outcome(changed) is Outcome.ALIKE:
                telling = (it for it in attributes.traits(changed) if it.place in needed)
                if any(self._outcome(it) is Outcome.ALIKE for it in telling if it.is_reduction):
                    continue
            yield changed

    def named_terms(self) -> list[Term]:
        cures = self._cures(Naming.ALWAYS)
        for trait in cures[::-1]:
            if any(self._takes_away(trait, it) for it in cures if it is not trait):
                cures.remove(trait)
        named = [it.term for it in cures]
        if not any(map(is_about_the_node, named)):
            vague = (it.term for it in self._cures(Naming.IF_NOTHING_ELSE))
            named += self._unchangeable()[:_MOST_UNCHANGEABLE] or list(islice(vague, 1))
        return list(dict.fromkeys(named))

    def _cures(self, naming: Naming) -> list[Trait]:
        topics: set[object] = set()
        named: list[Trait] = []
        for trait in self._traits():
            is_said = trait.topic in topics or any(it.term == trait.term for it in named)
            if trait.naming is naming and not is_said and self._is_cured_by_change(trait):
                topics |= {trait.topic} - {None}
                named.append(trait)
        return named

    def _takes_away(self, trait: Trait, other: Trait) -> bool:
        """Whether each cure of the first also changes the second, and so proves nothing more."""
        if not {trait.term.kind, other.term.kind} <= {"values", "shape"}:
            return False
        cured = [it for it in trait.changes() if self._bench.outcome(it) is Outcome.CURED]
        left = (BY_KIND[other.term.kind](it) for it in cured)
        return bool(cured) and not any(it.place == other.place for own in left for it in own)

    def _unchangeable(self) -> list[Term]:
        """What is unusual and could not be taken away says more than a title with no condition."""
        unusual = (it for it in self._traits() if it.is_reduction and it.naming is Naming.ALWAYS)
        terms = [
            it.term
            for it in unusual
            if self._is_unusual(it) and self._outcome(it) is Outcome.UNCLEAR
        ]
        return sorted(dict.fromkeys(terms), key=lambda it: it.kind not in ("type", "shape"))

    def _is_unusual(self, trait: Trait) -> bool:
        term = trait.term
        if term.kind == "attribute":
            op = next(it.op for it in self.specimen.calls if it.op.name == term.op)
            return term.subject not in op.required_attributes or term.subject == "equation"
        if term.kind == "shape":
            return term.value == "empty" or (term.subject == "rank" and term.value not in "01234")
        if term.kind == "type":
            return term.value not in ("float32", "int64", "int32", "bool", "uint8", "int8")
        return term.kind == "values" and term.value not in ("negative", "zero", "a tie")

    def _is_cured_by_change(self, trait: Trait) -> bool:
        """A small model may leave no room for a change that the first one had."""
        outcome, first = self._outcome(trait), self._with_first_data
        if outcome is Outcome.UNCLEAR and first and trait.term.kind not in ("shape", "values"):
            same = (it for it in traits_of(first) if it.place == trait.place)
            outcome = next(map(self._outcome, same), outcome)
        return outcome is Outcome.CURED

    def _outcome(self, trait: Trait) -> Outcome:
        found = Outcome.UNCLEAR
        for outcome in map(self._bench.outcome, trait.changes()):
            if outcome is Outcome.ALIKE:
                return outcome
            found = outcome if outcome is Outcome.CURED else found
        return found
