"""Opens a node's subgraphs or function, each as a network with the values that it is given."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto

from onnx_conformance.debug.judgement import graph_of
from onnx_conformance.debug.loading import initializers_in
from onnx_conformance.debug.network import Network, Site, free_names, in_order, name_of
from onnx_conformance.debug.parts import Part
from onnx_conformance.debug.weights import Weights
from onnx_conformance.errors import UsageError
from onnx_conformance.graphs.graph import Graph, opsets_of
from onnx_conformance.ir.protos import make_tensor
from onnx_conformance.ir.values import Value
from onnx_conformance.reference.bounds.answers import Answer, value_of
from onnx_conformance.reference.engine.functions import body_for
from onnx_conformance.reference.engine.interpreter import DEEPEST_CALL, Interpreter, Scope
from onnx_conformance.reference.engine.validity import Invalid, noting_gaps

# Of a loop's iterations, so many are examined from the start, and then the last.
FIRST_ITERATIONS = 3
_Inputs = dict[str, Value]


def bodies_of(network: Network, at: int) -> list[Network]:
    """With no outer constants yet."""
    node, site = network.nodes[at], network.site(at)
    if len(network.within) >= DEEPEST_CALL:
        raise UsageError(
            f"The model's subgraphs and functions are nested over {DEEPEST_CALL} deep."
        )
    folder = network.weights.folder
    if function := network.functions.called_by(node):
        try:
            nodes = body_for(node, function)
        except Invalid as error:
            raise UsageError(f"The model is not valid at {site.label}: {error}.") from None
        body = Network(
            network.model,
            in_order(nodes, function.input),
            Weights({}, folder),
            function.output[:],
            opsets_of(function.opset_import) | dict(network.opsets),
            path=(*site.path, 0),
            within=(*network.within, f"function {function.name} called by {site.name}"),
            function=function,
        )
        return [body]
    return [
        replace(
            network,
            nodes=in_order(graph.node, [*free_names(node), *_given_to(graph)]),
            weights=Weights(initializers_in(graph), folder),
            outputs=[it.name for it in graph.output],
            value_info={},
            path=(*site.path, position),
            within=(*network.within, f"{attribute} of {name_of(node)}"),
            function=None,
        )
        for position, (attribute, graph) in enumerate(_subgraphs(node))
    ]


def all_sites(network: Network) -> Iterator[Site]:
    for at in range(len(network.nodes)):
        yield network.site(at)
        for body in bodies_of(network, at):
            yield from all_sites(body)


def passes_through(
    network: Network, at: int, values: Mapping[str, Value], *, is_failing: bool
) -> Iterator[tuple[Network, _Inputs]]:
    """Each body with its inputs, once for each time that it is examined.

    A branch that is not taken can keep a model from loading, so a node that fails has both opened.
    """
    node, bodies = network.nodes[at], bodies_of(network, at)
    outer = {name: name for name in network.reads[at]}
    own_inputs: list[tuple[Network, _Inputs]] = []
    if function := network.functions.called_by(node):
        outer = {own: it for own, it in zip(function.input, node.input, strict=False) if it}
        own_inputs = [(bodies[0], {})]
    elif node.op_type == "If" and np.size(values[node.input[0]]) == 1:  # type: ignore[arg-type]
        taken = "then_branch" if np.asarray(values[node.input[0]]).item() else "else_branch"
        branches = zip(bodies, _subgraphs(node), strict=True)
        own_inputs = [(body, {}) for body, (name, _) in branches if is_failing or name == taken]
    elif len(bodies) == 1:
        graph = graph_of(network, Part.exposed(network, [at]), values)
        own_inputs = [(bodies[0], it) for it in _iterations(graph, _subgraphs(node)[0][1])]

    for body, inputs in own_inputs:
        tensors = {name: it for name, it in body.weights.tensors.items() if name not in inputs}
        for own, name in outer.items():
            if own in inputs or own in tensors or own in body.maker:
                continue
            if (constant := _constant(network, name, values)) is not None:
                tensors[own] = constant
            else:
                inputs[own] = values[name]
        yield replace(body, weights=Weights(tensors, body.weights.folder)), inputs


def _subgraphs(node: NodeProto) -> list[tuple[str, GraphProto]]:
    return [(it.name, it.g) for it in node.attribute if it.HasField("g")]


def _given_to(graph: GraphProto) -> list[str]:
    return [*initializers_in(graph), *(it.name for it in graph.input)]


def _constant(network: Network, name: str, values: Mapping[str, Value]) -> TensorProto | None:
    if network.maker.get(name) in network.constant_nodes:
        return make_tensor(np.asarray(values[name]))
    return network.weights.tensors.get(name)


def _iterations(graph: Graph, body: GraphProto) -> list[_Inputs]:
    """As far as the reference gets. Why it stops is said when the node itself is judged."""
    watcher = _Watcher(graph, [it.name for it in body.input])
    with noting_gaps(), suppress(Exception):
        _Watched(graph, watcher).run_graph(graph, graph.values)
    return watcher.passes


class _Watched(Interpreter):
    def __init__(self, graph: Graph, watcher: Interpreter) -> None:
        super().__init__(graph.opsets, graph.functions, watcher.budget)
        self._watcher = watcher

    def for_subgraphs(self) -> Interpreter:
        return self._watcher


class _Watcher(Interpreter):
    """Runs a body, and keeps its inputs."""

    def __init__(self, graph: Graph, names: Sequence[str]) -> None:
        super().__init__(graph.opsets, graph.functions)
        self.passes: list[_Inputs] = []
        self._names = names
        self._plain = Interpreter(graph.opsets, graph.functions, self.budget)

    def run_nodes(
        self,
        nodes: Sequence[NodeProto],
        given: Scope,
        outputs: Sequence[str],
        declarations: Sequence[ValueInfoProto] = (),
    ) -> list[Answer]:
        self.passes[FIRST_ITERATIONS:] = [{name: value_of(given[name]) for name in self._names}]
        return self._plain.run_nodes(nodes, given, outputs, declarations)
