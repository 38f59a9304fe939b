"""A model's nodes, with what can be known of their operands before it runs."""

from __future__ import annotations

import contextlib
import math
from collections import ChainMap
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from onnx import (
    GraphProto,
    ModelProto,
    NodeProto,
    TensorProto,
    TensorShapeProto,
    TypeProto,
    checker,
    helper,
    inliner,
    shape_inference,
)

from onnx_conformance.errors import UsageError
from onnx_conformance.ir import schemas
from onnx_conformance.ir.protos import Dims, read_attribute, read_tensor, read_type
from onnx_conformance.ir.schemas import Formal, OpVersion
from onnx_conformance.ir.types import BY_CODE
from onnx_conformance.ir.values import Array

# "foldable" is computed from constants and shapes alone, so a backend may make it a constant.
Source = Literal["computed", "foldable", "initializer", "node"]
# A round of inference gets past one layer of a transformer, or half of one.
_INFERENCE_ROUNDS = 100
_ONNX_ERRORS = (checker.ValidationError, shape_inference.InferenceError, RuntimeError, ValueError)


@dataclass(frozen=True)
class Declared:
    """None stands for unknown."""

    type: str | None = None
    dims: Dims | None = None
    source: Source = "computed"
    value: Array | None = None
    is_raw: bool = True

    @property
    def is_constant(self) -> bool:
        return self.source in ("initializer", "node")


@dataclass(frozen=True)
class Node:
    label: str
    proto: NodeProto
    opset: int | None
    op: OpVersion | None  # None if ONNX does not define it
    inputs: Sequence[Declared | None]  # None for one that is absent
    outputs: Sequence[Declared | None]
    is_call: bool = False  # of a local function that could not be inlined

    def typed_formals(self) -> Iterator[tuple[Formal, str | None]]:
        assert self.op is not None
        for operands, formals in ((self.inputs, self.op.inputs), (self.outputs, self.op.outputs)):
            for position, operand in enumerate(operands):
                if operand is not None and formals:
                    yield formals[min(position, len(formals) - 1)], operand.type


def nodes_of(model: ModelProto) -> list[Node]:
    """Every node, those of subgraphs too, with each call of a local function as its body."""
    # The inliner renames nodes, and keeps their doc strings.
    _label(model.graph.node, "")
    for function in model.functions:
        _label(function.node, f" in function {function.name}")
    if model.functions:
        _share_opsets(model)
        try:
            model = inliner.inline_local_functions(model)
        except _ONNX_ERRORS as error:
            raise UsageError(f"The model's local functions are not valid: {error}") from None
    return list(_Walk(model).nodes())


def _subgraphs(node: NodeProto) -> Iterator[tuple[str, GraphProto]]:
    for attribute in node.attribute:
        graphs = [attribute.g] if attribute.HasField("g") else attribute.graphs
        yield from ((attribute.name, graph) for graph in graphs)


def _all_nodes(nodes: Sequence[NodeProto]) -> Iterator[NodeProto]:
    for node in nodes:
        yield node
        for _, graph in _subgraphs(node):
            yield from _all_nodes(graph.node)


def _label(nodes: Sequence[NodeProto], place: str) -> None:
    for node in nodes:
        name = node.name or f"(gives {next(filter(None, node.output), 'nothing')})"
        node.doc_string = f"{name}{place}"
        for attribute, graph in _subgraphs(node):
            _label(graph.node, f" in {attribute} of {node.doc_string}")


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


def _defined(node: NodeProto, opset: int | None) -> OpVersion | None:
    for op in schemas.operators().get(node.op_type, ()):
        if op.domain == _domain(node.domain) and opset in op.opsets:
            return op
    return None


def _share_opsets(model: ModelProto) -> None:
    """The inliner skips a function with other opsets, even if they select the same versions."""
    opsets = {_domain(it.domain): it.version for it in model.opset_import}
    for function in model.functions:
        for entry in function.opset_import:
            domain = _domain(entry.domain)
            shared = opsets.setdefault(domain, entry.version)
            nodes = [it for it in _all_nodes(function.node) if _domain(it.domain) == domain]
            if all(_defined(it, entry.version) is _defined(it, shared) for it in nodes):
                entry.version = shared


