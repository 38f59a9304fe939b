"""A trial: everything needed to put one graph to a backend and judge the reply."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from onnx import ModelProto

from onnx_conformance.graphs.forms import Form
from onnx_conformance.graphs.graph import Graph
from onnx_conformance.graphs.writing import build_model, with_external_data
from onnx_conformance.ir import schemas
from onnx_conformance.ir.protos import read_type
from onnx_conformance.ir.values import Value, type_of
from onnx_conformance.reference.bounds.answers import Answer, value_of
from onnx_conformance.reference.engine.ruling import Ruling, ruling_on

_MOST_REPEATS = 500
_REPEATED_ELEMENTS = 20_000


@dataclass
class Label:
    """What a result says of its case."""

    id: str
    op: str
    version: int
    opset: int
    domain: str = ""
    kind: str = "valid"
    reason: str = ""
    dtype: str = ""  # the type of the first type parameter that has a choice

    @classmethod
    def of_model(cls, name: str, model: ModelProto, values: Sequence[Value]) -> Label:
        """A model of several nodes is filed under its last, in the type of the first value."""
        if not model.graph.node:
            return cls(name, "none", 0, 0)
        node = model.graph.node[-1]
        opset = next((it.version for it in model.opset_import if it.domain == node.domain), 0)
        try:
            version = schemas.at_opset(node.op_type, opset).version
        except LookupError:
            version = opset
        dtype = type_of(values[0]) if values else ""
        return cls(name, node.op_type, version, opset, node.domain, dtype=dtype)

    def ruled(self, ruling: Ruling) -> Label:
        is_same = (self.kind, self.reason) == (ruling.kind, ruling.reason)
        return self if is_same else replace(self, kind=ruling.kind, reason=ruling.reason)


@dataclass
class Run:
    inputs: Mapping[str, Value]
    expected: Sequence[Answer] | None


@dataclass
class Trial:
    label: Label
    model: ModelProto
    inputs: Mapping[str, Value]
    expected: Sequence[Answer] | None  # None unless the graph is valid
    further_runs: Sequence[Run] = ()  # of the same loaded model
    has_threads: bool = False  # whether the backend is to use several
    has_external_data: bool = False  # whether the backend gets the initializers in a file
    outputs: Sequence[tuple[str, str]] = field(init=False)  # names and types, in graph order
    overrides_an_initializer: bool = field(init=False)

    def __post_init__(self) -> None:
        graph = self.model.graph
        self.outputs = [(it.name, read_type(it.type)) for it in graph.output[:]]
        overridden = [it for it in graph.initializer[:] if it.name in self.inputs]
        self.overrides_an_initializer = bool(overridden)

    @classmethod
    def of_graph(
        cls, label: Label, graph: Graph, form: Form, ruling: Ruling | None = None
    ) -> Trial:
        """The graph, written in this form. A ruling that is known spares working it out."""
        ruling = ruling or ruling_on(graph)
        model, inputs = build_model(graph, form, ruling.results, sized=ruling.kind == "valid")
        return cls(label.ruled(ruling), model, inputs, ruling.answers)

    @classmethod
    def of_model(cls, name: str, model: ModelProto, inputs: Mapping[str, Value]) -> Trial:
        """Anyone's model, untouched."""
        ruling = ruling_on(Graph.of_model(model, inputs))
        label = Label.of_model(name, model, [*inputs.values(), *(ruling.results or ())])
        return cls(label.ruled(ruling), model, inputs, ruling.answers)

    @property
    def runs(self) -> list[Run]:
        return [Run(self.inputs, self.expected), *self.further_runs]

    @property
    def all_expected(self) -> list[Answer]:
        """The answers of one run after another."""
        return [answer for run in self.runs for answer in run.expected or ()]

    def only(self, run: Run) -> Trial:
        return replace(self, inputs=run.inputs, expected=run.expected, further_runs=())

    @property
    def repeats(self) -> int:
        """How often the backend may run the same inputs again, as a race seldom shows in one run.

        Threads race where many elements meet in few, and there a repeat also costs least to check.
        """
        if not self.has_threads:
            return 0
        results = (value_of(it) for it in self.expected or ())
        elements = sum(
            it.size if isinstance(it, np.ndarray) else _REPEATED_ELEMENTS for it in results
        )
        return min(max(_REPEATED_ELEMENTS // max(elements, 1), 2), _MOST_REPEATS)

    def serialized(self) -> tuple[bytes, dict[str, bytes]]:
        """The model, and the files that it names."""
        if self.has_external_data:
            return with_external_data(self.model)
        return self.model.SerializeToString(), {}

    @cached_property
    def graph(self) -> Graph:
        """As the backend is given it, wherever it came from."""
        return Graph.of_model(self.model, self.inputs)
