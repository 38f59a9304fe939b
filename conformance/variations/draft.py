"""A case's graph while a variation edits it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np
from onnx import FunctionProto, NodeProto

from onnx_conformance.generators.planning.case import Case
from onnx_conformance.generators.recipes.stream import Stream
from onnx_conformance.graphs.edits import copied, names_in
from onnx_conformance.graphs.graph import Graph, Operand
from onnx_conformance.graphs.writing import is_fed
from onnx_conformance.ir import schemas
from onnx_conformance.ir.protos import make_attribute
from onnx_conformance.ir.values import Array, Value
from onnx_conformance.reference.bounds.answers import Judged
from onnx_conformance.reference.engine.ruling import ruling_on


class Inapplicable(Exception):
    """This case cannot be varied in this way."""


def require(condition: object, reason: str) -> None:
    if not condition:
        raise Inapplicable(reason)


@dataclass(frozen=True)
class Original:
    """A case as it was written, with one right result for each output."""

    case: Case
    graph: Graph
    results: Sequence[Value]
    # Whether a rule judges some output, as of a random operator. No node can then read it.
    is_ruled: bool


@lru_cache(maxsize=64)
def original_of(case: Case) -> Original:
    graph = case.graph()
    ruling = ruling_on(graph)
    require(ruling.kind == "valid", "only a valid case has variations")
    is_ruled = any(isinstance(it, Judged) for it in ruling.answers or ())
    return Original(case, graph, ruling.results or (), is_ruled)


@dataclass
class Draft:
    original: Original
    random: Stream
    # The values that each run after the first feeds. None leaves an input to its initializer.
    further_runs: list[Mapping[str, Value | None]] = field(default_factory=list)
    has_threads: bool = False
    has_external_data: bool = False

    def __post_init__(self) -> None:
        graph, form = self.original.graph, self.original.case.form
        self.nodes = copied(graph.nodes)
        self.functions: list[FunctionProto] = []
        self.opsets = dict(graph.opsets)
        self.data = [it.name for it in graph.operands if not it.is_parameter]
        # From here on a parameter is a constant in every form, so that an edit can add one.
        self.operands = {
            it.name: replace(it, is_parameter=not is_fed(it, form)) for it in graph.operands
        }
        self.form = form if form.operands == "nodes" else replace(form, operands="initializers")
        # For each, a value of its type and rank, where that is known.
        self.outputs: dict[str, Value | None] = dict(
            zip(graph.outputs, self.original.results, strict=True)
        )
        self._taken: set[str] = set()

    def graphs(self) -> list[Graph]:
        """One for each run. They differ only in what is fed."""
        outputs = dict.fromkeys(self.outputs)
        return [
            Graph(self.nodes, self._operands_of(run), outputs, self.opsets, self.functions)
            for run in ({}, *self.further_runs)
        ]

    def _operands_of(self, run: Mapping[str, Value | None]) -> list[Operand]:
        operands = dict(self.operands)
        for name, value in run.items():
            operand = operands[name]
            operands[name] = replace(operand, value=operand.default if value is None else value)  # type: ignore[arg-type]
        return list(operands.values())

    def tensors(self) -> Iterator[tuple[Operand, Array]]:
        for operand in list(self.operands.values()):
            if isinstance(operand.value, np.ndarray):
                yield operand, operand.value

    def tensor(self, name: str) -> Array:
        value = self.operands[name].value if name in self.operands else None
        if not isinstance(value, np.ndarray):
            raise Inapplicable(f"no operand {name} is a tensor")
        return value

    def fed(self) -> list[str]:
        return [name for name, operand in self.operands.items() if not operand.is_parameter]

    def set_value(self, name: str, value: Value) -> None:
        self.operands[name] = self._like(self.operands[name], name, value)

    def replace_operand(self, name: str, value: Array) -> str:
        """A new operand takes the place of this one, whose name a node must then make."""
        source = self.fresh(f"{name}_source")
        self.operands = {
            (source if old == name else old): self._like(it, source, value) if old == name else it
            for old, it in self.operands.items()
        }
        self.data = [source if it == name else it for it in self.data]
        return source

    @staticmethod
    def _like(operand: Operand, name: str, value: Value) -> Operand:
        symbols = operand.symbols
        is_tensor = isinstance(value, np.ndarray)
        rank = np.ndim(value) if is_tensor else 0  # type: ignore[arg-type]
        if symbols is not None and is_tensor and (name != operand.name or len(symbols) != rank):
            symbols = tuple(f"{name}_{axis}" for axis in range(rank))
        return Operand(name, value, operand.is_parameter, symbols)

    def add_operand(self, stem: str, value: Value, *, is_constant: bool = True) -> str:
        name = self.fresh(stem)
        self.operands[name] = Operand(name, value, is_parameter=is_constant)
        return name

    def fresh(self, stem: str) -> str:
        if not self._taken:
            self._taken = {*self.operands, *names_in(self.nodes)}
        name, number = stem, 1
        while name in self._taken:
            number += 1
            name = f"{stem}{number}"
        self._taken.add(name)
        return name

    def node(
        self, op_type: str, inputs: Sequence[Any], outputs: Sequence[str], **named: Any
    ) -> NodeProto:
        """An array becomes a constant. So does a named value that this opset takes as an input."""
        try:
            op = schemas.at_opset(op_type, self.opsets[""])
        except LookupError as error:
            raise Inapplicable(str(error)) from None
        sources = dict(enumerate(inputs))
        node = NodeProto(op_type=op_type, output=outputs)
        for name, value in named.items():
            if name in op.attributes:
                node.attribute.append(make_attribute(name, op.attributes[name], value))
                continue
            formals = [formal.name for formal in op.inputs]
            require(name in formals, f"{op} has no {name}")
            sources[formals.index(name)] = np.asarray(value)
        for position in range(max(sources, default=-1) + 1):
            source = sources.get(position, "")
            if not isinstance(source, str):
                source = self.add_operand(op.input_at(position).name.lower(), source)
            node.input.append(source)
        return node
