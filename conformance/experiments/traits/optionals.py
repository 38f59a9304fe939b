"""Which of its optional inputs and outputs a node has, and how many of a variadic one."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from onnx import NodeProto

from onnx_conformance.experiments.specimen import Specimen
from onnx_conformance.experiments.traits.trait import (
    Naming,
    Trait,
    first_valid,
    inputs_of,
    one,
    with_the_same_answer,
)
from onnx_conformance.graphs.graph import Operand
from onnx_conformance.ir.types import ELEMENTS
from onnx_conformance.ir.values import type_of
from onnx_conformance.reference.engine.tracing import Call
from onnx_conformance.results.causes import GIVEN, Term

_ROLES = ("input", "output")
# Of a variadic list, so many are each left out in turn.
_MOST_DROPPED = 4


def traits(specimen: Specimen) -> Iterator[Trait]:
    for call in specimen.calls:
        for role in _ROLES:
            yield from _of_role(specimen, call, role)


def _of_role(specimen: Specimen, call: Call, role: str) -> Iterator[Trait]:
    names, formals = getattr(call.node, role)[:], getattr(call.op, f"{role}s")
    term = partial(Term, call.op.name, role)
    named = "{subject}" if role == "input" else "the output {subject}"

    def listing(changed: list[str]) -> Specimen:
        edited = specimen.edited(partial(_set_names, role, changed), call)
        gone = set(names) - set(changed) if role == "output" else set()
        return edited.but(outputs=[it for it in specimen.outputs if it not in gone]).tidied()

    short = _trimmed(names)
    if len(short) < len(names):
        last = formals[min(len(short), len(formals) - 1)].name
        yield Trait(term("", "empty name", f'"" in place of {last}'), one(listing, short))
    elif any(it.optional for it in formals[len(names) :]):
        padded = names + ["" for it in formals[len(names) :] if it.optional]
        wording = f"an optional {role} left off the list"
        yield Trait(term("", "left off", wording), one(listing, padded), is_reduction=False)

    for position, formal in reversed(list(enumerate(formals))):
        is_given = any(names[position : position + 1])
        if formal.variadic and len(names) > position + 1:
            count = len(names) - position
            places = [len(names) - 1, *range(position, len(names) - 1)][:_MOST_DROPPED]
            fewer = [names[:at] + names[at + 1 :] for at in places]
            halves = [names[: position + count // 2]] * (count > 3)
            counted = term(formal.name, "several", f"{count} or more {role}s")
            yield Trait(
                counted, partial(map, listing, halves + fewer), naming=Naming.only_if(count > 2)
            )
        elif formal.optional and is_given:
            without = [*names[:position], "", *names[position + 1 :]]
            without = _trimmed(without) if short == names else without
            # Some come only together, as a past key and a past value do.
            changes = partial(_first_valid_of, listing, [without, _trimmed(names[:position])])
            if formal.name == "sizes":
                changes = partial(_with_scales_for_sizes, specimen, call)
            yield Trait(term(formal.name, GIVEN, f"{named} given"), changes)
        elif formal.optional and role == "input" and not call.is_nested:
            changes = partial(_with_a_neutral_input, specimen, call, position)
            yield Trait(term(formal.name, "omitted", "no {subject}"), changes, is_reduction=False)


def _first_valid_of(
    listing: Callable[[list[str]], Specimen], lists: list[list[str]]
) -> list[Specimen]:
    return first_valid(map(listing, lists))


def _with_scales_for_sizes(specimen: Specimen, call: Call) -> list[Specimen]:
    """Resize needs one or the other."""
    data, result = call.read[call.node.input[0]], call.made[call.node.output[0]]
    if call.is_nested or not np.size(data):  # type: ignore[arg-type]
        return []
    ratios = np.divide(np.shape(result), np.shape(data), dtype=np.float32)  # type: ignore[arg-type]
    axes = next((it.ints[:] for it in call.node.attribute if it.name == "axes"), slice(None))
    is_constant = call.node.input[3] in specimen.constants
    scales = Operand(specimen.fresh("scales"), ratios[axes], is_constant)
    edited = specimen.edited(
        partial(_set_names, "input", [*call.node.input[:2], scales.name]), call
    )
    return list(with_the_same_answer(specimen, [edited.with_operand(scales).tidied()]))


def _trimmed(names: list[str]) -> list[str]:
    return names[: max((at + 1 for at, it in enumerate(names) if it), default=0)]


def _set_names(role: str, names: list[str], node: NodeProto) -> None:
    getattr(node, role)[:] = names


def _with_a_neutral_input(specimen: Specimen, call: Call, position: int) -> list[Specimen]:
    """Zeros, if some shape of them leaves the answer as it is."""
    if "" in call.node.input[-1:]:  # the empty name is a trait of its own
        return []
    formal, op = call.op.inputs[position], call.op
    types = {it.formal.type: type_of(it.value) for it in inputs_of(call)}
    types |= {op.output_at(at).type: type_of(it) for at, it in enumerate(call.made.values())}
    element = ELEMENTS.get(
        types.get(formal.type, op.type_params.get(formal.type, [formal.type])[0])
    )
    tensors = [it.value for it in inputs_of(call) if isinstance(it.value, np.ndarray)]
    if element is None or element.family == "string" or not tensors:
        return []
    name = specimen.fresh(formal.name)
    names = call.node.input[:] + [""] * (position + 1 - len(call.node.input))
    names[position] = name
    edited = specimen.edited(partial(_set_names, "input", names), call)
    # The first constant of a model would be a second change.
    is_constant = any(it.is_parameter for it in specimen.operands.values())
    if element.family == "bool" and call.op.name == "Loop":  # to give it is to change the meaning
        return [edited.with_operand(Operand(name, np.array(True), is_constant))]
    shapes = dict.fromkeys([tensors[-1].shape, (), tensors[-1].shape[:1]])
    changes = (
        edited.with_operand(Operand(name, np.zeros(it, element.dtype), is_constant))
        for it in shapes
    )
    return list(with_the_same_answer(specimen, changes))[:1]
