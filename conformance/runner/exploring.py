"""One exploration from start to finish. Its lanes go through the engine as a run's batches do."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from onnx_conformance.errors import UsageError
from onnx_conformance.explore.drawing import operators_in
from onnx_conformance.explore.plan import LANES, Exploration
from onnx_conformance.results.runs import Run
from onnx_conformance.runner.discoveries import CASES_FOLDER, ExplorationRecorder, region_of
from onnx_conformance.runner.engine import Outcome, execute, workers_for
from onnx_conformance.runner.job import Job
from onnx_conformance.runner.session import describe, usable_cores


def explore_job(
    job: Job,
    plan: Exploration,
    out: Path,
    *,
    jobs: int | None = None,
    hosts: Sequence[str] = (),
    gate: dict[str, Any] | None = None,
) -> tuple[Run, Outcome]:
    """The plan's `seconds` are the whole budget here. The lanes that share a worker share it."""
    operators = operators_in(region_of(job))
    if lacking := [it for it in job.selection.ops if it not in operators]:
        raise UsageError(
            f"No graph can be built around {lacking[0]}: it has no inputs, is a pattern, or lies"
            " outside the scope."
        )
    if not operators:
        raise UsageError("No operator with inputs lies inside the scope and the filters.")
    jobs = (0 if hosts else usable_cores()) if jobs is None else jobs if hosts else max(jobs, 1)
    workers = len(workers_for(jobs, hosts))
    lanes = max(LANES, workers)
    plan = replace(plan, lanes=lanes, seconds=plan.seconds / math.ceil(lanes / workers))
    job = replace(job, exploration=plan)

    info = replace(describe(job), gate=gate, unclaimed=[], explored={})
    info.selection.pop("profile")
    info.selection["cases"] = str((out / CASES_FOLDER).resolve())
    info.selection["explore"] = {"seed": plan.seed, "lanes": lanes}
    with ExplorationRecorder.of(job, out, info) as recorder:
        outcome = execute(job, recorder, jobs, hosts)
        if outcome.interrupted and not recorder.has_begun:
            raise KeyboardInterrupt
        if not recorder.has_begun:
            nothing = "No two nodes could be joined that the scope allows and the backend runs."
            raise outcome.error or UsageError(nothing)
        return recorder.finish(complete=outcome.complete), outcome