class _Walk:
    def __init__(self, model: ModelProto) -> None:
        self._opsets = {_domain(it.domain): it.version for it in model.opset_import}
        if model.ir_version < 3:
            self._opsets.setdefault("", 1)
        self._functions = {(it.domain, it.name) for it in model.functions}
        self._weights: dict[str, Declared] = {}
        self._declare_weights(model.graph)
        # What inference leaves open is reported for each node.
        with contextlib.suppress(*_ONNX_ERRORS):
            for _ in range(_INFERENCE_ROUNDS):
                model = shape_inference.infer_shapes(model)
                if not _add_reshaped_ranks(model.graph):
                    break
        self._model = model

    def nodes(self) -> Iterator[Node]:
        return self._graph(self._model.graph, {})

    def _declare_weights(self, graph: GraphProto) -> None:
        """Inference gives up on a node if it tries to read a tensor whose data is not there."""
        for index in reversed(range(len(graph.initializer))):
            tensor = graph.initializer[index]
            if tensor.data_location == TensorProto.EXTERNAL:
                self._weights[tensor.name] = _constant(tensor, "initializer")
                declared = helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
                graph.value_info.append(declared)
                del graph.initializer[index]
        for node in graph.node:
            for _, subgraph in _subgraphs(node):
                self._declare_weights(subgraph)

    def _graph(self, graph: GraphProto, outer: MutableMapping[str, Declared]) -> Iterator[Node]:
        declared: dict[str, Declared] = {}
        for info in (*graph.value_info, *graph.output, *graph.input):
            if (operand := _declared(info.type)).type:
                declared[info.name] = operand
        scope = ChainMap({it.name: declared.get(it.name, Declared()) for it in graph.input}, outer)
        for name in declared.keys() & self._weights.keys():
            scope[name] = replace(self._weights[name], type=declared[name].type)
        for tensor in graph.initializer:
            scope[tensor.name] = _constant(tensor, "initializer")
        for sparse in graph.sparse_initializer:
            values = _constant(sparse.values, "initializer")
            scope[sparse.values.name] = Declared(values.type, list(sparse.dims), "initializer")
        for proto in graph.node:
            node = self._node(proto, scope, declared)
            yield node
            for _, subgraph in _subgraphs(proto):
                yield from self._graph(subgraph, scope)
            named = zip(proto.output, node.outputs, strict=True)
            scope.update({name: operand for name, operand in named if operand})

    def _node(
        self, proto: NodeProto, scope: Mapping[str, Declared], declared: Mapping[str, Declared]
    ) -> Node:
        opset = self._opsets.get(_domain(proto.domain))
        op = _defined(proto, opset)
        inputs = [scope.get(name, Declared()) if name else None for name in proto.input]
        source = _source_of_outputs(proto, inputs) if op else "computed"
        outputs = [
            replace(declared.get(name, Declared()), source=source) if name else None
            for name in proto.output
        ]
        if op and op.name == "Constant" and len(proto.attribute) == len(outputs) == 1:
            outputs = [_constant_output(proto, outputs[0] or Declared())]
        is_call = (proto.domain, proto.op_type) in self._functions
        node = Node(proto.doc_string, proto, opset, op, inputs, outputs, is_call)
        return _with_implied_types(node) if op else node


def _add_reshaped_ranks(graph: GraphProto) -> bool:
    """Inference gives no rank where a shape is computed, though its length is the rank."""
    types = {it.name: it.type for it in (*graph.input, *graph.value_info)}
    added = False
    for node in graph.node:
        if node.op_type == "Reshape" and not node.domain and len(node.input) == 2 and node.output:
            dims = _declared(types.get(node.input[1], TypeProto())).dims or [None]
            result = types.get(node.output[0], TypeProto()).tensor_type
            rank = dims[0] if isinstance(dims[0], int) else 0
            if result.elem_type and not result.HasField("shape") and 0 < rank <= 64:
                result.shape.dim.extend([TensorShapeProto.Dimension()] * rank)
                added = True
    return added


def _source_of_outputs(proto: NodeProto, inputs: Sequence[Declared | None]) -> Source:
    if proto.op_type in ("Shape", "Size"):
        dims = inputs[0].dims if inputs and inputs[0] else None
        is_open = dims is not None and not any(isinstance(it, int) for it in dims)
        return "computed" if is_open and dims else "foldable"
    is_fixed = all(it is None or it.source != "computed" for it in inputs)
    return "foldable" if is_fixed and not any(_subgraphs(proto)) else "computed"


def _with_implied_types(node: Node) -> Node:
    """Inference stops at an unknown operator, but a schema still ties outputs to inputs."""
    op = node.op
    assert op is not None
    bound = {param: names[0] for param, names in op.type_params.items() if len(names) == 1}
    bound |= {it.type: name for it, name in node.typed_formals() if name and it.homogeneous}
    outputs = list(node.outputs)
    for position, operand in enumerate(outputs):
        if operand is not None and operand.type is None:
            param = op.output_at(position).type
            implied = bound.get(param) if param in op.type_params else param
            outputs[position] = replace(operand, type=implied)
    return replace(node, outputs=outputs)


def _declared(proto: TypeProto) -> Declared:
    try:
        type_name = read_type(proto)
    except (KeyError, ValueError):
        return Declared()
    if not proto.tensor_type.HasField("shape"):
        return Declared(type_name)
    # Inference names each dimension that it cannot work out "unk__" and a number.
    dims: Dims = [
        it.dim_value
        if it.HasField("dim_value") and it.dim_value >= 0
        else (None if str(it.dim_param).startswith("unk__") else it.dim_param or None)
        for it in proto.tensor_type.shape.dim
    ]
    return Declared(type_name, dims)


def _constant(tensor: TensorProto, source: Source) -> Declared:
    element = BY_CODE.get(tensor.data_type)
    value = None
    if tensor.data_location != TensorProto.EXTERNAL:
        with contextlib.suppress(ValueError, TypeError, KeyError):
            value = read_tensor(tensor)
    is_raw = tensor.HasField("raw_data") or bool(tensor.external_data) or not math.prod(tensor.dims)
    return Declared(element.name if element else None, list(tensor.dims), source, value, is_raw)


def _constant_output(proto: NodeProto, declared: Declared) -> Declared:
    attribute = proto.attribute[0]
    if attribute.HasField("t"):
        return _constant(attribute.t, "node")
    is_numbers = attribute.name in ("value_int", "value_ints", "value_float", "value_floats")
    value = np.array(read_attribute(attribute)) if is_numbers else None
    return replace(declared, source="node", value=value)
