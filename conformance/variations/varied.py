"""A case that is another case in some situation, and the trial that it makes."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cache

import numpy as np
from onnx import ModelProto

from onnx_conformance.generators.planning.case import Case, Data
from onnx_conformance.generators.recipes.stream import Stream
from onnx_conformance.graphs.graph import Graph
from onnx_conformance.graphs.writing import build_model
from onnx_conformance.ids import VARIATIONS_OF_DATA
from onnx_conformance.ir.values import Seq, Value, type_of
from onnx_conformance.judging.trials import Label, Run, Trial
from onnx_conformance.reference.engine.ruling import Ruling, ruling_on
from onnx_conformance.variations.broadcasts import broadcasts
from onnx_conformance.variations.constants import constants
from onnx_conformance.variations.counts import counts, ranks
from onnx_conformance.variations.draft import Draft, original_of, require
from onnx_conformance.variations.functions import function
from onnx_conformance.variations.neighbours import neighbours
from onnx_conformance.variations.quantized import quantized
from onnx_conformance.variations.runs import parameters, reruns, resizes
from onnx_conformance.variations.sizes import items, sizes
from onnx_conformance.variations.storing import storage
from onnx_conformance.variations.subgraphs import subgraph
from onnx_conformance.variations.threads import threads
from onnx_conformance.variations.values import values
from onnx_conformance.variations.wiring import twice, wiring

# Each edits a draft. Its name extends the generator's, and its keywords join the id's parameters.
VARIATIONS: dict[str, Callable[..., None]] = {
    it.__name__: it
    for it in (
        *(sizes, items, counts, ranks, broadcasts, values, reruns, resizes, parameters),
        *(neighbours, wiring, twice, constants, quantized),
        *(subgraph, function, storage, threads),
    )
}


@cache
def keywords_of(variation: str) -> list[str]:
    return list(inspect.signature(VARIATIONS[variation]).parameters)[1:]


def label_of(case: Case) -> Label:
    op, dtype = case.op, case.types.get(case.template.main_type_param, "")
    return Label(case.id, op.name, op.version, case.form.opset, op.domain, case.kind, dtype=dtype)


class Varied(Case):
    def __init__(self, original: Case, variation: str, choice: Mapping[str, str]) -> None:
        if shared := original.params.keys() & choice.keys():
            raise ValueError(f"{original.id} and the variation {variation} both have {shared}")
        generator = f"{original.generator}.{variation}"
        super().__init__(original.template, generator, {**original.params, **choice})
        self.original, self.variation, self.choice = original, variation, choice
        self.data_key = self.id

    @property
    def adds_nodes(self) -> bool:
        return self.variation not in VARIATIONS_OF_DATA

    def draft(self) -> Draft:
        """Raises Inapplicable."""
        draft = Draft(original_of(self.original), Stream(self.id))
        VARIATIONS[self.variation](draft, **self.choice)
        return draft

    def graph(self, data: Data | None = None) -> Graph:
        """That of the first run."""
        return self.draft().graphs()[0]

    def trial(self) -> Trial:
        """Raises Inapplicable, unless the reference finds each run valid."""
        draft = self.draft()
        graphs = draft.graphs()
        rulings = [ruling_on(graphs[0])]
        for graph, fed in zip(graphs[1:], draft.further_runs, strict=True):
            rulings.append(ruling_on(graph) if fed else rulings[0])
        for ruling in rulings:
            require(
                ruling.kind == "valid", f"the reference finds it {ruling.kind}: {ruling.reason}"
            )

        is_sized = _have_equal(np.shape, rulings)
        require(_have_equal(np.ndim, rulings), "an output's rank differs between the runs")
        model, inputs = build_model(graphs[0], draft.form, rulings[0].results, sized=is_sized)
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
        trial = Trial(
            label_of(self),
            model,
            inputs,
            rulings[0].answers,
            further,
            draft.has_threads,
            draft.has_external_data,
        )
        if further or draft.form.dims == "symbolic":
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
            require(len(dims) == tensor.ndim, f"{declared.name} has another rank")
            for dim, size in zip(dims, tensor.shape, strict=True):
                due = symbols.setdefault(dim.dim_param, size) if dim.dim_param else size
                due = dim.dim_value if dim.HasField("dim_value") else due
                require(size == due, f"{declared.name} does not have the sizes that are declared")
