"""Turns a case into a trial."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

from onnx_conformance.generators.planning.case import Case, Data
from onnx_conformance.graphs.graph import Graph
from onnx_conformance.judging.trials import Trial
from onnx_conformance.reference.engine.ruling import Ruling, look_alike, ruling_on
from onnx_conformance.variations.varied import STEPS_TO_A_TRIAL, Varied, label_of

# A recipe has one kind for all its types, and a released id keeps its case.
RELEASED_UNSCORED = "The text leaves this open in part or in other types, so it is not scored."


@dataclass
class _Shared:
    """What the forms of one computation have in common."""

    data: Data
    rulings: list[tuple[Graph, Ruling]] = field(default_factory=list)

    def ruling_on(self, graph: Graph) -> Ruling:
        for earlier, ruling in self.rulings:
            if look_alike(earlier, graph):
                return ruling
        ruling = ruling_on(graph)
        self.rulings.append((graph, ruling))
        return ruling


# Only the last computation is kept, as a run puts the forms of each together.
_LATEST: dict[Hashable, _Shared] = {}


@dataclass
class _Draft:
    case: Case
    graph: Graph
    shared: _Shared


def prepare(case: Case) -> Trial:
    return case.trial() if isinstance(case, Varied) else _written(_ruled(_drawn(case)))


def _drawn(case: Case) -> _Draft:
    if case.data_key not in _LATEST:
        _LATEST.clear()
        _LATEST[case.data_key] = _Shared(case.draw())
    shared = _LATEST[case.data_key]
    return _Draft(case, case.graph(shared.data), shared)


def _ruled(draft: _Draft) -> tuple[_Draft, Ruling]:
    case, ruling = draft.case, draft.shared.ruling_on(draft.graph)
    if (case.kind, ruling.kind) == ("unspecified", "valid"):
        ruling = Ruling("unspecified", RELEASED_UNSCORED, results=ruling.results)
    if ruling.kind != case.kind:  # a fault of ours, by which no backend may be judged
        found = f"{ruling.kind}: {ruling.reason}" if ruling.reason else ruling.kind
        raise ValueError(f"the recipe is marked {case.kind}, but the reference finds it {found}")
    return draft, ruling


def _written(ruled: tuple[_Draft, Ruling]) -> Trial:
    draft, ruling = ruled
    return Trial.of_graph(label_of(draft.case), draft.graph, draft.case.form, ruling)


def steps_for(case: Case) -> Sequence[Callable[[Any], Any]]:
    """What `prepare` does, for a caller that takes many cases through each step in turn."""
    return STEPS_TO_A_TRIAL if isinstance(case, Varied) else (_drawn, _ruled, _written)
