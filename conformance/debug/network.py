"""A graph of the user's model, or one of its subgraphs or functions, with its wiring."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from onnx import FunctionProto, GraphProto, ModelProto, NodeProto, ValueInfoProto

from onnx_conformance.debug.weights import Weights
from onnx_conformance.errors import UsageError
from onnx_conformance.graphs.graph import all_nodes, plain_domain, subgraphs_of
from onnx_conformance.graphs.reading import Declared
from onnx_conformance.reference.engine.functions import Functions

_RANDOM = ("Bernoulli", "Multinomial", "RandomNormal", "RandomUniform")


@dataclass(frozen=True)
class Site:
    """A node, as the user is told of it. One in a function has a site for each call."""

    path: tuple[int, ...]  # its position, after those of the nodes and bodies around it
    name: str
    op: str
    outputs: tuple[str, ...]
    within: tuple[str, ...]  # such as "body of loop_1", the outermost first

    @property
    def label(self) -> str:
        return " in ".join([self.name, *self.within[::-1]])


@dataclass(eq=False)
class Network:
    model: ModelProto  # the whole, for its IR version and functions
    nodes: Sequence[NodeProto]  # each after those that it reads
    weights: Weights
    outputs: Sequence[str]
    opsets: Mapping[str, int]
    declared: Mapping[str, Declared] = field(default_factory=dict)
    # What the graph itself says of its inner values, which a backend may trip over.
    value_info: Mapping[str, ValueInfoProto] = field(default_factory=dict)
    path: tuple[int, ...] = ()
    within: tuple[str, ...] = ()
    function: FunctionProto | None = None  # if it is the body of one

    @cached_property
    def functions(self) -> Functions:
        return Functions(self.model.functions)

    @cached_property
    def reads(self) -> list[list[str]]:
        return [free_names(node) for node in self.nodes]

    @cached_property
    def makes(self) -> list[list[str]]:
        return [[name for name in node.output if name] for node in self.nodes]

    @cached_property
    def maker(self) -> dict[str, int]:
        return {name: at for at, names in enumerate(self.makes) for name in names}

    @cached_property
    def readers(self) -> Mapping[str, list[int]]:
        readers = defaultdict(list)
        for at, names in enumerate(self.reads):
            for name in names:
                readers[name].append(at)
        return readers

    @cached_property
    def constant_nodes(self) -> frozenset[int]:
        return frozenset(at for at, it in enumerate(self.nodes) if _is_onnx(it, "Constant"))

    @cached_property
    def foldable(self) -> set[str]:
        """What is computed from constants and shapes alone."""
        names = set(self.weights)
        for at, node in enumerate(self.nodes):
            is_fixed = names.issuperset(self.reads[at]) and at not in self.random_nodes
            if is_fixed or _is_onnx(node, "Shape") or _is_onnx(node, "Size"):
                names.update(self.makes[at])
        return names

    def sources_of(self, at: int) -> list[int]:
        makers = (self.maker[name] for name in self.reads[at] if name in self.maker)
        return list(dict.fromkeys(makers))

    def has_body(self, at: int) -> bool:
        node = self.nodes[at]
        return bool(subgraphs_of(node) or self.functions.called_by(node))

    @cached_property
    def random_nodes(self) -> frozenset[int]:
        under = (self.nodes_under([node]) for node in self.nodes)
        return frozenset(at for at, nodes in enumerate(under) if any(map(_is_random, nodes)))

    def nodes_under(self, nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
        """These, and those of their subgraphs and of the functions that they call."""
        waiting, seen = list(all_nodes(nodes)), set()
        for node in waiting:  # which grows
            yield node
            function = self.functions.called_by(node)
            if function and (key := (node.domain, node.op_type, node.overload)) not in seen:
                seen.add(key)
                waiting += all_nodes(function.node)

    def site(self, at: int) -> Site:
        node = self.nodes[at]
        op = f"{node.domain}.{node.op_type}" if plain_domain(node.domain) else node.op_type
        return Site((*self.path, at), name_of(node), op, tuple(self.makes[at]), self.within)


def name_of(node: NodeProto) -> str:
    name: str | bytes = node.name or f"(gives {next(filter(None, node.output), 'nothing')})"
    return name.decode(errors="backslashreplace") if isinstance(name, bytes) else name


def _is_onnx(node: NodeProto, op_type: str) -> bool:
    return node.op_type == op_type and not plain_domain(node.domain)


def _is_random(node: NodeProto) -> bool:
    may_train = node.op_type == "Dropout" and any(node.input[2:])
    return may_train or node.op_type.removesuffix("Like") in _RANDOM


def free_names(node: NodeProto) -> list[str]:
    """Its inputs, and what its subgraphs read from outside."""
    captured = (name for graph in subgraphs_of(node) for name in _captured_by(graph))
    return [name for name in dict.fromkeys([*node.input, *captured]) if name]


def _captured_by(graph: GraphProto) -> list[str]:
    own = {it.name for it in graph.input} | {it.name for it in graph.initializer}
    own.update(it.values.name for it in graph.sparse_initializer)
    own.update(name for node in graph.node for name in node.output)
    read = [name for node in graph.node for name in free_names(node)]
    return [name for name in (*read, *(it.name for it in graph.output)) if name not in own]


def in_order(nodes: Sequence[NodeProto], given: Iterable[str]) -> list[NodeProto]:
    """Runtimes sort a graph that is not sorted. Raises UsageError if it cannot be."""
    known, maker = set(given), {}
    for at, node in enumerate(nodes):
        for name in filter(None, node.output):
            if name in known or name in maker:
                raise UsageError(f"The model is not valid: {name!r} is given a value twice.")
            maker[name] = at
    awaited, followers = [0] * len(nodes), defaultdict(list)
    for at, node in enumerate(nodes):
        for name in (it for it in free_names(node) if it not in known):
            if name not in maker:
                raise UsageError(
                    f"The model is not valid: the node {name_of(node)} reads {name!r},"
                    " which no node, input or initializer gives."
                )
            awaited[at] += 1
            followers[maker[name]].append(at)
    ready, ordered = [at for at, count in enumerate(awaited) if not count], []
    while ready:
        ordered.append(heapq.heappop(ready))
        for at in followers[ordered[-1]]:
            awaited[at] -= 1
            if not awaited[at]:
                heapq.heappush(ready, at)
    if stuck := [it for it, count in zip(nodes, awaited, strict=True) if count]:
        raise UsageError(f"The model is not valid: the node {name_of(stuck[0])} follows a cycle.")
    return [nodes[at] for at in ordered]
