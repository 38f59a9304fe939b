"""Writes the folder of `debug`: its record, its page, the inputs that it made, and reproducers."""

from __future__ import annotations

import json
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from onnx_conformance.backends.catalog import START_SECONDS
from onnx_conformance.cases.reproducer import Reproducer
from onnx_conformance.debug import plot, wording
from onnx_conformance.debug.explaining import Explanation
from onnx_conformance.debug.made_inputs import Input
from onnx_conformance.debug.record import FAULTS_FOLDER, RECORD_FILE, Json
from onnx_conformance.errors import UsageError
from onnx_conformance.ir import value_files
from onnx_conformance.ir.files import write
from onnx_conformance.judging.examiner import Examiner
from onnx_conformance.reports.rendering import PAGE, claim_folder, render

INPUTS_FOLDER = "inputs"


def claim(folder: Path) -> None:
    """Raises UsageError if it holds anything of the user's, or of another command's, in our way."""
    names = (PAGE, RECORD_FILE, FAULTS_FOLDER, INPUTS_FOLDER)
    claim_folder(folder, names)
    if not (folder / RECORD_FILE).exists() and any((folder / it).exists() for it in names):
        raise UsageError(f"{folder} holds the report of another command. Choose another --out.")


def write_findings(folder: Path, record: Json) -> None:
    write(folder / RECORD_FILE, json.dumps(record, indent=1) + "\n")
    page = render("debug.html", record=record, words=wording, plot=plot.plot_of(record), frame=plot)
    write(folder / PAGE, page)


def write_inputs(folder: Path, inputs: Mapping[str, Input]) -> None:
    """As a data set, which `--inputs` reads."""
    target = folder / INPUTS_FOLDER
    target.mkdir(exist_ok=True)
    for earlier in target.glob("input_*.pb"):
        earlier.unlink()
    for position, (name, it) in enumerate(inputs.items()):
        write(target / f"input_{position}.pb", value_files.serialize(it.value, name))


def write_reproducers(
    folder: Path, examiner: Examiner, explanations: Sequence[Explanation], timeout: float
) -> None:
    for earlier in (folder / FAULTS_FOLDER).glob("*"):
        if earlier.name.isdecimal():
            shutil.rmtree(earlier)
    for number, explanation in enumerate(explanations, 1):
        example = explanation.example
        outputs = list(example.reply.outputs)
        reproducer = Reproducer(
            example.trial,
            examiner.backend,
            examiner.version,
            example.result,
            outputs,
            cause=explanation.cause if explanation.faults[0].sites else None,
            origin="a model given to onnx-conformance debug",
        )
        reproducer.write(folder / FAULTS_FOLDER / str(number), timeout + START_SECONDS)
