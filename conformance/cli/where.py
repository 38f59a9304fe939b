"""The `where` command."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import click


@click.command()
@click.argument("name", metavar="OPERATOR")
def where(name: str) -> None:
    """Show an operator's source files, and what is not scored.

    \b
    Example:
      onnx-conformance where Reshape
    """
    from onnx_conformance.cases.preparing import prepare
    from onnx_conformance.cases.selection import Selection
    from onnx_conformance.generators.recipes.exemptions import exemptions_of
    from onnx_conformance.generators.recipes.registry import generators_for, history_of
    from onnx_conformance.reference.engine.registry import implementations
    from onnx_conformance.reports.pages.specification import specification_url

    history = history_of(name)
    newest = history[-1]
    click.echo(f"{newest.name}, in versions {', '.join(str(op.version) for op in history)}")
    if url := specification_url(newest.name, newest.version, newest.domain):
        click.echo(url)

    _section(
        "Generators",
        (
            (op.version, f"{_short(it.place)}  {it.name}")
            for op in history
            for it in generators_for(op)
        ),
    )
    meanings = ((op, implementations().get((op.name, op.version))) for op in history)
    _section("Reference", ((op.version, _short(it.place)) for op, it in meanings if it))
    _section(
        "Exempt from coverage",
        (
            (op.version, f"{_short(it.place)}  {cell}: {it.reason}")
            for op in history
            for cell, it in exemptions_of(op).items()
        ),
    )
    cases = Selection(ops=(newest.name,), has_variations=False).cases()
    left_open = {it.template: it for it in cases if it.kind == "unspecified"}.values()
    _section("Not scored", ((it.op.version, prepare(it).label.reason) for it in left_open))


def _section(title: str, entries: Iterable[tuple[int, str]]) -> None:
    """Each entry is a line, and a version for which it holds."""
    versions: dict[str, set[int]] = defaultdict(set)
    for version, line in entries:
        versions[line].add(version)
    click.echo(f"\n{title}:" if versions else f"\n{title}: none")
    for line, numbers in versions.items():
        click.echo(f"  {line}  ({', '.join(map(str, sorted(numbers)))})")


def _short(place: str) -> str:
    return place.removeprefix(f"{Path.cwd()}{os.sep}")
