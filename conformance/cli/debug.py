"""The `debug` command."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from onnx_conformance import __version__
from onnx_conformance.cli.options import with_backend
from onnx_conformance.errors import RunError, UsageError

if TYPE_CHECKING:
    from onnx_conformance.backends.catalog import Backend
    from onnx_conformance.debug.record import Json

_Setting = TypeVar("_Setting")
_SECONDS = click.FloatRange(0, 1e9, min_open=True)
_HINT = (
    "Give inputs with --inputs, or set those that are generated with --shape, --dim and --range."
)


@click.command()
@click.argument("model", type=click.Path(path_type=Path), metavar="MODEL.onnx")
@with_backend
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="conformance-results/debug",
    show_default=True,
    help="For debug.json, the page and the reproducers.",
)
@click.option(
    "--inputs",
    "sources",
    multiple=True,
    metavar="[NAME=]PATH",
    help="A .npz, .npy or .pb file, or a test_data_set folder. Other inputs are generated.",
)
@click.option(
    "--shape", "shapes", multiple=True, metavar="INPUT=1,3,8", help="A generated input's shape."
)
@click.option("--dim", "sizes", multiple=True, metavar="NAME=N", help="An open dimension's size.")
@click.option(
    "--range", "ranges", multiple=True, metavar="INPUT=LOW:HIGH", help="A generated input's values."
)
@click.option(
    "--seed", type=click.IntRange(0), default=0, metavar="N", help="For generated inputs."
)
@click.option(
    "--memory",
    type=click.IntRange(256),
    default=8192,
    show_default=True,
    metavar="MB",
    help="The limit for the backend, and for this command.",
)
@click.option(
    "--timeout",
    type=_SECONDS,
    default=300,
    show_default=True,
    metavar="SECONDS",
    help="For each run of the model, or of a part.",
)
@click.option(
    "--shrink-time",
    type=_SECONDS,
    default=30,
    show_default=True,
    metavar="SECONDS",
    help="For shrinking each kind of fault.",
)
def debug(
    model: Path,
    backend: Backend,
    out: Path,
    sources: tuple[str, ...],
    shapes: tuple[str, ...],
    sizes: tuple[str, ...],
    ranges: tuple[str, ...],
    seed: int,
    memory: int,
    timeout: float,
    shrink_time: float,
) -> int:
    """Run a model, and find the nodes that a backend gets wrong.

    Each node is judged on the inputs that the backend gave it, so an error that it only inherits
    is not held against it. Exits 1 if a node is wrong.

    \b
    Examples:
      onnx-conformance debug model.onnx --backend tract --dim batch=2
      onnx-conformance debug model.onnx --inputs test_data_set_0
    """
    from onnx_conformance.debug import folder, wording
    from onnx_conformance.debug.examination import examine_model
    from onnx_conformance.debug.explaining import explanations_of
    from onnx_conformance.debug.input_files import read_inputs
    from onnx_conformance.debug.limits import Limits
    from onnx_conformance.debug.loading import open_model
    from onnx_conformance.debug.made_inputs import Wishes, choices_of_inputs
    from onnx_conformance.debug.record import input_entry, record_of
    from onnx_conformance.debug.start import best_start
    from onnx_conformance.debug.values import Shelf
    from onnx_conformance.debug.workshop import Workshop
    from onnx_conformance.judging.examiner import Examiner
    from onnx_conformance.reports.rendering import PAGE
    from onnx_conformance.reports.text import one_line

    began = time.monotonic()
    if backend.infers:
        raise UsageError("`debug` judges values, and this backend is set to infer shapes.")
    wishes = Wishes(
        _settings("--shape", shapes, _shape, "INPUT=1,3,8"),
        _settings("--dim", sizes, _size, "NAME=8"),
        _settings("--range", ranges, _range, "INPUT=0:99"),
        seed,
    )
    network = open_model(model)
    choices = choices_of_inputs(network, read_inputs(network, sources), wishes)
    folder.claim(out)
    limits = Limits(memory)
    with Examiner(backend, timeout, memory) as examiner, Shelf(limits.kept_values) as shelf:
        workshop = Workshop(examiner, limits, shelf)
        start = best_start(workshop, network, choices)
        click.echo(one_line(f"{model} on {backend.name} {examiner.version}", 1000))
        for name, given in start.inputs.items():
            click.echo(f"  {wording.input_line(input_entry(name, given))}")
        outcome = examine_model(start.prober, start.rehearsal, _HINT * start.has_made_inputs)
        explanations = explanations_of(examiner, workshop.ledger.faults, shrink_time)
        heading = {
            "suite_version": __version__,
            "model": str(model),
            "backend": backend.name,
            "backend_version": examiner.version,
            "options": backend.options,
            "seconds": round(time.monotonic() - began, 1),
        }
        record = record_of(heading, start.inputs, workshop.ledger, outcome, explanations)
        folder.write_findings(out, record)
        if start.has_made_inputs:
            folder.write_inputs(out, start.inputs)
        folder.write_reproducers(out, examiner, explanations, timeout)
    click.echo("\n".join(wording.summary_lines(record)))
    for cause in record["causes"]:
        click.echo(f"Reproducer {cause['number']}: {(out / cause['reproducer']).resolve()}")
    click.echo(f"Report: {(out / PAGE).resolve()}")
    return _status(record)


def _status(record: Json) -> int:
    if record["wrong"]:
        return 1
    if record["whole"]["status"] not in ("ok", "not-run"):
        raise RunError("The backend does not run the model, and no node was found to cause that.")
    if record["whole"]["status"] == "not-run" and not record["counts"]["right"]:
        raise RunError(f"The model could not be run: {record['whole']['message']}")
    return 0


def _settings(
    option: str, texts: Iterable[str], read: Callable[[str], _Setting], example: str
) -> dict[str, _Setting]:
    settings = {}
    for text in texts:
        name, _, value = text.rpartition("=")
        try:
            if not name:
                raise ValueError
            settings[name] = read(value)
        except ValueError:
            raise UsageError(f"{option} is written as {example}, not as {text!r}.") from None
    return settings


def _size(text: str) -> int:
    if int(text) < 0:
        raise ValueError
    return int(text)


def _shape(text: str) -> tuple[int, ...]:
    sizes = text.strip("[]() ").lower().replace("x", ",").split(",")
    return tuple(_size(it) for it in sizes if it.strip())


def _range(text: str) -> tuple[float, float]:
    low, high = map(float, text.strip("[]() ").replace(",", ":").split(":"))
    if not (low <= high and math.isfinite(high - low)):
        raise ValueError
    return low, high
