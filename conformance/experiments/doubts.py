"""Takes a second look at the traits whose change has cured a failure.

A change may only have hidden the fault, by leaving it nothing to show in.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from onnx_conformance.experiments.bench import Bench, Outcome
from onnx_conformance.experiments.implications import is_about_the_node, without_the_implied
from onnx_conformance.experiments.search import Search
from onnx_conformance.experiments.specimen import Specimen
from onnx_conformance.experiments.traits import traits_like, traits_of
from onnx_conformance.experiments.traits.resizing import resized
from onnx_conformance.experiments.traits.trait import Input, Trait, all_inputs, with_the_same_answer
from onnx_conformance.ir.types import BY_DTYPE
from onnx_conformance.ir.values import Array
from onnx_conformance.reference.bounds.answers import value_of
from onnx_conformance.results.causes import GIVEN, Term

# In a longer chain, the attributes and shapes that cannot change are what a rewrite looks for.
_SHORT_CHAIN = 3
_AXES_GROWN = 3
_LONG_AXIS = 35
_OTHER_FLOATS = ("float16", "bfloat16", "float64")
_FEW_ELEMENTS = 1024
_GIVEN_KINDS = ("attribute", "input")
# What a rewrite may take an operand for, without a look at it.
_USUAL_NUMBERS = (2, 1, 0.5)


def confirmed_terms(bench: Bench, search: Search) -> list[Term]:
    """The search's terms, less those that a further experiment clears. Raises Exhausted."""
    if len(search.specimen.nodes) > _SHORT_CHAIN:
        exact = [
            it.term for it in search.cures if is_about_the_node(it.term) and not it.is_reduction
        ]
        terms = [it for it in search.named_terms if not it.is_weak and it not in exact]
        terms = [it for it in terms if it.value != "a large value"]
        taken = list(_taken_as_equal(bench, search.specimen))
        return [*terms, *(taken or _assumed(bench, search.specimen))]
    size = [it for it in search.untested_terms if it.value == "long"]
    terms = _without_any_constant(bench, search.specimen, _not_cleared(bench, search, size))
    about_the_node = list(filter(is_about_the_node, without_the_implied(terms)))
    if not about_the_node:
        terms += search.unchangeable_terms
    if all(it.is_weak for it in about_the_node) and not _has_size(terms):
        terms += size[:1]
    # Only a wrong value is likely to come of a modest size that no experiment has changed.
    if size and _has_size(terms) and not bench.is_about_values and _is_small(search.specimen):
        terms = [it for it in terms if it not in size]
        if not any(map(is_about_the_node, terms)):
            inputs = (it for it in traits_of(search.specimen, "input") if it.term.value == GIVEN)
            terms += [it.term for it in inputs if search.effect(it) is not Outcome.ALIKE][:1]
    if not bench.is_about_an_answer:  # another fault may lie behind an error, and hide its cure
        terms += [it for it in search.untested_terms if _is_a_second_float_type(it)]
    return list(dict.fromkeys(terms))


def _without_any_constant(bench: Bench, specimen: Specimen, terms: list[Term]) -> list[Term]:
    """A way of storing constants needs one. Which input that is may not matter."""
    if not any(it.kind == "writing" and it.value in ("typed", "nodes") for it in terms):
        return terms
    tensors = [it for it in specimen.operands.values() if isinstance(it.value, np.ndarray)]
    swapped = specimen
    for operand in tensors:
        swapped = swapped.with_operand(replace(operand, is_parameter=not operand.is_parameter))
    if specimen.further_runs or bench.outcome(swapped) is not Outcome.ALIKE:
        return terms
    return [it for it in terms if (it.kind, it.value) != ("origin", "constant")]


def _is_a_second_float_type(term: Term) -> bool:
    return term.kind == "type" and term.subject != "" and term.value in _OTHER_FLOATS


