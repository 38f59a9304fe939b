"""Moves a stretch of a finished graph into a branch or a function. Its answers stay the same."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from onnx import GraphProto, NodeProto, TypeProto, ValueInfoProto, helper

from onnx_conformance.explore.growth import Growth
from onnx_conformance.graphs.edits import names_read, renamed
from onnx_conformance.graphs.graph import Graph, Operand
from onnx_conformance.ir.protos import make_type
from onnx_conformance.ir.values import type_of

_LOCAL_DOMAIN = "local"


def crossing(graph: Graph, stretch: slice) -> tuple[list[str], list[str]]:
    """What the stretch reads from outside, and what of it is used there."""
    inside = graph.nodes[stretch]
    made = [name for node in inside for name in node.output if name]
    outer = {it.name for it in graph.operands}
    outer.update(name for node in graph.nodes[: stretch.start] for name in node.output)
    used = names_read(graph.nodes[stretch.stop :]) | graph.outputs.keys()
    return sorted(names_read(inside) & outer), [it for it in made if it in used]


def in_a_function(graph: Graph, stretch: slice) -> Graph:
    inputs, outputs = crossing(graph, stretch)
    imports = [helper.make_opsetid(*it) for it in sorted(graph.opsets.items())]
    body = graph.nodes[stretch]
    function = helper.make_function(_LOCAL_DOMAIN, "Stretch", inputs, outputs, body, imports)
    call = helper.make_node(function.name, inputs, outputs, domain=_LOCAL_DOMAIN)
    opsets = {**graph.opsets, _LOCAL_DOMAIN: 1}
    return replace(_with(graph, stretch, call), functions=[function], opsets=opsets)


def in_a_branch(
    graph: Graph, stretch: slice, growth: Growth, *, is_true: bool, is_constant: bool
) -> Graph:
    """The other branch gives other results of the same types and shapes, where it can."""
    _, outputs = crossing(graph, stretch)

    def branch(name: str, negated: Sequence[str]) -> GraphProto:
        own = {it: f"{it}_{name}" for node in graph.nodes[stretch] for it in node.output if it}
        nodes = renamed(graph.nodes[stretch], own)
        nodes += [helper.make_node("Neg", [own[it]], [f"{own[it]}_neg"]) for it in negated]
        declared = [
            ValueInfoProto(name=own[it] + "_neg" * (it in negated), type=_type_of(growth, it))
            for it in outputs
        ]
        return GraphProto(name=name, node=nodes, output=declared)

    floats = [it for it in outputs if type_of(growth.value(it)) == "float32"]
    branches = {
        "then_branch": branch("then", [] if is_true else floats),
        "else_branch": branch("else", floats if is_true else []),
    }
    condition = Operand("condition", np.array(is_true), is_parameter=is_constant)
    node = helper.make_node("If", [condition.name], outputs, **branches)  # type: ignore[arg-type]
    return replace(_with(graph, stretch, node), operands=[*graph.operands, condition])


def _type_of(growth: Growth, name: str) -> TypeProto:
    value = growth.value(name)
    return make_type(type_of(value), [None] * value.ndim if isinstance(value, np.ndarray) else None)


def _with(graph: Graph, stretch: slice, node: NodeProto) -> Graph:
    return replace(graph, nodes=[*graph.nodes[: stretch.start], node, *graph.nodes[stretch.stop :]])
