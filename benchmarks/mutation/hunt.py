"""Finds which of one operator version's mutants a list of cases kills.

A mutant is a fault in a scope: everywhere, in one type, or in one form. One that no case kills
counts as a survivor if there is evidence that it can change an answer: a recipe that kills it in
another scope does so here too, or a probe wakes it. Without such evidence it is dormant.
"""

from __future__ import annotations

import warnings
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from onnx_conformance.cases.folders import Tolerance, with_tolerance
from onnx_conformance.generators.planning.case import Case
from onnx_conformance.generators.planning.spaces import (
    OTHER_OPSET,
    PLAIN_OPSET,
    allowed_opsets,
    plain_opset,
    space_of,
)
from onnx_conformance.generators.planning.template import Template
from onnx_conformance.generators.recipes.registry import is_lead_version
from onnx_conformance.graphs.forms import FORM_AXES
from onnx_conformance.ir.values import to_plain
from onnx_conformance.judging.compare import compare
from onnx_conformance.variations.draft import Inapplicable
from onnx_conformance.variations.varied import Varied

from .calls import Call, Failed
from .faults import Fault, faults_of
from .probes import Probe
from .situations import situations_of

# An axis of the ids and one of its values, or None for everywhere.
Scope = tuple[str, str] | None
RECIPES_TRIED = 12
# The variations that leave the node alone in its graph, and run it once.
_OF_DATA = ("sizes", "items", "counts", "ranks", "broadcasts", "values")
_COARSE = Tolerance(rtol=0.25, atol=0.25)


@dataclass(frozen=True)
class Mutant:
    op: str
    rule: str
    fault: str
    scope: str
    fate: str  # "killed", "survived", "excused" or "dormant"
    evidence: str = ""  # for a survivor, what shows that it can change an answer

    @property
    def name(self) -> str:
        return f"{self.op}/{self.fault}" + (f":{self.scope}" if self.scope else "")


def hunt(cases: Iterable[Case]) -> list[Mutant]:
    """The mutants of the one operator version that `cases` belong to."""
    valid = [case for case in cases if case.kind == "valid"]
    op = valid[0].op
    hunter = _Hunter(valid)
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        mutants = [mutant for fault in faults_of(op) for mutant in hunter.mutants_of(fault)]
        return mutants + list(_of_situations(valid) if is_lead_version(op) else ())


def killed_scopes(cases: Iterable[Case], fault: Fault) -> list[str]:
    """The scopes in which the cases kill this fault."""
    hunter = _Hunter([case for case in cases if case.kind == "valid"])
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        return [it.scope for it in hunter.mutants_of(fault) if it.fate == "killed"]


def _of_situations(cases: Sequence[Case]) -> Iterator[Mutant]:
    for it in situations_of(cases):
        is_killed = any(map(it.shows_in, cases))
        fate = "killed" if is_killed else "survived" if it.evidence else "dormant"
        evidence = it.evidence if fate == "survived" else ""
        yield Mutant(str(cases[0].op), it.rule, f"{it.rule}.{it.detail}", "", fate, evidence)


class _Hunter:
    def __init__(self, cases: Sequence[Case]) -> None:
        cases = [it for it in cases if not isinstance(it, Varied) or it.variation in _OF_DATA]
        self._op = str(cases[0].op)
        self._calls: dict[Hashable, Call] = {}
        self._cases = [(case, _scopes_of(case), self._call(case)) for case in cases]
        self._by_scope: dict[Scope, dict[Template, Case]] = defaultdict(dict)
        for case, scopes, _ in self._cases:
            for scope in scopes:
                self._by_scope[scope].setdefault(case.template, case)

    def _call(self, case: Case) -> Call:
        """Forms that give the same node and values share a call, and so its answers."""
        key = case.data_key, case.form.defaults, case.form.absent
        if key not in self._calls:
            self._calls[key] = Call.of(case)
        return self._calls[key]

    def mutants_of(self, fault: Fault) -> Iterator[Mutant]:
        shows = cache(partial(_shows, fault))
        wakes = cache(lambda call: any(_wakes(probe, fault, call) for probe in fault.probes))
        killed: set[Scope] = set()
        killers: dict[Template, Case] = {}
        for case, scopes, call in self._cases:
            if not killed.issuperset(scopes) and shows(call):
                killed.update(scopes)
                killers.setdefault(case.template, case)

        def evidence_in(scope: Scope) -> str:
            if scope is None and fault.presumed_to_matter:
                return "the schema declares it"
            for killer in killers.values():
                if scope and (case := moved(killer, scope)) and shows(self._call(case)):
                    return case.id
            recipes = list(self._by_scope[scope].values())
            for case in recipes[:: max(1, len(recipes) // RECIPES_TRIED)]:
                if wakes(self._call(case)):
                    return f"a probe of {case.id}"
            return ""

        for scope in self._by_scope if fault.is_scoped else [None]:
            evidence = "" if scope in killed else evidence_in(scope)
            fate = "killed" if scope in killed else "survived" if evidence else "dormant"
            yield Mutant(self._op, fault.rule, fault.name, "=".join(scope or ()), fate, evidence)


def _row_of(case: Case) -> dict[str, str]:
    is_plain = case.form.opset == plain_opset(case.op)
    return {**case.params, "opset": PLAIN_OPSET if is_plain else OTHER_OPSET}


def _scopes_of(case: Case) -> list[Scope]:
    """Everywhere; the type of each parameter that has a choice; each axis of the form."""
    axes = [param for param, allowed in case.op.type_params.items() if len(allowed) > 1]
    axes += [*FORM_AXES, "opset"] if len(case.op.opsets) > 1 else FORM_AXES
    row = dict.fromkeys(case.op.type_params, "none") | _row_of(case)  # for an absent operand
    return [None, *((axis, row[axis]) for axis in axes if axis in row)]


def moved(case: Case, scope: tuple[str, str]) -> Case | None:
    """The same recipe and types but for `scope`, in any form that makes it a legal case."""
    if isinstance(case, Varied):
        return _moved_variation(case, scope)
    axis, value = scope
    space = space_of(case.template, {})
    if value not in space.axes.get(axis, ()):
        return None
    free = [it for it in (*FORM_AXES, "opset") if it in space.axes and it != axis]
    for row in space.product({**case.params, axis: value}, free):
        for opset in allowed_opsets(case.template, row):
            candidate = Case(case.template, case.generator, {**row, "opset": str(opset)})
            if _row_of(candidate) == row:
                return candidate
    return None


def _moved_variation(case: Varied, scope: tuple[str, str]) -> Case | None:
    original = moved(case.original, scope)
    if original is None:
        return None
    varied = Varied(original, case.variation, case.choice)
    try:
        varied.trial()
    except Inapplicable:
        return None
    return varied


def _wakes(probe: Probe, fault: Fault, call: Call) -> bool:
    """Whether the probe makes a valid node that shows the fault."""
    probed = probe(call)
    if probed is None:
        return False
    try:
        _ = probed.expected
    except Exception:  # the reference refuses the node
        return False
    # The checker has faults of its own, so it has a say only if it accepts the original.
    return _shows(fault, probed) and (probed.passes_checker() or not call.passes_checker())


def _shows(fault: Fault, call: Call) -> bool:
    """Whether a backend with this fault would fail the call."""
    try:
        results = fault.run(call)
    except Failed:
        return True
    if results is None:
        return False
    actual = [to_plain(result) for result in results]
    if compare(call.outputs, call.expected, actual) is None:
        return False
    if not fault.coarse:
        return True
    loose = [with_tolerance(it, _COARSE) for it in call.right]
    return compare(call.outputs, loose, actual) is not None
