"""Opens the user's model, and says what is wrong with one that is damaged."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

from google.protobuf.message import DecodeError
from onnx import GraphProto, ModelProto, NodeProto, TensorProto

from onnx_conformance.debug.network import Network, in_order
from onnx_conformance.debug.weights import Weights, is_external, place_of_data, take_in
from onnx_conformance.errors import UsageError
from onnx_conformance.graphs.graph import all_nodes, opsets_of, subgraphs_of
from onnx_conformance.graphs.reading import Declared, nodes_of
from onnx_conformance.graphs.weightless import read_model
from onnx_conformance.ir.protos import UNREADABLE, make_tensor, read_sparse_tensor

LARGEST_MESSAGE = 2**31 - 1  # protobuf's limit


def open_model(path: Path) -> Network:
    """The data of its graph's initializers stays in any external files. Raises UsageError."""
    outline = read_model(path)
    if path.stat().st_size > LARGEST_MESSAGE:
        raise UsageError(
            f"{path} is over 2 GB, which protobuf cannot read. Save it with external data."
        )
    try:
        model = ModelProto.FromString(path.read_bytes())
    except DecodeError:
        raise UsageError(f"{path} is damaged: the data of a tensor cannot be read.") from None
    graph, folder = model.graph, path.parent
    if not graph.output:
        raise UsageError(f"{path} has no outputs, so there is nothing to run.")
    for tensor in filter(is_external, graph.initializer):
        place_of_data(tensor, folder)
    inner_nodes = (node for function in model.functions for node in function.node)
    for tensor in filter(is_external, tensors_in([*graph.node, *inner_nodes])):
        take_in(tensor, folder)

    weights = Weights(initializers_in(graph), folder)
    given = [*weights, *(it.name for it in graph.input)]
    nodes = in_order(graph.node, given)
    opsets = opsets_of(model.opset_import) or {"": 1}
    outputs = [it.name for it in graph.output]
    value_info = {it.name: it for it in (*graph.value_info, *graph.output)}
    network = Network(model, nodes, weights, outputs, opsets, _declared_in(outline), value_info)
    if missing := [it for it in outputs if it not in network.maker and it not in given]:
        raise UsageError(f"The model is not valid: nothing gives its output {missing[0]!r}.")
    return network


def initializers_in(graph: GraphProto) -> dict[str, TensorProto]:
    tensors = {it.name: it for it in graph.initializer}
    for sparse in graph.sparse_initializer:
        try:
            tensors[sparse.values.name] = make_tensor(read_sparse_tensor(sparse))
        except UNREADABLE as error:
            name = sparse.values.name
            raise UsageError(f"The sparse initializer {name!r} is damaged: {error}") from None
    return tensors


def tensors_in(nodes: Iterable[NodeProto]) -> Iterator[TensorProto]:
    """In their attributes and subgraphs."""
    for node in all_nodes(nodes):
        yield from (it.t for it in node.attribute if it.HasField("t"))
        yield from (it for graph in subgraphs_of(node) for it in graph.initializer)


def _declared_in(outline: ModelProto) -> dict[str, Declared]:
    """What a backend can know of each value before it runs."""
    declared = {}
    for node in nodes_of(outline):
        names = (*node.proto.input, *node.proto.output)
        for name, operand in zip(names, (*node.inputs, *node.outputs), strict=True):
            if operand is not None:
                declared[name] = operand
    return declared
