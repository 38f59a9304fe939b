"""The `check` command."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

import click

from onnx_conformance.cli.options import with_backend, with_timeout
from onnx_conformance.errors import RunError
from onnx_conformance.systems.shells import join_command

if TYPE_CHECKING:
    from onnx_conformance.backends.catalog import Backend
    from onnx_conformance.results.result import Result
    from onnx_conformance.runner.job import Job


@click.command()
@click.argument("model", type=click.Path(path_type=Path), metavar="MODEL.onnx")
@with_backend
@with_timeout
@click.option("-n", "--jobs", type=click.IntRange(1), help="Workers.  [default: one a core]")
@click.option(
    "--fail-on",
    type=click.Choice(["fails", "may-fail", "untested", "imprecise"]),
    help="Exit 1 if a node fares like this, or worse.",
)
@click.option("--all-names", is_flag=True, help="Name every node, those that pass too.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep the cases' results and report in this folder.",
)
def check(
    model: Path,
    backend: Backend,
    timeout: float,
    jobs: int | None,
    fail_on: str | None,
    all_names: bool,
    out: Path | None,
) -> int:
    """Say whether a backend handles a model's kinds of node.

    It runs the cases that match each node, and says which nodes the backend lacks or gets wrong.
    The model is not run, and its weights are not read.

    \b
    Example:
      onnx-conformance check model.onnx --backend tract --fail-on fails
    """
    from onnx_conformance.cases.selection import Selection
    from onnx_conformance.check.answer import groups_of, lines_of
    from onnx_conformance.check.matching import Matcher
    from onnx_conformance.check.own_cases import OwnCases
    from onnx_conformance.check.relevance import LEVELS
    from onnx_conformance.graphs.reading import nodes_of
    from onnx_conformance.graphs.weightless import read_model
    from onnx_conformance.judging.examiner import Examiner
    from onnx_conformance.reports.text import one_line, plural
    from onnx_conformance.runner.job import Job

    matcher, own_cases = Matcher(), OwnCases()
    matches = [(it, matcher.match(it), own_cases.of(it)) for it in nodes_of(read_model(model))]
    ids = sorted({case_id for _, match, _ in matches for case_id in match.ids})
    with Examiner(backend, timeout) as examiner:
        version = examiner.version
        own_results = {it: examiner.result_of(it.trial) for it in own_cases.all}
    results = _run(Job(backend, Selection(tuple(ids)), timeout=timeout), jobs, out)
    groups = groups_of(matches, results, own_results)

    counts = f"{plural(len(matches), 'node')}, {plural(len(ids) + len(own_results), 'case')}"
    click.echo(one_line(f"{model} on {backend.name} {version}: {counts}", 1000))
    click.echo("\n".join(lines_of(groups, _debug_command(model, backend), all_names=all_names)))
    if out is not None and results:
        click.echo(f"Report: {(out / 'index.html').resolve()}")
    gated = LEVELS[: LEVELS.index(fail_on) + 1] if fail_on else ()
    return int(any(group.level in gated for group in groups))


def _debug_command(model: Path, backend: Backend) -> str:
    from onnx_conformance.reports.text import harmless

    words = ["onnx-conformance", "debug", str(model), "--backend", backend.name]
    for key, value in backend.options.items():
        words += ["--option", f"{key}={value}"] * (key != "module")
    words += ["--python", backend.python] if backend.python else []
    return harmless(join_command(words))


def _run(job: Job, jobs: int | None, out: Path | None) -> dict[str, Result]:
    """Each case's result."""
    from onnx_conformance.reports.pages.publish import write_report
    from onnx_conformance.results.result import SUITE_FAULT
    from onnx_conformance.runner.session import run_job

    if not job.selection.queries:  # to the engine, that would mean every case
        return {}
    with tempfile.TemporaryDirectory(prefix="onnx-conformance-") as scratch:
        run, outcome = run_job(job, out or Path(scratch, "run"), jobs=jobs)
        if outcome.error is not None:
            raise outcome.error
        if outcome.interrupted:
            raise click.Abort
        results = {result.id: result for result in run.results()}
        if out is not None:
            write_report(run)
    for result in results.values():
        if result.verdict == SUITE_FAULT:
            cause = result.detail.strip().splitlines()[-1]
            raise RunError(f"The suite itself failed on {result.id}: {cause}")
    return results
