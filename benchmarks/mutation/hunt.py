"""Finds which of one operator version's mutants the `standard` profile kills.

A mutant is a fault in a scope: everywhere, in one type, or in one form. One that `standard` does not
kill counts as a survivor if there is evidence that it can change an answer: a recipe that kills it
in another scope does so here too, or a probe wakes it.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice

import numpy as np

from onnx_conformance.compare import compare
from onnx_conformance.folders import Tolerance, with_tolerance
from onnx_conformance.generators.case import Case
from onnx_conformance.generators.forms import FORM_AXES
from onnx_conformance.generators.spaces import space_of
from onnx_conformance.ir import schemas
from onnx_conformance.ir.values import to_plain
from onnx_conformance.reference.answers import Answer, value_of
from onnx_conformance.selection import Selection

from .calls import Call
from .faults import Fault, faults_of

Scope = tuple[str, str] | None
RECIPES_TRIED = 12
_COARSE = Tolerance(rtol=0.25, atol=0.25)


@dataclass(frozen=True)
class Mutant:
    op: str
    rule: str
    fault: str
    scope: str
    fate: str  # "killed", "survived" or "harmless"
    evidence: str = ""  # for a survivor, what shows that it can change an answer

    @property
    def name(self) -> str:
        return f"{self.op}/{self.fault}" + (f":{self.scope}" if self.scope else "")


def hunt(name: str, version: int) -> list[Mutant]:
    op = schemas.at_opset(name, version)
    cases = [case for case in Selection().cases_of(op) if case.kind == "valid"]
    hunter = _Hunter(cases)
    with np.errstate(all="ignore"):
        return [mutant for fault in faults_of(op) for mutant in hunter.mutants_of(fault)]


class _Hunter:
    def __init__(self, cases: Sequence[Case]) -> None:
        self._cases = cases
        self._scopes = [_scopes_of(case) for case in cases]
        self._solved = cache(lambda index: _solve(Call.of(cases[index])))

    def mutants_of(self, fault: Fault) -> Iterator[Mutant]:
        killed: set[Scope] = set()
        killers = []
        for index, scopes in enumerate(self._scopes):
            if not killed.issuperset(scopes) and _shows(fault, *self._solved(index)):
                killed.update(scopes)
                killers.append(self._cases[index])
        op = str(self._cases[0].op)
        for scope in dict.fromkeys(scope for scopes in self._scopes for scope in scopes):
            mutant = Mutant(op, fault.rule, fault.name, "=".join(scope or ()), "killed")
            if scope not in killed:
                evidence = self._evidence(fault, scope, killers)
                mutant = replace(
                    mutant, fate="survived" if evidence else "harmless", evidence=evidence
                )
            yield mutant

    def _evidence(self, fault: Fault, scope: Scope, killers: list[Case]) -> str:
        if scope is None and fault.presumed_to_matter:
            return "the schema declares it"
        for killer in _one_for_each_recipe(killers) if scope else ():
            if (
                scope
                and (moved := _moved(killer, scope))
                and _shows(fault, *_solve(Call.of(moved)))
            ):
                return moved.id
        inside = [case for case, its in zip(self._cases, self._scopes, strict=True) if scope in its]
        for case in _one_for_each_recipe(inside) if fault.probe else ():
            try:
                probed = fault.probe(Call.of(case)) if fault.probe else None
                solved = None if probed is None else _solve(probed)
            except Exception:  # the probe made the node invalid
                continue
            if solved and _shows(fault, *solved):
                return f"a probe of {case.id}"
        return ""


def _scopes_of(case: Case) -> list[Scope]:
    """Everywhere; the type of the first parameter that has a choice; each axis of the form."""
    typed = [param for param, allowed in case.op.type_params.items() if len(allowed) > 1][:1]
    return [None, *((it, case.params[it]) for it in (*typed, *FORM_AXES) if it in case.params)]


def _one_for_each_recipe(cases: Iterable[Case]) -> Iterable[Case]:
    return islice({case.template: case for case in cases}.values(), RECIPES_TRIED)


def _moved(case: Case, scope: tuple[str, str]) -> Case | None:
    """The same recipe in another type or form, if it can take that."""
    axis, value = scope
    if value not in space_of(case.template, {}).axes.get(axis, ()):
        return None
    return Case(case.template, case.generator, {**case.params, axis: value})


def _solve(call: Call) -> tuple[Call, list[Answer]]:
    return call, call.answers()


def _shows(fault: Fault, call: Call, expected: Sequence[Answer]) -> bool:
    """Whether a backend with this fault would fail the call."""
    right = [value_of(answer) for answer in expected]
    try:
        results = fault.run(call, right)
    except Exception:
        return True
    if results is None:
        return False
    actual = [to_plain(result) for result in results]
    if compare(call.outputs, expected, actual) is None:
        return False
    if not fault.coarse:
        return True
    return compare(call.outputs, [with_tolerance(it, _COARSE) for it in right], actual) is not None
