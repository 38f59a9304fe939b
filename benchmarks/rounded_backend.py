"""The reference in each graph's own precision, as a backend. No finding on it can be true.

onnx-conformance explore --backend adapter:benchmarks.rounded_backend:Rounded
"""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto

from onnx_conformance.backends.adapter import Loaded, Request
from onnx_conformance.backends.adapters.reference import Reference
from onnx_conformance.backends.wire import with_arrays
from onnx_conformance.graphs.graph import Graph, all_nodes
from onnx_conformance.ir.values import from_plain, map_tensors, to_plain
from onnx_conformance.reference.bounds.answers import Answer, value_of
from onnx_conformance.reference.engine.interpreter import Interpreter, Scope

from .rounding import ORDERS, computing_in_own_precision

# The first's text demands float32 sums, and the second's example draws are no arithmetic.
_AS_THEY_ARE = ("LogCumSumExp", "Multinomial")


class Rounded(Reference):
    reads_files = False

    def load(self, request: Request) -> Loaded:
        model = onnx.load_from_string(request.model)
        nodes = all_nodes([*model.graph.node, *(it for own in model.functions for it in own.node)])
        if any(it.op_type in _AS_THEY_ARE for it in nodes):
            return super().load(request)

        def run(inputs: dict[str, Any]) -> list[Any]:
            types = request.input_types
            values = {name: from_plain(with_arrays(it), types[name]) for name, it in inputs.items()}
            graph = Graph.of_model(model, values)
            with computing_in_own_precision() as arithmetic:
                # Each model has one order of its sums, so that a failure would recur.
                arithmetic.order = ORDERS[zlib.crc32(request.model) % len(ORDERS)]
                answers = _NodeByNode(graph.opsets, graph.functions).run_graph(graph, graph.values)
            return [to_plain(value_of(it)) for it in answers]

        return run


class _NodeByNode(Interpreter):
    """Hands plain arrays on, as those that round would go on rounding in the next node."""

    def run_node(
        self, node: NodeProto, scope: Scope, earlier_nodes: Sequence[NodeProto] = ()
    ) -> list[Answer]:
        answers = super().run_node(node, scope, earlier_nodes)
        return [map_tensors(np.asarray, value_of(it)) for it in answers]
