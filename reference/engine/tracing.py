"""Each node that an evaluation meets, with the values that it is given and gives."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from onnx import NodeProto

from onnx_conformance.graphs.edits import names_in
from onnx_conformance.graphs.graph import Graph
from onnx_conformance.ir.schemas import OpVersion
from onnx_conformance.ir.values import Value
from onnx_conformance.reference.bounds.answers import Answer, value_of
from onnx_conformance.reference.engine.interpreter import Interpreter, Scope
from onnx_conformance.reference.engine.signatures import operator_of
from onnx_conformance.reference.engine.validity import Invalid, Unspecified, noting_gaps


@dataclass(frozen=True)
class Call:
    node: NodeProto
    op: OpVersion
    read: Mapping[str, Value]  # its inputs, and what its subgraphs read from outside
    made: Mapping[str, Value]
    is_nested: bool = False  # in a subgraph or a function


def calls_in(graph: Graph) -> list[Call]:
    """A node comes after those of its subgraphs, and once for each iteration.

    The list ends where the evaluation does, if the graph is not valid.
    """
    tracing = _Tracing(graph)
    with noting_gaps(), suppress(Invalid, Unspecified):
        tracing.run_graph(graph, graph.values)
    return tracing.calls


class _Tracing(Interpreter):
    def __init__(self, graph: Graph) -> None:
        super().__init__(graph.opsets, graph.functions)
        self.calls: list[Call] = []
        self._open: list[NodeProto] = []

    def run_node(
        self, node: NodeProto, scope: Scope, earlier_nodes: Sequence[NodeProto] = ()
    ) -> list[Answer]:
        self._open.append(node)
        try:
            answers = super().run_node(node, scope, earlier_nodes)
        finally:
            self._open.pop()
        read = {name: value_of(scope[name]) for name in names_in([node]) if name in scope}
        made = {name: value_of(it) for name, it in zip(node.output, answers, strict=False) if name}
        is_nested = bool(self._open or self._calls)
        self.calls.append(Call(node, operator_of(node, self.opsets), read, made, is_nested))
        return answers
