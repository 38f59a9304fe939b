"""onnxruntime with faults planted in it: each is a 3% error where a chain of operators fuses.

As a backend: `--backend adapter:benchmarks.fusing:Fusing --option chains=Add-Relu,Mul-Exp-Neg`.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import ClassVar

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper, numpy_helper, shape_inference

from onnx_conformance.backends.adapter import Loaded, Request
from onnx_conformance.backends.adapters.onnxruntime import OnnxRuntime

ERROR = 0.03


class Fusing(OnnxRuntime):
    options: ClassVar[dict[str, str]] = {**OnnxRuntime.options, "chains": "A-B,C-D-E"}

    def __init__(self, options: dict[str, str]) -> None:
        super().__init__(options)
        is_fusing = options.get("optimization") != "none"
        self._chains = [it.split("-") for it in options["chains"].split(",") if is_fusing]

    def load(self, request: Request) -> Loaded:
        model = onnx.load_from_string(request.model)
        if ends := self._ends_of_chains(model.graph):
            _spoil(model, ends)
            request = replace(request, model=model.SerializeToString())
        return super().load(request)

    def _ends_of_chains(self, graph: onnx.GraphProto) -> set[str]:
        """Inside a chain, each value has one reader, and is no output."""
        readers = Counter(name for node in graph.node for name in set(node.input))
        readers.update(it.name for it in graph.output)
        makers = {node.output[0]: node for node in graph.node if readers[node.output[0]] == 1}

        def ends(node: NodeProto, chain: list[str]) -> bool:
            earlier = (makers[it] for it in node.input if it in makers)
            return node.op_type == chain[-1] and (
                len(chain) == 1 or any(ends(it, chain[:-1]) for it in earlier)
            )

        return {it.output[0] for it in graph.node if any(ends(it, own) for own in self._chains)}


def _spoil(model: onnx.ModelProto, names: set[str]) -> None:
    inferred = shape_inference.infer_shapes(model).graph
    types = {
        it.name: it.type.tensor_type.elem_type for it in (*inferred.value_info, *inferred.output)
    }
    nodes = []
    for node in model.graph.node:
        nodes.append(NodeProto.FromString(node.SerializeToString()))
        if (name := node.output[0]) in names and types.get(name) == TensorProto.FLOAT:
            nodes[-1].output[0] = f"{name}_right"
            factor = numpy_helper.from_array(np.array(1 + ERROR, np.float32))
            nodes.append(helper.make_node("Constant", [], [f"{name}_factor"], value=factor))
            nodes.append(helper.make_node("Mul", [f"{name}_right", f"{name}_factor"], [name]))
    del model.graph.node[:]
    model.graph.node.extend(nodes)
