"""A trial taken apart, so that one thing about it can be changed and the rest kept."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from onnx import FunctionProto, ModelProto, NodeProto, TensorProto, ValueInfoProto

from onnx_conformance.experiments.rulings import Rulings
from onnx_conformance.graphs.edits import copied, names_in, names_read
from onnx_conformance.graphs.forms import Form, constant_node_types
from onnx_conformance.graphs.graph import (
    Graph,
    Operand,
    all_nodes,
    initializers_of,
    opsets_of,
    subgraphs_of,
)
from onnx_conformance.ir.protos import read_tensor
from onnx_conformance.ir.values import Array, Value, map_tensors, type_of
from onnx_conformance.judging.several_runs import Misfit, trial_of_runs
from onnx_conformance.judging.trials import Label, Trial
from onnx_conformance.reference.bounds.answers import value_of
from onnx_conformance.reference.engine.signatures import operator_of
from onnx_conformance.reference.engine.tracing import Call, calls_in


@dataclass(frozen=True, eq=False)
class Specimen:
    label: Label
    nodes: Sequence[NodeProto]
    operands: Mapping[str, Operand]  # a parameter is a constant, and any other is fed
    outputs: Sequence[str]
    opsets: Mapping[str, int]
    functions: Sequence[FunctionProto]
    form: Form
    further_runs: Sequence[Mapping[str, Value]] = ()  # what each feeds
    has_threads: bool = False
    has_external_data: bool = False
    rulings: Rulings = field(default_factory=Rulings)  # shared by all its changed copies

    @classmethod
    def of(cls, trial: Trial) -> Specimen:
        graph = trial.model.graph
        operands = _operands_of(trial)
        read = names_read(graph.node)
        nodes, tensors = [], graph.initializer[:]
        for node in graph.node:
            if _is_plain_constant(node) and node.output[0] in read:
                tensors.append(node.attribute[0].t)
                operands[node.output[0]] = Operand(node.output[0], read_tensor(tensors[-1]), True)
            else:
                nodes.append(node)
        opsets = opsets_of(trial.model.opset_import)
        form = Form(
            opsets.get("", 0),
            operands="nodes" if len(nodes) < len(graph.node) else "initializers",
            dims=_dims_of(trial.model),
            encoding="typed" if any(map(_is_typed, tensors)) else "raw",
        )
        specimen = cls(
            *(trial.label, nodes, operands, [it.name for it in graph.output], opsets),
            *(trial.model.functions[:], form, [it.inputs for it in trial.further_runs]),
            *(trial.has_threads, trial.has_external_data),
        )
        vars(specimen)["_results"] = [value_of(it) for it in trial.expected or ()]
        return specimen

    def but(self, **changes: Any) -> Specimen:
        return replace(self, **changes)

    def in_form(self, **changes: Any) -> Specimen:
        return self.but(form=replace(self.form, **changes))

    def graphs(self) -> list[Graph]:
        """One for each run."""
        first = list(self.operands.values())
        later = [[_in_run(it, run) for it in first] for run in self.further_runs]
        outputs = dict.fromkeys(self.outputs)
        return [
            Graph(self.nodes, it, outputs, self.opsets, self.functions) for it in (first, *later)
        ]

    @cached_property
    def trial(self) -> Trial | None:
        """None unless the reference finds each run valid."""
        if not self.outputs or not self._has_writable_constants:
            return None
        graphs, rulings = self.graphs(), []
        for graph in graphs:
            rulings.append(self.rulings.on(graph))
            if rulings[-1].kind != "valid":
                return None
        try:
            trial = trial_of_runs(self.label, graphs, rulings, self.form)
        except Misfit:
            return None
        trial.has_threads, trial.has_external_data = self.has_threads, self.has_external_data
        return trial

    @property
    def _has_writable_constants(self) -> bool:
        """Before opset 9, a Constant node holds only floats."""
        if self.form.operands != "nodes" or "" not in self.opsets:
            return True
        constants = {type_of(it.value) for it in self.operands.values() if it.is_parameter}
        return constants <= constant_node_types(self.opsets[""])

    @cached_property
    def _results(self) -> list[Value]:
        return [value_of(it) for it in (self.trial and self.trial.expected) or ()]

    @cached_property
    def all_nodes(self) -> list[NodeProto]:
        """With those of subgraphs and functions."""
        return [*all_nodes(self.nodes), *(n for it in self.functions for n in all_nodes(it.node))]

    @cached_property
    def trace(self) -> list[Call]:
        """Of the first run. A lone node is not evaluated again."""
        if len(self.all_nodes) == 1 and self._results:
            (node,) = self.nodes
            if list(filter(None, node.output)) == list(self.outputs):
                read = {name: self.operands[name].value for name in node.input if name}
                made = dict(zip(self.outputs, self._results, strict=True))
                return [Call(node, operator_of(node, self.opsets), read, made)]
        return calls_in(self.graphs()[0])

    @cached_property
    def calls(self) -> list[Call]:
        """The first of each node."""
        first: dict[tuple[str, ...], Call] = {}
        for call in self.trace:
            first.setdefault(place_of(call.node), call)
        return list(first.values())

    @cached_property
    def constants(self) -> set[str]:
        """The values that an optimizer can work out."""
        names = {name for name, it in self.operands.items() if it.is_parameter}
        subgraphs = (graph for node in self.all_nodes for graph in subgraphs_of(node))
        names.update(it.name for graph in subgraphs for it in graph.initializer)
        for call in self.calls:
            if names.issuperset(call.read):
                names.update(call.made)
        return names

    def tensor(self, name: str) -> Array | None:
        value = self.operands[name].value if name in self.operands else None
        return value if isinstance(value, np.ndarray) else None

    def fresh(self, stem: str) -> str:
        taken = {*self.operands, *names_in(self.all_nodes)}
        return next(
            it for number in range(len(taken) + 1) if (it := f"{stem}{number or ''}") not in taken
        )

    def edited(self, edit: Callable[[NodeProto], object], call: Call | None = None) -> Specimen:
        """With `edit` applied to a copy of the call's node, or else of every node."""
        functions = ModelProto(functions=self.functions).functions[:]
        edited = self.but(nodes=copied(self.nodes), functions=functions)
        for node in edited.all_nodes:
            if call is None or place_of(node) == place_of(call.node):
                edit(node)
        return edited.but()

    def with_values(self, names: Iterable[str], change: Callable[[Any], Value]) -> Specimen:
        """In every run."""
        operands, runs = dict(self.operands), [dict(it) for it in self.further_runs]
        for name in names:
            old = operands[name]
            new = replace(old, value=change(old.value))
            if old.default is not None:
                new.default = new.value if old.default is old.value else change(old.default)  # type: ignore[assignment]
            if old.symbols is not None and len(old.symbols) != getattr(
                new.value, "ndim", len(old.symbols)
            ):
                new.symbols = symbols_for(name, new.value)
            operands[name] = new
            for run in (it for it in runs if name in it):
                run[name] = change(run[name])
        return self.but(operands=operands, further_runs=runs)

    def with_tensors(self, names: Iterable[str], change: Callable[[Array], Array]) -> Specimen:
        """The same, and for each tensor of a sequence or optional."""
        return self.with_values(names, lambda value: map_tensors(change, value))

    def with_operand(self, operand: Operand) -> Specimen:
        """It has this value in every run."""
        fed = {} if operand.is_parameter else {operand.name: operand.value}
        runs = [
            {name: it for name, it in run.items() if name != operand.name} | fed
            for run in self.further_runs
        ]
        return self.but(operands={**self.operands, operand.name: operand}, further_runs=runs)

    def tidied(self) -> Specimen:
        """Without the operands, functions and opsets that nothing uses."""
        functions: list[FunctionProto] = []
        nodes = list(all_nodes(self.nodes))
        for node in nodes:  # which grows
            for function in self.functions:
                is_called = (function.domain, function.name) == (node.domain, node.op_type)
                if is_called and function not in functions:
                    functions.append(function)
                    nodes += all_nodes(function.node)
        used = names_read(self.nodes) | set(self.outputs)
        domains = {"", *(node.domain for node in nodes)}
        return self.but(
            operands={name: it for name, it in self.operands.items() if name in used},
            further_runs=[
                {n: it for n, it in run.items() if n in used} for run in self.further_runs
            ],
            functions=[it for it in self.functions if it in functions],
            opsets={domain: it for domain, it in self.opsets.items() if domain in domains},
        )


