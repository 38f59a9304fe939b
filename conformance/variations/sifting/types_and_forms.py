"""Gives an empty tensor, a long one and hard values to each type and form that lacks them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from functools import cache, partial

from onnx_conformance.generators.planning.case import Case
from onnx_conformance.generators.planning.spaces import plain_opset
from onnx_conformance.graphs.forms import FORM_AXES
from onnx_conformance.graphs.graph import Graph, Operand
from onnx_conformance.ir.types import BY_DTYPE
from onnx_conformance.judging.trials import Trial
from onnx_conformance.variations.sifting import lapses, measures
from onnx_conformance.variations.sifting.dimensions import dimensions_of
from onnx_conformance.variations.sifting.hard_data import holds, is_decided
from onnx_conformance.variations.sifting.lengths import offer_size
from onnx_conformance.variations.sifting.sieve import Sieve, is_ordinary
from onnx_conformance.variations.sizes import spell_dimensions
from onnx_conformance.variations.values import HARD_VALUES
from onnx_conformance.variations.varied import Varied, graph_with_data

# So many recipes are tried before a type or form is left without.
_TRIES = 6
# And so many before all are, as an operator such as Size never has a long result.
_TRIES_IN_A_ROW = 40
_MOVED = 6
_LONG, _LONG_IN_EACH_AXIS = 67, 7
_OF_DATA = ("sizes", "items", "values")

Test = Callable[[Graph], bool]


def fill_every_type_and_form(sieve: Sieve) -> None:
    """This comes last, as the variations that are kept by then count too."""
    filler = _Filler(sieve)
    filler.fill(_has_empty_data, partial(filler.resize, length=0))
    for test in (
        partial(lapses.shows_in_operands, lapses.without_tail, of_data_only=True),
        partial(lapses.shows_in_results, lapses.without_tail),
    ):
        filler.fill(test, partial(filler.resize, length=_LONG))

    shows_nan = partial(lapses.shows_in_operands, lapses.nan_as_zero, of_data_only=True)
    filler.fill_with(shows_nan, "nan")
    filler.fill_with(partial(_shows_anywhere, lapses.through_a_float), "wide", "greatest")
    filler.fill_with(partial(_shows_anywhere, lapses.through_int32), "beyond_int32", "wide")
    filler.fill_with(partial(_shows_anywhere, lapses.through_float32), "fine")
    filler.fill_with(_has_ties, "halves")


def _data_of(graph: Graph) -> list[Operand]:
    return [it for it in graph.operands if not it.is_parameter]


def _can_hold(operand: Operand, holding: str) -> bool:
    """Of parameters, only lists of integers: a lone one mostly counts elements or iterations."""
    return any(
        HARD_VALUES[holding](BY_DTYPE[it.dtype])
        and (not operand.is_parameter or (BY_DTYPE[it.dtype].is_integer and it.size > 1))
        for it in measures.tensors_in([operand.value])
    )


def _has_empty_data(graph: Graph) -> bool:
    return any(not it.size for it in measures.tensors_in(it.value for it in _data_of(graph)))


def _has_ties(graph: Graph) -> bool:
    data = measures.tensors_in(it.value for it in _data_of(graph))
    return any(holds(it, "halves") for it in data)


def _shows_anywhere(lapse: lapses.Lapse, graph: Graph) -> bool:
    is_read = lapses.shows_in_operands(lapse, graph, of_data_only=False)
    return is_read or lapses.shows_in_results(lapse, graph)


def _scopes(case: Case) -> set[Hashable]:
    """Each type, each choice of the form, and whether the opset is the plain one."""
    types = dict.fromkeys(case.op.type_params, "none") | case.types
    forms = {axis: case.params[axis] for axis in FORM_AXES if axis in case.params}
    return {*types.items(), *forms.items(), case.form.opset == plain_opset(case.op)}


class _Filler:
    def __init__(self, sieve: Sieve) -> None:
        self._sieve = sieve
        self._graph_of = cache(graph_with_data)

    def fill(
        self,
        test: Test,
        offer: Callable[[Case, Test], bool],
        is_eligible: Callable[[Case], bool] = bool,
    ) -> None:
        """Until each type and form has a case that passes the test, or has been tried enough."""
        cases = list(filter(is_eligible, self._sieve.cases))
        varied = [it for it in self._sieve.kept.values() if it.variation in _OF_DATA]
        wanted = {scope for case in self._sieve.cases for scope in _scopes(case)}
        for case in (*varied, *cases):
            if wanted & _scopes(case) and test(self._graph_of(case)):
                wanted -= _scopes(case)

        moved = filter(is_eligible, self._moved_into(wanted, cases))
        candidates = {case: _scopes(case) for case in (*moved, *cases)}
        failures: Counter[Hashable] = Counter()
        failures_in_a_row = 0
        while candidates := {it: own for it, own in candidates.items() if own & wanted}:
            # The plainest of those that bring most. One that fails is followed by another recipe.
            case = max(candidates, key=lambda it: len(candidates[it] & wanted))
            lacking = candidates.pop(case) & wanted
            if not is_ordinary(case):
                continue
            if offer(case, test):
                wanted -= lacking
                failures_in_a_row = 0
            elif (failures_in_a_row := failures_in_a_row + 1) > _TRIES_IN_A_ROW:
                return
            else:
                failures.update(lacking)
                wanted -= {scope for scope in lacking if failures[scope] >= _TRIES}

    def _moved_into(self, scopes: set[Hashable], cases: list[Case]) -> Iterator[Case]:
        """All pairs may give a form to no case that has the type which the values need."""
        examples = {scope: case for case in self._sieve.cases for scope in _scopes(case)}
        for scope in sorted(scopes, key=str):
            axis = scope[0] if isinstance(scope, tuple) else "opset"
            # Constants have static shapes, and only they have an encoding.
            axes = ("operands", "dims", "encoding") if axis in FORM_AXES else ()
            params = {it: examples[scope].params.get(it, "") for it in (axis, *axes)}
            changed = (self._sieve.changed(case, **params) for case in cases[:_MOVED])
            yield from filter(None, changed)

    def fill_with(self, test: Test, *holdings: str) -> None:
        """The first of these kinds of values that passes the test."""

        def holders(case: Case) -> Iterator[str]:
            for operand in sorted(self._graph_of(case).operands, key=lambda it: it.is_parameter):
                if _can_hold(operand, holdings[0]):
                    yield operand.name

        def tells(case: Varied, trial: Trial) -> bool:
            return is_decided(case, trial) and test(graph_with_data(case))

        def offer(case: Case, _: Test) -> bool:
            return any(
                self._sieve.offer(case, "values", tells, operand=name, holding=holding)
                for holding in holdings
                for name in holders(case)
            )

        self.fill(test, offer, lambda case: any(holders(case)))

    def resize(self, case: Case, test: Test, length: int) -> bool:
        def passes(varied: Varied, _: Trial) -> bool:
            return test(graph_with_data(varied))

        fed = {it.name for it in _data_of(self._graph_of(case))}
        dimensions = [it for it in dimensions_of(case) if it[0][0][0] in fed]
        # A backend may well refuse an empty axis to work along, and take an empty batch.
        for axes, usual in dimensions if length else dimensions[::-1]:
            if offer_size(self._sieve, case, spell_dimensions([axes]), usual, length, passes):
                return True
        if length and len(dimensions) > 1:
            together = spell_dimensions([axes for axes, _ in dimensions[:2]])
            if offer_size(self._sieve, case, together, 1, _LONG_IN_EACH_AXIS, passes):
                return True
        return any(
            self._sieve.offer(case, "items", passes, resized_axis=end, extent=length)
            for end in (("last", "first") if length else ("first", "last"))
        )
