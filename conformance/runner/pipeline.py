"""Takes one case after another from its entry to its result."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from typing import Any, TypeVar

from onnx_conformance.cases.folders import BrokenCase
from onnx_conformance.experiments.second_look import SecondLook
from onnx_conformance.generators.recipes.registry import all_histories
from onnx_conformance.judging.examiner import Examiner
from onnx_conformance.judging.judge import suite_fault
from onnx_conformance.judging.trials import Label, Trial
from onnx_conformance.judging.widening import Widening
from onnx_conformance.results.result import BROKEN_CASE_STAGE, Result
from onnx_conformance.runner.batches import Entry
from onnx_conformance.runner.job import Job

_BURST_SECONDS = 0.04

_Item = TypeVar("_Item")


class Pipeline:
    def __init__(self, job: Job) -> None:
        self.examiner = Examiner(job.backend, job.timeout, job.memory_mb, job.debugging)
        self.widening = Widening.parse(job.widened, all_histories())
        self._second_look = None if job.debugging else SecondLook(self.examiner)

    def results(self, entries: Iterable[Entry]) -> Iterator[Result]:
        """In the entries' order."""
        for steps, alike in groupby(entries, attrgetter("steps")):
            # Each step takes a burst of entries in a row, which keeps the processor's caches warm.
            for burst in _bursts((it.label, _taken(steps[0], it.source, it.label)) for it in alike):
                for step in (*steps[1:], self.widening.apply):
                    burst = [(label, _taken(step, it, label)) for label, it in burst]
                examined = self._examined([it for _, it in burst if isinstance(it, Trial)])
                for _, it in burst:
                    yield next(examined) if isinstance(it, Trial) else it

    def _examined(self, trials: list[Trial]) -> Iterator[Result]:
        for turn in self.examiner.examine_in_turns(trials):
            first_results = (it.result for it in turn)
            yield from self._second_look.at_each(turn) if self._second_look else first_results


def _bursts(items: Iterable[_Item]) -> Iterator[list[_Item]]:
    """As many at a time as are made in a moment, so that a time budget is not overrun."""
    burst, until = [], time.monotonic() + _BURST_SECONDS
    for item in items:
        burst.append(item)
        if time.monotonic() > until:
            yield burst
            burst, until = [], time.monotonic() + _BURST_SECONDS
    yield burst


def _taken(step: Callable[[Any], Any], made: Any, label: Label) -> Any:
    """A step that fails gives the case its result."""
    try:
        return made if isinstance(made, Result) else step(made)
    except BrokenCase as error:
        return Result(**vars(label), verdict="not-run", stage=BROKEN_CASE_STAGE, detail=str(error))
    except Exception as error:
        return suite_fault(label, error)
