"""The type that each of a node's type parameters has."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, TypeProto

from onnx_conformance.experiments.specimen import Specimen
from onnx_conformance.experiments.traits.plain_data import plain_data
from onnx_conformance.experiments.traits.trait import TYPE_ATTRIBUTES, Trait, first_valid, inputs_of
from onnx_conformance.graphs.graph import subgraphs_of
from onnx_conformance.ir.protos import make_tensor, read_tensor
from onnx_conformance.ir.types import BY_DTYPE, ELEMENTS, Element, element_of
from onnx_conformance.ir.values import Map, Opt, Seq, Value, type_of
from onnx_conformance.reference.engine.tracing import Call
from onnx_conformance.results.causes import Term

# A plainer type may not be valid, as int32 takes no zero point.
_KIN_TRIED = 2
# For the plainest type, one whose bounds are no looser. A pass in float16 would prove nothing.
_CONTRASTS = {
    "float32": ("float64",),
    "int64": ("int32",),
    "int32": ("uint32", "int16"),
    "uint8": ("int8",),
}


def traits(specimen: Specimen) -> Iterator[Trait]:
    for call in specimen.calls:
        formals = [(it.formal, it.value) for it in inputs_of(call)]
        formals += [
            (call.op.output_at(at), call.made[name])
            for at, name in enumerate(call.node.output)
            if name in call.made
        ]
        open_params = [it for it, allowed in call.op.type_params.items() if len(allowed) > 1]
        first: dict[tuple[str, str], str] = {}
        for formal, value in formals:
            if formal.type in open_params:
                first.setdefault((formal.type, type_of(value)), formal.name)
        for position, ((param, type_name), name) in enumerate(first.items()):
            is_main = not position and call.op.name not in ("Cast", "CastLike")
            wording = "{value}" if is_main else "{value} {subject}"
            term = Term(call.op.name, "type", "" if is_main else name, _spelled(type_name), wording)
            yield from _of_parameter(specimen, call, param, type_name, term)


def _spelled(type_name: str) -> str:
    *containers, element = type_name.split(".")
    return "".join(f"{it}(" for it in containers) + element + ")" * len(containers)


def _of_parameter(
    specimen: Specimen, call: Call, param: str, type_name: str, term: Term
) -> Iterator[Trait]:
    old = element_of(type_name)
    container = type_name.removesuffix(old.name)
    allowed = [
        element_of(it).name
        for it in call.op.type_params[param]
        if it == container + element_of(it).name
    ]
    plainer = allowed[: allowed.index(old.name)] if old.name in allowed else []
    kin = [it for it in plainer if ELEMENTS[it].is_integer == old.is_integer]

    contrasts = [it for it in _CONTRASTS.get(old.name, ()) if it in allowed]

    def in_first_valid(names: Sequence[str]) -> list[Specimen]:
        each = (_retyped(specimen, call, param, old, ELEMENTS[name]) for name in names)
        return first_valid(chain.from_iterable(each))

    def in_plainer_types() -> Iterator[Specimen]:
        yield from (plainest := in_first_valid(plainer[:1]))
        if not plainest or kin[:1] != plainer[:1]:
            yield from in_first_valid(kin[:_KIN_TRIED])

    def in_another_type() -> list[Specimen]:
        return [] if in_first_valid(plainer) else in_first_valid(contrasts[:1])

    # Graphs of several nodes change type as a whole, and that is said once.
    # So do a sequence and the tensors that go into it, or come out.
    values = (*call.read.values(), *call.made.values())
    is_tied = len(specimen.calls) > 1 or not all(isinstance(it, np.ndarray) for it in values)
    is_tied |= "Optional" in call.op.name
    topic = ("type", old.name) if is_tied else None
    if plainer:
        yield Trait(term, in_plainer_types, topic=topic)
    if not plainer or contrasts:
        yield Trait(term, in_another_type, is_reduction=False, topic=topic)
    if container and old.name in call.op.type_params[param]:
        yield Trait(term, partial(_unpacked, specimen, type_name), topic=topic)


def _retyped(
    specimen: Specimen, call: Call, param: str, old: Element, new: Element
) -> Iterator[Specimen]:
    """Only what the parameter binds, or else all that has the type."""
    alike = [name for name, it in specimen.operands.items() if element_of(type_of(it.value)) is old]
    bound = [it.name for it in inputs_of(call) if it.formal.type == param and it.name in alike]
    convert, edit = partial(_converted, new), partial(_retype_node, old, new)
    is_made = any(it.type == param for it in call.op.outputs)
    if bound or is_made:
        narrow = specimen.with_values(dict.fromkeys(bound), convert)
        changed = narrow.edited(edit, call) if is_made else narrow
        if bound or changed.nodes != narrow.nodes:
            yield changed
    if alike:
        yield specimen.with_values(alike, convert).edited(edit)


def _converted(new: Element, value: Any) -> Value:
    if isinstance(value, Seq | Opt):
        item_type = value.item_type.removesuffix(element_of(value.item_type).name) + new.name
        if isinstance(value, Seq):
            return Seq(item_type, tuple(_converted(new, it) for it in value.items))
        return Opt(item_type, None if value.item is None else _converted(new, value.item))
    if isinstance(value, Map):
        return Map(value.keys, np.asarray(_converted(new, value.values)))
    if value.dtype.kind in "Oc" or new.family == "string":
        return plain_data("", value.shape, new.dtype)
    if value.dtype.kind in "iu" and new.is_integer:  # the greatest stays the greatest
        return np.asarray(value.clip(*_overlap(BY_DTYPE[value.dtype], new))).astype(new.dtype)
    with np.errstate(all="ignore"):
        return np.asarray(value.astype(np.float64)).astype(new.dtype)


def _overlap(first: Element, second: Element) -> tuple[int, int]:
    return max(first.limits[0], second.limits[0]), min(first.limits[1], second.limits[1])


def _retype_node(old: Element, new: Element, node: NodeProto) -> None:
    tensors = [it.t for it in node.attribute if it.HasField("t")]
    for attribute in node.attribute:
        if attribute.name in TYPE_ATTRIBUTES and attribute.i == old.code:
            attribute.i = new.code
        elif attribute.name in TYPE_ATTRIBUTES and attribute.s == _enumerator(old):  # Cast 1
            attribute.s = _enumerator(new)
        elif attribute.HasField("tp"):
            _retype_declaration(old, new, attribute.tp)
    for graph in subgraphs_of(node):
        tensors += graph.initializer
        is_loop = node.op_type == "Loop"  # whose count and condition have fixed types
        for declared in (*graph.input[2 * is_loop :], *graph.value_info, *graph.output[is_loop:]):
            _retype_declaration(old, new, declared.type)
    for tensor in (it for it in tensors if it.data_type == old.code):
        converted = np.asarray(_converted(new, read_tensor(tensor)))
        is_raw = tensor.HasField("raw_data") or old.family == "string"
        tensor.CopyFrom(make_tensor(converted, tensor.name, raw=is_raw))


def _enumerator(element: Element) -> bytes:
    return TensorProto.DataType.Name(element.code).encode()


def _retype_declaration(old: Element, new: Element, declared: TypeProto) -> None:
    held = declared.WhichOneof("value")
    if held in ("sequence_type", "optional_type"):
        _retype_declaration(old, new, getattr(declared, held).elem_type)
    elif held == "tensor_type" and declared.tensor_type.elem_type == old.code:
        declared.tensor_type.elem_type = new.code


def _unpacked(specimen: Specimen, type_name: str) -> Iterator[Specimen]:
    def first_item(value: Any) -> Value:
        items = value.items if isinstance(value, Seq) else [value.item]
        return next((it for it in items if it is not None), value)

    names = [name for name, it in specimen.operands.items() if type_of(it.value) == type_name]
    is_declared_inside = any(map(subgraphs_of, specimen.all_nodes))
    if names and not (type_name.startswith("map") or is_declared_inside):
        yield specimen.with_values(names, first_item)
