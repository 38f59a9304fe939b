"""The `nightly` command."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from onnx_conformance.cli.options import with_selection, with_timeout
from onnx_conformance.errors import RunError, UsageError

if TYPE_CHECKING:
    from onnx_conformance.backends.catalog import Backend
    from onnx_conformance.cases.selection import Selection
    from onnx_conformance.reports.pages.scoreboard import Board
    from onnx_conformance.results.runs import Run

_POSITIVE = click.FloatRange(0, 1e9, min_open=True)


@click.command()
@with_selection
@click.option(
    "--backend",
    "named",
    multiple=True,
    metavar="NAME[=PYTHON]",
    help="A backend, and the interpreter that has it.  [default: all that are installed]",
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="conformance-results/nightly",
    show_default=True,
    help="Keep this folder from night to night.",
)
@click.option("-n", "--jobs", type=click.IntRange(1), help="Workers.  [default: one a core]")
@with_timeout
@click.option("--budget", type=_POSITIVE, metavar="MINUTES", help="For each backend.")
@click.option("--explore", type=_POSITIVE, metavar="MINUTES", help="Then explore each for so long.")
def nightly(
    selection: Selection,
    named: tuple[str, ...],
    out: Path,
    jobs: int | None,
    timeout: float,
    budget: float | None,
    explore: float | None,
) -> int:
    """Run several backends, and say what changed since last time.

    Updates the scoreboard and its history. Exits 1 on a regression.

    \b
    Example:
      onnx-conformance nightly --backend onnxruntime --backend tvm=tvm/bin/python
    """
    from onnx_conformance.reports.analysis.gate import Gate
    from onnx_conformance.reports.pages.scoreboard import folder_name
    from onnx_conformance.reports.rendering import PAGE
    from onnx_conformance.runner.job import Job
    from onnx_conformance.runner.nightly import finished_run, installed_backends, spend_night
    from onnx_conformance.runner.nightly_exploring import explore_tonight

    def make_run(backend: Backend, folder: Path) -> Run:
        click.echo(f"Running {backend.name}", err=True)
        job = Job(backend, selection, timeout=timeout, budget=budget and 60 * budget)
        return finished_run(job, jobs, folder)

    def tell(board: Board) -> None:
        for summary in board.summaries:
            lines = summary.changes.lines() if summary.changes else summary.score_lines()
            click.echo("\n".join([*lines, ""]))
        click.echo(f"Report: {(out / 'site' / PAGE).resolve()}\n{board.gate}")

    selection.require_cases()
    backends = [_backend(text) for text in named] or installed_backends(out)
    board = spend_night(out, [(it.name, partial(make_run, it)) for it in backends], tell)
    problems, objections = list(board.problems), []
    for backend in backends if explore else ():
        click.echo(f"Exploring {backend.name}", err=True)
        folder = out / "explored" / folder_name(backend.name)
        job = Job(backend, selection, timeout=timeout)
        try:
            objections += explore_tonight(job, 60 * (explore or 0), folder, jobs, click.echo)
        except (RunError, UsageError) as error:
            problems.append(f"No exploration of {backend.name}: {error}")
    if objections:
        click.echo(Gate(objections))
    if problems:
        raise RunError(" ".join(problems))
    return 0 if board.gate and board.gate.passed and not objections else 1


def _backend(text: str) -> Backend:
    from onnx_conformance.backends.catalog import find_backend

    if text.lower().startswith("command:"):
        return find_backend(text)
    name, _, python = text.partition("=")
    return find_backend(name, python=python or None)
