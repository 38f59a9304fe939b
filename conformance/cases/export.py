"""Writes cases in the layout that existing harnesses read. docs/formats.md describes it."""

from __future__ import annotations

import hashlib
import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import onnx

from onnx_conformance import __version__
from onnx_conformance.cases.folders import DATA_SET_PREFIX, MODEL_FILE, TOLERANCE_FILE, Tolerance
from onnx_conformance.cases.preparing import prepare
from onnx_conformance.errors import UsageError
from onnx_conformance.generators.planning.case import Case
from onnx_conformance.ir import value_files
from onnx_conformance.ir.files import write
from onnx_conformance.ir.types import BY_DTYPE, NUMBERS, Element
from onnx_conformance.ir.values import Array, Opt, Seq, type_of
from onnx_conformance.judging.trials import Run, Trial
from onnx_conformance.reference.bounds.answers import Answer, Bounded, Either, Judged, value_of
from onnx_conformance.reference.bounds.numerics import epsilon, is_float
from onnx_conformance.systems.paths import of_any_length

FORMAT = 1
MANIFEST_FILE = "manifest.json"
# Errors beyond this many epsilons of an element are covered by `atol`, not by `rtol`.
_LARGEST_RTOL_EPSILONS = 64
# So wide that a harness which knows only `rtol` and `atol` accepts any finite value.
_ANY_VALUES = Tolerance(rtol=0.0, atol=1e300, values_fixed=False)
# What onnxruntime's runner reads in place of `data.json`.
CONFIG_FILE = "config.txt"


@dataclass
class Export:
    """What one call has done."""

    written: int = 0
    left_out: dict[str, str] = field(default_factory=dict)  # ids, with the reason
    with_maps: int = 0


def export_cases(cases: Iterable[Case], out: Path, *, unchecked: bool = False) -> Export:
    """Write the valid cases. An earlier export in `out` is added to.

    Those whose values no tolerance can check are left out, unless `unchecked`.
    """
    listed, left_out = _earlier_export(out)
    out.mkdir(parents=True, exist_ok=True)
    _write_manifest(out, listed, left_out)
    done = Export()
    try:
        for case in (it for it in cases if it.kind == "valid"):
            trial = prepare(case)
            reason = "" if unchecked else _why_unchecked(trial.all_expected)
            if trial.overrides_an_initializer:
                reason = "an input overrides an initializer, and harnesses feed only the others"
            if reason:
                done.left_out[case.id] = reason
                continue
            write_case(trial, out / folder_name(case.id))
            listed[folder_name(case.id)] = case.id
            done.written += 1
            types = [*map(type_of, trial.inputs.values()), *dict(trial.outputs).values()]
            done.with_maps += any("map." in name for name in types)
    finally:
        _write_manifest(out, listed, left_out | done.left_out)
    return done


def _why_unchecked(expected: Sequence[Answer]) -> str:
    """Of a random output, type and shape are all that any stored case can check."""
    answers = [it for it in _tensor_answers(expected) if np.size(np.asarray(value_of(it)))]
    rules = [it for it in answers if isinstance(it, Judged)]
    if any(rule.is_random for rule in rules):
        return ""
    if rules:
        return f"many outputs are right, and only a rule tells them: {rules[0].rule}"
    tolerance = tolerance_of(expected)
    if not tolerance.values_fixed:
        return "some elements may have several values, and a tolerance cannot say which"
    elements = [BY_DTYPE[np.asarray(value_of(it)).dtype] for it in answers]
    if elements and all(_is_spanned(element, tolerance.atol) for element in elements):
        return "a tolerance that covers every element would admit any value"
    return ""


def _is_spanned(element: Element, atol: float) -> bool:
    if element.family in ("string", "complex"):
        return False
    least, greatest = element.limits
    return atol >= greatest - least


