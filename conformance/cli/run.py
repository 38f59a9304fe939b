"""The commands that make a run's folder."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from onnx_conformance.cli.gates import Demands, exit_status, judge_and_publish, with_gate
from onnx_conformance.cli.options import with_backend, with_memory, with_selection, with_timeout
from onnx_conformance.errors import RunError, UsageError
from onnx_conformance.systems.shells import join_command

if TYPE_CHECKING:
    from onnx_conformance.backends.catalog import Backend
    from onnx_conformance.cases.selection import Selection
    from onnx_conformance.reports.pages.publish import Summary
    from onnx_conformance.results.runs import Run
    from onnx_conformance.runner.engine import Outcome

_FOLDER = click.Path(file_okay=False, path_type=Path)
_POSITIVE = click.FloatRange(0, 1e9, min_open=True)


@click.command()
@with_selection
@with_backend
@click.option(
    "--out", type=_FOLDER, help="The run's folder.  [default: conformance-results/BACKEND]"
)
@click.option("-n", "--jobs", type=click.IntRange(0), help="Local workers.  [default: one a core]")
@click.option("--tx", "hosts", multiple=True, metavar="SPEC", help="A worker on another host.")
@with_timeout
@with_memory
@click.option("--cases", type=_FOLDER, help="Run the cases in this folder, laid out as onnx's own.")
@click.option("--widen", multiple=True, metavar="OP:TYPE=FACTOR", help="Widen the error bounds.")
@with_gate
@click.option("--shard", metavar="I/N", help="Run the I-th of N disjoint parts, counting from 1.")
@click.option(
    "--budget", type=_POSITIVE, metavar="MINUTES", help="Run a spread of cases, then stop."
)
@click.option(
    "--diagnose",
    type=click.FloatRange(0, 1e9),
    metavar="SECONDS",
    help="For finding causes; 0 skips it.  [default: a fifth of the run, or 10]",
)
@click.option("--resume", is_flag=True, help="Go on with the unfinished run in --out.")
@click.option(
    "--in-process", is_flag=True, help="Run the backend in this process, and print its tracebacks."
)
@click.option("--pdb", is_flag=True, help="The same, and open the debugger at each exception.")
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
    diagnose: float | None,
    resume: bool,
    in_process: bool,
    pdb: bool,
) -> int:
    """Test a backend and write a report.

    A QUERY is a case's id or a part of one, such as Reshape/14 or Reshape:allowzero=1.

    \b
    Examples:
      onnx-conformance run --op Reshape
      onnx-conformance run --backend module:my_runtime --python env/bin/python
      onnx-conformance run --baseline onnx-baseline.toml
    """
    from onnx_conformance.cases.selection import Selection
    from onnx_conformance.generators.recipes.registry import all_histories
    from onnx_conformance.judging.examiner import require_local
    from onnx_conformance.judging.widening import Widening
    from onnx_conformance.reports.pages.summary import RERUN_FOLDER
    from onnx_conformance.results.runs import RUN_FILE, Run
    from onnx_conformance.runner.diagnosing import diagnose_run
    from onnx_conformance.runner.job import Job
    from onnx_conformance.runner.session import run_job

    if cases is not None and selection != Selection():
        raise UsageError("--cases runs a whole folder, and takes no query, filter or profile.")
    job = Job(
        backend,
        selection,
        cases=None if cases is None else str(cases.resolve()),
        timeout=timeout,
        memory_mb=memory,
        widened=tuple(Widening.parse(widen, all_histories()).texts),
        shard=None if shard is None else _shard(shard),
        budget=None if budget is None else 60 * budget,
        debugging="pdb" if pdb else "here" if in_process else None,
    )
    if job.debugging and (hosts or (jobs or 1) > 1):
        raise UsageError("--in-process and --pdb use no workers, and so take neither -n nor --tx.")
    if job.debugging:
        require_local(backend)
    if earlier := click.get_current_context().params["failed_in"]:
        _require_the_same_backend(Run.open(earlier))
    if earlier or job.debugging:  # a few cases must not take the place of a whole run
        out = out or Path(RERUN_FOLDER)
    out = out or default_folder(backend.name)
    resumed = Run.open(out) if resume and (out / RUN_FILE).exists() else None
    demands = Demands.of(baseline, fail_under, resumed)
    finished, outcome = run_job(
        job,
        out,
        jobs=1 if job.debugging else jobs,
        hosts=hosts,
        resume=resume,
        gate=demands.to_json(),
    )
    for spec in outcome.lost_workers:
        click.echo(f"warning: the worker {spec} was lost. Its cases were run again.", err=True)
    if outcome.error is not None:
        raise outcome.error
    is_left_as_it_is = outcome.interrupted or job.debugging or diagnose == 0
    index = finished if is_left_as_it_is else diagnose_run(finished, job, jobs, diagnose)
    summary = judge_and_publish(index, demands, out)
    require_sound(summary, outcome)
    return exit_status(summary, demands)


@click.command()
@click.argument("runs", nargs=-1, required=True, type=_FOLDER, metavar="RUN...")
@click.option("--out", required=True, type=_FOLDER, help="For the joined run.")
@with_gate
def merge(
    runs: tuple[Path, ...], out: Path, baseline: Path | None, fail_under: float | None
) -> int:
    """Join the shards of a run, and write its report.

    \b
    Example:
      onnx-conformance merge shard-1 shard-2 --out all
    """
    from onnx_conformance.results.runs import Run
    from onnx_conformance.runner.merging import merge_shards

    demands = Demands.of(baseline, fail_under)
    merged = merge_shards([Run.open(folder) for folder in runs], out)
    return exit_status(judge_and_publish(merged, demands, out), demands)


def default_folder(name: str) -> Path:
    return Path("conformance-results", re.sub(r"[^\w.-]+", "_", name)[:80])


def _require_the_same_backend(earlier: Run) -> None:
    """Unless one is named. A run's folder may come from anywhere, so it starts no program."""
    from onnx_conformance.reports.pages.summary import backend_arguments

    given = click.get_current_context().get_parameter_source
    is_chosen = any(given(it) != ParameterSource.DEFAULT for it in ("backend", "options", "python"))
    arguments = backend_arguments(earlier.info)
    if not is_chosen and arguments != ["--backend", "onnxruntime"]:
        raise UsageError(f"Name the backend. {earlier.folder} had {join_command(arguments)}")


def _shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise UsageError(f"Bad shard {text!r}: expected I/N with I from 1 to N, such as 2/4.")
    return int(found[1]), int(found[2])


def require_sound(summary: Summary, outcome: Outcome) -> None:
    """A run that was stopped, or in which the suite or its input failed, has its own status."""
    from onnx_conformance.results.result import BROKEN_CASE_STAGE, SUITE_FAULT

    if outcome.interrupted:
        if summary.info.explored is None:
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
