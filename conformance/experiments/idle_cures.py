"""Clears the traits whose cures prove nothing, as the fault had no way to show after the change.

`saturate = 0` can only be seen to be ignored on large values. That makes them no cause.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from onnx_conformance.experiments.bench import Bench, Outcome
from onnx_conformance.experiments.implications import is_about_the_node
from onnx_conformance.experiments.resemblances import Narrowing, ignored_by, narrowing_of
from onnx_conformance.experiments.specimen import Specimen
from onnx_conformance.experiments.traits import traits_like, traits_of
from onnx_conformance.experiments.traits.shapes import is_large
from onnx_conformance.experiments.traits.trait import all_inputs, with_the_same_answer
from onnx_conformance.experiments.traits.values import repeats_in
from onnx_conformance.ir.values import Array
from onnx_conformance.judging.compare import compare
from onnx_conformance.reference.bounds.answers import value_of
from onnx_conformance.reference.bounds.numerics import is_float
from onnx_conformance.results.causes import Term

# Whether a supposed fault would have been seen in a model.
_Shows = Callable[[Specimen], bool]
_TIES = ("a tie", "a half-integer")


def without_idle_cures(bench: Bench, specimen: Specimen, terms: Sequence[Term]) -> list[Term]:
    """Only of a wrong answer, as an error or a crash needs nothing to show in."""
    if not bench.is_about_an_answer or len(specimen.all_nodes) > 1:
        return list(terms)
    idle = set()
    for shows, doubted in _suppositions(bench, specimen, terms):
        for term in filter(is_about_the_node, doubted) if shows(specimen) else ():
            changes = (it for trait in traits_like(term, specimen) for it in trait.changes())
            cured = [it for it in changes if bench.outcome(it) is Outcome.CURED]
            # A backend that heeds what should make no difference is at fault for that.
            is_heeded = any(with_the_same_answer(specimen, cured))
            is_data = term.kind in ("values", "shape")
            if not any(map(shows, cured)) and (is_data or not is_heeded):
                idle.add(term)
    return [it for it in terms if it not in idle]


def _suppositions(
    bench: Bench, specimen: Specimen, terms: Sequence[Term]
) -> Iterator[tuple[_Shows, list[Term]]]:
    """What the fault may be, and the terms that it might explain away."""
    assert specimen.trial is not None
    examination = bench.examiner.examine(bench.adjust(specimen.trial))
    of_data = [it for it in terms if it.kind in ("values", "shape")]
    if ignored := ignored_by(specimen, examination, terms):
        others = [it for it in terms if it.subject != ignored]
        yield partial(_needs, ignored), others
    elif narrowing := narrowing_of(specimen, examination):
        others = [it for it in terms if not (it.needs_digits or it.is_far_from_1)]
        yield partial(_suffers_from, narrowing), others
    elif any(it.value == "NaN" for it in terms):
        yield _heeds_nan, [it for it in of_data if it.value not in ("NaN", "infinity")]
    elif any(it.value in _TIES for it in terms):
        yield _heeds_ties, [it for it in of_data if it.value not in (*_TIES, "infinity", "empty")]
    elif any(it.value == "long" for it in terms):
        yield _has_a_large_output, [it for it in terms if it.kind in ("attribute", "output")]


def _needs(subject: str, specimen: Specimen) -> bool:
    """Whether the answer would be another without this attribute or input."""
    traits = (it for kind in ("attribute", "input") for it in traits_of(specimen, kind))
    own = (it for it in traits if it.term.subject == subject and it.is_reduction)
    without = [it for trait in own for it in trait.changes() if it.trial is not None]
    return len(list(with_the_same_answer(specimen, without))) < len(without)


def _suffers_from(narrowing: Narrowing, specimen: Specimen) -> bool:
    results = narrowing.results_of(specimen)
    right = (specimen.trial and specimen.trial.expected) or ()
    return results is None or compare(specimen.outputs, right, results) is not None


def _heeds_nan(specimen: Specimen) -> bool:
    def replaced(number: float, tensor: Array) -> Array:
        return np.where(np.isnan(tensor), number, tensor).astype(tensor.dtype)

    return any(_heeds(partial(replaced, it), specimen) for it in (0, 1, -1))


def _heeds_ties(specimen: Specimen) -> bool:
    def broken(tensor: Array) -> Array:
        is_tied = repeats_in(tensor) | (np.abs(tensor.astype(np.float64)) % 1 == 0.5)
        return np.where(is_tied, np.nextafter(tensor, np.full_like(tensor, np.inf)), tensor)

    floats = [it for it in all_inputs(specimen) if any(map(is_float, it.tensors))]
    return not floats or _heeds(broken, specimen)


@np.errstate(all="ignore")
def _heeds(change: Callable[[Array], Array], specimen: Specimen) -> bool:
    """Whether the answer would be another after this change of each float input."""
    changed = specimen.with_tensors(
        specimen.operands, lambda it: change(it) if is_float(it) else it
    )
    return not any(with_the_same_answer(specimen, [changed]))


def _has_a_large_output(specimen: Specimen) -> bool:
    results = map(value_of, (specimen.trial and specimen.trial.expected) or ())
    return any(not isinstance(it, np.ndarray) or is_large(it) for it in results)
