"""What an exploration finds beside its results, on its way from a worker to the run's folder."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from onnx_conformance.cases.export import files_of, write_files
from onnx_conformance.cases.region import Region
from onnx_conformance.explore.coverage import Chain
from onnx_conformance.explore.drawing import common_among, operators_in
from onnx_conformance.explore.lane import Explorer
from onnx_conformance.results.causes import Cause, Diagnoses, cause_from_json
from onnx_conformance.results.result import Result
from onnx_conformance.results.runs import Run, RunInfo
from onnx_conformance.runner.job import Job
from onnx_conformance.runner.pipeline import Pipeline
from onnx_conformance.runner.recorder import Recorder

CASES_FOLDER = "cases"


def region_of(job: Job) -> Region:
    return Region(job.selection.scope, job.selection.opsets, job.selection.dtypes)


class Exploring:
    """A worker's side. What it hands over is plain enough for execnet to carry."""

    def __init__(self, job: Job, pipeline: Pipeline) -> None:
        assert job.exploration is not None
        focus, adjust = job.selection.ops, pipeline.widening.apply
        self._explorer = Explorer(job.exploration, region_of(job), focus, pipeline.examiner, adjust)
        self._found = self._nothing()

    @staticmethod
    def _nothing() -> dict[str, Any]:
        return {"chains": set(), "causes": [], "cases": {}}

    def results(self, lane: int, is_done: Callable[[str], bool]) -> Iterator[Result]:
        """A lane whose worker was lost begins again, and keeps quiet about what it has told."""
        for outcome in self._explorer.outcomes(lane):
            if is_done(outcome.result.id):
                continue
            self._found["chains"] |= outcome.chains | {(it,) for it in outcome.operators}
            if outcome.cause:
                self._found["causes"].append(json.dumps(asdict(outcome.cause)))
            if outcome.failure:
                self._found["cases"][outcome.result.id] = files_of(outcome.failure)
            yield outcome.result

    def take_discoveries(self) -> dict[str, Any]:
        found, self._found = self._found, self._nothing()
        return found


class ExplorationRecorder(Recorder):
    def __init__(self, folder: Path, info: RunInfo, operators: Sequence[str]) -> None:
        super().__init__(folder, info)
        self._operators = operators
        self._chains: set[Chain] = set()
        self._causes: list[Cause] = []

    @classmethod
    def of(cls, job: Job, folder: Path, info: RunInfo) -> ExplorationRecorder:
        return cls(folder, info, operators_in(region_of(job)))

    def keep(self, discoveries: Mapping[str, Any]) -> None:
        """At once, so that a run that is killed keeps what it has found."""
        self._chains |= discoveries["chains"]
        for name, files in discoveries["cases"].items():
            write_files(files, self.folder / CASES_FOLDER / name)
        if discoveries["causes"]:
            self._causes += (cause_from_json(json.loads(it)) for it in discoveries["causes"])
            found = Diagnoses.joined([Diagnoses(self._causes)])
            self._causes = found.causes
            found.write(self.folder)

    def finish(self, *, complete: bool, left_out: int = 0) -> Run:
        common = set(common_among(self._operators))
        counts = {"operators_in_scope": len(self._operators), "common_operators": len(common)}
        for length, name in enumerate(("operators", "pairs", "triples"), 1):
            chains = [it for it in self._chains if len(it) == length]
            counts[name] = len(chains)
            if length > 1:
                counts[f"common_{name}"] = sum(map(common.issuperset, chains))
        self.info.explored = counts
        return super().finish(complete=complete, left_out=left_out)
