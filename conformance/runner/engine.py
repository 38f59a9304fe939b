"""Drives pytest until every batch is done, and hands the results to the recorder."""

from __future__ import annotations

import os
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from unittest import mock

import numpy as np
import pytest
from tqdm import tqdm

from onnx_conformance.errors import RunError, UsageError
from onnx_conformance.runner import plugin
from onnx_conformance.runner.batches import batches_of
from onnx_conformance.runner.job import Job
from onnx_conformance.runner.plugin import ASSIGNMENT, PROPERTY, Assignment, Delivery
from onnx_conformance.runner.recorder import Recorder

LOCAL = "popen"
_PYTEST_ARGUMENTS = (
    # Nothing of the user's own pytest set-up takes part.
    *(f"--config-file={os.devnull}", "--rootdir=/", "--noconftest", "--assert=plain", "-s"),
    *("-pno:terminal", "-pno:cacheprovider", "-pno:logging", "-pno:warnings", "-pno:faulthandler"),
    *("-pno:unraisableexception", "-pno:threadexception", "-pno:debugging"),
    *("--disable-plugin-autoload", f"-p{plugin.__name__}"),
)
_PYTEST_ENV = {"PYTEST_ADDOPTS": "", "PYTEST_PLUGINS": ""}


@dataclass
class Outcome:
    complete: bool = False
    interrupted: bool = False
    error: Exception | None = None  # why the run could not go on
    lost_workers: list[str] = field(default_factory=list)
    verdicts: Counter[str] = field(default_factory=Counter)


def execute(job: Job, recorder: Recorder, jobs: int, hosts: Sequence[str] = ()) -> Outcome:
    """Run on `jobs` local workers and on each host, given as an xdist `--tx` spec."""
    names = {batch.name for batch in batches_of(job)}
    workers = workers_for(min(jobs, len(names)), hosts)
    # Under a budget most batches are never reached, so only the cases are counted.
    total = None if job.budget else len(names)
    layout = "{percentage:3.0f}% {bar:25} {desc} [{elapsed}<{remaining}]" if total else "{desc}"
    is_quiet = True if job.debugging else None  # None leaves it to whether there is a terminal
    with tqdm(total=total, bar_format=layout, disable=is_quiet, leave=False) as progress:
        controller = _Controller(job, recorder, progress)
        outcome = controller.outcome
        # pytest-xdist stops when a worker dies. The others then take up what is left.
        while names - controller.done_batches and not controller.must_stop:
            before = len(controller.done_batches), recorder.count, len(workers)
            lost = controller.run_session(workers)
            outcome.lost_workers += lost
            for spec in lost:
                if spec != LOCAL and spec in workers:
                    workers.remove(spec)
            stuck = before == (len(controller.done_batches), recorder.count, len(workers))
            if (stuck or not workers) and not controller.must_stop:
                outcome.error = RunError(f"The workers stopped early: {controller.last_loss}")
    outcome.complete = names <= controller.done_batches
    return outcome


def workers_for(jobs: int, hosts: Sequence[str]) -> list[str]:
    return [LOCAL] * jobs + [it for spec in hosts for it in _one_each(spec)]


def _one_each(spec: str) -> list[str]:
    """xdist reads `4*ssh=host` as four workers."""
    count, star, rest = spec.partition("*")
    return [rest] * int(count) if star and count.isdecimal() else [spec]


class _Controller:
    """A pytest plugin for the process that starts the workers."""

    def __init__(self, job: Job, recorder: Recorder, progress: tqdm[Any]) -> None:
        self.outcome = Outcome()
        self.done_batches: set[str] = set()
        self.last_loss = "no cause is known"
        self._job = job
        self._recorder = recorder
        self._progress = progress
        self._deadline = None if job.budget is None else time.monotonic() + job.budget
        self._lost: list[str] = []
        self._unstarted: list[str] = []
        self._specs: dict[str, str] = {}  # as the user wrote them, by the id that xdist gives
        self._session: pytest.Session | None = None

    @property
    def must_stop(self) -> bool:
        is_late = self._deadline is not None and time.monotonic() > self._deadline
        return is_late or self.outcome.interrupted or self.outcome.error is not None

    def run_session(self, workers: Sequence[str]) -> list[str]:
        """Returns the workers that were lost."""
        arguments = list(_PYTEST_ARGUMENTS)
        if list(workers) != [LOCAL]:
            arguments += ["-pxdist", "--dist=load", "--maxschedchunk=2"]
            arguments += ["--max-worker-restart=0", *(f"--tx={spec}" for spec in workers)]
        self._lost, self._unstarted = [], list(workers)
        with mock.patch.dict(os.environ, _PYTEST_ENV):
            status = pytest.main(arguments, plugins=[self])
        if status == pytest.ExitCode.USAGE_ERROR:
            self._fail(UsageError(f"pytest refused the workers {', '.join(workers)}."))
        return self._lost

    def _assignment(self) -> Assignment:
        done = np.sort(np.array(self._recorder.digests, np.uint64)).tobytes()
        seconds = None if self._deadline is None else self._deadline - time.monotonic()
        return Assignment(self._job.to_json(), done, sorted(self.done_batches), seconds)

    def _fail(self, error: Exception) -> None:
        self.outcome.error = self.outcome.error or error

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session
        session.config.stash[ASSIGNMENT] = self._assignment()

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_newgateway(self, gateway: Any) -> None:
        self._specs[gateway.id] = self._unstarted.pop(0)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[PROPERTY] = vars(node.config.stash[ASSIGNMENT])

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        if error:
            self._lost.append(self._specs[node.gateway.id])
            self.last_loss = str(error).strip().splitlines()[-1][:300]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # A lost worker's report is of no phase. Any other failure is a fault of the suite's.
        if report.failed and report.when == "call":
            self._fail(RunError(f"The suite failed in {report.nodeid}: {_last_words(report)}"))
        for name, content in report.user_properties:
            if name == PROPERTY and isinstance(content, dict):
                self._receive(Delivery(**content))
        if self.must_stop and self._session is not None:
            self._session.shouldstop = "stopping"
            if scheduler := self._session.config.pluginmanager.get_plugin("dsession"):
                scheduler.shouldstop = "stopping"

    def _receive(self, delivery: Delivery) -> None:
        if delivery.error:
            self._fail(RunError(delivery.error))
            return
        try:
            self._recorder.append(delivery.versions, delivery.lines, delivery.digests)
            if delivery.discoveries:
                self._recorder.keep(delivery.discoveries)
        except (RunError, UsageError, OSError) as error:
            self._fail(error)
            return
        self._recorder.add_times(delivery.times)
        verdicts = self.outcome.verdicts
        verdicts.update(delivery.verdicts)
        if delivery.finished_batch:
            self.done_batches.add(delivery.finished_batch)
        counts = f"{self._recorder.count:,} cases, {verdicts['wrong']:,} wrong"
        self._progress.set_description_str(counts, refresh=False)
        self._progress.update(bool(delivery.finished_batch))

    def pytest_keyboard_interrupt(self) -> None:
        # pytest also reports a stop that was asked for as an interrupt.
        self.outcome.interrupted = self.outcome.interrupted or not self.must_stop

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> bool:
        self._fail(RunError(f"The workers could not be run: {excinfo.exconly()}"))
        return True


def _last_words(report: pytest.TestReport) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    return str(crash or report.longrepr)[-500:]
