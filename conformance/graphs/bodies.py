"""The function body that onnx gives an operator, beside its text."""

from __future__ import annotations

import onnx
from onnx import FunctionProto, NodeProto, inliner

from onnx_conformance.graphs.graph import Graph, opsets_of
from onnx_conformance.ir.protos import make_attribute, make_type
from onnx_conformance.ir.schemas import OpVersion
from onnx_conformance.ir.values import type_of

_DOMAIN = "body"


def has_body(op: OpVersion) -> bool:
    return bool(op.schema.has_function or op.schema.has_context_dependent_function)  # type: ignore[attr-defined]


def expanded(op: OpVersion, graph: Graph) -> Graph | None:
    """A graph of one node, with the body in that node's place. None if onnx builds none for it."""
    body = _body(op, graph) if has_body(op) else None
    if body is None or not body.node:
        return None
    call = NodeProto.FromString(graph.nodes[0].SerializeToString())
    for name in sorted(op.defaults.keys() - {attribute.name for attribute in call.attribute}):
        call.attribute.append(make_attribute(name, op.attributes[name], op.defaults[name]))
    call.domain = body.domain = _DOMAIN
    del call.input[len(body.input) :], call.output[len(body.output) :]
    # A body in another domain may not say which default opset it is written in.
    opsets = {"": onnx.defs.onnx_opset_version(), op.domain: graph.opsets[op.domain]}
    opsets |= opsets_of(body.opset_import)
    model = onnx.ModelProto(
        graph=onnx.GraphProto(
            node=[call],
            input=[onnx.ValueInfoProto(name=it.name) for it in graph.operands],
            output=[onnx.ValueInfoProto(name=name) for name in graph.outputs],
        ),
        functions=[body],
        opset_import=[onnx.helper.make_opsetid(*it) for it in {**opsets, _DOMAIN: 1}.items()],
    )
    nodes = inliner.inline_local_functions(model).graph.node[:]
    return Graph(nodes, graph.operands, dict.fromkeys(graph.outputs), opsets)


def _body(op: OpVersion, graph: Graph) -> FunctionProto:
    schema, node, values = op.schema, graph.nodes[0], graph.values
    if schema.has_function:  # type: ignore[attr-defined]
        version = min(schema.function_opset_versions)  # type: ignore[attr-defined]
        return FunctionProto.FromString(schema.get_function_with_opset_version(version))  # type: ignore[attr-defined]
    types = [
        make_type(type_of(values[name]), getattr(values[name], "shape", None))
        if name
        else onnx.TypeProto()
        for name in node.input
    ]
    data = schema.get_context_dependent_function_with_opset_version(  # type: ignore[attr-defined]
        min(schema.context_dependent_function_opset_versions),  # type: ignore[attr-defined]
        node.SerializeToString(),
        [it.SerializeToString() for it in types],
    )
    return FunctionProto.FromString(data)
