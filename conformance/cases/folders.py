"""Reads the case layout of onnx's own suite, whoever wrote it. docs/formats.md describes it."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TypeVar

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from onnx_conformance.errors import UsageError
from onnx_conformance.ir import value_files
from onnx_conformance.ir.protos import read_type
from onnx_conformance.ir.types import BY_DTYPE
from onnx_conformance.ir.values import Opt, Seq, Value, type_of
from onnx_conformance.judging.trials import Label, Trial
from onnx_conformance.reference.bounds.answers import Answer, Bounded, Judged
from onnx_conformance.reference.bounds.numerics import is_float, widen
from onnx_conformance.systems.paths import of_any_length

MODEL_FILE = "model.onnx"
TOLERANCE_FILE = "data.json"
DATA_SET_PREFIX = "test_data_set_"
LARGEST_FILE = 128 * 2**20
DEEPEST_FOLDER = 8

_Content = TypeVar("_Content")


class BrokenCase(Exception):
    """A file of a case is missing or cannot be read."""


@dataclass(frozen=True)
class Tolerance:
    """The contents of `data.json`. The defaults are those of onnx's own runner."""

    rtol: float = 1e-3
    atol: float = 1e-7
    integer_atol: float = 0.0
    values_fixed: bool = True  # if not, as for a random operator, only types and shapes count


def with_tolerance(value: Value, tolerance: Tolerance) -> Answer:
    """A stored output as an answer. `rtol` and `atol` apply to floats only."""
    if isinstance(value, Seq):
        return Seq(value.item_type, tuple(with_tolerance(it, tolerance) for it in value.items))
    if isinstance(value, Opt) and value.item is not None:
        return Opt(value.item_type, with_tolerance(value.item, tolerance))
    if not isinstance(value, np.ndarray):
        return value
    if not tolerance.values_fixed:
        return Judged(value, "any values", lambda actual, outputs: None)
    if tolerance.integer_atol and BY_DTYPE[value.dtype].is_integer:
        return Bounded(value, value, tolerance.integer_atol)
    if not is_float(value):
        return value
    with np.errstate(invalid="ignore"):
        exact = widen(value)
        bound = np.where(np.isfinite(exact), tolerance.atol + tolerance.rtol * np.abs(exact), 0)
    return Bounded(value, exact, bound)


def find_cases(root: Path) -> list[str]:
    """The id of each case below `root`: its folder, then its data set unless that is the first."""
    if not root.is_dir():
        raise UsageError(f"{root} is not a folder.")
    found = sorted(_case_ids(root, root, depth=0))
    if not found:
        raise UsageError(f"{root} holds no case: no folder in it has a {MODEL_FILE}.")
    return found


def _case_ids(root: Path, folder: Path, depth: int) -> Iterator[str]:
    if depth > DEEPEST_FOLDER:
        raise UsageError(f"{folder} is more than {DEEPEST_FOLDER} folders below {root}.")
    listed = os.scandir(of_any_length(folder))
    entries = {entry.name: entry for entry in listed if not entry.name.startswith(".")}
    data_sets = {name for name in entries if name.startswith(DATA_SET_PREFIX)}
    if MODEL_FILE in entries or data_sets:
        for name in data_sets or [f"{DATA_SET_PREFIX}0"]:
            is_first = name == f"{DATA_SET_PREFIX}0"
            yield (folder if is_first else folder / name).relative_to(root).as_posix()
        return
    for entry in entries.values():
        if entry.is_dir():
            yield from _case_ids(root, folder / entry.name, depth + 1)


def load_trial(root: Path, case_id: str) -> Trial:
    data_set = of_any_length(root / case_id)
    if not data_set.name.startswith(DATA_SET_PREFIX):
        data_set /= f"{DATA_SET_PREFIX}0"
    folder = data_set.parent
    model = _read(folder / MODEL_FILE, _load_model)
    constants = {tensor.name for tensor in model.graph.initializer}
    fed = [declared for declared in model.graph.input if declared.name not in constants]
    inputs = dict(zip([it.name for it in fed], _read_values(data_set, "input", fed), strict=True))
    outputs = _read_values(data_set, "output", model.graph.output)
    tolerance = Tolerance()
    if (folder / TOLERANCE_FILE).exists():
        tolerance = _read(folder / TOLERANCE_FILE, _load_tolerance)
    expected = [with_tolerance(value, tolerance) for value in outputs]
    return Trial(
        Label.of_model(case_id, model, [*inputs.values(), *outputs]), model, inputs, expected
    )


def _read(path: Path, load: Callable[[Path], _Content]) -> _Content:
    try:
        if not path.is_file():
            raise ValueError("there is no such file")
        if path.stat().st_size > LARGEST_FILE:
            raise ValueError(f"it is larger than the limit of {LARGEST_FILE >> 20} MB")
        return load(path)
    except OSError as error:
        raise BrokenCase(f"{path}: {error.strerror}") from None
    except (DecodeError, onnx.checker.ValidationError, RecursionError) as error:
        raise BrokenCase(f"{path}: it is damaged or nested too deeply: {error}") from None
    except (ValueError, TypeError, KeyError) as error:
        raise BrokenCase(f"{path}: {error}") from None


def _load_model(path: Path) -> onnx.ModelProto:
    model = onnx.load(path, load_external_data=False)
    try:
        onnx.load_external_data_for_model(model, os.fspath(path.parent))
    except (onnx.checker.ValidationError, OSError, ValueError) as error:
        raise ValueError(f"its external data is missing or cannot be read: {error}") from None
    if not model.graph.output:
        raise ValueError("the model has no outputs")
    return model


def _load_tolerance(path: Path) -> Tolerance:
    stored = json.loads(path.read_bytes())
    if not isinstance(stored, dict):
        raise ValueError("it must hold a JSON object")
    known = {it.name: stored[it.name] for it in fields(Tolerance) if it.name in stored}
    for name, number in known.items():
        if not isinstance(number, int | float) or not 0 <= number < math.inf:
            raise ValueError(f"{name} must be a number that is not negative, not {number!r}")
    return Tolerance(**known)


def _read_values(data_set: Path, role: str, declared: Sequence[onnx.ValueInfoProto]) -> list[Value]:
    def read(position: int) -> Value:
        def load(path: Path) -> Value:
            type_name = read_type(declared[position].type)
            value = value_files.parse(path.read_bytes(), type_name)
            if type_of(value) != type_name:
                raise ValueError(f"it holds {type_of(value)}, and the model declares {type_name}")
            return value

        return _read(data_set / f"{role}_{position}.pb", load)

    return [read(position) for position in range(len(declared))]
