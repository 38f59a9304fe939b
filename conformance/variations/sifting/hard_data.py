"""Gives hard values, an empty tensor and a long one to each type and form that lacks them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator

import numpy as np

from onnx_conformance.generators.planning.case import Case
from onnx_conformance.generators.planning.spaces import plain_opset
from onnx_conformance.graphs.forms import FORM_AXES
from onnx_conformance.graphs.graph import Graph, Operand
from onnx_conformance.ir.types import BY_DTYPE
from onnx_conformance.ir.values import Array, type_of
from onnx_conformance.judging.trials import Trial
from onnx_conformance.reference.bounds.numerics import is_float
from onnx_conformance.variations.draft import original_of
from onnx_conformance.variations.sifting import measures
from onnx_conformance.variations.sifting.dimensions import dimensions_of
from onnx_conformance.variations.sifting.lengths import offer_size
from onnx_conformance.variations.sifting.sieve import Sieve, is_ordinary
from onnx_conformance.variations.sizes import spell_dimensions
from onnx_conformance.variations.values import HARD_VALUES
from onnx_conformance.variations.varied import Varied

# So many recipes are tried before a type or form is left without.
_TRIES = 12
_LONG = 67
_VECTOR = 8


@np.errstate(all="ignore")
def holds(tensor: Array, holding: str) -> bool:
    """Whether it has such values already."""
    element = BY_DTYPE[tensor.dtype]
    hard = np.array(HARD_VALUES[holding](element), tensor.dtype)
    if holding == "nan":
        return bool(hard.size) and bool(np.isnan(tensor).any())
    if holding in ("wide", "beyond_int32"):
        return bool(hard.size) and bool((tensor >= hard[0]).any())
    if holding == "subnormals" and hard.size:
        sizes = np.abs(tensor.astype(np.float64))
        return bool(((sizes > 0) & (sizes < float(element.finfo.smallest_normal))).any())
    if holding == "zeros" and is_float(tensor):
        return bool((np.signbit(tensor.astype(np.float64)) & (tensor == 0)).any())
    return any((tensor == it).any() for it in hard)


def _is_decided(case: Varied, trial: Trial) -> bool:
    """The values change the results, and leave them a bound that means something."""
    before = measures.tensors_in(original_of(case.original).results)
    after = measures.tensors_in(trial.expected or ())
    has_changed = [it.tolist() for it in before] != [it.tolist() for it in after]
    return (
        has_changed
        and not _may_overflow(case, trial)
        and measures.looseness(trial.expected or ()) < 1e5
    )


def _may_overflow(case: Varied, trial: Trial) -> bool:
    """A float's limit that is summed or squared may overflow on the way, in a right kernel too."""
    operand = measures.tensors_in([original_of(case.original).graph.values[case.choice["operand"]]])
    if case.choice["holding"] not in ("greatest", "least") or not any(map(is_float, operand)):
        return False
    before = measures.tensors_in(original_of(case.original).results)
    after = measures.tensors_in(trial.all_expected)
    is_elementwise = [it.shape for it in (*before, *after)] == [operand[0].shape] * 2 and (
        np.count_nonzero(before[0] != after[0]) == 1
    )
    return not is_elementwise and measures.is_rounded(trial.all_expected)


def _scopes(case: Case) -> set[Hashable]:
    """Each type, each choice of the form, and whether the opset is the plain one."""
    types = dict.fromkeys(case.op.type_params, "none") | case.types
    forms = {axis: case.params[axis] for axis in FORM_AXES if axis in case.params}
    return {*types.items(), *forms.items(), case.form.opset == plain_opset(case.op)}


def _fill_scopes(
    cases: list[Case], has: Callable[[Case], bool], offer: Callable[[Case], bool]
) -> None:
    met = {scope for case in cases if has(case) for scope in _scopes(case)}
    candidates = {case: _scopes(case) for case in cases if _scopes(case) - met}
    failures: dict[Hashable, int] = {}
    while candidates:
        # The plainest of those that bring most. One that fails is followed by another recipe.
        case = max(candidates, key=lambda it: len(candidates[it] - met))
        lacking = candidates.pop(case) - met
        if lacking and is_ordinary(case):
            if offer(case):
                met |= lacking
                continue
            for scope in lacking:
                failures[scope] = failures.get(scope, 0) + 1
            met |= {scope for scope in lacking if failures[scope] >= _TRIES}
        candidates = {it: scopes for it, scopes in candidates.items() if scopes - met}


