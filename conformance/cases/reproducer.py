"""Writes a case as a folder that needs nothing of this package: a script, a model and a report."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

from onnx_conformance.backends.catalog import Backend, adapter_class
from onnx_conformance.cases.bug_report import BugReport
from onnx_conformance.cases.export import write_case
from onnx_conformance.cases.scripts.choosing import Workshop
from onnx_conformance.cases.scripts.script import Plan
from onnx_conformance.cases.scripts.trying import SCRIPT
from onnx_conformance.errors import UsageError
from onnx_conformance.ir.files import write
from onnx_conformance.judging.examiner import Examiner
from onnx_conformance.judging.trials import Trial
from onnx_conformance.results.causes import Cause
from onnx_conformance.results.last_good import GoodVersion
from onnx_conformance.results.result import Result

__all__ = ["BUG_REPORT", "SCRIPT", "Reproducer", "require_empty"]

BUG_REPORT = "report.md"


@dataclass(frozen=True)
class Reproducer:
    trial: Trial
    backend: Backend
    backend_version: str
    result: Result
    outputs: list[Any]  # what the backend answered, if it did, in one run after another
    _: KW_ONLY
    cause: Cause | None = None  # which gives the title, and chooses the sentence to quote
    good_version: GoodVersion | None = None
    origin: str = ""  # where it was found, as plain text. By default, the result's case

    @property
    def can_script(self) -> bool:
        """A program that speaks the protocol has no Python API."""
        return not self.backend.program

    def write(self, folder: Path, timeout: float) -> bool | None:
        """Whether the script fails as the case does. None if it has no script, or passes."""
        require_empty(folder)
        write_case(self.trial, folder)
        script, is_alike = None, False
        if self.can_script:
            plan = Plan(self.trial, self.backend, self.backend_version, self._rewrites())
            workshop = Workshop(folder, self.backend.python, timeout)
            script, is_alike = workshop.leave_best(plan, self.result, self.outputs)
        report = BugReport(**vars(self), script=script, script_is_alike=is_alike)
        write(folder / BUG_REPORT, report.text())
        return is_alike if script and self.result.verdict != "pass" else None

    def _rewrites(self) -> bool:
        if self.backend.infers:
            return False
        if self.backend.adapter.startswith("onnx_conformance."):
            return adapter_class(self.backend.adapter).rewrites
        # A third party's class may load only in the backend's own environment.
        with Examiner(self.backend) as examiner:
            return examiner.rewrites


def require_empty(folder: Path) -> None:
    if folder.exists() and any(folder.iterdir()):
        raise UsageError(f"{folder} is not empty. Remove it, or choose another --out.")
