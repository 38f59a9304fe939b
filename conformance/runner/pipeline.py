"""Takes one case after another from its entry to its result."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby, islice
from operator import attrgetter
from typing import Any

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

_BURST_SECONDS = 0.1


class Pipeline:
    def __init__(self, job: Job) -> None:
        self.examiner = Examiner(job.backend, job.timeout, job.memory_mb, job.debugging)
        self.widening = Widening.parse(job.widened, all_histories())
        self._second_look = None if job.debugging else SecondLook(self.examiner)

    def results(self, entries: Iterable[Entry]) -> Iterator[Result]:
        """In the entries' order."""
        for _, alike in groupby(entries, attrgetter("steps")):
            yield from self._in_bursts(alike)

    def _in_bursts(self, entries: Iterable[Entry]) -> Iterator[Result]:
        waiting, size = iter(entries), 1
        while burst := list(islice(waiting, size)):
            began = time.monotonic()
            made = self._prepared(burst)
            # As many next time as take a moment, so that a time budget is not overrun.
            fitting = int(len(burst) * _BURST_SECONDS / max(time.monotonic() - began, 1e-6))
            size = max(1, min(fitting, 4 * size))
            examined = self._examined([it for it in made if isinstance(it, Trial)])
            for it in made:
                yield next(examined) if isinstance(it, Trial) else it

    def _prepared(self, burst: Sequence[Entry]) -> list[Trial | Result]:
        """Each step takes all the entries in a row, which keeps the processor's caches warm."""
        made = [entry.source for entry in burst]
        for step in (*burst[0].steps, self.widening.apply):
            made = [_taken(step, it, entry.label) for it, entry in zip(made, burst, strict=True)]
        return made

    def _examined(self, trials: list[Trial]) -> Iterator[Result]:
        for turn in self.examiner.examine_in_turns(trials):
            first_results = (it.result for it in turn)
            yield from self._second_look.at_each(turn) if self._second_look else first_results


def _taken(step: Callable[[Any], Any], made: Any, label: Label) -> Any:
    """A step that fails gives the case its result."""
    try:
        return made if isinstance(made, Result) else step(made)
    except BrokenCase as error:
        return Result(**vars(label), verdict="not-run", stage=BROKEN_CASE_STAGE, detail=str(error))
    except Exception as error:
        return suite_fault(label, error)
