"""The reference's own run of a network. It tells each value's type and size, and shows drift."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from onnx_conformance.debug.judgement import graph_of
from onnx_conformance.debug.network import Network
from onnx_conformance.debug.parts import Part
from onnx_conformance.debug.values import Values, bytes_in
from onnx_conformance.debug.workshop import Workshop
from onnx_conformance.errors import UsageError
from onnx_conformance.ir.values import Value
from onnx_conformance.reference.bounds.answers import value_of
from onnx_conformance.reference.engine.interpreter import run_graph
from onnx_conformance.reference.engine.validity import Invalid, noting_gaps

# Given a node that the reference cannot evaluate, and the values so far: its outputs, or nothing.
StandIn = Callable[[int, Values], Mapping[str, Value]]


@dataclass
class Rehearsal:
    values: Values  # without what follows a node that could not be evaluated
    invalid: dict[int, str] = field(default_factory=dict)  # the rule that each such node breaks


def rehearse(
    workshop: Workshop,
    network: Network,
    inputs: Mapping[str, Value],
    stand_in: StandIn,
    draws: Mapping[str, Value] | None = None,
) -> Rehearsal:
    """`draws` take the place of the reference's own for the random nodes."""
    rehearsal = Rehearsal(Values(workshop.shelf, network.weights, inputs))
    values = rehearsal.values
    with workshop.progress(network, "Running the reference") as progress:
        for at, names in enumerate(network.makes):
            progress.update()
            if not all(name in values for name in network.reads[at]):
                continue
            if draws is not None and at in network.random_nodes:
                made = {name: draws[name] for name in names if name in draws}
            else:
                made = _evaluated(workshop, network, at, rehearsal) or {**stand_in(at, values)}
            if made:  # a backend may allow more than the specification does
                rehearsal.invalid.pop(at, None)
            for name, value in made.items():
                values[name] = value
    return rehearsal


def _evaluated(
    workshop: Workshop, network: Network, at: int, rehearsal: Rehearsal
) -> dict[str, Value]:
    graph = graph_of(network, Part.exposed(network, [at]), rehearsal.values)
    if sum(map(bytes_in, graph.values.values())) > workshop.limits.operands:
        return {}
    with noting_gaps() as gaps:
        try:
            return dict(zip(graph.outputs, map(value_of, run_graph(graph)), strict=True))
        except UsageError:
            raise
        except Exception as error:  # the reason is given when the node is judged
            if isinstance(error, Invalid) and not gaps:
                rehearsal.invalid[at] = str(error)
            return {}
