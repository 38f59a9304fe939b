"""The commands that look at cases and run no backend."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from onnx_conformance.cli.options import with_profile, with_selection

if TYPE_CHECKING:
    from onnx_conformance.cases.selection import Selection


@click.command("list")
@with_selection
@click.option("--count", is_flag=True, help="Print only how many there are.")
def list_cases(selection: Selection, count: bool) -> None:
    """Print the id of each selected case.

    \b
    Examples:
      onnx-conformance list Reshape/14:allowzero=1
      onnx-conformance list --scope core --profile quick --count
    """
    selection.require_cases()
    if count:
        click.echo(sum(1 for _ in selection.cases()))
        return
    for op in selection.op_versions():
        click.echo("".join(f"{case.id}\n" for case in selection.cases_of(op)), nl=False)


@click.command()
@click.argument("case_id", metavar="ID")
def show(case_id: str) -> None:
    """Print a case's model, inputs and expected outputs.

    ID is a case's id, or enough of it to leave one case. `list` prints ids.

    \b
    Example:
      onnx-conformance show Size/1:T=bool,shape=scalar
    """
    from onnx_conformance.cases.preparing import prepare
    from onnx_conformance.cases.selection import find_case
    from onnx_conformance.judging.evidence import evidence_of, model_text, value_lines

    trial = prepare(find_case(case_id))
    label = trial.label
    click.echo(f"{label.id}\n{label.kind}{': ' if label.reason else ''}{label.reason}\n")
    click.echo(model_text(trial.model))
    if trial.has_external_data:
        click.echo("\nThe initializers are stored as external data.")
    if trial.has_threads:
        click.echo("\nThe backend runs on several threads.")
    for number, run in enumerate(trial.runs, 1):
        evidence = evidence_of(trial.only(run))
        for role in (it for it in ("inputs", "expected") if evidence.get(it)):
            click.echo(f"\n{role} of run {number}:" if trial.further_runs else f"\n{role}:")
            for line in value_lines(evidence[role], indent="  "):
                click.echo(line)


@click.command()
@with_selection
@click.option(
    "--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="For the cases."
)
@click.option(
    "--unchecked", is_flag=True, help="Also write the cases whose values no tolerance can check."
)
def export(selection: Selection, out: Path, unchecked: bool) -> None:
    """Write the valid cases in the layout of onnx's own suite.

    \b
    Example:
      onnx-conformance export --op Conv --dtype float32 --out exported
    """
    from tqdm import tqdm

    from onnx_conformance.cases.export import MANIFEST_FILE, export_cases
    from onnx_conformance.errors import UsageError

    selection.require_cases()
    if not any(case.kind == "valid" for case in selection.cases()):
        raise UsageError("The selection holds no valid case, and only those are exported.")
    cases = tqdm(selection.cases(), unit=" cases", disable=None, leave=False)
    done = export_cases(cases, out, unchecked=unchecked)
    click.echo(f"Wrote {done.written:,} cases to {out}")
    if done.with_maps:
        click.echo(
            f"Neither onnx's runner nor onnxruntime's reads the {done.with_maps:,} with maps."
        )
    if done.left_out:
        click.echo(f"Left out {len(done.left_out):,}, which {MANIFEST_FILE} lists:")
    groups = Counter((it.partition("/")[0], reason) for it, reason in done.left_out.items())
    for (op, reason), count in groups.items():
        click.echo(f"  {count:,} of {op}: {reason}")


@click.command()
@click.option("--op", "ops", multiple=True, metavar="NAME", help="Only this operator.")
@with_profile
def coverage(ops: tuple[str, ...], profile: str) -> None:
    """Count how much of the specification the valid cases touch.

    \b
    Example:
      onnx-conformance coverage --op Resize
    """
    import onnx

    from onnx_conformance.cases import coverage
    from onnx_conformance.cases.selection import Selection
    from onnx_conformance.ids import listed
    from onnx_conformance.ir import schemas

    # A pattern is no part of the specification, and so is an unknown name here.
    names = [schemas.versions_of(name)[0].name for name in listed(ops)]
    selection = replace(Selection.parse(ops=names, profile=profile), is_replanned=False)
    claimed = set(selection.op_versions())
    versions = [op for op in schemas.all_versions() if op.name in selection.ops or not ops]
    tallies = coverage.measure(
        (op, selection.cases_of(op) if op in claimed else []) for op in versions
    )
    click.echo(f"onnx {onnx.__version__}, {selection.profile} profile")
    for name, tally in tallies.items():
        share = f"{tally.covered / tally.total:7.1%}" if tally.total else ""
        click.echo(f"{name:<11}{tally.covered:>6} of {tally.total:<6}{share}")

    exempt: dict[str, list[str]] = {}
    for tally in tallies.values():
        for item, reason in tally.exempt.items():
            exempt.setdefault(reason, []).append(item)
    for reason, items in exempt.items():
        click.echo(f"\nNo valid model can have {', '.join(items)}.\n  {reason}")
    unclaimed = coverage.unclaimed_versions()
    if unclaimed := [it for it in unclaimed if not names or it.partition("/")[0] in names]:
        click.echo(f"\nIn this onnx, but not covered: {', '.join(unclaimed)}")
