"""The reference's rulings on the changed copies of one graph, at as little cost as can be."""

from __future__ import annotations

import hashlib
import pickle
from contextlib import suppress

from onnx_conformance.graphs.graph import Graph, all_nodes
from onnx_conformance.reference.engine.interpreter import Budget, run_graph
from onnx_conformance.reference.engine.ruling import Ruling, ruling_on
from onnx_conformance.reference.engine.validity import Invalid, Unspecified, noting_gaps

# The elements of a result whose ruling is kept.
_LARGEST_KEPT = 2**14
_SPARE_STEPS = 100


class Rulings:
    def __init__(self) -> None:
        self._kept: dict[bytes, Ruling] = {}
        self._most_steps: int | None = None

    def on(self, graph: Graph) -> Ruling:
        """Many copies differ only in how they are written, and share a ruling."""
        protos = [it.SerializeToString() for it in (*graph.nodes, *graph.functions)]
        contents = protos, list(graph.outputs), dict(graph.opsets), graph.values
        key = hashlib.blake2b(pickle.dumps(contents)).digest()
        ruling = self._kept.get(key) or self._if_endless(graph) or ruling_on(graph)
        if all(getattr(it, "size", 0) <= _LARGEST_KEPT for it in ruling.results or ()):
            self._kept[key] = ruling
        return ruling

    def _if_endless(self, graph: Graph) -> Ruling | None:
        """A change often takes away what ends a Loop. None may run much longer than the first."""
        if not any(it.op_type == "Loop" for it in all_nodes(graph.nodes)):
            return None
        budget = Budget() if self._most_steps is None else Budget(self._most_steps)
        with noting_gaps(), suppress(Invalid, Unspecified):
            run_graph(graph, budget)
        self._most_steps = self._most_steps or 2 * budget.spent + _SPARE_STEPS
        return Ruling("unspecified", "It runs too long.") if budget.spent > budget.steps else None
