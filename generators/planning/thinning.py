"""Fewer cases for a version that is much like another, and mostly shares its kernel."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence
from itertools import combinations, product

from onnx_conformance.generators.planning.case import Case
from onnx_conformance.generators.planning.spaces import plain_opset
from onnx_conformance.generators.recipes.recipe import Fill
from onnx_conformance.generators.recipes.registry import repeats_its_stand_in
from onnx_conformance.graphs.forms import FORM_AXES
from onnx_conformance.ir.schemas import PATTERN_DOMAIN

_OF_THE_FORM = (*FORM_AXES, "opset")


def thinned(cases: Sequence[Case], *, leading: int) -> list[Case]:
    """The `leading` ones, and enough others that a recipe's parameters meet each type and form.

    What goes is the pairs of a type and a form and of two forms, and all but one case of each
    recipe that is not scored. Where another version has the very same text, it stands for the
    leading cases too, but for those that their recipe asks for.
    """
    if not cases:
        return []
    op, firsts = cases[0].op, {case.template: case for case in reversed(cases[:leading])}.values()
    if op.domain != PATTERN_DOMAIN and repeats_its_stand_in(op):
        needed = {cases[0], *(case for case in firsts if case.kind != "valid")}
        needed.update(case for case in cases[:leading] if _is_asked_for(case))
    else:
        needed = {*firsts, *(case for case in cases[:leading] if case.kind == "valid")}

    pairs = {case: _pairs_in(case) for case in cases if case.kind == "valid"}
    met = {pair for case in needed for pair in pairs.get(case, ())}
    # Those that bring much come first, and make most of those that bring little needless.
    for least in (12, 8, 6, 4, 3, 2, 1):
        for case, own in pairs.items():
            if len(own - met) >= least:
                needed.add(case)
                met |= own
    return [case for case in cases if case in needed]


def _is_asked_for(case: Case) -> bool:
    """Its recipe asks for every form, or its values are made for its type."""
    fills = [it for it in case.template.slots if isinstance(it.source, Fill)]
    is_telling = any(case.types.get(it.type) in it.source.telling for it in fills)
    return is_telling or (case.template.recipe.every_form and case.kind == "valid")


def _pairs_in(case: Case) -> set[Hashable]:
    own: Collection[Hashable] = case.template.params.items() or [None]
    forms: list[Hashable] = [(axis, case.params.get(axis)) for axis in FORM_AXES]
    forms.append(case.form.opset == plain_opset(case.op))
    types = case.types.items()
    pairs = {*product(own, [*types, *forms]), *combinations(types, 2), case.form.opset}
    # With those that the recipe leaves out, as an absent input has a path of its own.
    named = sorted(it for it in case.params.items() if it[0] not in (*case.types, *_OF_THE_FORM))
    return pairs | {*named, *combinations(named, 2)}
