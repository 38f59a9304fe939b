"""Writes cases in the layout that existing harnesses read. docs/formats.md describes it."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import onnx

from onnx_conformance import __version__
from onnx_conformance.errors import UsageError
from onnx_conformance.folders import DATA_SET_PREFIX, MODEL_FILE, TOLERANCE_FILE, Tolerance
from onnx_conformance.generators.case import Case
from onnx_conformance.ir import value_files
from onnx_conformance.ir.types import NUMBERS
from onnx_conformance.ir.values import Array, Opt, Seq, type_of
from onnx_conformance.reference.answers import Answer, Bounded, Either, Judged, value_of
from onnx_conformance.reference.numerics import epsilon, is_float
from onnx_conformance.trials import Trial, prepare

FORMAT = 1
MANIFEST_FILE = "manifest.json"
# Errors beyond this many epsilons of an element are covered by `atol`, not by `rtol`.
_LARGEST_RTOL_EPSILONS = 64
# So wide that a harness which knows only `rtol` and `atol` accepts any finite value.
_ANY_VALUES = Tolerance(rtol=0.0, atol=1e300, values_fixed=False)


def export_cases(cases: Iterable[Case], out: Path) -> int:
    """Write the valid cases and count them. An earlier export in `out` is added to."""
    listed = _earlier_export(out)
    out.mkdir(parents=True, exist_ok=True)
    _write_manifest(out, listed)
    count = 0
    try:
        for case in cases:
            if case.kind == "valid":
                write_case(prepare(case), out / folder_name(case.id))
                listed[folder_name(case.id)] = case.id
                count += 1
    finally:
        _write_manifest(out, listed)
    return count


def folder_name(case_id: str) -> str:
    """An id is too long for a folder's name, so its parameters become a digest."""
    path = re.sub(r"\W", "_", case_id.partition(":")[0]).lower()
    return f"test_{path}_{hashlib.sha256(case_id.encode()).hexdigest()[:12]}"


def write_case(trial: Trial, folder: Path) -> None:
    data_set = folder / f"{DATA_SET_PREFIX}0"
    data_set.mkdir(parents=True, exist_ok=True)
    (folder / MODEL_FILE).write_bytes(trial.model.SerializeToString())
    for position, (name, value) in enumerate(trial.inputs.items()):
        (data_set / f"input_{position}.pb").write_bytes(value_files.serialize(value, name))
    expected = trial.expected or ()
    for position, answer in enumerate(expected):
        data = value_files.serialize(value_of(answer), trial.model.graph.output[position].name)
        (data_set / f"output_{position}.pb").write_bytes(data)
    (folder / TOLERANCE_FILE).write_text(json.dumps(asdict(tolerance_of(expected))) + "\n")


def tolerance_of(expected: Sequence[Answer]) -> Tolerance:
    """One tolerance that covers the bound of every element of every output."""
    rtol = atol = integer_atol = 0.0
    for answer in _tensor_answers(expected):
        if isinstance(answer, Judged):
            return _ANY_VALUES
        stored = np.asarray(value_of(answer))
        if isinstance(answer, np.ndarray) or not stored.size:
            continue
        if type_of(stored) not in NUMBERS:
            return _ANY_VALUES
        with np.errstate(all="ignore"):
            reach, size = _reach(answer, stored), np.abs(stored.astype(np.float64))
            if np.isinf(reach).any():
                return _ANY_VALUES
            if not is_float(stored):
                integer_atol = max(integer_atol, float(reach.max()))
                continue
            relative = np.where(size > 0, reach / size, 0).max()
            own_rtol = min(float(relative), _LARGEST_RTOL_EPSILONS * epsilon(stored.dtype), 0.25)
            rtol = max(rtol, own_rtol)
            atol = max(atol, float(np.where(reach > 0, reach - own_rtol * size, 0).max()))
    return Tolerance(rtol, max(atol, integer_atol), integer_atol)


def _tensor_answers(answers: Iterable[Answer]) -> Iterator[Array | Bounded | Either | Judged]:
    for answer in answers:
        if isinstance(answer, Seq):
            yield from _tensor_answers(answer.items)
        elif isinstance(answer, Opt):
            yield from _tensor_answers([] if answer.item is None else [answer.item])
        elif isinstance(answer, np.ndarray | Bounded | Either | Judged):
            yield answer


def _reach(answer: Array | Bounded | Either, stored: Array) -> Array:
    """How far from the stored value a right element can be."""
    if isinstance(answer, Either):
        return np.maximum.reduce([_reach(option, stored) for option in answer.right])
    centre, bound = (answer.exact, answer.bound) if isinstance(answer, Bounded) else (answer, 0.0)
    distance = np.abs(centre.astype(np.longdouble) - stored.astype(np.longdouble))
    reach = np.where(np.isfinite(distance), distance + bound, 0)
    return np.where(np.isinf(bound), np.inf, reach).astype(np.float64)


def _earlier_export(out: Path) -> dict[str, str]:
    path = out / MANIFEST_FILE
    if not path.exists():
        return {}
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] > FORMAT:
            raise UsageError(
                f"{path} has the newer format {stored['format']}. Choose another --out."
            )
        return dict(stored["cases"])
    except UsageError:
        raise
    except (ValueError, KeyError, TypeError, RecursionError):
        raise UsageError(
            f"{path} is not the manifest of an export. Choose another --out."
        ) from None


def _write_manifest(out: Path, listed: dict[str, str]) -> None:
    manifest = {
        "format": FORMAT,
        "suite_version": __version__,
        "onnx_version": onnx.__version__,
        "cases": dict(sorted(listed.items())),
    }
    draft = out / f".{MANIFEST_FILE}.new"
    draft.write_text(json.dumps(manifest, indent=1) + "\n")
    draft.replace(out / MANIFEST_FILE)
