"""The commands that read finished runs."""

from __future__ import annotations

from pathlib import Path

import click

from onnx_conformance.cli.gates import Demands, exit_status, judge_and_publish, with_gate
from onnx_conformance.errors import UsageError

_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command()
@click.argument("folders", nargs=-1, required=True, type=_FOLDER, metavar="RUN...")
@click.option("--out", required=True, type=_FOLDER, help="For the report. It may be RUN itself.")
@with_gate
def report(
    folders: tuple[Path, ...], out: Path, baseline: Path | None, fail_under: float | None
) -> int:
    """Write a run's report, or a scoreboard of several runs.

    \b
    Examples:
      onnx-conformance report results --out results --baseline onnx-baseline.toml
      onnx-conformance report results-tvm results-tract --out site
    """
    from onnx_conformance.reports.pages.scoreboard import write_scoreboard
    from onnx_conformance.reports.rendering import PAGE
    from onnx_conformance.results.runs import Run

    runs = [Run.open(folder) for folder in {it.resolve(): it for it in folders}.values()]
    demands = Demands.of(baseline, fail_under)
    if len(runs) == 1:
        return exit_status(judge_and_publish(runs[0], demands, out), demands)
    if demands.to_json():
        raise UsageError("--baseline and --fail-under judge one run, and not a scoreboard.")
    for summary in write_scoreboard(runs, out).summaries:
        click.echo("\n".join(summary.score_lines()))
    click.echo(f"Report: {(out / PAGE).resolve()}")
    return 0


@click.command()
@click.argument("old", type=_FOLDER)
@click.argument("new", type=_FOLDER)
@click.option(
    "--format",
    "style",
    type=click.Choice(["text", "markdown", "json"], case_sensitive=False),
    default="text",
    show_default=True,
)
@click.option("--fail-on-regression", is_flag=True, help="Exit 1 if any case got worse.")
def diff(old: Path, new: Path, style: str, fail_on_regression: bool) -> int:
    """Show the regressions and fixes between two runs.

    \b
    Example:
      onnx-conformance diff results/previous-run results --fail-on-regression
    """
    import json

    from onnx_conformance.reports.analysis.changes import compare_runs
    from onnx_conformance.reports.analysis.gate import Gate
    from onnx_conformance.reports.analysis.tables import IndexedRun
    from onnx_conformance.reports.pages.briefs import changes_as_markdown, changes_data, gate_data
    from onnx_conformance.results.runs import Run

    changes = compare_runs(*map(IndexedRun.read, [Run.open(old), Run.open(new)]))
    if not changes.compared:
        raise UsageError(f"The runs in {old} and {new} have no case in common.")
    gate = Gate(changes.objections) if fail_on_regression else None
    if style == "json":
        click.echo(json.dumps({"gate": gate_data(gate), **changes_data(changes)}, indent=1))
    elif style == "markdown":
        click.echo(changes_as_markdown(changes, gate), nl=False)
    else:
        click.echo("\n".join(changes.lines() + ([str(gate)] if gate else [])))
    return 1 if gate and not gate.passed else 0


@click.command()
@click.argument("folders", nargs=-1, required=True, type=_FOLDER, metavar="RUN...")
@click.option(
    "--wrong-on", multiple=True, metavar="BACKEND", help="Also list this backend's wrong answers."
)
@click.option("--all", "every_id", is_flag=True, help="List every case of each cause.")
def audit(folders: tuple[Path, ...], wrong_on: tuple[str, ...], every_id: bool) -> None:
    """List where backends agree against the reference.

    These valid cases are the likeliest to be the suite's own mistakes.

    \b
    Example:
      onnx-conformance audit results-tvm results-tract --wrong-on tvm
    """
    from onnx_conformance.reports.analysis.audit import audit_lines
    from onnx_conformance.reports.analysis.tables import IndexedRun
    from onnx_conformance.results.runs import Run

    runs = [Run.open(folder) for folder in folders]
    click.echo("\n".join(audit_lines([IndexedRun.read(it) for it in runs], wrong_on, every_id)))
    for run in runs:
        if not run.info.complete:
            click.echo(f"warning: the run in {run.folder} is unfinished.", err=True)


@click.command()
@click.argument("folder", type=_FOLDER, metavar="RUN")
@click.option(
    "--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="A TOML file."
)
def baseline(folder: Path, out: Path) -> None:
    """Record a run's findings as known, for `run --baseline`.

    An existing file is brought up to date, and keeps its reasons and comments.

    \b
    Example:
      onnx-conformance baseline results --out onnx-baseline.toml
    """
    from onnx_conformance.reports.analysis.scores import narrowings
    from onnx_conformance.reports.analysis.tables import IndexedRun
    from onnx_conformance.reports.baselines.exploring import is_explored
    from onnx_conformance.reports.baselines.writing import write_baseline
    from onnx_conformance.reports.pages.summary import Summary
    from onnx_conformance.reports.text import plural
    from onnx_conformance.results.runs import Run

    run = Run.open(folder)
    index = IndexedRun.read(run)
    written = write_baseline(index, out)
    click.echo(
        f"Wrote {out}: {plural(len(written.file.findings), 'finding')} ({written.added:,} added,"
        f" {written.removed:,} removed). Keep {written.file.cases} beside it."
    )
    if written.retired:
        click.echo(f"Your notes on what no longer fails ({written.retired:,}) now end the file.")
    if instability := Summary(index).instability:
        click.echo(f"{instability} The baseline records them as unstable.")
    if (limits := narrowings(run.info)) and not is_explored(index):
        click.echo(f"warning: the run is partial: {'; '.join(limits)}.", err=True)


@click.command()
@click.argument("folder", type=_FOLDER, metavar="RUN")
@click.option(
    "--format",
    "style",
    type=click.Choice(["toml", "markdown"], case_sensitive=False),
    help="A file for --scope, or a table for your docs.  [default: toml, or as --out ends]",
)
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="A new file.")
def scope(folder: Path, style: str | None, out: Path | None) -> None:
    """Write down what a run shows that the backend supports.

    That is each operator, opset and type that it did not refuse, as a file for `run --scope`.

    \b
    Examples:
      onnx-conformance scope results --out scope.toml
      onnx-conformance scope results --out support.md
    """
    from onnx_conformance.ir.files import write
    from onnx_conformance.reports.analysis.scores import caveats
    from onnx_conformance.reports.analysis.tables import IndexedRun
    from onnx_conformance.reports.baselines.support import as_scope, as_table, supports_in
    from onnx_conformance.results.runs import Run

    if out and out.exists():
        raise UsageError(f"{out} exists, and may hold your edits. Remove it, or choose another.")
    index = IndexedRun.read(Run.open(folder))
    supports = supports_in(index)
    is_table = style == "markdown" if style else bool(out and out.suffix.lower() == ".md")
    text = as_table(supports) if is_table else as_scope(index, supports)
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
        write(out, text)
    click.echo(f"Wrote {out}\n" if out else text, nl=False)
    if limits := caveats(index.run.info):
        click.echo(f"warning: the run may not show all: {'; '.join(limits)}.", err=True)