def _not_cleared(bench: Bench, search: Search, untested_size: Sequence[Term]) -> list[Term]:
    terms = list(search.named_terms)
    named = (*search.cures, *search.vague_cures)
    doubted = [it for it in named if it.term in terms and is_about_the_node(it.term)]
    doubted.sort(key=lambda it: (not it.term.is_weak, it.is_reduction))
    for trait in doubted:  # which grows
        cured = [it for it in trait.changes() if bench.outcome(it) is Outcome.CURED]
        if not cured:
            continue
        others = [it for it in terms if it != trait.term]
        is_long = bench.is_about_values and _has_size(others)
        is_hidden = _makes_the_node_idle(trait, cured) or (is_long and all(map(_is_blank, cured)))
        if is_hidden or _comes_back(bench, search, trait, cured[0], [*others, *untested_size]):
            wider = (
                [] if any(map(is_about_the_node, others)) else _whatever_its_value(search, trait)
            )
            doubted += wider
            terms = [*others, *(it.term for it in wider)]
        elif silenced := _silenced(search, trait, cured):
            terms = [*others, silenced]
    return terms


def _whatever_its_value(search: Search, probe: Trait) -> list[Trait]:
    """An attribute may still be to blame, though not for having this very value."""
    if probe.is_reduction:
        return []
    given = traits_like(probe.term._replace(value=GIVEN), search.specimen)
    return [it for it in given if it.term.wording and search.effect(it) is Outcome.CURED]


def _has_size(terms: Sequence[Term]) -> bool:
    return any(it.value == "long" for it in terms)


def _is_small(specimen: Specimen) -> bool:
    values = (it for call in specimen.calls for it in (*call.read.values(), *call.made.values()))
    return all(getattr(it, "size", 0) <= _FEW_ELEMENTS for it in values)


def _makes_the_node_idle(trait: Trait, cured: Sequence[Specimen]) -> bool:
    """As `noop_with_empty_axes = 1` does. A node that hands on its input is seldom wrong."""

    def is_idle(specimen: Specimen) -> bool:
        assert specimen.trial is not None
        first = specimen.tensor(next(iter(specimen.nodes[0].input), ""))
        result = value_of((specimen.trial.expected or ())[0])
        if first is None or not isinstance(result, np.ndarray):
            return False
        return first.shape == result.shape and first.tobytes() == result.tobytes()

    term = trait.term
    defaults = (it.op.defaults for it in cured[0].calls if it.op.name == term.op)
    is_default = any(term.value == str(it.get(term.subject)) for it in defaults)
    return term.kind == "attribute" and is_default and all(map(is_idle, cured))


def _is_blank(specimen: Specimen) -> bool:
    """An element that a long loop has skipped does not show among others that are all the same."""
    assert specimen.trial is not None
    results = map(value_of, specimen.trial.expected or ())
    return all(
        isinstance(it, np.ndarray) and it.size > 1 and (it == it.flat[0]).all() for it in results
    )


def _comes_back(
    bench: Bench, search: Search, trait: Trait, cured: Specimen, others: Sequence[Term]
) -> bool:
    """Whether other data brings the failure back without this trait, and it needs all the rest."""
    telling = [it for it in others if it.kind == "type" or is_about_the_node(it)]
    telling = [it for it in telling if not it.is_weak and it.value != "float32"]
    if not telling or trait.term.is_telling:
        return False
    is_long = _has_size(telling)
    needed = [it for it in telling if it.value != "long"]
    first = search.with_first_data if trait.term.kind in _GIVEN_KINDS else None
    same = traits_like(trait.term, first) if first else []
    as_it_was = (it for own in same if own.place == trait.place for it in own.changes())
    return any(
        bench.outcome(other) is Outcome.ALIKE
        and (trait.term.value == "particular" or not traits_like(trait.term, other))
        and not _has_moved(trait.term, cured, other)
        and all(bench.is_cured_without(it, other) for it in needed)
        for other in chain(as_it_was, _with_other_data(cured, bench.is_about_values, is_long))
    )


def _has_moved(term: Term, cured: Specimen, other: Specimen) -> bool:
    """Whether another input has gained such values, as when a quotient is negative again."""

    def holders(specimen: Specimen) -> set[str]:
        terms = (it.term for it in traits_of(specimen, "values"))
        return {it.subject for it in terms if it.value == term.value}

    return term.kind == "values" and bool(holders(other) - holders(cured))


