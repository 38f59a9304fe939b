"""Runs one loaded model several times, and sees whether a run leaves a mark where it should not."""

from __future__ import annotations

import time
from typing import Any, Sequence

import numpy as np

from onnx_conformance.backends.adapter import Loaded
from onnx_conformance.backends.wire import RawTensor, encode

_JUNK = 0xA5
_REPEATING_SECONDS = 1


def run_in_turn(loaded: Loaded, runs: Sequence[dict[str, Any]]) -> tuple[list[list[Any]], str]:
    """Each run's outputs as it gave them, and a sentence if an input or an output changed."""
    held, seen, changes, junk = [], [], [], []
    for number, inputs in enumerate(runs, 1):
        given = _copy(inputs)
        try:
            held.append(loaded(dict(given)))
        except Exception as error:
            vars(error)["conformance_run"] = number
            raise
        seen.append(_copy(held[-1]))
        changes += [
            f"run {number} changed its input {name}"
            for name in inputs
            if _bytes_of(given[name]) != _bytes_of(inputs[name])
        ]
        # A caller drops its inputs, and their memory is used again.
        del given
        junk += [np.full(getattr(it, "nbytes", 0), _JUNK, np.uint8) for it in inputs.values()]

    for number, (outputs, copies) in enumerate(zip(held, seen), 1):
        changes += [
            f"output {position} of run {number} changed after the run had returned it"
            for position, (output, copy) in enumerate(zip(outputs, copies))
            if _bytes_of(output) != _bytes_of(copy)
        ]
    return seen, changes[0] if changes else ""


def run_until_different(loaded: Loaded, inputs: dict[str, Any], repeats: int) -> list[list[Any]]:
    """The first run's outputs, and those of the first repeat that gives others, if one does."""
    first = _copy(loaded(dict(inputs)))
    deadline, expected = time.monotonic() + _REPEATING_SECONDS, _bytes_of(first)
    for _ in range(repeats):
        outputs = loaded(dict(inputs))
        if _bytes_of(outputs) != expected:
            return [first, outputs]
        if time.monotonic() > deadline:
            break
    return [first]


def _copy(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return [_copy(item) for item in value]
    if isinstance(value, dict):
        return {key: _copy(item) for key, item in value.items()}
    if value is None or isinstance(value, (RawTensor, np.generic, str)):
        return value
    return np.array(value)


def _bytes_of(value: Any) -> tuple[Any, list[bytes]]:
    chunks: list[bytes] = []
    return encode(value, chunks), chunks
