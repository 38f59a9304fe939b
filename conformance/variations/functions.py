"""Moves the node into one of the model's own functions, which is handed its attributes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from onnx import AttributeProto, FunctionProto, NodeProto, helper

from onnx_conformance.graphs.edits import renamed
from onnx_conformance.ir import schemas
from onnx_conformance.ir.schemas import LEGACY_ATTRIBUTE
from onnx_conformance.variations.draft import Draft, require
from onnx_conformance.variations.filling import shifted
from onnx_conformance.variations.neighbours import add_reader
from onnx_conformance.variations.subgraphs import SUBGRAPHS

DOMAIN = "local"
# Nodes whose output has the type and shape of their input.
_ALIKE = ("Neg", "Not", "Identity")


def _define(draft: Draft, name: str) -> FunctionProto:
    """The draft's nodes become a function, and a call of it takes their place."""
    draft.opsets[DOMAIN] = 1
    inputs, outputs = list(draft.operands), list(draft.outputs)
    call = NodeProto(op_type=name, domain=DOMAIN, input=inputs, output=outputs)
    function = FunctionProto(name=name, domain=DOMAIN, input=inputs, output=outputs)
    for position, node in enumerate(draft.nodes):
        # Names need differ only within one function.
        node.name = f"node{position}"
        for attribute in node.attribute:
            if attribute.type != AttributeProto.GRAPH:
                passed = call.attribute.add()
                passed.CopyFrom(attribute)
                passed.name = f"{attribute.name}_{position}"
                attribute.CopyFrom(_reference(attribute.name, attribute.type, passed.name))
                function.attribute.append(passed.name)
    function.node.extend(draft.nodes)
    function.opset_import.extend(helper.make_opsetid(*it) for it in sorted(draft.opsets.items()))
    draft.functions.append(function)
    draft.nodes = [call]
    return function


def _reference(name: str, kind: int, source: str) -> AttributeProto:
    return AttributeProto(name=name, type=kind, ref_attr_name=source)  # type: ignore[arg-type]


def _call_again(draft: Draft) -> None:
    """On other data, so that the two calls cannot be merged."""
    call = NodeProto()
    call.CopyFrom(draft.nodes[0])
    call.output[:] = [draft.fresh(name) for name in call.output]
    tensors = [(it, tensor) for it, tensor in draft.tensors() if it.name in draft.data]
    for operand, tensor in tensors[:1]:
        other = shifted(tensor, len(draft.functions))
        name = draft.add_operand(operand.name, other, is_constant=operand.is_parameter)
        call.input[:] = [name if it == operand.name else it for it in call.input]
    draft.nodes.append(call)
    draft.outputs |= dict(zip(call.output, list(draft.outputs.values()), strict=True))


def _once(draft: Draft) -> None:
    _define(draft, "Inner")


def _nested(draft: Draft) -> None:
    """The model calls one function twice, and that calls the node's twice.

    Each has values of its own, with the same names, which must differ wherever it is inlined.
    """
    for name in ("Inner", "Outer"):
        if not draft.original.is_ruled:
            draft.outputs = {add_reader(draft, _ALIKE, *it): it[1] for it in draft.outputs.items()}
        own = [it for node in draft.nodes for it in node.output if it and it not in draft.outputs]
        draft.nodes = renamed(draft.nodes, {it: f"own{at}" for at, it in enumerate(own)})
        _define(draft, name)
        _call_again(draft)


def _with_defaults(draft: Draft) -> None:
    function, call = _define(draft, "Inner"), draft.nodes[0]
    require(call.attribute, "there is no attribute")
    function.attribute_proto.extend(call.attribute)
    del function.attribute[:], call.attribute[:]


def _with_omissions(draft: Draft) -> None:
    """The function takes all the node's optional inputs and attributes, and the call omits some."""
    function = _define(draft, "Inner")
    node = function.node[-1]
    op = schemas.at_opset(node.op_type, draft.opsets[node.domain])
    unset = op.attributes.keys() - {LEGACY_ATTRIBUTE, *(it.name for it in node.attribute)}
    for name in sorted(unset):
        node.attribute.append(_reference(name, op.attributes[name], name))
        function.attribute.append(name)
    given = _padded(node.input, [it for it in op.inputs if not it.variadic])
    node.input[:] = [name or draft.fresh("omitted") for name in given]
    function.input.extend(name for name, old in zip(node.input, given, strict=True) if not old)
    require(unset or not all(given), "the node omits nothing")


def _padded(names: Iterable[str], formals: Sequence[object]) -> list[str]:
    listed = list(names)
    return listed + [""] * (len(formals) - len(listed))


def _in_a_branch(draft: Draft) -> None:
    _define(draft, "Inner")
    SUBGRAPHS["If"](draft, "outer")


def _holding_a_branch(draft: Draft) -> None:
    SUBGRAPHS["If"](draft, "outer")
    _define(draft, "Inner")
    _call_again(draft)


CALLS: dict[str, Callable[[Draft], None]] = {
    "once": _once,
    "nested": _nested,
    "with_defaults": _with_defaults,
    "with_omissions": _with_omissions,
    "in_a_branch": _in_a_branch,
    "holding_a_branch": _holding_a_branch,
}


def function(draft: Draft, *, called: str) -> None:
    require(called in CALLS, f"there is no call {called}")
    CALLS[called](draft)
