"""The pytest plugin that turns a job into items and runs them, in a worker or in-process."""

from __future__ import annotations

import gc
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import onnx
import pytest

from onnx_conformance import __version__
from onnx_conformance.errors import RunError, UsageError
from onnx_conformance.reports.text import harmless
from onnx_conformance.results.result import Result
from onnx_conformance.runner.batches import Batch, batches_of
from onnx_conformance.runner.discoveries import Exploring
from onnx_conformance.runner.garbage import collect_seldom
from onnx_conformance.runner.job import Job, digest
from onnx_conformance.runner.pipeline import Pipeline

# Results travel inside pytest's reports, so hosts need no shared disk.
PROPERTY = "onnx-conformance"
_SEND_SECONDS = 1.0


@dataclass(frozen=True)
class Assignment:
    """A job, less what is already done. Its fields are plain enough for execnet to carry."""

    job: str
    done_cases: bytes  # sorted uint64 digests
    done_batches: list[str]
    seconds_left: float | None


@dataclass(frozen=True)
class Delivery:
    """What a worker sends back, about once a second and at the end of each batch."""

    versions: dict[str, str] = field(default_factory=dict)  # of suite, onnx and backend
    lines: str = ""
    digests: Sequence[int] = ()
    verdicts: dict[str, int] = field(default_factory=dict)  # of the valid cases
    times: dict[str, float] = field(default_factory=dict)  # seconds, by operator version
    finished_batch: str = ""
    discoveries: dict[str, Any] = field(default_factory=dict)  # of an exploration
    error: str = ""  # why the run cannot go on


ASSIGNMENT = pytest.StashKey[Assignment]()


class Worker:
    def __init__(self, assignment: Assignment) -> None:
        self.job = Job.from_json(assignment.job)
        self.pipeline = Pipeline(self.job)
        self._done = np.frombuffer(assignment.done_cases, np.uint64)
        seconds = assignment.seconds_left
        self.deadline = np.inf if seconds is None else time.monotonic() + seconds
        self.error = ""
        self.exploring = self.job.exploration and Exploring(self.job, self.pipeline)

    def results_of(self, batch: Batch) -> Iterator[Result]:
        if self.exploring and batch.lane is not None:
            return self.exploring.results(batch.lane, self.is_done)
        return self.pipeline.results(it for it in batch.entries() if not self.is_done(it.label.id))

    def is_done(self, case_id: str) -> bool:
        if not len(self._done):
            return False
        wanted = np.uint64(digest(case_id))
        return bool(self._done.take(self._done.searchsorted(wanted), mode="clip") == wanted)


class BatchItem(pytest.Item):
    def __init__(self, *, batch: Batch, worker: Worker, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._batch = batch
        self._worker = worker

    def runtest(self) -> None:
        if self._worker.error or time.monotonic() > self._worker.deadline:
            return
        try:
            self._run_batch()
        except (RunError, UsageError) as error:
            self._worker.error = str(error)
            self._send(Delivery(error=harmless(str(error))))

    def _run_batch(self) -> None:
        worker = self._worker
        worker.pipeline.examiner.start()
        # execnet refuses a lone surrogate, which a backend may have put in any text of its own.
        backend_version = harmless(worker.pipeline.examiner.version)
        versions = {"suite": __version__, "onnx": onnx.__version__, "backend": backend_version}
        results: list[Result] = []
        finished = ""
        began = time.monotonic()
        try:
            for result in worker.results_of(self._batch):
                results.append(result)
                now = time.monotonic()
                if now > worker.deadline:
                    return
                if now > began + _SEND_SECONDS:
                    delivery, results, began = _delivery(versions, results, began), [], now
                    self._send(delivery)
            finished = self._batch.name
        finally:
            self._send(_delivery(versions, results, began, finished))

    def _send(self, delivery: Delivery) -> None:
        if self._worker.exploring:
            delivery = replace(delivery, discoveries=self._worker.exploring.take_discoveries())
        properties: list[tuple[str, object]] = [(PROPERTY, vars(delivery))]
        report = pytest.TestReport(
            self.nodeid, self.location, {}, "passed", None, "call", user_properties=properties
        )
        self.ihook.pytest_runtest_logreport(report=report)


def _delivery(
    versions: dict[str, str], results: list[Result], began: float, finished: str = ""
) -> Delivery:
    # Cases are worked on together, so each is given an equal share of the time.
    counts = Counter((result.op, result.version) for result in results)
    share = (time.monotonic() - began) / max(len(results), 1)
    return Delivery(
        versions,
        lines="".join([f"{result.to_line()}\n" for result in results]),
        digests=[digest(result.id) for result in results],
        verdicts=dict(Counter(result.verdict for result in results if result.kind == "valid")),
        times={
            harmless(f"{op}/{version}"): count * share for (op, version), count in counts.items()
        },
        finished_batch=finished,
    )


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item: pytest.Item) -> bool:
    """A batch has no set-up or teardown and sends its own reports, so only a fault needs one."""
    call = pytest.CallInfo.from_call(item.runtest, "call", reraise=KeyboardInterrupt)
    if call.excinfo is not None:
        item.ihook.pytest_runtest_logreport(report=pytest.TestReport.from_item_and_call(item, call))
    return True


def pytest_collection(session: pytest.Session) -> bool:
    """Items come from the job, and no file is looked at."""
    config = session.config
    sent = getattr(config, "workerinput", None)
    assignment = Assignment(**sent[PROPERTY]) if sent else config.stash[ASSIGNMENT]
    worker = Worker(assignment)
    config.add_cleanup(worker.pipeline.examiner.stop)
    done = set(assignment.done_batches)
    session.items = [
        BatchItem.from_parent(session, name=batch.name, batch=batch, worker=worker)
        for batch in batches_of(worker.job)
        if batch.name not in done
    ]
    gc.freeze()  # what is loaded by now lives on, and scanning it again and again is dear
    collect_seldom()
    session.testscollected = len(session.items)
    config.hook.pytest_collection_finish(session=session)
    return True
