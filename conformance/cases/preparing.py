"""Turns a case into a trial."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field

from onnx_conformance.generators.planning.case import Case, Data
from onnx_conformance.graphs.graph import Graph
from onnx_conformance.judging.trials import Label, Trial
from onnx_conformance.reference.engine.ruling import Ruling, ruling_on, seen_of_form

# A recipe has one kind for all its types, and a released id keeps its case.
RELEASED_UNSCORED = "The text leaves this open in other types, and the case is not scored in any."


@dataclass
class _Shared:
    """What the forms of one computation have in common."""

    data: Data
    rulings: list[tuple[Graph, Ruling]] = field(default_factory=list)

    def ruling_on(self, graph: Graph) -> Ruling:
        for earlier, ruling in self.rulings:
            if seen_of_form(earlier) == seen_of_form(graph):
                return ruling
        self.rulings.append((graph, ruling_on(graph)))
        return self.rulings[-1][1]


# Only the last computation is kept, as a run puts the forms of each together.
_LATEST: dict[Hashable, _Shared] = {}


def prepare(case: Case) -> Trial:
    if case.data_key not in _LATEST:
        _LATEST.clear()
        _LATEST[case.data_key] = _Shared(case.draw())
    shared = _LATEST[case.data_key]
    graph = case.graph(shared.data)
    ruling = shared.ruling_on(graph)
    if (case.kind, ruling.kind) == ("unspecified", "valid"):
        ruling = Ruling("unspecified", RELEASED_UNSCORED, results=ruling.results)
    if ruling.kind != case.kind:  # a fault of ours, by which no backend may be judged
        found = f"{ruling.kind}: {ruling.reason}" if ruling.reason else ruling.kind
        raise ValueError(f"the recipe is marked {case.kind}, but the reference finds it {found}")
    return Trial.of_graph(label_of(case), graph, case.form, ruling)


def label_of(case: Case) -> Label:
    op, dtype = case.op, case.types.get(case.template.main_type_param, "")
    return Label(case.id, op.name, op.version, case.form.opset, op.domain, case.kind, dtype=dtype)
