"""What a report shows of a case that did not pass: its model and its values, as text."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from onnx_conformance.ir.types import BY_DTYPE
from onnx_conformance.ir.values import to_plain
from onnx_conformance.judging.compare import Mismatch
from onnx_conformance.judging.printing import elements_as_text, model_text
from onnx_conformance.judging.trials import Trial
from onnx_conformance.reference.bounds.answers import Judged, value_of

__all__ = ["evidence_of", "model_text", "preview", "value_lines"]

SHOWN_ELEMENTS = 24
SHOWN_ITEMS = 4


def evidence_of(
    trial: Trial, actual: Sequence[Any] | None = None, mismatch: Mismatch | None = None
) -> dict[str, Any]:
    """The `evidence` of a result, as docs/formats.md describes it."""
    names = [name for name, _ in trial.outputs]
    differing = {mismatch.output: mismatch.differing} if mismatch else {}
    # Inputs are cut to the same elements as the output, which suits elementwise operators.
    focus = mismatch.differing[0] if mismatch and mismatch.differing else 0
    evidence: dict[str, Any] = {
        "model": model_text(trial.model),
        "inputs": [preview(name, to_plain(it), focus) for name, it in trial.inputs.items()],
    }
    if trial.expected is not None:
        evidence["expected"] = [
            preview(name, to_plain(value_of(answer)), focus, differing.get(position, ()))
            | ({"rule": answer.rule} if isinstance(answer, Judged) else {})
            for position, (name, answer) in enumerate(zip(names, trial.expected, strict=True))
        ]
    if actual is not None:
        evidence["actual"] = [
            preview(name, value, focus, differing.get(position, ()))
            for position, (name, value) in enumerate(zip(names, actual, strict=False))
        ]
    return evidence


def preview(name: str, plain: Any, focus: int = 0, differing: Sequence[int] = ()) -> dict[str, Any]:
    """A value's type, shape and a run of elements that holds the flat index `focus`."""
    if plain is None:
        return {"name": name, "type": "empty optional"}
    if isinstance(plain, (list, dict)):
        entries = list(plain.items() if isinstance(plain, dict) else enumerate(plain))
        return {
            "name": name,
            "type": "map" if isinstance(plain, dict) else "sequence",
            "shape": [len(plain)],
            "items": [preview(f"{name}[{key!r}]", item) for key, item in entries[:SHOWN_ITEMS]],
        }
    array = np.asarray(plain, object if isinstance(plain, str) else None)
    start = focus - focus % SHOWN_ELEMENTS if focus < array.size else 0
    shown = {
        "name": name,
        "type": BY_DTYPE[array.dtype].name,
        "shape": list(array.shape),
        "start": start,
        "values": elements_as_text(array.flat[start : start + SHOWN_ELEMENTS]),
    }
    if marked := [it for it in differing if start <= it < start + SHOWN_ELEMENTS]:
        shown["differing"] = sorted(marked)
    return shown


def value_lines(previews: Sequence[dict[str, Any]], indent: str = "") -> Iterator[str]:
    """Previews as plain text. An element that differs stands between asterisks."""
    for shown in previews:
        line = f"{indent}{shown['name']}: {shown['type']}{shown.get('shape', '')}"
        if "rule" in shown:
            line += f", {shown['rule']}"
        elif "values" in shown:
            start, differing = shown["start"], shown.get("differing", ())
            listed = [
                f"*{value}*" if position in differing else value
                for position, value in enumerate(shown["values"], start)
            ]
            listed += ["..."] * (start + len(listed) < math.prod(shown["shape"]))
            opening = f" from element {start} = {{..., " if start else " = {"
            line += f"{opening}{', '.join(listed)}}}"
        yield line
        yield from value_lines(shown.get("items", ()), indent + "  ")