def place_of(node: NodeProto) -> tuple[str, ...]:
    """What tells a node from the others, in a copy too."""
    return node.op_type, *filter(None, node.output)


def symbols_for(name: str, value: Value) -> tuple[str, ...] | None:
    if not isinstance(value, np.ndarray):
        return None
    return tuple(f"{name}_{axis}" for axis in range(value.ndim))


def _in_run(operand: Operand, run: Mapping[str, Value]) -> Operand:
    unfed = operand.value if operand.default is None else operand.default
    return replace(operand, value=run.get(operand.name, unfed))


def _operands_of(trial: Trial) -> dict[str, Operand]:
    graph = trial.model.graph
    constants = initializers_of(graph)
    operands = {}
    for declared in graph.input:
        name, default = declared.name, constants.pop(declared.name, None)
        if default is not None and trial.model.ir_version < 4:  # it had to be listed
            constants[name] = default
        else:
            value: Any = trial.inputs.get(name, default)
            operands[name] = Operand(name, value, False, _symbols(declared), default)
    return operands | {name: Operand(name, value, True) for name, value in constants.items()}


def _dims(declared: ValueInfoProto) -> Sequence[Any]:
    kind = declared.type
    while (held := kind.WhichOneof("value")) in ("sequence_type", "optional_type"):
        kind = getattr(kind, str(held)).elem_type
    return kind.tensor_type.shape.dim[:]


def _symbols(declared: ValueInfoProto) -> tuple[str | None, ...] | None:
    symbols = [
        None if dim.HasField("dim_value") else dim.dim_param or f"{declared.name}_{axis}"
        for axis, dim in enumerate(_dims(declared))
    ]
    return tuple(symbols) if any(symbols) else None


def _dims_of(model: ModelProto) -> str:
    declared = (it for it in (*model.graph.input, *model.graph.output))
    dims = [
        dim for it in declared for dim in (_dims(it) if it.type.HasField("tensor_type") else ())
    ]
    if any(dim.dim_param for it in model.graph.input for dim in _dims(it)):
        return "symbolic"
    return "static" if all(dim.HasField("dim_value") for dim in dims) else "unknown"


def _is_plain_constant(node: NodeProto) -> bool:
    return node.op_type == "Constant" and [it.name for it in node.attribute] == ["value"]


def _is_typed(tensor: TensorProto) -> bool:
    return not tensor.HasField("raw_data") and tensor.data_type != TensorProto.STRING
