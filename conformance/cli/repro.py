"""The `repro` command."""

from __future__ import annotations

import itertools
import re
import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from onnx_conformance.cli.options import with_backend
from onnx_conformance.errors import RunError

if TYPE_CHECKING:
    from onnx_conformance.backends.catalog import Backend
    from onnx_conformance.cases.reproducer import Reproducer
    from onnx_conformance.judging.examiner import Examiner
    from onnx_conformance.judging.trials import Trial

_FOLDER = click.Path(file_okay=False, path_type=Path)
# No operator's name looks like a finding's id or rank.
_FINDING = re.compile(r"#?([0-9a-f]{8}|[0-9]+)", re.IGNORECASE)


@click.command()
@click.argument("case_id", metavar="ID")
@with_backend
@click.option(
    "--run",
    "folders",
    multiple=True,
    type=_FOLDER,
    metavar="RUN",
    help="The run that has the finding, or one of another version of the backend."
    "  [default: the backend's in conformance-results]",
)
@click.option(
    "--out",
    type=_FOLDER,
    help="A new or empty folder.  [default: one in conformance-results/repro]",
)
@click.option(
    "--timeout",
    type=click.FloatRange(0, 1e6, min_open=True),
    default=60,
    show_default=True,
    metavar="SECONDS",
    help="For each run of the case.",
)
@click.option(
    "--diagnose",
    "seconds",
    type=click.FloatRange(0, 1e9),
    default=120,
    show_default=True,
    metavar="SECONDS",
    help="For shrinking the case and finding its cause; 0 keeps the case as it is.",
)
def repro(
    case_id: str,
    backend: Backend,
    folders: tuple[Path, ...],
    out: Path | None,
    timeout: float,
    seconds: float,
) -> None:
    """Write a bug report and a script that shows the bug.

    ID is a case's id, or a finding's id or rank.

    \b
    Example:
      onnx-conformance repro 1 --run results --backend module:my_runtime --out bug
    """
    from onnx_conformance.backends.catalog import START_SECONDS
    from onnx_conformance.cases.preparing import prepare
    from onnx_conformance.cases.reproducer import BUG_REPORT, SCRIPT, require_empty
    from onnx_conformance.cases.selection import find_case
    from onnx_conformance.cli.earlier_runs import good_version, runs_in, trial_of_finding
    from onnx_conformance.judging.examiner import Examiner
    from onnx_conformance.reports.text import one_line
    from onnx_conformance.results.titles import title_of

    runs = runs_in(folders, backend)
    is_finding = _FINDING.fullmatch(case_id.strip())
    trial = trial_of_finding(case_id, runs, backend) if is_finding else prepare(find_case(case_id))
    case_id = trial.label.id
    out = out or _unused_folder(case_id)
    require_empty(out)

    began = time.monotonic()
    with Examiner(backend, timeout) as examiner:
        start_seconds = time.monotonic() - began
        reproducer = _examined(examiner, trial, seconds)
    result, version = reproducer.result, reproducer.backend_version
    if result.verdict != "pass":
        reproducer = replace(reproducer, good_version=good_version(runs, case_id, backend, version))
    # A script that should hang is waited out, so it gets little more time than the case had.
    fails = reproducer.write(
        out, timeout + (2 * start_seconds if result.verdict == "timeout" else START_SECONDS)
    )

    if reproducer.cause:
        click.echo(one_line(title_of([reproducer.cause])))
    outcome = f"{result.verdict}: {result.detail}" if result.detail else result.verdict
    click.echo(one_line(f"On {backend.name} {version}: {outcome}", 300))
    click.echo(f"Bug report: {out / BUG_REPORT}")
    if reproducer.can_script:
        click.echo(f"Script: {out / SCRIPT}{', which was run and fails alike' if fails else ''}")
    else:
        click.echo("There is no script, as this backend has no Python API.")
    if fails is False:
        warning = "the script did not fail as the case does. The backend's answer may vary."
        click.echo(f"warning: {warning}", err=True)


def _examined(examiner: Examiner, trial: Trial, seconds: float) -> Reproducer:
    """Of the shrunk failure, if there is one."""
    from onnx_conformance.cases.reproducer import Reproducer
    from onnx_conformance.experiments.diagnosis import diagnose
    from onnx_conformance.experiments.second_look import SecondLook
    from onnx_conformance.results.result import SUITE_FAULT

    examination = examiner.examine(trial)
    (result,) = SecondLook(examiner).at_each([examination])
    if result.verdict == SUITE_FAULT:
        raise RunError(f"The suite failed: {result.detail}")
    if result.verdict == "not-run":
        raise RunError(f"The adapter cannot carry this case: {result.detail}")

    cause = None
    if seconds and result.kind == "valid" and result.verdict != "pass":
        found = diagnose(examiner, trial, result, seconds)
        shrunk = examiner.examine(found.trial) if found else None
        if found and shrunk and shrunk.result.verdict == examination.result.verdict:
            examination, cause = shrunk, found.cause
            (result,) = SecondLook(examiner).at_each([shrunk])
            if not found.is_complete:
                warning = "the time ran out before the cause was found. --diagnose gives it more."
                click.echo(f"warning: {warning}", err=True)
        else:
            click.echo("warning: the case could not be shrunk, and is reported whole.", err=True)

    trial, reply = examination.trial, examination.reply
    runs = [reply.outputs, *reply.further_outputs]
    outputs = [it for run in runs[-len(trial.runs) :] for it in run]
    return Reproducer(trial, examiner.backend, examiner.version, result, outputs, cause=cause)


def _unused_folder(case_id: str) -> Path:
    from onnx_conformance.cases.export import folder_name

    name = folder_name(case_id).removeprefix("test_")
    names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    return next(
        it for it in map(Path("conformance-results/repro").joinpath, names) if not it.exists()
    )