def folder_name(case_id: str) -> str:
    """An id is too long for a folder's name, so its parameters become a digest."""
    path = re.sub(r"\W", "_", case_id.partition(":")[0]).lower()
    return f"test_{path}_{hashlib.sha256(case_id.encode()).hexdigest()[:12]}"


def write_case(trial: Trial, folder: Path) -> None:
    write_files(files_of(trial), folder)


def write_files(files: Mapping[str, bytes], folder: Path) -> None:
    folder = of_any_length(folder)
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write(folder / name, data)


def files_of(trial: Trial) -> dict[str, bytes]:
    """By their paths in the case's folder. Each run is a data set, unless it repeats the first."""
    files: dict[str, bytes] = {}
    others = [run for run in trial.further_runs if run.expected is not trial.expected]
    for number, run in enumerate([trial.runs[0], *others]):
        files |= {f"{DATA_SET_PREFIX}{number}/{name}": it for name, it in _values_of(run, trial)}
    model, external = trial.serialized()
    tolerance = tolerance_of(trial.all_expected)
    # That runner reads numbers with `std::stod`, which throws on a subnormal.
    atol = tolerance.atol and max(tolerance.atol, sys.float_info.min)
    config = f"per_sample_tolerance: {atol!r}\nrelative_per_sample_tolerance: {tolerance.rtol!r}\n"
    texts = {TOLERANCE_FILE: json.dumps(asdict(tolerance)) + "\n", CONFIG_FILE: config}
    return {**files, MODEL_FILE: model, **external, **{n: it.encode() for n, it in texts.items()}}


def _values_of(run: Run, trial: Trial) -> Iterator[tuple[str, bytes]]:
    for position, (name, value) in enumerate(run.inputs.items()):
        yield f"input_{position}.pb", value_files.serialize(value, name)
    for position, answer in enumerate(run.expected or ()):
        name = trial.outputs[position][0]
        yield f"output_{position}.pb", value_files.serialize(value_of(answer), name)


def tolerance_of(expected: Sequence[Answer]) -> Tolerance:
    """One tolerance that covers the bound of every element of every output."""
    rtol = atol = integer_atol = 0.0
    for answer in _tensor_answers(expected):
        stored = np.asarray(value_of(answer))
        if not stored.size or _is_only(stored, answer):
            continue
        if isinstance(answer, Judged) or type_of(stored) not in NUMBERS:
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


def _is_only(stored: Array, answer: Array | Bounded | Either | Judged) -> bool:
    """Whether nothing but `stored` is right. For numbers, `_reach` says that more exactly."""
    if isinstance(answer, np.ndarray):
        return answer is stored or np.array_equal(answer, stored)
    if isinstance(answer, Judged) or type_of(stored) in NUMBERS:
        return False
    if isinstance(answer, Either):
        return all(_is_only(stored, option) for option in answer.right)
    return not np.any(answer.bound) and _is_only(stored, answer.value)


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


def _earlier_export(out: Path) -> tuple[dict[str, str], dict[str, str]]:
    path = out / MANIFEST_FILE
    if not path.exists():
        return {}, {}
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] > FORMAT:
            raise UsageError(
                f"{path} has the newer format {stored['format']}. Choose another --out."
            )
        return dict(stored["cases"]), dict(stored.get("left_out", {}))
    except UsageError:
        raise
    except (ValueError, KeyError, TypeError, RecursionError):
        raise UsageError(
            f"{path} is not the manifest of an export. Choose another --out."
        ) from None


def _write_manifest(out: Path, listed: dict[str, str], left_out: dict[str, str]) -> None:
    manifest = {
        "format": FORMAT,
        "suite_version": __version__,
        "onnx_version": onnx.__version__,
        "cases": dict(sorted(listed.items())),
        "left_out": {it: left_out[it] for it in sorted(left_out) if folder_name(it) not in listed},
    }
    write(out / MANIFEST_FILE, json.dumps(manifest, indent=1) + "\n")
