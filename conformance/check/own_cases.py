"""A case for each node, with its own attributes, constants and ranks, on small plain data."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from onnx import NodeProto, TensorProto

from onnx_conformance.experiments.traits.plain_data import plain_data
from onnx_conformance.graphs.forms import COMPANION_OPSET, Form
from onnx_conformance.graphs.graph import Graph, Operand, subgraphs_of
from onnx_conformance.graphs.reading import Declared, Node
from onnx_conformance.ir.types import ELEMENTS
from onnx_conformance.ir.values import Shape
from onnx_conformance.judging.trials import Label, Trial
from onnx_conformance.reference.bounds.numerics import is_float
from onnx_conformance.reference.engine.ruling import Ruling, ruling_on

_LONGEST_KEPT = 16  # a longer axis is shortened, if the node is still valid then
_MOST_ELEMENTS = 2**20
_SPREADS = ("signed", "positive", "below 1")
_Sizing = Callable[[int], int]  # of an open dimension, from its place counted from the back


@dataclass(frozen=True, eq=False)
class OwnCase:
    trial: Trial
    # False if the model computes its shapes, axes or indices, or if a backend may fold an input.
    is_exact: bool


class OwnCases:
    def __init__(self) -> None:
        self._cases: dict[object, OwnCase | None] = {}

    @property
    def all(self) -> list[OwnCase]:
        return list(filter(None, self._cases.values()))

    def of(self, node: Node) -> OwnCase | None:
        """Nodes that are alike get the same object. None if too little is known of this one."""
        if not _is_known(node):
            return None
        proto = _with_plain_names(node.proto)
        key = proto.SerializeToString(), node.opset, tuple(map(_key_of, node.inputs))
        if key not in self._cases:
            self._cases[key] = _case(node, proto)
        return self._cases[key]


def _is_known(node: Node) -> bool:
    inputs = [it for it in node.inputs if it is not None]
    if node.op is None or subgraphs_of(node.proto) or not (inputs and any(node.outputs)):
        return False
    if any(it.t.data_location == TensorProto.EXTERNAL for it in node.proto.attribute):
        return False
    return all(it.type in ELEMENTS and it.dims is not None for it in inputs)


def _key_of(operand: Declared | None) -> object:
    if operand is None:
        return None
    value = None if operand.value is None else repr(operand.value.tolist())
    return operand.type, tuple(operand.dims or ()), operand.source, value


def _with_plain_names(proto: NodeProto) -> NodeProto:
    return NodeProto(
        op_type=proto.op_type,
        domain="" if proto.domain == "ai.onnx" else proto.domain,
        input=[name and f"x{at}" for at, name in enumerate(proto.input)],
        output=[name and f"y{at}" for at, name in enumerate(proto.output)],
        attribute=proto.attribute,
    )


def _case(node: Node, proto: NodeProto) -> OwnCase | None:
    assert node.op is not None and node.opset is not None
    inputs = {name: it for name, it in zip(proto.input, node.inputs, strict=True) if it}
    opsets = {"": COMPANION_OPSET, proto.domain: node.opset}
    outputs = dict.fromkeys(filter(None, proto.output))
    for shapes, spread in product(_choices_of_shapes(list(inputs.values())), _SPREADS):
        operands = [
            _operand(name, declared, shape, spread)
            for (name, declared), shape in zip(inputs.items(), shapes, strict=True)
        ]
        graph = Graph([proto], operands, outputs, opsets)
        ruling = ruling_on(graph)
        if _is_telling(ruling):
            is_open = any(it.symbols and any(it.symbols) for it in operands)
            form = Form(node.opset, "initializers", "unknown" if is_open else "static")
            label = Label(node.op.name, node.op.name, node.op.version, node.opset, proto.domain)
            return OwnCase(Trial.of_graph(label, graph, form, ruling), _is_exact(node))
    return None


def _choices_of_shapes(inputs: Sequence[Declared]) -> list[tuple[Shape, ...]]:
    """Unequal sizes first, which show axes that are mixed up."""
    choices = (
        tuple(_shape(it, static, opened) for it in inputs)
        for static in _static_sizings(inputs)
        for opened in _open_sizings(inputs)
    )
    return [it for it in dict.fromkeys(choices) if sum(map(math.prod, it)) <= _MOST_ELEMENTS]


def _static_sizings(inputs: Sequence[Declared]) -> Iterator[dict[int, int]]:
    sizes = {dim for it in inputs for dim in it.dims or () if isinstance(dim, int)}
    fixed = {dim for it in inputs if it.value is not None for dim in it.value.shape}
    long = sorted(it for it in sizes - fixed if it > _LONGEST_KEPT)
    yield {size: _LONGEST_KEPT + 1 + at for at, size in enumerate(long)}
    yield {}


def _open_sizings(inputs: Sequence[Declared]) -> Iterator[_Sizing]:
    yield lambda place: 1 + place
    yield lambda place: 4
    # An open dimension may have to match a static one, or hold a window.
    static = (dim for it in inputs for dim in it.dims or () if isinstance(dim, int) and dim > 1)
    for size in dict.fromkeys([_LONGEST_KEPT, *static]):
        yield lambda place, size=size: size if place <= 2 else 2  # type: ignore[misc]


def _shape(declared: Declared, static: dict[int, int], opened: _Sizing) -> Shape:
    dims = declared.dims or ()
    return tuple(
        static.get(dim, dim) if isinstance(dim, int) else opened(len(dims) - axis)
        for axis, dim in enumerate(dims)
    )


def _operand(name: str, declared: Declared, shape: Shape, spread: str) -> Operand:
    dtype = ELEMENTS[str(declared.type)].dtype
    if declared.value is not None:
        return Operand(name, declared.value.astype(dtype), is_parameter=True)
    symbols = tuple(None if isinstance(it, int) else "open" for it in declared.dims or ())
    return Operand(name, plain_data(name, shape, dtype, spread), declared.is_constant, symbols)


def _is_telling(ruling: Ruling) -> bool:
    tensors = [it for it in ruling.results or () if isinstance(it, np.ndarray)]
    has_nan = any(is_float(it) and np.isnan(it).any() for it in tensors)
    return ruling.kind == "valid" and not has_nan


def _is_exact(node: Node) -> bool:
    assert node.op is not None
    for position, operand in enumerate(node.inputs):
        if operand is None or operand.value is not None:
            continue
        is_data = node.op.input_at(position).type == node.op.inputs[0].type
        if operand.source == "foldable" or (operand.type in ("int32", "int64") and not is_data):
            return False
    return True
