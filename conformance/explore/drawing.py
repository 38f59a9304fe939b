"""Draws a lane's graphs, and writes each as a trial."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

import numpy as np
from onnx import ModelProto

from onnx_conformance.cases.region import Region
from onnx_conformance.explore import enclosing
from onnx_conformance.explore.coverage import Chain, Coverage, chains_in
from onnx_conformance.explore.growth import Growth
from onnx_conformance.explore.knowledge import Knowledge
from onnx_conformance.explore.pieces import (
    COMMON_ML_OPSET,
    ML_DOMAIN,
    Catalog,
    input_types,
    version_at,
)
from onnx_conformance.explore.plan import Exploration
from onnx_conformance.explore.walk import Theme, Walk
from onnx_conformance.graphs.edits import names_read
from onnx_conformance.graphs.forms import Form
from onnx_conformance.graphs.graph import Graph
from onnx_conformance.graphs.reading import nodes_of
from onnx_conformance.graphs.writing import build_model
from onnx_conformance.ir import schemas, types
from onnx_conformance.ir.schemas import COMMON_OPSET, OpVersion
from onnx_conformance.ir.values import type_of
from onnx_conformance.judging.trials import Label, Trial
from onnx_conformance.scopes.levels import level

# Of the graphs, the share that has only common operators in float32.
_COMMON = 0.8
_ENCLOSED, _QUANTIZED, _OPEN_DIMENSIONS, _CONSTANT_NODES = 0.1, 0.08, 0.3, 0.2
_COMMON_OPSETS = (COMMON_OPSET, COMMON_OPSET, COMMON_OPSET, 13, 18, 21)
_COMMON_TYPES = ("float32",) * 12 + (
    "float16",
    "float64",
    "int64",
    "int32",
    "bool",
    "int8",
    "uint8",
)
# Older versions differ in too much, such as broadcasting, to be worth joining.
_OLDEST_OPSET = 9
_LOCAL_FUNCTIONS_SINCE = 15


@dataclass(frozen=True)
class Drawn:
    trial: Trial
    growth: Growth
    chains: set[Chain]


def operators_in(region: Region) -> tuple[str, ...]:
    """Those with inputs."""
    return tuple(
        name
        for name, history in schemas.operators().items()
        if any(op.inputs and not op.deprecated and region.opsets_of(op) for op in history)
    )


def common_among(operators: Sequence[str]) -> tuple[str, ...]:
    """Those of real models that take float32 and give it."""
    ops = (version_at(it, COMMON_OPSET) for it in operators if level("core").has_operator(it))
    return tuple(op.name for op in ops if op and _keeps_float32(op))


def _keeps_float32(op: OpVersion) -> bool:
    gives = op.type_params.get(op.outputs[0].type, ())
    return "float32" in input_types(op) and "float32" in gives


class Drawing:
    def __init__(
        self, plan: Exploration, lane: int, region: Region, focus: Sequence[str], catalog: Catalog
    ) -> None:
        self.coverage = Coverage(lane, plan.lanes)
        self.knowledge = Knowledge()
        self._plan, self._lane, self._region, self._catalog = plan, lane, region, catalog
        self._focus = tuple(focus)
        self._operators = operators_in(region)
        self._common = common_among(self._operators)

    def draw(self, number: int) -> Drawn | None:
        """None where the walk came to nothing."""
        name = self._plan.graph_id(self._lane, number)
        random = Random(name)
        theme = self._theme(random)
        if theme is None:
            return None
        walk = Walk(theme, self._catalog, self.coverage, self.knowledge, random)
        walk.run()
        growth = walk.growth
        nodes = [it.node for it in growth.steps]
        is_joined = any(it.sources for it in growth.steps) and len(nodes) >= self._plan.least_nodes
        if not is_joined or (self._focus and not any(it.op_type in self._focus for it in nodes)):
            return None

        read = names_read(nodes)
        outputs = [it for it in growth.makers if it not in read or it in walk.exposed]
        operands = [it for it in growth.operands.values() if it.name in read]
        opsets = {it: growth.opsets[it] for it in sorted({"", *(node.domain for node in nodes)})}
        graph = Graph(nodes, operands, dict.fromkeys(outputs), opsets)
        graph, walls = self._enclosed(graph, walk, random)
        trial = self._trial(name, graph, growth, random)
        return (
            Drawn(trial, growth, chains_in(growth, outputs, walls)) if self._admits(trial) else None
        )

    def _theme(self, random: Random) -> Theme | None:
        plan = self._plan
        is_common = len(self._common) > 1 and random.random() < _COMMON
        operators = self._common if is_common else self._operators
        # One operator decides the opset and the type, so that a rare one gets its turn.
        lead = random.choice(self._focus or operators)
        opsets = [it for it in self._opsets_with(lead) if self.knowledge.allows_situation((it,))]
        if not opsets:
            return None
        usual = [it for it in _COMMON_OPSETS if it in opsets]
        recent = [it for it in opsets if it >= _OLDEST_OPSET] or opsets
        choices = usual if usual and (is_common or random.random() < 0.7) else recent
        live = [
            it for it in schemas.operators()[lead] if it.domain == ML_DOMAIN and not it.deprecated
        ]
        opset, ml_opset = (
            random.choice(choices),
            random.choice(live).version if live else COMMON_ML_OPSET,
        )
        op = version_at(lead, opset, ml_opset)
        if op is None:
            return None
        allowed = sorted(filter(self._region.is_chosen, input_types(op)), key=types.commonest_first)
        likely = [it for it in _COMMON_TYPES[: 1 if is_common else None] if it in allowed]
        if not allowed:
            return None
        type_name = random.choice(
            likely if likely and (is_common or random.random() < 0.9) else allowed
        )
        nodes = random.randint(plan.least_nodes, plan.most_nodes)
        start = random.randrange(nodes)
        quantized = (
            range(start, min(start + 8, nodes - 2)) if random.random() < _QUANTIZED else range(0)
        )
        levels = random.choice([np.uint8, np.int8])
        return Theme(
            opset, ml_opset, type_name, lead, operators, self._focus, nodes, quantized, levels
        )

    def _opsets_with(self, name: str) -> list[int]:
        """Of the default domain. Any will do beside an operator of another."""
        history = [it for it in schemas.operators()[name] if not it.deprecated]
        if history[0].domain:
            history = [it for own in self._common[:1] for it in schemas.operators()[own]]
        return [it for op in history for it in self._region.opsets_of(op)] or [COMMON_OPSET]

    def _enclosed(self, graph: Graph, walk: Walk, random: Random) -> tuple[Graph, list[str]]:
        """With the values that cross the border, if a stretch is enclosed."""
        if random.random() > _ENCLOSED:
            return graph, []
        start = random.randrange(len(graph.nodes) - 1)
        stretch = slice(start, min(start + random.randint(2, 6), len(graph.nodes)))
        inputs, outputs = enclosing.crossing(graph, stretch)
        is_plain = all(isinstance(walk.growth.value(it), np.ndarray) for it in outputs)
        if not (outputs and is_plain and all(map(walk.growth.can_be_read, outputs))):
            return graph, []
        if random.random() < 0.5:
            if graph.opsets[""] >= _LOCAL_FUNCTIONS_SINCE and self._region.scope is None:
                return enclosing.in_a_function(graph, stretch), inputs + outputs
        elif walk.has("If", "bool") and walk.has("Neg", "float32"):
            choices = {name: random.random() < 0.5 for name in ("is_true", "is_constant")}
            return enclosing.in_a_branch(graph, stretch, walk.growth, **choices), inputs + outputs
        return graph, []

    def _trial(self, name: str, graph: Graph, growth: Growth, random: Random) -> Trial:
        scope = self._region.scope
        is_open = random.random() < _OPEN_DIMENSIONS and not (scope and scope.static_shapes)
        has_nodes = random.random() < _CONSTANT_NODES and (
            scope is None or scope.has_operator("Constant")
        )
        form = Form(
            graph.opsets[""],
            operands="nodes" if has_nodes and graph.opsets[""] >= _OLDEST_OPSET else "initializers",
            dims=random.choice(["symbolic", "unknown"]) if is_open else "static",
        )
        results = [growth.value(it) for it in graph.outputs]
        model, inputs = build_model(graph, form, results)
        last = growth.steps[-1].node
        op = schemas.at_opset(last.op_type, opset := graph.opsets[last.domain])
        label = Label(name, op.name, op.version, opset, op.domain, dtype=type_of(results[-1]))
        return Trial(label, model, inputs, [growth.answers[it] for it in graph.outputs])

    def _admits(self, trial: Trial) -> bool:
        """A piece was inside the scope before it was fitted. Its ranks may have moved."""
        scope = self._region.scope
        if scope is None or not (scope.limits or scope.exclusions):
            return True
        copy = ModelProto.FromString(trial.model.SerializeToString())  # which is written on
        return all(map(scope.admits_node, nodes_of(copy)))
