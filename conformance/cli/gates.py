"""`--baseline` and `--fail-under`, for each command that writes a run's report."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from onnx_conformance.cli.options import Command
from onnx_conformance.errors import RunError, UsageError
from onnx_conformance.systems.shells import join_command

if TYPE_CHECKING:
    from onnx_conformance.reports.analysis.tables import IndexedRun
    from onnx_conformance.reports.baselines.checking import Baseline
    from onnx_conformance.reports.pages.summary import Summary
    from onnx_conformance.results.runs import Run


def with_gate(command: Command) -> Command:
    command = click.option(
        "--fail-under",
        type=click.FloatRange(0, 100),
        metavar="PERCENT",
        help="Exit 1 below this score.",
    )(command)
    return click.option(
        "--baseline",
        type=click.Path(path_type=Path),
        help="Exit 1 on a failure that this file does not excuse.",
    )(command)


@dataclass(frozen=True)
class Demands:
    """What a run must meet."""

    baseline_path: Path | None
    baseline: Baseline | None
    fail_under: float | None

    @classmethod
    def of(cls, path: Path | None, fail_under: float | None, resumed: Run | None = None) -> Demands:
        """A run that is resumed keeps those that it was started with, unless others are given."""
        from onnx_conformance.reports.baselines.checking import Baseline

        stored = resumed.info.gate or {} if resumed else {}
        if path is None and isinstance(stored.get("baseline"), str):
            path = Path(stored["baseline"])
        if fail_under is None and isinstance(stored.get("fail_under"), int | float):
            fail_under = stored["fail_under"]
        return cls(path, Baseline.load(path) if path else None, fail_under)

    def to_json(self) -> dict[str, Any] | None:
        if self.baseline_path is None and self.fail_under is None:
            return None
        path = self.baseline_path and str(self.baseline_path.resolve())
        return {"baseline": path, "fail_under": self.fail_under}


def judge_and_publish(finished: Run | IndexedRun, demands: Demands, out: Path) -> Summary:
    """With no demands, the report repeats the decision that the run has stored."""
    from onnx_conformance.reports.analysis.tables import IndexedRun
    from onnx_conformance.reports.pages.publish import publish
    from onnx_conformance.reports.pages.summary import Summary
    from onnx_conformance.reports.rendering import PAGE

    index = finished if isinstance(finished, IndexedRun) else IndexedRun.read(finished)
    run, settings = index.run, demands.to_json()
    if settings is None:
        summary = Summary.as_stored(index)
    else:
        check = demands.baseline.check(index) if demands.baseline else None
        summary = Summary.gated(index, check, demands.fail_under)
    try:
        if settings and summary.gate and out.resolve() == run.folder.resolve():
            run.info.gate = settings | {"objections": list(summary.gate.objections)}
            run.info.write(run.folder)
        publish(summary, out)
    except OSError as error:
        again = join_command(["onnx-conformance", "report", str(run.folder), "--out", str(out)])
        raise RunError(
            f"Cannot write the report: {error.filename}: {error.strerror}. The results are kept,"
            f" and `{again}` writes it from them."
        ) from None
    click.echo("\n".join(summary.lines()))
    click.echo(f"Report: {(out / PAGE).resolve()}")
    if summary.changes:
        click.echo("\n".join(summary.changes.lines()))
    if summary.gate:
        click.echo(summary.gate)
    return summary


def exit_status(summary: Summary, demands: Demands) -> int:
    if summary.changes and not summary.changes.compared:
        raise UsageError(
            f"The baseline {demands.baseline_path} and the run have no case in common."
        )
    is_demanded = demands.to_json() is not None
    return 1 if is_demanded and summary.gate and not summary.gate.passed else 0
