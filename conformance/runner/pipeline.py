"""Takes one case after another from its entry to its result."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

from onnx_conformance.cases.folders import BrokenCase
from onnx_conformance.experiments.second_look import SecondLook
from onnx_conformance.generators.recipes.registry import all_histories
from onnx_conformance.judging.examiner import Examiner
from onnx_conformance.judging.judge import suite_fault
from onnx_conformance.judging.trials import Trial
from onnx_conformance.judging.widening import Widening
from onnx_conformance.results.result import BROKEN_CASE_STAGE, Result
from onnx_conformance.runner.batches import Entry
from onnx_conformance.runner.job import Job

_BURST_SECONDS = 0.05

_Item = TypeVar("_Item")


class Pipeline:
    def __init__(self, job: Job) -> None:
        self.examiner = Examiner(job.backend, job.timeout, job.memory_mb)
        self._widening = Widening.parse(job.widened, all_histories())
        self._second_look = SecondLook(self.examiner)

    def results(self, entries: Iterable[Entry]) -> Iterator[Result]:
        """In the entries' order. Trials are made in bursts, so that the backend can queue them."""
        for burst in _bursts(map(self._prepared, entries)):
            examined = self._examined([it for it in burst if isinstance(it, Trial)])
            for it in burst:
                yield next(examined) if isinstance(it, Trial) else it

    def _prepared(self, entry: Entry) -> Trial | Result:
        try:
            return self._widening.apply(entry.trial())
        except BrokenCase as error:
            stage, cause = BROKEN_CASE_STAGE, str(error)
            return Result(**vars(entry.label), verdict="not-run", stage=stage, detail=cause)
        except Exception as error:
            return suite_fault(entry.label, error)

    def _examined(self, trials: list[Trial]) -> Iterator[Result]:
        for turn in self.examiner.examine_in_turns(trials):
            yield from self._second_look.at_each(turn)


def _bursts(items: Iterable[_Item]) -> Iterator[list[_Item]]:
    """The items, as many at a time as can be drawn in a moment."""
    burst = []
    until = time.monotonic() + _BURST_SECONDS
    for item in items:
        burst.append(item)
        if time.monotonic() > until:
            yield burst
            burst, until = [], time.monotonic() + _BURST_SECONDS
    yield burst