def _data_of(graph: Graph) -> list[Operand]:
    return [it for it in graph.operands if not it.is_parameter]


def _is_long(tensors: Iterable[Array]) -> bool:
    return any(it.size >= 4 * _VECTOR and it.size % _VECTOR for it in tensors)


def fill_every_type_and_form(sieve: Sieve) -> None:
    graphs = {case: case.graph() for case in sieve.cases}
    data = {
        case: measures.tensors_in(it.value for it in _data_of(graph))
        for case, graph in graphs.items()
    }

    def resize(case: Case, length: int) -> bool:
        fed = {it.name for it in _data_of(graphs[case])}
        dimensions = [it for it in dimensions_of(case) if it[0][0][0] in fed]
        # A backend may well refuse an empty axis to work along, and take an empty batch.
        for axes, usual in dimensions if length else dimensions[::-1]:
            if offer_size(sieve, case, spell_dimensions([axes]), usual, length):
                return True
        ends = ("last", "first") if length else ("first", "last")
        return any(sieve.offer(case, "items", resized_axis=it, extent=length) for it in ends)

    _fill_scopes(
        sieve.cases,
        lambda case: any(not it.size for it in data[case]),
        lambda case: resize(case, 0),
    )
    _fill_scopes(sieve.cases, lambda case: _is_long(data[case]), lambda case: resize(case, _LONG))
    for holding in ("nan", "wide", "halves"):
        _fill_scopes_with(sieve, holding, graphs, data)


def _fill_scopes_with(
    sieve: Sieve, holding: str, graphs: dict[Case, Graph], data: dict[Case, list[Array]]
) -> None:
    def offer(case: Case) -> bool:
        names = (it.name for it in _data_of(graphs[case]))
        return any(
            sieve.offer(case, "values", _is_decided, operand=it, holding=holding) for it in names
        )

    def can_hold(case: Case) -> bool:
        return any(HARD_VALUES[holding](BY_DTYPE[it.dtype]) for it in data[case])

    def has(case: Case) -> bool:
        """A NaN or a wide number says nothing if the operator passes over it."""
        if not any(holds(it, holding) for it in data[case]):
            return False
        results = measures.tensors_in(original_of(case).results)
        could_hold = [it for it in results if HARD_VALUES[holding](BY_DTYPE[it.dtype])]
        return holding == "halves" or not could_hold or any(holds(it, holding) for it in could_hold)

    _fill_scopes([case for case in sieve.cases if can_hold(case)], has, offer)


def fill_every_operand(sieve: Sieve) -> None:
    """Each operand meets each of its types' hard values."""
    cases: dict[tuple[str, str], list[Case]] = {}
    met: set[tuple[str, str, str]] = set()
    for case in sieve.cases:
        for name, type_name, tensors in _operands(case):
            cases.setdefault((name, type_name), []).append(case)
            met.update(
                (name, type_name, it)
                for it in HARD_VALUES
                if any(holds(tensor, it) for tensor in tensors)
            )
    for (name, type_name), own in cases.items():
        recipes = {case.template: case for case in reversed(own)}.values()
        originals = [it for it in own if it in recipes and is_ordinary(it)][:4]
        for holding in (it for it in HARD_VALUES if (name, type_name, it) not in met):
            any(
                sieve.offer(it, "values", _is_decided, operand=name, holding=holding)
                for it in originals
            )


def _operands(case: Case) -> Iterator[tuple[str, str, list[Array]]]:
    """Of many like inputs, the first two stand for all."""
    for slot, operand in zip(case.template.slots, case.draw().operands, strict=True):
        is_further = slot.position is not None and slot.position > len(case.op.inputs)
        if not is_further:
            yield operand.name, type_of(operand.value), measures.tensors_in([operand.value])
