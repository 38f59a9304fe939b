"""Writes a computation as a model, in a given form."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np
from onnx import AttributeProto, GraphProto, ModelProto, OperatorSetIdProto, TensorProto, helper

from onnx_conformance.graphs.forms import Form
from onnx_conformance.graphs.graph import Graph, Operand
from onnx_conformance.ir.protos import write_tensor, write_type
from onnx_conformance.ir.types import ir_version_of
from onnx_conformance.ir.values import Map, Opt, Seq, Value, type_of

# Before IR version 4, every initializer must also be a graph input, and so is not constant.
_CONSTANT_INITIALIZERS_IR = 4

_Dims = tuple[int | str | None, ...]


def build_model(
    computation: Graph, form: Form, results: Sequence[Value] | None, *, sized: bool = True
) -> tuple[ModelProto, dict[str, Value]]:
    """The model, and the values to feed it.

    `results` give the outputs their types and ranks, and if `sized` their sizes too.
    """
    # Serialized messages merge when they are joined, which is much quicker than adding each.
    parts, type_names = [], []
    feeds: dict[str, Value] = {}
    constants = {}
    for operand in computation.operands:
        value = operand.value
        type_names.append(type_name := type_of(value))
        if not isinstance(value, np.ndarray) or _is_fed(operand, form):
            parts.append(_declaring("input", operand.name, type_name, _input_dims(operand, form)))
            feeds[operand.name] = value
        else:
            constants[operand.name] = value

    for position, (name, schema_type) in enumerate(computation.outputs.items()):
        if results is None:
            type_name, dims = schema_type or "float32", None
        else:
            type_name, dims = type_of(results[position]), _dims_of(results[position])
        if dims is not None and not (sized and form.dims == "static"):
            dims = (None,) * len(dims)
        parts.append(_declaring("output", name, type_name, dims))
        type_names.append(type_name)

    parts.append(_header(tuple(computation.opsets.items()), frozenset(type_names)))
    model = ModelProto.FromString(b"".join(parts))
    graph = model.graph
    for name, array in constants.items():
        write_tensor(_new_constant(graph, name, form), array, raw=form.encoding == "raw")
    graph.node.extend(computation.nodes)
    if model.ir_version < _CONSTANT_INITIALIZERS_IR and _has_initializers(graph):
        model.ir_version = _CONSTANT_INITIALIZERS_IR
    return model, feeds


@lru_cache(maxsize=4096)
def _declaring(role: str, name: str, type_name: str, dims: _Dims | None) -> bytes:
    """A serialized model that holds nothing but one input or output."""
    model = ModelProto()
    write_type(getattr(model.graph, role).add(name=name).type, type_name, dims)
    return model.SerializeToString()


def _new_constant(graph: GraphProto, name: str, form: Form) -> TensorProto:
    if form.operands != "nodes":
        return graph.initializer.add(name=name)
    node = graph.node.add(op_type="Constant", output=[name])
    return node.attribute.add(name="value", type=AttributeProto.TENSOR).t


def _is_fed(operand: Operand, form: Form) -> bool:
    if form.operands == "inputs":
        return True
    return form.operands != "constant" and not operand.is_parameter


def _input_dims(operand: Operand, form: Form) -> _Dims | None:
    dims = _dims_of(operand.value)
    if dims is None or operand.symbols is None or form.dims == "static":
        return dims
    return _opened(dims, operand.symbols, form.dims == "symbolic")


@lru_cache(maxsize=1024)
def _opened(dims: _Dims, symbols: tuple[str | None, ...], named: bool) -> _Dims:
    return tuple(
        size if symbol is None else symbol if named else None
        for size, symbol in zip(dims, symbols, strict=True)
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


@lru_cache(maxsize=1024)
def _header(opsets: tuple[tuple[str, int], ...], type_names: frozenset[str]) -> bytes:
    """The lowest IR version that will do, so that an old runtime is judged on the operator."""
    header = ModelProto(graph=GraphProto(name="case"))
    needed = [ir_version_of(name) for name in type_names]
    for domain, opset in sorted(opsets):
        header.opset_import.add(domain=domain, version=opset)
        needed.append(_ir_version_of_opset(domain, opset))
    header.ir_version = max(needed)
    return header.SerializeToString()


def _has_initializers(graph: GraphProto) -> bool:
    subgraphs = (it.g for node in graph.node[:] for it in node.attribute[:] if it.HasField("g"))
    return bool(graph.initializer) or any(subgraph.initializer for subgraph in subgraphs)


@cache
def _ir_version_of_opset(domain: str, opset: int) -> int:
    if domain in ("", "ai.onnx.ml"):
        # onnx's table has only the opsets that a release ended on.
        for released in range(opset, opset + 5):
            if (domain or "ai.onnx", released) in helper.OP_SET_ID_VERSION_MAP:
                entry = OperatorSetIdProto(domain=domain, version=released)
                return helper.find_min_ir_version_for([entry])
    return 3
