"""The reference with one mutant planted in it, as a backend: `--option mutant=NAME`."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import onnx
from onnx import ModelProto, NodeProto, TensorProto

from onnx_conformance.backends.adapter import Adapter, Loaded, Request
from onnx_conformance.backends.wire import with_arrays
from onnx_conformance.generators.planning.spaces import PLAIN_OPSET, plain_opset
from onnx_conformance.graphs.graph import Graph, Operand
from onnx_conformance.ir import schemas
from onnx_conformance.ir.protos import read_attribute
from onnx_conformance.ir.values import Value, from_plain, to_plain, type_of
from onnx_conformance.reference.bounds.answers import Answer, value_of
from onnx_conformance.reference.engine.interpreter import Interpreter, Scope
from onnx_conformance.reference.engine.signatures import operator_of

from .calls import Call, Failed
from .faults import faults_of


class Planted(Adapter):
    options: ClassVar[dict[str, str]] = {"mutant": "OPERATOR/VERSION/FAULT[:SCOPE]"}
    overrides_initializers = can_fork = True

    def __init__(self, options: dict[str, str]) -> None:
        path, _, scope = options["mutant"].partition(":")
        name, version, fault = path.split("/")
        self.op = schemas.at_opset(name, int(version))
        self.fault = next(it for it in faults_of(self.op) if it.name == fault)
        self.axis, _, self.value = scope.partition("=")
        warnings.simplefilter("ignore")

    def version(self) -> str:
        return "planted"

    def load(self, request: Request) -> Loaded:
        model = onnx.load_from_string(request.model)

        def run(inputs: dict[str, Any]) -> list[Any]:
            types = request.input_types
            values = {name: from_plain(with_arrays(it), types[name]) for name, it in inputs.items()}
            graph = Graph.of_model(model, values)
            answers = _Faulty(self, model, graph).run_graph(graph, graph.values)
            return [to_plain(value_of(it)) for it in answers]

        return run


class _Faulty(Interpreter):
    def __init__(self, planted: Planted, model: ModelProto, graph: Graph) -> None:
        super().__init__(graph.opsets, graph.functions)
        self._planted, self._model = planted, model

    def run_node(
        self, node: NodeProto, scope: Scope, earlier_nodes: Sequence[NodeProto] = ()
    ) -> list[Answer]:
        right = super().run_node(node, scope, earlier_nodes)
        op = self._planted.op
        if operator_of(node, self.opsets) is not op or not self._is_in_scope(node, scope, right):
            return right
        parameters = {name for at, name in enumerate(node.input) if _is_parameter(op, at)}
        read = dict.fromkeys([*filter(None, node.input), *(scope if op.name in _HOLDERS else ())])
        operands = [Operand(name, value_of(scope[name]), name in parameters) for name in read]
        outputs = dict.fromkeys(filter(None, node.output))
        try:
            results = self._planted.fault.run(
                Call(op, Graph([node], operands, outputs, self.opsets))
            )
        except Failed:
            raise RuntimeError("the kernel failed") from None
        if results is None:
            return right
        by_name = dict(zip(outputs, results, strict=True))
        return [by_name.get(name, it) for name, it in zip(node.output, right, strict=False)]

    def _is_in_scope(self, node: NodeProto, scope: Scope, results: Sequence[Answer]) -> bool:
        op, axis = self._planted.op, self._planted.axis
        if axis in op.type_params:
            typed: list[tuple[str, Value]] = [
                *(
                    (op.input_at(at).type, value_of(scope[it]))
                    for at, it in enumerate(node.input)
                    if it
                ),
                *((op.output_at(at).type, value_of(it)) for at, it in enumerate(results)),
            ]
            found = [type_of(value) for param, value in typed if param == axis]
            return self._planted.value in (found[:1] or ["none"])
        return (
            not axis
            or _form_of(axis, op, node, self._model, self.opsets[op.domain]) == self._planted.value
        )


_HOLDERS = ("If", "Loop", "Scan", "SequenceMap")


def _is_parameter(op: schemas.OpVersion, position: int) -> bool:
    """Shapes, axes and indices, which no fault in the data is to reach."""
    formal = op.input_at(position)
    allowed = op.type_params.get(formal.type, (formal.type,))
    return bool(position) and set(allowed) <= {"int32", "int64"}


def _form_of(
    axis: str, op: schemas.OpVersion, node: NodeProto, model: ModelProto, opset: int
) -> str:
    """As far as a backend can tell it from the model."""
    graph = model.graph
    stored = {it.name: it for it in graph.initializer}
    made = {it.output[0]: it.attribute[0].t for it in graph.node if it.op_type == "Constant"}
    inputs = set(filter(None, node.input))
    if axis == "operands":
        if inputs & made.keys():
            return "nodes"
        return (
            "inputs"
            if not inputs & stored.keys()
            else "constant"
            if inputs <= stored.keys()
            else "initializers"
        )
    if axis == "dims":
        dims = [dim for it in graph.input for dim in it.type.tensor_type.shape.dim]
        is_static = all(it.HasField("dim_value") for it in dims)
        return (
            "symbolic" if any(it.dim_param for it in dims) else "static" if is_static else "unknown"
        )
    if axis == "encoding":
        tensors = [it for name, it in (stored | made).items() if name in inputs]
        tensors += [it.t for it in node.attribute if it.HasField("t")]
        numeric = (it for it in tensors if it.data_type != TensorProto.STRING)
        return "raw" if all(it.HasField("raw_data") for it in numeric) else "typed"
    if axis == "defaults":
        written = (it for it in node.attribute if it.name in op.defaults)
        is_written = any(np.array_equal(read_attribute(it), op.defaults[it.name]) for it in written)
        return "written" if is_written else "omitted"
    if axis == "absent":
        return "empty" if "" in (*node.input[-1:], *node.output[-1:]) else "short"
    return PLAIN_OPSET if opset == plain_opset(op) else "other"
