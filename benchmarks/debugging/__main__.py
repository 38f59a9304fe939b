"""Runs `debug` on real models: on a sound onnxruntime, and then with one planted fault at a time.

Needs Hugging Face. Exits 1 if a sound run blames a node, or if over 1 trial in 15 is not exact.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import click
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

from benchmarks.debugging import models, plants, with_polygraphy
from benchmarks.debugging.planted import Plant

TRIALS = {"minilm": 9, "minilm-quantized": 7, "piper": 7, "resnet50": 7}
_ROOT = Path(__file__).parents[2]
_MODELS = click.Choice(models.NAMES)


@click.command(help=__doc__)
@click.option("--model", "names", multiple=True, type=_MODELS, default=models.NAMES)
@click.option("--seed", default=0, help="For the faults.")
@click.option("--polygraphy", multiple=True, type=_MODELS, help="Run that too, on this model.")
@click.option("--out", type=click.Path(path_type=Path), default="conformance-results/debugging")
def main(names: tuple[str, ...], seed: int, polygraphy: tuple[str, ...], out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    exact, is_sound = [], True
    for name in names:
        path, options = models.path_of(name, out), models.OPTIONS.get(name, [])
        with _timed(f"{name}, sound"):
            record = _debug(path, out / name, options, os.environ)
            click.echo(f"  {record['counts']}", nl=False)
        is_sound &= not record["wrong"]
        model = onnx.load(path)
        values = plants.sound_values(model, out / name / "inputs")
        first = sum(list(TRIALS.values())[: list(TRIALS).index(name)])
        for number, plant in enumerate(plants.drawn(model, values, first, TRIALS[name], seed)):
            faulty, folder = plants.faulty_nodes(plant, model), out / f"{name}-{number}"
            environment = {**os.environ, "PLANTED": json.dumps(asdict(plant))}
            environment["PYTHONPATH"] = os.fspath(_ROOT)
            click.echo(f"{name}, {_described(plant)}: {len(faulty)} faulty")
            with _timed("  debug"):
                backend = "--backend=module:benchmarks.debugging.planted"
                record = _debug(path, folder, [*options, backend], environment)
                blamed = {node for fault in record["wrong"] for node in fault["nodes"]}
                click.echo(_tally(blamed, faulty), nl=False)
            exact.append(blamed == faulty)
            if name in polygraphy:
                with _timed("  Polygraphy"):
                    kept = with_polygraphy.reduced_nodes(path, values, out / "reduce", environment)
                    click.echo("  no result" if kept is None else _tally(kept, faulty), nl=False)
    click.echo(f"debug named exactly the faulty nodes in {sum(exact)} of {len(exact)} trials.")
    sys.exit(not is_sound or 15 * exact.count(False) > len(exact))


def _debug(path: Path, out: Path, options: list[str], environment: dict[str, str]) -> dict:
    command = [sys.executable, "-m", "onnx_conformance", "debug", path, "--out", out, *options]
    ended = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if ended.returncode > 1 or "Traceback" in ended.stderr:
        raise click.ClickException(ended.stderr)
    return json.loads((out / "debug.json").read_text())


@contextmanager
def _timed(label: str) -> Iterator[None]:
    click.echo(f"{label}:", nl=False)
    began = time.monotonic()
    yield
    click.echo(f"  {time.monotonic() - began:.0f} s")


def _described(plant: Plant) -> str:
    operators = f"{plant.after} -> {plant.op}" if plant.after else plant.op
    return f"{plant.effect} of {operators} at {plant.name or 'every node'}"


def _tally(blamed: set[str], faulty: set[str]) -> str:
    return f"  {len(blamed & faulty)} of them, and {len(blamed - faulty)} others"


main()
