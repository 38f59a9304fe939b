"""A model's own functions."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from onnx import AttributeProto, FunctionProto, NodeProto

from onnx_conformance.graphs.graph import all_nodes, opsets_of, plain_domain
from onnx_conformance.ir import schemas
from onnx_conformance.reference.engine.validity import Malformed, unspecified_if

_Key = tuple[str, str, str]


class Functions:
    def __init__(self, functions: Iterable[FunctionProto]) -> None:
        self._by_key: dict[_Key, FunctionProto] = {}
        for function in functions:
            key = plain_domain(function.domain), function.name, function.overload
            if key in self._by_key:
                raise Malformed(f"the function {function.name} is defined twice")
            self._by_key[key] = function

    def called_by(self, node: NodeProto) -> FunctionProto | None:
        if not self._by_key:
            return None
        return self._by_key.get((plain_domain(node.domain), node.op_type, node.overload))


def opsets_inside(function: FunctionProto, outside: Mapping[str, int]) -> dict[str, int]:
    """A function imports its own opsets, which must select the same versions as its model's."""
    inside = opsets_of(function.opset_import)
    known = schemas.operators()
    unspecified_if(
        any(op.domain == plain_domain(function.domain) for op in known.get(function.name, ())),
        "The text lets a runtime choose between a model's function and an operator of its name.",
    )
    for node in all_nodes(function.node):
        domain = plain_domain(node.domain)
        for op in known.get(node.op_type, ()):
            selected = {it[domain] in op.opsets for it in (inside, outside) if domain in it}
            if op.domain == domain and len(selected) > 1:
                raise Malformed(f"{function.name} and its model differ on {op.name}'s version")
    return inside


def body_for(call: NodeProto, function: FunctionProto) -> list[NodeProto]:
    """The function's nodes, with the call's attributes, and without the inputs that it omits."""
    if len(call.input) > len(function.input) or len(call.output) > len(function.output):
        raise Malformed(f"the function {function.name} has fewer inputs or outputs than its call")
    given = {it.name: it for it in (*function.attribute_proto, *call.attribute)}
    if unknown := given.keys() - {
        *function.attribute,
        *(it.name for it in function.attribute_proto),
    }:
        raise Malformed(f"the function {function.name} has no attribute {min(unknown)}")
    passed = {own for own, name in zip(function.input, call.input, strict=False) if name}
    omitted = set(function.input) - passed

    body = FunctionProto(node=function.node)
    for node in list(all_nodes(body.node)):
        node.input[:] = ["" if name in omitted else name for name in node.input]
        _bind_attributes(node, given)
    return body.node[:]


def _bind_attributes(node: NodeProto, given: Mapping[str, AttributeProto]) -> None:
    """A reference to an attribute that has neither a value nor a default is left out."""
    for position in reversed(range(len(node.attribute))):
        attribute = node.attribute[position]
        name, source = attribute.name, attribute.ref_attr_name
        if source in given:
            attribute.CopyFrom(given[source])
            attribute.name = name
        elif source:
            del node.attribute[position]
