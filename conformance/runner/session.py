"""One run from start to finish: checks, the engine, and the run's folder."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import onnx

from onnx_conformance import __version__
from onnx_conformance.backends.catalog import DEFAULT_MEMORY_MB, DEFAULT_TIMEOUT
from onnx_conformance.cases.coverage import unclaimed_versions
from onnx_conformance.errors import UsageError
from onnx_conformance.results.runs import Run, RunInfo
from onnx_conformance.runner.batches import batches_of, count_cases
from onnx_conformance.runner.engine import Outcome, execute
from onnx_conformance.runner.job import Job
from onnx_conformance.runner.recorder import Recorder
from onnx_conformance.systems.machine import cpu_name


def run_job(
    job: Job,
    out: Path,
    *,
    jobs: int | None = None,
    hosts: Sequence[str] = (),
    resume: bool = False,
    gate: dict[str, Any] | None = None,
) -> tuple[Run, Outcome]:
    """Raises the engine's error if the run has no results. Otherwise it is in the outcome."""
    if job.cases is None:
        job.selection.require_cases()
    if not any(batch.entries() for batch in batches_of(job)):
        raise UsageError("No selected case falls in this shard. Use fewer shards.")
    if jobs is None:
        jobs = 0 if hosts else usable_cores()
    with Recorder(out, replace(describe(job), gate=gate), resume=resume) as recorder:
        outcome = execute(job, recorder, jobs if hosts else max(jobs, 1), hosts)
        if outcome.interrupted and not recorder.has_begun:
            raise KeyboardInterrupt
        if not recorder.has_begun:
            raise outcome.error or UsageError("The budget ran out before the first case.")
        left_out = 0
        if not (outcome.complete or outcome.interrupted or outcome.error):
            left_out = count_cases(job) - recorder.count
            outcome.complete = not left_out
        try:
            return recorder.finish(complete=outcome.complete, left_out=left_out), outcome
        except OSError as error:
            raise outcome.error or error from None


def describe(job: Job) -> RunInfo:
    return RunInfo(
        backend=job.backend.name,
        backend_version="",  # the workers say
        suite_version=__version__,
        onnx_version=onnx.__version__,
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        selection=job.selection.to_json() if job.cases is None else {"cases": job.cases},
        options=job.backend.options,
        python=job.backend.python,
        cpu=cpu_name(),
        shard=list(job.shard) if job.shard else None,
        widened=list(job.widened),
        timeout=None if job.timeout == DEFAULT_TIMEOUT else job.timeout,
        memory_mb=None if job.memory_mb == DEFAULT_MEMORY_MB else job.memory_mb,
        unclaimed=unclaimed_versions() if job.cases is None else [],
    )


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
