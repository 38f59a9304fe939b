"""The commands that make a run's folder."""

from __future__ import annotations

import re
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from onnx_conformance.cli.options import with_backend, with_selection, with_timeout
from onnx_conformance.errors import RunError, UsageError

if TYPE_CHECKING:
    from onnx_conformance.backends.catalog import Backend
    from onnx_conformance.reports.publish import Summary
    from onnx_conformance.reports.runs import Run
    from onnx_conformance.runner.engine import Outcome
    from onnx_conformance.selection import Selection

_FOLDER = click.Path(file_okay=False, path_type=Path)
_POSITIVE = click.FloatRange(0, 1e9, min_open=True)


@click.command()
@with_selection
@with_backend
@click.option("--out", type=_FOLDER, help="[default: conformance-results/BACKEND]")
@click.option("-n", "--jobs", type=click.IntRange(0), help="Local workers.  [default: one a core]")
@click.option("--tx", "hosts", multiple=True, metavar="SPEC", help="A worker on another host.")
@with_timeout
@click.option("--memory", type=click.IntRange(1), default=4096, metavar="MB", help="Backend limit.")
@click.option("--cases", type=_FOLDER, help="Run the stored cases in this folder instead.")
@click.option("--widen", multiple=True, metavar="OP:TYPE=FACTOR", help="Widen the error bounds.")
@click.option("--baseline", type=click.Path(path_type=Path), help="Exit 1 on a regression.")
@click.option(
    "--fail-under",
    type=click.FloatRange(0, 100),
    metavar="PERCENT",
    help="Exit 1 below this score.",
)
@click.option("--shard", metavar="I/N", help="Run the I-th of N disjoint parts, counting from 1.")
@click.option(
    "--budget", type=_POSITIVE, metavar="MINUTES", help="Run a spread of cases, then stop."
)
@click.option("--resume", is_flag=True, help="Go on with the unfinished run in --out.")
def run(
    selection: Selection,
    backend: Backend,
    out: Path | None,
    jobs: int | None,
    hosts: tuple[str, ...],
    timeout: float,
    memory: int,
    cases: Path | None,
    widen: tuple[str, ...],
    baseline: Path | None,
    fail_under: float | None,
    shard: str | None,
    budget: float | None,
    resume: bool,
) -> int:
    """Test a backend and write a report.

    A QUERY is an id or a part of one, such as Reshape/14 or Reshape:allowzero=1.
    """
    from onnx_conformance.reports.baselines import Baseline
    from onnx_conformance.runner.job import Job
    from onnx_conformance.runner.session import run_job
    from onnx_conformance.selection import Selection
    from onnx_conformance.widening import Widening

    if cases is not None and selection != Selection():
        raise UsageError("--cases runs a whole folder, and takes no query, filter or profile.")
    job = Job(
        backend,
        selection,
        cases=None if cases is None else str(cases.resolve()),
        timeout=timeout,
        memory_mb=memory,
        widened=tuple(Widening.parse(widen).texts),
        shard=None if shard is None else _shard(shard),
        budget=None if budget is None else 60 * budget,
    )
    expectations = None if baseline is None else Baseline.load(baseline)
    out = out or Path("conformance-results", re.sub(r"[^\w.-]+", "_", backend.name)[:80])
    finished, outcome = run_job(job, out, jobs=jobs, hosts=hosts, resume=resume)
    for spec in outcome.lost_workers:
        click.echo(f"warning: the worker {spec} was lost. Its cases were run again.", err=True)
    if outcome.error is not None:
        raise outcome.error
    summary = _publish(finished)
    _require_sound(summary, outcome)

    holds = True
    if expectations is not None:
        check = expectations.check(summary.index)
        click.echo("\n".join(check.lines()))
        holds = not check.regressions
    if fail_under is not None and not (summary.score is not None and summary.score >= fail_under):
        score = (
            "Nothing was scored" if summary.score is None else f"The score is {summary.score:.2f}%"
        )
        click.echo(f"{score}, and --fail-under asks for {fail_under:g}%.")
        holds = False
    return 0 if holds else 1


@click.command()
@click.argument("runs", nargs=-1, required=True, type=_FOLDER, metavar="RUN...")
@click.option("--out", required=True, type=_FOLDER)
def merge(runs: tuple[Path, ...], out: Path) -> None:
    """Join the shards of a run, and write its report."""
    from onnx_conformance.reports.runs import Run
    from onnx_conformance.runner.merging import merge_shards

    _publish(merge_shards([Run.open(folder) for folder in runs], out))


def _shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise UsageError(f"Bad shard {text!r}: expected I/N with I from 1 to N, such as 2/4.")
    return int(found[1]), int(found[2])


def _publish(finished: Run) -> Summary:
    from onnx_conformance.reports.publish import write_report

    try:
        summary = write_report(finished)
    except OSError as error:
        folder = shlex.quote(str(finished.folder))
        raise RunError(
            f"Cannot write the report in {finished.folder}: {error.strerror}. The results are kept,"
            f" and `onnx-conformance report {folder} --out {folder}` writes it from them."
        ) from None
    click.echo("\n".join(summary.lines()))
    click.echo(f"Report: {(finished.folder / 'index.html').resolve()}")
    return summary


def _require_sound(summary: Summary, outcome: Outcome) -> None:
    """No gate is judged on a run that was stopped, or in which the suite or its input failed."""
    from onnx_conformance.reports.results import BROKEN_CASE_STAGE, SUITE_FAULT

    if outcome.interrupted:
        click.echo("To go on, run the same command with --resume.", err=True)
        raise click.Abort
    finished = summary.index.run
    if any(table.having([SUITE_FAULT], kind=None) for table in summary.index):
        faults = list(finished.results(containing=f'"verdict":"{SUITE_FAULT}"'))
        cause = faults[0].detail.strip().splitlines()[-1]
        raise RunError(f"The suite itself failed on {len(faults)} cases. {faults[0].id}: {cause}")
    if not finished.info.selection.get("cases"):
        return
    if broken := list(finished.results(containing=f'"stage":"{BROKEN_CASE_STAGE}"')):
        raise UsageError(f"Stored cases that could not be read: {len(broken)}. {broken[0].detail}")
