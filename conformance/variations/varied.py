"""A case that is another case in some situation, and the trial that it makes."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from onnx_conformance.generators.planning.case import Case, Data
from onnx_conformance.generators.recipes.stream import Stream
from onnx_conformance.graphs.graph import Graph
from onnx_conformance.ids import VARIATIONS_OF_DATA
from onnx_conformance.judging.several_runs import Misfit, trial_of_runs
from onnx_conformance.judging.trials import Label, Trial
from onnx_conformance.reference.engine.ruling import Ruling, ruling_on
from onnx_conformance.variations.broadcasts import broadcasts
from onnx_conformance.variations.constants import constants
from onnx_conformance.variations.counts import counts, ranks
from onnx_conformance.variations.draft import Draft, Inapplicable, original_of, require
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
        """Raises Inapplicable, unless the reference finds each run to be of the case's kind."""
        return _written(_ruled(_drafted(self)))


def graph_with_data(case: Case) -> Graph:
    """A variation's own graph marks every constant as a parameter. Here the data stays data."""
    if not isinstance(case, Varied):
        return case.graph()
    draft = case.draft()
    graph = draft.graphs()[0]
    operands = [replace(it, is_parameter=it.name not in draft.data) for it in graph.operands]
    return replace(graph, operands=operands)


@dataclass
class _Drafted:
    case: Varied
    draft: Draft
    graphs: Sequence[Graph]
    rulings: list[Ruling] = field(default_factory=list)


def _drafted(case: Varied) -> _Drafted:
    draft = case.draft()
    return _Drafted(case, draft, draft.graphs())


def _ruled(it: _Drafted) -> _Drafted:
    for graph, fed in zip(it.graphs, [True, *it.draft.further_runs], strict=True):
        ruling = ruling_on(graph) if fed else it.rulings[0]
        fits = ruling.kind == it.case.kind and ruling.results is not None
        require(fits, f"the reference finds it {ruling.kind}: {ruling.reason}")
        it.rulings.append(ruling)
    return it


def _written(it: _Drafted) -> Trial:
    label = label_of(it.case).ruled(it.rulings[0])
    try:
        trial = trial_of_runs(label, it.graphs, it.rulings, it.draft.form)
    except Misfit as error:
        raise Inapplicable(str(error)) from None
    trial.has_threads, trial.has_external_data = it.draft.has_threads, it.draft.has_external_data
    return trial


STEPS_TO_A_TRIAL = (_drafted, _ruled, _written)
