"""What has been found so far, in the model's graph and in all its subgraphs and functions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import get_args

from onnx_conformance.debug.judgement import Judgement, Status
from onnx_conformance.debug.network import Site
from onnx_conformance.judging.trials import Trial


@dataclass(frozen=True)
class Fault:
    """One smallest group of nodes that the backend gets wrong."""

    sites: Sequence[Site]  # none, if it is the model as a whole
    verdict: str  # as of a case
    detail: str
    symptom: str  # a failure's message without its particulars
    likeness: object  # the same for groups that are written alike and fail alike
    size: int  # of its operands, in bytes
    trial: Callable[[], Trial]  # on the values that it had in the model


@dataclass
class Ledger:
    judgements: dict[Site, Judgement] = field(default_factory=dict)
    faults: list[Fault] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # on what could not be done

    def enter(self, site: Site, judgement: Judgement) -> None:
        """A node in a loop is judged more than once. The worst that was decided counts."""
        earlier = self.judgements.get(site, judgement)
        order = get_args(Status)
        self.judgements[site] = min(earlier, judgement, key=lambda it: order.index(it.status))

    def blame(self, fault: Fault) -> None:
        if all(it.sites != fault.sites for it in self.faults):
            self.faults.append(fault)
        for site in fault.sites:
            self.enter(site, Judgement("wrong", fault.detail))

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def has_fault_inside(self, site: Site) -> bool:
        paths = (it.path for fault in self.faults for it in fault.sites)
        return any(path[: len(site.path)] == site.path and path != site.path for path in paths)
