"""Runs nodes, graphs and models through the reference functions."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import AttributeProto, GraphProto, ModelProto, NodeProto

from onnx_conformance.ir import schemas
from onnx_conformance.ir.protos import read_attribute, read_sparse_tensor, read_tensor
from onnx_conformance.ir.values import Value
from onnx_conformance.reference.bounds.answers import Answer, value_of
from onnx_conformance.reference.engine.registry import (
    Context,
    Implementation,
    Invalid,
    implementations,
    require,
)

_OPERAND_DTYPES = {
    AttributeProto.INT: np.int64,
    AttributeProto.INTS: np.int64,
    AttributeProto.FLOAT: np.float32,
    AttributeProto.FLOATS: np.float32,
}


def run_model(model: ModelProto, inputs: Mapping[str, Value]) -> list[Answer]:
    opsets = {_domain(entry.domain): entry.version for entry in model.opset_import}
    return run_graph(model.graph, inputs, opsets)


def run_graph(
    graph: GraphProto,
    inputs: Mapping[str, Value],
    opsets: Mapping[str, int],
    outer: Mapping[str, Value] | None = None,
) -> list[Answer]:
    scope = dict(outer or {})
    scope.update({tensor.name: read_tensor(tensor) for tensor in graph.initializer})
    scope.update({it.values.name: read_sparse_tensor(it) for it in graph.sparse_initializer})
    scope.update(inputs)
    return run_nodes(graph.node, scope, [output.name for output in graph.output], opsets)


@np.errstate(all="ignore")
def run_nodes(
    nodes: Sequence[NodeProto],
    values: Mapping[str, Value],
    outputs: Sequence[str],
    opsets: Mapping[str, int],
) -> list[Answer]:
    """The named outputs. Each has the bound of its own node, whose inputs count as exact."""
    scope = dict(values)
    answers: dict[str, Answer] = {}
    nodes = list(nodes)
    for position, node in enumerate(nodes):
        results = run_node(node, scope, opsets, nodes[:position])
        for name, answer in zip(node.output[:], results, strict=False):
            if name:
                answers[name] = answer
                scope[name] = value_of(answer)
    return [answers[name] if name in answers else scope[name] for name in outputs]


def run_node(
    node: NodeProto,
    scope: Mapping[str, Value],
    opsets: Mapping[str, int],
    earlier_nodes: Sequence[NodeProto] = (),
) -> list[Answer]:
    domain = _domain(node.domain)
    try:
        op = schemas.at_opset(node.op_type, opsets[domain])
    except LookupError as error:
        raise NotImplementedError(f"no schema for {node.op_type}: {error}") from None
    if op.deprecated:
        raise Invalid(f"{op.name} is deprecated since opset {op.version}")
    implementation = implementations().get((op.name, op.version))
    if implementation is None or op.domain != domain:
        raise NotImplementedError(f"the reference has no {op}")

    names = node.input[:]
    while names and not names[-1]:
        names.pop()
    inputs = [scope[name] if name else None for name in names]
    context = Context(op, node, opsets, scope, earlier_nodes)
    result = implementation.function(*inputs, **_keywords(implementation, context))
    results = result if isinstance(result, (tuple, list)) else [result]
    return [np.asarray(it) if isinstance(it, np.generic) else it for it in results]


def seen_of_form(nodes: Sequence[NodeProto], opsets: Mapping[str, int]) -> list[Hashable]:
    """All that the functions can tell of how these nodes are written, beyond what they mean."""
    seen: list[Hashable] = []
    for node in nodes:
        op = schemas.at_opset(node.op_type, opsets[_domain(node.domain)])
        seen.append(op)
        implementation = implementations().get((op.name, op.version))
        if implementation is not None and "context" in implementation.parameters:
            seen += [*opsets.items(), node.SerializeToString()]
        if AttributeProto.GRAPH in op.attributes.values():
            for attribute in node.attribute:
                seen += seen_of_form(attribute.g.node, opsets)
    return seen


def _keywords(implementation: Implementation, context: Context) -> dict[str, Any]:
    op = context.op
    keywords = dict(op.defaults)
    for attribute in context.node.attribute[:]:
        name = attribute.name
        if name not in op.attributes:
            raise Invalid(f"{op} has no attribute {name}")
        is_graph = attribute.type == AttributeProto.GRAPH
        keywords[name] = _Closure(attribute.g, context) if is_graph else read_attribute(attribute)
    if not op.required_attributes.issubset(keywords):
        missing = op.required_attributes.difference(keywords)
        raise Invalid(f"{op} needs the attribute {min(missing)}")
    keywords.pop("consumed_inputs", None)  # a legacy hint with no effect on the result
    for name in implementation.operand_names.intersection(keywords):
        keywords[name] = np.asarray(keywords[name], _OPERAND_DTYPES.get(op.attributes[name]))  # type: ignore[call-overload]
    if "op" in implementation.parameters:
        keywords["op"] = op
    if "context" in implementation.parameters:
        keywords["context"] = context
    return keywords


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


@dataclass(frozen=True)
class _Closure:
    graph: GraphProto
    context: Context

    def __call__(self, *inputs: Value) -> list[Any]:
        names = [declared.name for declared in self.graph.input]
        require(len(names) == len(inputs), f"the subgraph takes {len(names)} inputs")
        bound = dict(zip(names, inputs, strict=True))
        answers = run_graph(self.graph, bound, self.context.opsets, self.context.scope)
        return [value_of(answer) for answer in answers]
