"""Fewer cases for a version that is much like another, and mostly shares its kernel."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence
from itertools import combinations, product

from onnx_conformance.generators.planning.case import Case
from onnx_conformance.generators.planning.spaces import plain_opset
from onnx_conformance.generators.recipes.registry import repeats_its_stand_in, stand_in_for
from onnx_conformance.graphs.forms import FORM_AXES
from onnx_conformance.ir.schemas import PATTERN_DOMAIN


def thinned(cases: Sequence[Case], *, leading: int) -> list[Case]:
    """The `leading` ones, and enough others that a recipe's parameters meet each type and form.

    What goes is the pairs of a type and a form, of two forms and of two parameters; and all but
    one case of each recipe that is not scored. Where another version has the very same text, it
    stands for the leading cases too, and for the pairs of its own types.
    """
    if not cases:
        return []
    op, firsts = cases[0].op, {case.template: case for case in reversed(cases[:leading])}.values()
    known_types: set[tuple[str, str]] = set()
    if op.domain != PATTERN_DOMAIN and repeats_its_stand_in(op):
        needed = {cases[0], *(case for case in firsts if case.kind != "valid")}
        allowed = stand_in_for(op).type_params
        known_types = {(param, name) for param, names in allowed.items() for name in names}
    else:
        needed = {*firsts, *(case for case in cases[:leading] if case.kind == "valid")}

    pairs = {case: _pairs_in(case, known_types) for case in cases if case.kind == "valid"}
    met = {pair for case in needed for pair in pairs.get(case, ())}
    # Those that bring much come first, and make most of those that bring little needless.
    for least in (12, 8, 6, 4, 3, 2, 1):
        for case, own in pairs.items():
            if len(own - met) >= least:
                needed.add(case)
                met |= own
    return [case for case in cases if case in needed]


def _pairs_in(case: Case, known_types: set[tuple[str, str]]) -> set[Hashable]:
    own: Collection[Hashable] = case.template.params.items() or [None]
    forms: list[Hashable] = [(axis, case.params.get(axis)) for axis in FORM_AXES]
    forms.append(case.form.opset == plain_opset(case.op))
    types = case.types.items()
    of_types = (pair for pair in combinations(types, 2) if not known_types.issuperset(pair))
    return {*product(own, [*types, *forms]), *of_types, case.form.opset}
