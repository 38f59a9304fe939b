"""The reference's word on any graph: valid, with the answers; or else invalid or unspecified."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from onnx_conformance.graphs.graph import Graph, Kind, all_nodes
from onnx_conformance.ir import schemas
from onnx_conformance.ir.values import Value, type_of
from onnx_conformance.reference.bounds.answers import Answer, value_of
from onnx_conformance.reference.engine.propagation import bounded_answers
from onnx_conformance.reference.engine.registry import implementations
from onnx_conformance.reference.engine.subnormals import allowing_flush
from onnx_conformance.reference.engine.validity import Invalid, Unspecified, noting_gaps


@dataclass(slots=True)
class Ruling:
    kind: Kind
    reason: str = ""
    answers: Sequence[Answer] | None = None  # if it is valid
    # One right result or, where that is unspecified, a guess that shows the types and ranks.
    results: Sequence[Value] | None = None


def ruling_on(graph: Graph) -> Ruling:
    """After a gap the values are guesses, so a fault found later does not make a graph invalid."""
    values = graph.values
    with noting_gaps() as gaps:
        try:
            answers = _answers(graph, values)
        except (Invalid, Unspecified) as error:
            kind: Kind = "invalid" if isinstance(error, Invalid) and not gaps else "unspecified"
            return Ruling(kind, gaps[0] if gaps else str(error))
        except (MemoryError, RecursionError):
            return Ruling("unspecified", "The graph is too large, or too deep, for the reference.")
    results = [value_of(answer) for answer in answers]
    if gaps:
        return Ruling("unspecified", gaps[0], results=results)
    answers = allowing_flush(answers, partial(_answers, graph), values)
    return Ruling("valid", answers=answers, results=results)


def _answers(graph: Graph, values: Mapping[str, Value]) -> list[Answer]:
    answers = bounded_answers(graph, values)
    for (name, declared), answer in zip(graph.outputs.items(), answers, strict=True):
        found = type_of(value_of(answer))
        if declared not in (None, found):
            raise Invalid(f"the output {name} is {found}, not {declared}")
    return answers


def look_alike(one: Graph, other: Graph) -> bool:
    """Whether two forms of one computation, on the same values, are sure to get the same ruling."""
    is_same = one.opsets == other.opsets and one.nodes == other.nodes
    return is_same or _seen_of_form(one) == _seen_of_form(other)


def _seen_of_form(graph: Graph) -> Hashable:
    """All that the functions can tell of how the nodes are written, beyond what they mean."""
    seen: list[Hashable] = []
    for node in all_nodes(graph.nodes):
        op = schemas.at_opset(node.op_type, graph.opsets[node.domain])
        seen.append(op)
        implementation = implementations().get((op.name, op.version))
        if implementation is not None and "context" in implementation.parameters:
            seen += [*graph.opsets.items(), node.SerializeToString()]
    return tuple(seen)
