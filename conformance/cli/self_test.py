"""The `self-test` command."""

from __future__ import annotations

import textwrap
from collections import defaultdict
from typing import TYPE_CHECKING

import click

from onnx_conformance.cli.options import with_backend, with_timeout

if TYPE_CHECKING:
    from onnx_conformance.backends.catalog import Backend

_HEADINGS = {
    "pass": "Carried",
    "unsupported": "Not tested, as the backend refuses the model",
    "not-run": "Not carried, as the adapter says",
}
_SIDES = {
    "inputs": "The same values come back right as constants, so look at how inputs are fed.",
    "outputs": "The same values come back wrong as constants too, so look at how outputs are read.",
}


@click.command("self-test")
@with_backend
@with_timeout
def self_test(backend: Backend, timeout: float) -> int:
    """Check that each type gets in and out of a backend unchanged.

    The models only hand their inputs on, through Identity. Exits 1 if a value does not come back
    as it went in.

    \b
    Example:
      onnx-conformance self-test --backend module:my_runtime
    """
    from onnx_conformance.experiments.self_test import readings
    from onnx_conformance.ir.messages import gist
    from onnx_conformance.judging.examiner import Examiner
    from onnx_conformance.reports.text import one_line

    with Examiner(backend, timeout) as examiner:
        click.echo(one_line(f"{backend.name} {examiner.version}"))
        found = list(readings(examiner))
    names = defaultdict(list)
    for reading in found:
        names[reading.result.verdict].append(reading.name)
    for verdict, heading in _HEADINGS.items():
        if names[verdict]:
            line = f"{heading}: {', '.join(names[verdict])}."
            click.echo(textwrap.fill(line, 100, subsequent_indent="  "))

    faults = [reading for reading in found if reading.is_fault]
    if faults:
        click.echo("Faults, of the adapter or of the backend's Identity:")
    for fault in faults:
        result = fault.result
        click.echo(f"  {fault.name}: {result.verdict}: {one_line(gist(result.detail))}")
        if fault.side:
            click.echo(f"    {_SIDES[fault.side]}")
    # What no version of Identity takes, such as a map, goes through a model with no node.
    if not any(it.result.version and it.result.verdict == "pass" for it in found):
        click.echo("Nothing came through Identity. The self-test needs it, at opset 13 or later.")
    return 1 if faults or not names["pass"] else 0
