"""Changes to nodes that reach into their subgraphs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from onnx import AttributeProto, GraphProto, NodeProto

from onnx_conformance.graphs.graph import all_nodes, subgraphs_of


def copied(nodes: Iterable[NodeProto]) -> list[NodeProto]:
    return GraphProto(node=nodes).node[:]


def names_in(nodes: Iterable[NodeProto]) -> list[str]:
    """Of every value that the nodes make, read or declare, each once and in order."""
    names: list[str] = []
    for node in all_nodes(nodes):
        names += [*node.input, *node.output, *(it.name for it in _declared_in(node))]
    return [name for name in dict.fromkeys(names) if name]


def renamed(nodes: Iterable[NodeProto], new_names: Mapping[str, str]) -> list[NodeProto]:
    copies = copied(nodes)
    for node in all_nodes(copies):
        for names in (node.input, node.output):
            names[:] = [new_names.get(name, name) for name in names]
        for declared in _declared_in(node):
            declared.name = new_names.get(declared.name, declared.name)
    return copies


def _declared_in(node: NodeProto) -> Iterator[Any]:
    for graph in subgraphs_of(node):
        yield from (*graph.input, *graph.initializer, *graph.value_info, *graph.output)


def names_read(nodes: Iterable[NodeProto]) -> set[str]:
    """By the nodes or their subgraphs, which may also hand an outer value straight back."""
    names: set[str] = set()
    for node in all_nodes(nodes):
        names.update(node.input, (it.name for graph in subgraphs_of(node) for it in graph.output))
    return names - {""}


def set_attribute(node: NodeProto, name: str, attribute: AttributeProto | None) -> None:
    """None leaves it out."""
    others = [it for it in node.attribute if it.name != name]
    kept = sorted([*others, attribute] if attribute else others, key=lambda it: it.name)
    copies = NodeProto(attribute=kept).attribute[:]
    del node.attribute[:]
    node.attribute.extend(copies)
