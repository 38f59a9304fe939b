"""Nodes with their values: all that is needed to work out an answer, or to write a model."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from onnx import (
    FunctionProto,
    GraphProto,
    ModelProto,
    NodeProto,
    OperatorSetIdProto,
    ValueInfoProto,
)

from onnx_conformance.ir.protos import read_sparse_tensor, read_tensor
from onnx_conformance.ir.values import Array, Value

# What the specification makes of a graph on its values.
Kind = Literal["valid", "invalid", "unspecified"]


@dataclass(slots=True)
class Operand:
    name: str
    value: Value
    is_parameter: bool = False  # most forms make a parameter constant
    # A name for each dimension that the dynamic forms leave open; None keeps one static.
    symbols: tuple[str | None, ...] | None = None
    # An initializer that is also an input. The value overrides it, unless it is this very array.
    default: Array | None = None


@dataclass(slots=True)
class Graph:
    nodes: Sequence[NodeProto]
    operands: Sequence[Operand]
    outputs: Mapping[str, str | None]  # name to type, where that is fixed beforehand
    opsets: Mapping[str, int]  # by domain
    functions: Sequence[FunctionProto] = ()
    # What the model that it was read from says of its values' types and shapes.
    declarations: Sequence[ValueInfoProto] = ()

    @classmethod
    def of_model(cls, model: ModelProto, inputs: Mapping[str, Value]) -> Graph:
        """An input takes the place of an initializer with its name."""
        graph = model.graph
        constants = {name: it for name, it in initializers_of(graph).items() if name not in inputs}
        return cls(
            graph.node[:],
            [
                *(Operand(name, value) for name, value in inputs.items()),
                *(Operand(name, value, is_parameter=True) for name, value in constants.items()),
            ],
            dict.fromkeys(it.name for it in graph.output),
            opsets_of(model.opset_import),
            model.functions[:],
            declarations_of(graph),
        )

    @property
    def values(self) -> dict[str, Value]:
        return {operand.name: operand.value for operand in self.operands}

    def needed_nodes(self) -> list[NodeProto]:
        """Those on which an output depends."""
        wanted, needed = set(self.outputs), []
        for node in reversed(self.nodes):
            if not wanted.isdisjoint(node.output[:]):
                wanted.update(name for it in all_nodes([node]) for name in it.input[:] if name)
                needed.append(node)
        return needed[::-1]


def initializers_of(graph: GraphProto) -> dict[str, Array]:
    dense = {tensor.name: read_tensor(tensor) for tensor in graph.initializer[:]}
    return dense | {it.values.name: read_sparse_tensor(it) for it in graph.sparse_initializer[:]}


def declarations_of(graph: GraphProto) -> list[ValueInfoProto]:
    return graph.input[:] + graph.value_info[:] + graph.output[:]


def opsets_of(imports: Iterable[OperatorSetIdProto]) -> dict[str, int]:
    return {plain_domain(entry.domain): entry.version for entry in imports}


def plain_domain(name: str) -> str:
    """The default domain has two spellings."""
    return "" if name == "ai.onnx" else name


def subgraphs_of(node: NodeProto) -> list[GraphProto]:
    return [attribute.g for attribute in node.attribute[:] if attribute.HasField("g")]


def all_nodes(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    """With those of their subgraphs, at any depth."""
    for node in nodes:
        yield node
        for subgraph in subgraphs_of(node):
            yield from all_nodes(subgraph.node[:])
