"""Faults that need a second run, or a graph around the node. Each is planted everywhere."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from onnx import FunctionProto, NodeProto

from onnx_conformance.generators.planning.case import Case
from onnx_conformance.graphs.edits import copied, renamed
from onnx_conformance.graphs.graph import Graph, all_nodes, subgraphs_of
from onnx_conformance.ir.schemas import OpVersion
from onnx_conformance.ir.values import to_plain, type_of
from onnx_conformance.judging.compare import compare
from onnx_conformance.reference.bounds.answers import value_of
from onnx_conformance.reference.engine.ruling import ruling_on
from onnx_conformance.variations.draft import original_of
from onnx_conformance.variations.varied import Varied

from .calls import Failed

# From the graph of each run, to what a faulty backend computes in its place.
Alteration = Callable[[Varied, list[Graph]], list[Graph]]


@dataclass(frozen=True)
class Situation:
    rule: str
    detail: str
    variations: Sequence[str]  # only to save time: no other can show it
    alter: Alteration
    evidence: str  # that it can change an answer; empty if there is none

    def shows_in(self, case: Case) -> bool:
        if not isinstance(case, Varied) or case.variation not in self.variations:
            return False
        graphs = case.draft().graphs()
        try:
            altered = self.alter(case, graphs)
        except Failed:
            return True
        return any(_differs(*pair) for pair in zip(graphs, altered, strict=True))


def _differs(right: Graph, faulty: Graph) -> bool:
    if faulty is right:
        return False
    answers = ruling_on(faulty).results
    if answers is None:
        return True
    actual = [to_plain(value_of(it)) for it in answers]
    return compare(list(right.outputs), ruling_on(right).answers or (), actual) is not None


def situations_of(cases: Sequence[Case]) -> Iterator[Situation]:
    op, written = cases[0].op, [it for it in cases if not isinstance(it, Varied)]
    recipes = list({it.template: it for it in reversed(written)}.values())
    reruns = ("reruns", "resizes", "parameters")
    for position, formal in enumerate(op.inputs):
        stale = partial(_with_stale_input, position)
        evidence = "the schema declares it"
        yield Situation("rerun", f"stale.{formal.name}", reruns, stale, evidence)
    if op.inputs:
        yield Situation("rerun", "one_output_buffer", reruns, _all_as_the_last, "it has inputs")
        fitting = next(filter(_can_work_in_place, written[:50]), None)
        yield Situation(
            "context", "in_place", ("wiring",), _in_place, fitting.id if fitting else ""
        )
    yield Situation("context", "subgraph", ("subgraph",), _not_in_a_subgraph, "any node can be")
    evidences = {name: _where_it_matters(name, recipes) for name in sorted(op.attributes)}
    for name, evidence in evidences.items():
        merge = partial(_merged_despite, name)
        yield Situation("context", f"merged.{name}", ("twice",), merge, evidence)
    if op.attributes:
        yield Situation("context", "function", ("function",), _unpassed, max(evidences.values()))


def _where_it_matters(name: str, recipes: Sequence[Case]) -> str:
    """A case that is valid without this attribute too, and then has another answer."""
    for case in (it for it in recipes if name in it.written_attributes()):
        graph = original_of(case).graph
        nodes = copied(graph.nodes)
        nodes[-1].attribute.remove(next(it for it in nodes[-1].attribute if it.name == name))
        without = replace(graph, nodes=nodes, outputs=dict.fromkeys(graph.outputs))
        if ruling_on(without).kind == "valid" and _differs(graph, without):
            return case.id
    return ""


def _own_nodes(op: OpVersion, nodes: Sequence[NodeProto]) -> list[NodeProto]:
    return [it for it in nodes if it.op_type == op.name]


def _with_stale_input(position: int, case: Varied, graphs: list[Graph]) -> list[Graph]:
    """The backend keeps what this input was in the first run."""
    name = original_of(case.original).graph.nodes[-1].input[position : position + 1]
    stale = {it.name: it for it in graphs[0].operands if [it.name.removesuffix("_source")] == name}
    return [replace(it, operands=[stale.get(o.name, o) for o in it.operands]) for it in graphs]


def _all_as_the_last(case: Varied, graphs: list[Graph]) -> list[Graph]:
    return [graphs[-1]] * len(graphs)


def _can_work_in_place(case: Case) -> bool:
    original = original_of(case)
    data = [it.value for it in original.graph.operands if not it.is_parameter]
    if not (data and isinstance(data[0], np.ndarray)):
        return False
    before, after = data[0], original.results[0]
    is_alike = type_of(before) == type_of(after) and before.shape == np.shape(after)
    return is_alike and before.tobytes() != after.tobytes() and before.dtype != object


def _in_place(case: Varied, graphs: list[Graph]) -> list[Graph]:
    """Later readers of the node's data see its output."""
    if not _can_work_in_place(case.original):
        return graphs
    original, (graph,) = original_of(case.original).graph, graphs
    data = next(it.name for it in original.operands if not it.is_parameter)
    output = next(iter(original.outputs))
    after = next(at for at, it in enumerate(graph.nodes, 1) if output in it.output)
    nodes = [*graph.nodes[:after], *renamed(graph.nodes[after:], {data: output})]
    return [replace(graph, nodes=nodes)]


def _not_in_a_subgraph(case: Varied, graphs: list[Graph]) -> list[Graph]:
    for subgraph in (it for node in graphs[0].nodes for it in subgraphs_of(node)):
        if _own_nodes(case.op, list(all_nodes(subgraph.node))):
            raise Failed("in a subgraph")
    return graphs


def _merged_despite(name: str, case: Varied, graphs: list[Graph]) -> list[Graph]:
    """Two nodes that differ only in this attribute are taken for one."""
    if case.choice["differing"] != name:
        return graphs
    nodes = copied(graphs[0].nodes)
    first, second, *_ = _own_nodes(case.op, nodes)
    del second.attribute[:]
    second.attribute.extend(first.attribute)
    return [replace(graphs[0], nodes=nodes)]


def _unpassed(case: Varied, graphs: list[Graph]) -> list[Graph]:
    """An attribute that refers to one of its function's is lost."""
    functions = [FunctionProto.FromString(it.SerializeToString()) for it in graphs[0].functions]
    for node in (node for it in functions for node in _own_nodes(case.op, it.node)):
        for attribute in [it for it in node.attribute if it.ref_attr_name]:
            node.attribute.remove(attribute)
    return [replace(graphs[0], functions=functions)]