def _with_other_data(specimen: Specimen, has_values: bool, is_long: bool) -> Iterator[Specimen]:
    """Other values of the same kinds, and then more of them."""
    readers = (it for it in all_inputs(specimen) if not it.steers or not it.position)
    names = [it.name for it in readers if specimen.tensor(it.name) is not None]
    names = list(dict.fromkeys(names))
    if has_values:
        for of_all in (_sorted, np.flip, _with_all_digits):
            yield specimen.with_tensors(names, partial(_changed, of_all))
        for of_the_first in (np.negative, lambda it: it * 4):
            yield specimen.with_tensors(names[:1], partial(_changed, of_the_first))
    for name in names[:1]:
        shape = np.shape(specimen.tensor(name))  # type: ignore[arg-type]
        for axis in range(len(shape))[::-1][:_AXES_GROWN]:
            lengths = [2 * shape[axis] + 1]
            if is_long and shape[axis] < 12:  # the change may have moved what has to be long
                lengths += [6 * shape[axis] + 1, max(*shape, _LONG_AXIS)]
            for length in lengths:
                yield from resized(specimen, name, axis, length)


def _changed(change: Callable[[Array], Array], tensor: Array) -> Array:
    if BY_DTYPE[tensor.dtype].family not in ("float", "int"):
        return tensor
    with np.errstate(all="ignore"):
        return np.array(change(tensor)).astype(tensor.dtype)


def _sorted(tensor: Array) -> Array:
    return tensor.ravel()[np.argsort(tensor.astype(np.float64), axis=None)].reshape(tensor.shape)


def _with_all_digits(tensor: Array) -> Array:
    """Nearly halfway to the next float32, where rounding to that loses the most."""
    if tensor.dtype != np.float64:
        return tensor
    return np.asarray(tensor + 0.47 * np.spacing(tensor.astype(np.float32)).astype(np.float64))


def _silenced(search: Search, trait: Trait, cured: Sequence[Specimen]) -> Term | None:
    """An attribute or input that makes no difference once this trait is gone, and so is to blame.

    Squeeze's `axes` can only be mishandled where some other axis has length 1.
    """
    term = trait.term
    if trait.is_reduction and not (term.is_weak or term.value == "long"):
        return None

    def is_silent(suspect: Term, specimen: Specimen) -> bool:
        without = [it for own in traits_like(suspect, specimen) for it in own.changes()]
        return not without or any(with_the_same_answer(specimen, without))

    suspects = (*(it.term for it in search.cures), *search.untested_terms)
    given = (it for it in suspects if it.kind in _GIVEN_KINDS and it.value == GIVEN)
    heard = (
        it for it in given if it.subject != term.subject and not is_silent(it, search.specimen)
    )
    return next((it for it in heard if all(is_silent(it, own) for own in cured)), None)


def _assumed(bench: Bench, specimen: Specimen) -> Iterator[Term]:
    """An operand that has just one value with which the chain works, as an exponent of 2."""

    def cures(reader: Input, number: float) -> bool:
        changed = specimen.with_tensors([reader.name], lambda it: np.full_like(it, number))
        return bench.outcome(changed) is Outcome.CURED

    for reader in all_inputs(specimen):
        tensor = specimen.tensor(reader.name)
        if tensor is not None and tensor.size and tensor.dtype.kind == "f":
            numbers = [it for it in _USUAL_NUMBERS if cures(reader, it)]
            if len(numbers) == 1:
                wording = f"{reader.call.op.name}'s {{subject}} {{value}}"
                yield reader.term("values", f"other than {numbers[0]}", wording)


def _taken_as_equal(bench: Bench, specimen: Specimen) -> Iterator[Term]:
    """Parameters in which two nodes of one operator differ, where the chain works if they agree."""
    firsts: dict[tuple[str, str], Array] = {}
    agreeing, differing = specimen, []
    for reader in all_inputs(specimen):
        tensor = specimen.tensor(reader.name)
        if tensor is None or tensor.ndim or not reader.position:
            continue
        first = firsts.setdefault((reader.call.op.name, reader.formal.name), tensor)
        if first.dtype == tensor.dtype and first != tensor:
            agreeing = agreeing.with_tensors([reader.name], partial(np.full_like, fill_value=first))
            differing.append(reader)
    if differing and bench.outcome(agreeing) is Outcome.CURED:
        op = differing[0].call.op.name
        yield Term(op, "values", "parameters", "differing", f"other parameters in the second {op}")
