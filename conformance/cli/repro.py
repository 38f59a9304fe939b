"""The `repro` command."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from onnx_conformance.cli.options import with_backend
from onnx_conformance.errors import RunError

if TYPE_CHECKING:
    from onnx_conformance.backends.catalog import Backend


@click.command()
@click.argument("case_id", metavar="ID")
@with_backend
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="A new or empty folder.  [default: one in conformance-results/repro]",
)
@click.option(
    "--timeout", type=click.FloatRange(0, 1e6, min_open=True), default=60, metavar="SECONDS"
)
def repro(case_id: str, backend: Backend, out: Path | None, timeout: float) -> None:
    """Write a standalone script and a bug report for one case."""
    from onnx_conformance.backends.catalog import START_SECONDS
    from onnx_conformance.cases.preparing import prepare
    from onnx_conformance.cases.reproducer import BUG_REPORT, SCRIPT, Reproducer
    from onnx_conformance.cases.selection import find_case
    from onnx_conformance.judging.examiner import Examiner
    from onnx_conformance.reports.text import one_line
    from onnx_conformance.results.result import SUITE_FAULT

    trial = prepare(find_case(case_id))
    with Examiner(backend, timeout) as examiner:
        examination = examiner.examine(trial)
    result, reply = examination.result, examination.reply
    if result.verdict == SUITE_FAULT:
        raise RunError(f"The suite failed: {result.detail}")
    if result.verdict == "not-run":
        raise RunError(f"The adapter cannot carry this case: {result.detail}")
    out = out or _unused_folder(result.id)
    runs = [reply.outputs, *reply.further_outputs]
    outputs = [it for run in runs[-len(trial.runs) :] for it in run]
    reproducer = Reproducer(trial, backend, examiner.version, result, outputs)
    fails = reproducer.write(out, timeout + START_SECONDS)

    outcome = f"{result.verdict}: {result.detail}" if result.detail else result.verdict
    click.echo(one_line(f"On {backend.name} {examiner.version}: {outcome}", 300))
    click.echo(f"Bug report: {out / BUG_REPORT}")
    if reproducer.can_script:
        click.echo(f"Script: {out / SCRIPT}")
    else:
        click.echo("There is no script, as this backend cannot be called so without the suite.")
    if fails is False:
        click.echo("warning: the script did not fail. The backend's answer may vary.", err=True)


def _unused_folder(case_id: str) -> Path:
    import itertools

    from onnx_conformance.cases.export import folder_name

    name = folder_name(case_id).removeprefix("test_")
    names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    return next(
        it for it in map(Path("conformance-results/repro").joinpath, names) if not it.exists()
    )
