"""Writes a graph as a model, in a given form."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from onnx import (
    AttributeProto,
    FunctionProto,
    GraphProto,
    ModelProto,
    OperatorSetIdProto,
    TensorProto,
    ValueInfoProto,
    helper,
)
from onnx.external_data_helper import set_external_data

from onnx_conformance.graphs.forms import Form
from onnx_conformance.graphs.graph import Graph, Operand, subgraphs_of
from onnx_conformance.ir.protos import make_type, write_tensor
from onnx_conformance.ir.types import ir_version_of
from onnx_conformance.ir.values import Map, Opt, Seq, Value, type_of

# Before IR version 4, every initializer must also be a graph input, and so is not constant.
_CONSTANT_INITIALIZERS_IR = 4
_FUNCTIONS_IR, _ATTRIBUTE_DEFAULTS_IR, _OVERLOADS_IR = 8, 9, 10
_DATA_FILE = "weights.bin"
_PAGE = 4096

_Dims = tuple[int | str | None, ...]


def build_model(
    graph: Graph, form: Form, results: Sequence[Value] | None, *, sized: bool = True
) -> tuple[ModelProto, dict[str, Value]]:
    """The model, and the values to feed it.

    `results` give the outputs their types and ranks, and if `sized` their sizes too.
    """
    model = ModelProto()
    written = model.graph
    written.name = "case"
    inputs, outputs = [], []
    feeds: dict[str, Value] = {}
    type_names = set()
    for operand in graph.operands:
        name, value = operand.name, operand.value
        type_names.add(type_name := type_of(value))
        if operand.default is not None:
            write_tensor(written.initializer.add(name=name), operand.default)
            inputs.append(_declaration(name, type_name, operand.default.shape))
            if value is not operand.default:
                feeds[name] = value
        elif isinstance(value, np.ndarray) and not is_fed(operand, form):
            write_tensor(_new_constant(written, name, form), value, raw=form.encoding == "raw")
        else:
            inputs.append(_declaration(name, type_name, _input_dims(operand, form)))
            feeds[name] = value
    written.input.extend(inputs)
    written.node.extend(graph.nodes)

    for position, (name, fixed_type) in enumerate(graph.outputs.items()):
        if results is None:
            type_name, dims = fixed_type or "float32", None
        else:
            type_name, dims = type_of(results[position]), _dims_of(results[position])
        if dims is not None and not (sized and form.dims == "static"):
            dims = (None,) * len(dims)
        outputs.append(_declaration(name, type_name, dims))
        type_names.add(type_name)
    written.output.extend(outputs)

    model.MergeFromString(_header(tuple(graph.opsets.items()), frozenset(type_names)))
    if graph.functions:
        model.functions.extend(graph.functions)
        model.ir_version = max(model.ir_version, *map(_ir_version_of_function, graph.functions))
    if model.ir_version < _CONSTANT_INITIALIZERS_IR and _has_initializers(written):
        model.ir_version = _CONSTANT_INITIALIZERS_IR
    return model, feeds


def with_external_data(model: ModelProto) -> tuple[bytes, dict[str, bytes]]:
    """The model with its initializers one after another in a file, and that file."""
    stored, data = ModelProto(), b""
    stored.CopyFrom(model)
    for tensor in stored.graph.initializer:
        if tensor.raw_data:
            # As onnx.proto asks, each offset is a multiple of the page size.
            data += bytes(-len(data) % _PAGE)
            set_external_data(tensor, _DATA_FILE, len(data), len(tensor.raw_data))
            data += tensor.raw_data
            tensor.ClearField("raw_data")
    return stored.SerializeToString(), {_DATA_FILE: data}


@lru_cache(maxsize=4096)
def _declaration(name: str, type_name: str, dims: _Dims | None) -> ValueInfoProto:
    return ValueInfoProto(name=name, type=make_type(type_name, dims))


def _new_constant(graph: GraphProto, name: str, form: Form) -> TensorProto:
    if form.operands != "nodes":
        return graph.initializer.add(name=name)
    node = graph.node.add(op_type="Constant", output=[name])
    return node.attribute.add(name="value", type=AttributeProto.TENSOR).t


def is_fed(operand: Operand, form: Form) -> bool:
    return form.feeds(is_parameter=operand.is_parameter)


def _input_dims(operand: Operand, form: Form) -> _Dims | None:
    dims = _dims_of(operand.value)
    if dims is None or operand.symbols is None or form.dims == "static":
        return dims
    return tuple(
        size if symbol is None else symbol if form.dims == "symbolic" else None
        for size, symbol in zip(dims, operand.symbols, strict=True)
    )


def _dims_of(value: Value) -> _Dims | None:
    """What a declared type can say of the innermost tensors' shapes."""
    if isinstance(value, np.ndarray):
        return value.shape
    if isinstance(value, Opt):
        return None if value.item is None else _dims_of(value.item)
    if isinstance(value, Seq):
        shapes = [dims for item in value.items if (dims := _dims_of(item)) is not None]
        if len({len(dims) for dims in shapes}) != 1:
            return None
        return tuple(it[0] if len(set(it)) == 1 else None for it in zip(*shapes, strict=True))
    return None if isinstance(value, Map) else value.shape


@lru_cache(maxsize=4096)
def _header(opsets: tuple[tuple[str, int], ...], type_names: frozenset[str]) -> bytes:
    """With the lowest IR version that will do, so that an old runtime is judged on the operator."""
    needed = [*map(ir_version_of, type_names), *(_ir_version_of_opset(*it) for it in opsets)]
    imports = [OperatorSetIdProto(domain=domain, version=it) for domain, it in sorted(opsets)]
    return ModelProto(ir_version=max(needed), opset_import=imports).SerializeToString()


def _ir_version_of_function(function: FunctionProto) -> int:
    if function.overload:
        return _OVERLOADS_IR
    return _ATTRIBUTE_DEFAULTS_IR if function.attribute_proto else _FUNCTIONS_IR


def _has_initializers(graph: GraphProto) -> bool:
    subgraphs = (it for node in graph.node[:] for it in subgraphs_of(node))
    return bool(graph.initializer) or any(subgraph.initializer for subgraph in subgraphs)


def _ir_version_of_opset(domain: str, opset: int) -> int:
    if domain in ("", "ai.onnx.ml"):
        # onnx's table has only the opsets that a release ended on.
        for released in range(opset, opset + 5):
            if (domain or "ai.onnx", released) in helper.OP_SET_ID_VERSION_MAP:
                entry = OperatorSetIdProto(domain=domain, version=released)
                return helper.find_min_ir_version_for([entry])
    return 3
