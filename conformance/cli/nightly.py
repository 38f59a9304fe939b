"""The `nightly` command."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from onnx_conformance.cli.options import with_selection
from onnx_conformance.errors import RunError, UsageError

if TYPE_CHECKING:
    from onnx_conformance.backends.catalog import Backend
    from onnx_conformance.selection import Selection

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
@click.option("--timeout", type=_POSITIVE, default=60, metavar="SECONDS", help="For each case.")
@click.option("--budget", type=_POSITIVE, metavar="MINUTES", help="For each backend.")
def nightly(
    selection: Selection,
    named: tuple[str, ...],
    out: Path,
    jobs: int | None,
    timeout: float,
    budget: float | None,
) -> int:
    """Run several backends, and say what changed since the last time.

    Updates the scoreboard and its history. Exits 1 on a regression.
    """
    from onnx_conformance.reports.rendering import PAGE
    from onnx_conformance.reports.scoreboard import check_site, write_scoreboard
    from onnx_conformance.runner.job import Job
    from onnx_conformance.runner.nightly import Archive, count_suite_faults, installed_backends

    selection.require_cases()
    backends = [_backend(text) for text in named] or installed_backends(out)
    archives = [Archive.of(out, backend.name) for backend in backends]
    if len(set(archives)) < len(archives):
        raise UsageError("Two of the backends have the same name. Give one its own --out.")
    site = out / "site"
    check_site(site)  # now, and not after hours of work

    runs, problems = [], []
    for backend, archive in zip(backends, archives, strict=True):
        click.echo(f"Running {backend.name}", err=True)
        job = Job(backend, selection, timeout=timeout, budget=budget and 60 * budget)
        try:
            if faults := count_suite_faults(archive.add(job, jobs)):
                problems.append(f"The suite itself failed on {faults} cases for {backend.name}.")
            runs += archive.runs()
        except (RunError, UsageError) as error:
            problems.append(f"No new run of {backend.name}: {error}")
            runs += archive.runs()[-1:]

    summaries = write_scoreboard(runs, site, keep_history=True, problems=problems)
    for summary in summaries:
        lines = summary.changes.lines() if summary.changes else summary.score_lines()
        click.echo("\n".join([*lines, ""]))
    click.echo(f"Report: {(site / PAGE).resolve()}")
    if problems:
        raise RunError(" ".join(problems))
    return 1 if any(it.changes and it.changes.regressions for it in summaries) else 0


def _backend(text: str) -> Backend:
    from onnx_conformance.backends.catalog import find_backend

    if text.lower().startswith("command:"):
        return find_backend(text)
    name, _, python = text.partition("=")
    return find_backend(name, python=python or None)
