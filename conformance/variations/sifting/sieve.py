"""Holds one operator version's ordinary cases, and keeps the variations of them that pass."""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable, Iterator
from functools import cached_property
from itertools import cycle, islice

import numpy as np

from onnx_conformance.generators.planning.case import Case
from onnx_conformance.generators.planning.profiles import plan, rebuild
from onnx_conformance.generators.recipes.registry import generators_for
from onnx_conformance.ir.protos import read_attribute
from onnx_conformance.ir.schemas import COMMON_OPSET, PATTERN_DOMAIN, OpVersion
from onnx_conformance.judging.trials import Trial
from onnx_conformance.reference.bounds.numerics import is_float
from onnx_conformance.reference.engine.validity import sizes_limited_to
from onnx_conformance.variations.draft import Inapplicable, original_of
from onnx_conformance.variations.sifting import measures
from onnx_conformance.variations.varied import Varied

MOST_ELEMENTS = 40_000
MOST_SECONDS = 0.025
# A hard value may stand where a size does.
_MOST_TRIED_ELEMENTS = 2**22
_ORIGINALS = 32
_TRIES = 8
# The forms that the originals after the first take in turn.
_FORMS: tuple[dict[str, str], ...] = (
    {},
    {"dims": "symbolic"},
    {"operands": "inputs"},
    {},
    {"operands": "nodes"},
    {"absent": "empty", "defaults": "written"},
    {"operands": "constant"},
)

Test = Callable[[Varied, Trial], bool]


def shows_faults(case: Varied, trial: Trial) -> bool:
    """The results are finite and varied, if the original's are."""
    before = measures.tensors_in(original_of(case.original).results)
    after = measures.tensors_in(trial.expected or ())
    if all(map(measures.is_finite, before)) and not all(map(measures.is_finite, after)):
        return False
    was_varied = any(it.size > 1 and measures.is_varied(it) for it in before)
    return not was_varied or any(map(measures.is_varied, after))


class Sieve:
    def __init__(self, op: OpVersion) -> None:
        self.op = op
        self.kept: dict[str, Varied] = {}
        self._generators = {it.name: it for it in generators_for(op) if it.planning != "retired"}
        planned = (case for it in self._generators.values() for case in plan(op, it, "standard"))
        self.cases = [case for case in planned if case.kind == "valid"]

    @cached_property
    def recipes(self) -> list[Case]:
        """Each recipe with ordinary data, in its plainest type and form, at a common opset."""
        firsts = {case.template: case for case in reversed(self.cases)}.values()
        opset = str(min(self.op.opsets, key=lambda it: abs(it - COMMON_OPSET)))
        if self.op.domain not in ("", PATTERN_DOMAIN):
            opset = str(self.op.version)
        order = {case.id: position for position, case in enumerate(self.cases)}
        in_order = sorted(firsts, key=lambda it: order[it.id])
        recipes = [self.changed(case, opset=opset) or case for case in in_order]
        ordinary = list(filter(is_ordinary, recipes))
        if not any(map(_is_in_float32, ordinary)):  # IsNaN, for one, has only special values
            ordinary[:0] = islice(filter(_is_in_float32, self.cases), 4)
        return ordinary

    @cached_property
    def originals(self) -> list[Case]:
        """The plainest recipe, and then each that brings most that is new."""
        in_float32 = list(filter(_is_in_float32, self.recipes))
        left = {case: _features(case) for case in in_float32 or self.recipes}
        chosen: list[Case] = []
        met: set[Hashable] = set()
        while left and len(chosen) < _ORIGINALS:
            best = max(left, key=lambda it: len(left[it] - met)) if chosen else next(iter(left))
            chosen.append(best)
            met |= left.pop(best)
        return chosen

    @cached_property
    def _others(self) -> Iterator[Case]:
        turns = zip(cycle(self.originals[1:] or self.originals), cycle(_FORMS))
        return (self.changed(case, **form) or case for case, form in turns)

    def changed(self, case: Case, **params: str) -> Case | None:
        """The same recipe in other types or another form, if it has them."""
        wanted = {name: params.get(name, value) for name, value in case.params.items()}
        return rebuild(self.op, self._generators[case.generator], wanted)

    def tried(self, case: Varied, seconds: float = MOST_SECONDS) -> Trial | None:
        """A slow trial is timed again, as the first may have filled a cache."""
        for _ in range(2):
            began = time.process_time()
            try:
                with sizes_limited_to(_MOST_TRIED_ELEMENTS):
                    trial = case.trial()
            except Inapplicable:
                return None
            took = time.process_time() - began
            if took <= seconds:
                return trial
            if took > 4 * seconds:
                break
        return None

    def offer(
        self, original: Case | None, variation: str, test: Test = shows_faults, **choice: object
    ) -> bool:
        """Whether the variation is kept, and is new."""
        if original is None:
            return False
        case = Varied(original, variation, {name: str(it) for name, it in choice.items()})
        trial = None if case.id in self.kept else self.tried(case)
        if trial is None or measures.largest_tensor(trial) > MOST_ELEMENTS or not test(case, trial):
            return False
        return self.keep(case, trial)

    def keep(self, case: Varied, trial: Trial) -> bool:
        """What onnx's checker refuses would only start an argument."""
        if measures.passes_checker(trial.model):
            self.kept[case.id] = case
        return case.id in self.kept

    def on_plainest(
        self, variation: str, form: dict[str, str] | None = None, **choice: object
    ) -> bool:
        """With the first original that can be varied so, in its plain form or else in this one."""
        originals = (self.changed(it, **form or {}) for it in self.originals[:_TRIES])
        return any(self.offer(it, variation, shows_faults, **choice) for it in originals)

    def on_next(self, variation: str, **choice: object) -> bool:
        """With the original whose turn it is, so that many attributes meet many situations."""
        others = islice(self._others, 3) if self.originals else ()
        return any(self.offer(it, variation, shows_faults, **choice) for it in others)


def _is_in_float32(case: Case) -> bool:
    return any(name.endswith("float32") for name in case.types.values())


def is_ordinary(case: Case) -> bool:
    """Its data is finite and of moderate size, and its results are not empty."""
    original = original_of(case)
    data = measures.tensors_in(
        it.value for it in original.graph.operands if any(it.symbols or [not it.is_parameter])
    )
    results = measures.tensors_in(original.results)
    with np.errstate(all="ignore"):
        floats = [np.abs(it.astype(np.float64)) for it in data if is_float(it) and it.itemsize > 1]
    return (
        all(0 < it.size <= 1500 for it in (*data, *results))
        and all(map(measures.is_finite, results))
        and all(((it == 0) | ((it > 1e-20) & (it < 1e4))).all() for it in floats)
    )


def _features(case: Case) -> set[Hashable]:
    """What may send a backend down another path. A word's or a number's value counts twice."""
    graph = original_of(case).graph
    found: set[Hashable] = {case.generator}
    for node in graph.nodes:
        found.add((node.op_type, *map(bool, node.input), "outputs", *map(bool, node.output)))
        for attribute in node.attribute:
            found.add((node.op_type, attribute.name))
            if isinstance(value := read_attribute(attribute), int | str):
                found |= {(attribute.name, value), (attribute.name, value, isinstance(value, str))}
    found.add(tuple(np.ndim(it) for it in measures.tensors_in(graph.values.values())))
    return found
