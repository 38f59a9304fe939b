"""Fewer cases for a version that is much like another, and mostly shares its kernel."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence
from itertools import combinations, product

from onnx_conformance.generators.planning.case import Case
from onnx_conformance.generators.planning.spaces import plain_opset
from onnx_conformance.graphs.forms import FORM_AXES


def thinned(cases: Sequence[Case], *, required: int) -> list[Case]:
    """The first `required`, and enough others that a recipe's parameters meet each type and form.

    What goes is the pairs of a type and a form, of two forms and of two parameters; and all but
    one case of each recipe that is not scored.
    """
    pairs = {case: _pairs_in(case) for case in cases}
    needed = {case for case in cases[:required] if case.kind == "valid"}
    met = {pair for case in needed for pair in pairs[case]}
    needed.update({case.template: case for case in reversed(cases[:required])}.values())
    # Those that bring much come first, and make most of those that bring little needless.
    for least in (6, 4, 3, 2, 1):
        for case in cases[required:]:
            if len(pairs[case] - met) >= least:
                needed.add(case)
                met |= pairs[case]
    return [case for case in cases if case in needed]


def _pairs_in(case: Case) -> set[Hashable]:
    own: Collection[Hashable] = case.template.params.items() or [None]
    forms: list[Hashable] = [(axis, case.params.get(axis)) for axis in FORM_AXES]
    forms.append(case.form.opset == plain_opset(case.op))
    types = case.types.items()
    return {*product(own, [*types, *forms]), *combinations(types, 2), case.form.opset}
