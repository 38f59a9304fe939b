"""Writes graphs that differ only in what is fed as one model, with a run for each."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from onnx import ModelProto

from onnx_conformance.graphs.forms import Form
from onnx_conformance.graphs.graph import Graph
from onnx_conformance.graphs.writing import build_model
from onnx_conformance.ir.values import Seq, Value, type_of
from onnx_conformance.judging.trials import Label, Run, Trial
from onnx_conformance.reference.engine.ruling import Ruling


class Misfit(Exception):
    """No one model declares what all the runs have."""


def trial_of_runs(
    label: Label, graphs: Sequence[Graph], rulings: Sequence[Ruling], form: Form
) -> Trial:
    """Of graphs that have results. Raises Misfit."""
    if not _have_equal(np.ndim, rulings):
        raise Misfit("an output's rank differs between the runs")
    is_sized = _have_equal(np.shape, rulings)
    model, inputs = build_model(graphs[0], form, rulings[0].results, sized=is_sized)
    further = [
        Run(
            {
                it.name: it.value
                for it in graph.operands
                if it.name in inputs and it.value is not it.default
            },
            ruling.answers,
        )
        for graph, ruling in zip(graphs[1:], rulings[1:], strict=True)
    ]
    trial = Trial(label, model, inputs, rulings[0].answers, further)
    if further or form.dims == "symbolic":
        for run in trial.runs:
            _require_declared_sizes(model, run.inputs)
    return trial


def _have_equal(measure: Callable[..., object], rulings: Sequence[Ruling]) -> bool:
    def measured(value: Value) -> object:
        if isinstance(value, Seq):
            return {measured(item) for item in value.items}
        return measure(value) if isinstance(value, np.ndarray) else type_of(value)

    first, *others = ([measured(it) for it in ruling.results or ()] for ruling in rulings)
    return all(it == first for it in others)


def _require_declared_sizes(model: ModelProto, inputs: Mapping[str, Value]) -> None:
    """The reference sees a run's values, and not what the one model says of them all."""
    symbols: dict[str, int] = {}
    for declared in model.graph.input:
        value, kind = inputs.get(declared.name), declared.type
        if isinstance(value, Seq):
            tensors, kind = list(value.items), kind.sequence_type.elem_type
        else:
            tensors = [value]
        if not kind.tensor_type.HasField("shape"):
            continue
        dims = kind.tensor_type.shape.dim[:]
        for tensor in (it for it in tensors if isinstance(it, np.ndarray)):
            if len(dims) != tensor.ndim:
                raise Misfit(f"{declared.name} has another rank")
            for dim, size in zip(dims, tensor.shape, strict=True):
                due = symbols.setdefault(dim.dim_param, size) if dim.dim_param else size
                if size != (dim.dim_value if dim.HasField("dim_value") else due):
                    raise Misfit(f"{declared.name} does not have the sizes that are declared")
