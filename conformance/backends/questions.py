"""The requests of docs/protocol.md that put a case to a backend, and what comes of them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from onnx_conformance.backends import wire

Inputs = Sequence[tuple[str, str, Any]]
Outputs = Sequence[tuple[str, str]]  # names and types


class Question(NamedTuple):
    header: dict[str, Any]
    chunks: list[bytes]


@dataclass(slots=True)
class Reply:
    status: str  # "ok", "crash", "timeout" or a refusal; "wrong" for a broken rewritten model
    outputs: Sequence[Any] = ()
    message: str = ""
    stage: str = ""
    stderr: str = ""
    had_company: bool = False  # whether its process had run other cases
    inferred: Sequence[wire.Inferred] | None = None  # in place of `outputs`, from `infer`
    rewritten: str = ""  # as text, the model that a rewriter returned
    # Of each further run, or of a repeat that differed.
    further_outputs: Sequence[Sequence[Any]] = ()
    changed: str = ""  # says which input a run changed, or which output changed after its run
    traceback: str = ""  # of an error


def to_run(
    case_id: str,
    model: bytes,
    runs: Sequence[Inputs],
    outputs: Outputs,
    files: Mapping[str, bytes] | None = None,
    repeats: int = 0,
) -> Question:
    """Each run's inputs are names, types and values."""
    chunks = [model]

    def described(inputs: Inputs) -> list[dict[str, Any]]:
        return [
            {"name": name, "type": type_name, "value": wire.encode(value, chunks)}
            for name, type_name, value in inputs
        ]

    header = _header("run", case_id, model, described(runs[0]), outputs)
    if files:
        header["files"] = [{"name": name, "bytes": len(data)} for name, data in files.items()]
        chunks += files.values()
    if repeats:
        header["repeats"] = repeats
    if runs[1:]:
        header["further_runs"] = [described(inputs) for inputs in runs[1:]]
    return Question(header, chunks)


def to_infer(case_id: str, model: bytes, inputs: Inputs, outputs: Outputs) -> Question:
    """`inputs` are names, types and declared shapes."""
    described = [{"name": name, "type": kind, "shape": dims} for name, kind, dims in inputs]
    return Question(_header("infer", case_id, model, described, outputs), [model])


def _header(
    request: str, case_id: str, model: bytes, inputs: list[dict[str, Any]], outputs: Outputs
) -> dict[str, Any]:
    return {
        "request": request,
        "id": case_id,
        "model": len(model),
        "inputs": inputs,
        "outputs": [{"name": name, "type": type_name} for name, type_name in outputs],
    }
