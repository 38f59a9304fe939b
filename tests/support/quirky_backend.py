"""The reference with the faults that `--option quirks=A,B` names."""

import os
import signal
from typing import ClassVar

import numpy as np
import onnx

from onnx_conformance.backends.adapter import Adapter, Unsupported
from onnx_conformance.backends.wire import with_arrays
from onnx_conformance.graphs.graph import Graph
from onnx_conformance.ir.values import from_plain, to_plain
from onnx_conformance.reference.bounds.answers import value_of
from onnx_conformance.reference.engine.interpreter import Interpreter


class Quirky(Adapter):
    options: ClassVar = {"quirks": "", "optimize": ""}
    without_optimizer: ClassVar = {"optimize": "no"}
    can_fork = True

    def __init__(self, options):
        self.quirks = set(options.get("quirks", os.environ.get("QUIRKS", "")).split(","))
        if options.get("optimize") == "no":
            self.quirks -= {"fusion", "crashing_fusion"}

    def version(self):
        return "1.0"

    def run(self, request):
        inputs = {
            name: from_plain(with_arrays(value), request.input_types[name])
            for name, value in request.inputs.items()
        }
        graph = Graph.of_model(onnx.load_from_string(request.model), inputs)
        interpreter = _WithQuirks(graph.opsets, graph.functions)
        interpreter.quirks = self.quirks
        return [to_plain(value_of(it)) for it in interpreter.run_graph(graph, graph.values)]


class _WithQuirks(Interpreter):
    def run_node(self, node, scope, earlier_nodes=()):
        answers = super().run_node(node, scope, earlier_nodes)
        result, quirks, name = value_of(answers[0]), self.quirks, node.op_type
        follows_add = any(
            it.op_type == "Add" and it.output[0] in node.input for it in earlier_nodes
        )
        if name == "Tanh" and "no_tanh" in quirks:
            raise Unsupported("there is no Tanh")
        if name == "Softmax" and "no_empty_softmax" in quirks and not result.size:
            raise RuntimeError("a size must be positive")
        if name == "Relu" and follows_add and "crashing_fusion" in quirks:
            os.kill(os.getpid(), signal.SIGSEGV)
        if name == "Abs" and "through_double" in quirks and result.dtype == np.int64:
            return [np.minimum(result.astype(np.float64), 2.0**62).astype(np.int64)]
        if name == "Squeeze" and "no_axes" in quirks:
            return [np.squeeze(result)]
        if name == "PRelu" and "through_float" in quirks:
            return [result.astype(np.float32).astype(result.dtype)]
        if name == "Mul" and "through_int32" in quirks and result.dtype == np.int64:
            return [result.astype(np.int32).astype(np.int64)]
        is_wrong = {
            "negative_axis": name == "Softmax" and any(it.i < 0 for it in node.attribute),
            "fusion": name == "Relu" and follows_add,
            "computed_sign": name == "Sign" and bool(earlier_nodes),
            "new_relu": name == "Relu" and self.opsets[""] >= 14,
        }
        if any(is_wrong.get(it) for it in quirks):
            return [np.asarray(result + 1).astype(result.dtype)]
        return answers
