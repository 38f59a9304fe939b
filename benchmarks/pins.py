"""Does every released id still have its model, inputs and answer?

    python -m benchmarks.pins                # check all the pins in tests/released
    python -m benchmarks.pins --write FILE   # pin the ids that are new in this release

A pin covers the released ids of one generator at one version. It lists them, so it holds whatever
the profiles come to select.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import lzma
import os
import sys
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np

from onnx_conformance.cases.preparing import prepare
from onnx_conformance.cases.selection import Selection
from onnx_conformance.generators.planning.case import Case
from onnx_conformance.ir import value_files
from onnx_conformance.ir.types import BY_DTYPE
from onnx_conformance.ir.values import Array, Map, Opt, Seq
from onnx_conformance.reference.bounds.answers import Answer, Bounded, Either, Judged, value_of
from onnx_conformance.reference.bounds.numerics import is_float, ulp

RELEASED = Path(__file__).parents[1] / "tests" / "released"
# Of the cases that only `full` has, one in this many is pinned.
FULL_SAMPLE = 32
# Far above what another processor's last bits add up to, and below one step of float16.
FLOAT_TOLERANCE = 1e-6
# A last bit can double one element's bound, or cut an integer the other way, but not many.
MEAN_TOLERANCE = 0.005


@dataclass
class Pin:
    path: str  # OPERATOR/VERSION/GENERATOR
    parameters: list[str]  # what follows the colon in each id
    cases: str  # a hash of the kinds, the models and the inputs
    answers: str  # a hash of the answers, but for what depends on the processor:
    floats: float  # a weighted sum of the floats
    bounds: float  # a mean of the bounds, and of the integers that have one


def pin_of(path: str, cases: Iterable[Case]) -> Pin:
    by_parameters = {case.id.partition(":")[2]: case for case in cases}
    parameters = sorted(by_parameters)
    of_cases, of_answers, floats = hashlib.sha256(), hashlib.sha256(), 0.0
    bounds = [np.zeros(1)]
    for position, case in enumerate(map(by_parameters.__getitem__, parameters)):
        trial = prepare(case)
        # A variation that has come to be unspecified shows in the answers, which can be corrected.
        kind = case.template.kind
        of_cases.update(kind.encode() + trial.model.SerializeToString())
        for name, value in (it for run in trial.runs for it in run.inputs.items()):
            of_cases.update(value_files.serialize(value, name))
        for part in _parts(trial.all_expected):
            array = part.exact if isinstance(part, Bounded) else part
            name = "float128" if array.dtype.char == "g" else array.dtype  # as Linux calls it
            of_answers.update(f"{name} {array.shape}".encode())
            if array.dtype == np.longdouble or BY_DTYPE[array.dtype].family == "float":
                floats += _weighted_sum(array, position)
            elif not isinstance(part, Bounded):
                of_answers.update(value_files.serialize(array, ""))
            if isinstance(part, Bounded):
                bounds.append(_scaled_bound(part).ravel())
    hashes = of_cases.hexdigest()[:16], of_answers.hexdigest()[:16]
    mean = float(np.concatenate(bounds).mean())
    return Pin(path, parameters, *hashes, round(floats, 9), round(mean, 5))


def _parts(answers: Iterable[Answer]) -> Iterator[Array | Bounded]:
    for answer in answers:
        if isinstance(answer, Seq):
            yield from _parts(answer.items)
        elif isinstance(answer, Opt):
            yield from _parts([] if answer.item is None else [answer.item])
        elif isinstance(answer, Map):
            yield from (answer.keys, answer.values)
        elif isinstance(answer, Either):
            yield from _parts(answer.right)
        elif isinstance(answer, Judged):
            yield np.array(answer.example.shape, np.int64)
        else:
            value = np.asarray(value_of(answer))
            yield answer if isinstance(answer, Bounded) and value.dtype != object else value


@np.errstate(all="ignore")
def _scaled_bound(answer: Bounded) -> Array:
    """A float's in steps of its type, so that a looser one shows at any size."""
    if is_float(answer.value):
        scaled = np.arcsinh(answer.bound / ulp(answer.exact, answer.value.dtype))
    else:
        scaled = np.arcsinh(answer.exact.astype(np.float64)) + np.arcsinh(answer.bound)
    return np.nan_to_num(np.asarray(scaled, np.float64), nan=3, posinf=5, neginf=7)


def _weighted_sum(array: Array, position: int) -> float:
    """Every element counts, by its place and on a scale on which none drowns the others."""
    with np.errstate(all="ignore"):
        scaled = np.nan_to_num(np.arcsinh(array.astype(np.float64)), nan=3, posinf=5, neginf=7)
    return float((scaled.ravel() * (2 + np.cos(np.arange(array.size) + position))).sum())


def broken(pin: Pin) -> str:
    """What has changed of this pin's cases, or "" if nothing has."""
    ids = {f"{pin.path}:{it}" for it in pin.parameters}
    cases = [case for case in Selection((pin.path,)).cases() if case.id in ids]
    if others := ids - {case.id for case in cases}:
        cases += Selection(tuple(others)).cases()
    if lost := ids - {case.id for case in cases}:
        return f"{len(lost)} ids name no case, such as {min(lost)}"
    try:
        today = pin_of(pin.path, cases)
    except Exception as error:
        return f"a case cannot be prepared: {error!r}"
    if today.cases != pin.cases:
        return "a kind, a model or an input has changed"
    if today.answers != pin.answers or abs(today.floats - pin.floats) > FLOAT_TOLERANCE:
        return "an answer has changed"
    if abs(today.bounds - pin.bounds) > MEAN_TOLERANCE:
        return "a bound, or an integer that has one, has changed"
    return ""


def released_pins() -> list[Pin]:
    corrected = tomllib.loads((RELEASED / "corrected.toml").read_text(encoding="utf-8"))
    pins = []
    for file in sorted(RELEASED.glob("pins-*.jsonl.xz")):
        corrections = corrected.get(file.name.removeprefix("pins-").partition(".")[0], {})
        for line in lzma.decompress(file.read_bytes()).splitlines():
            pin = Pin(**json.loads(line))
            pins.append(_with_answers(pin, corrections.get(pin.path, {})))
    return pins


@cache
def _pinned_ids() -> set[str]:
    return {f"{pin.path}:{it}" for pin in released_pins() for it in pin.parameters}


def _with_answers(pin: Pin, correction: dict[str, Any]) -> Pin:
    """A correction can change the answers, and never the models or the inputs."""
    answers = {it: correction[it] for it in ("answers", "floats", "bounds") if it in correction}
    return replace(pin, **answers)


def _pins_of_version(query: str) -> list[Pin]:
    standard = {case.id for case in Selection((query,)).cases()}
    by_path = defaultdict(list)
    for case in Selection((query,), profile="full").cases():
        is_sampled = int.from_bytes(hashlib.sha256(case.id.encode()).digest()) % FULL_SAMPLE == 0
        if (case.id in standard or is_sampled) and case.id not in _pinned_ids():
            by_path[case.id.partition(":")[0]].append(case)
    return [pin_of(path, cases) for path, cases in by_path.items()]


def write_pins(path: Path, pins: Sequence[Pin]) -> None:
    lines = "".join(json.dumps(asdict(pin)) + "\n" for pin in pins)
    path.write_bytes(lzma.compress(lines.encode(), preset=9 | lzma.PRESET_EXTREME))


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.pins", description=__doc__)
    parser.add_argument("--write", type=Path, metavar="FILE")
    parser.add_argument("--sample", type=int, default=1, metavar="N", help="check one pin in N")
    parser.add_argument("-n", "--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    faults = []
    with ProcessPoolExecutor(arguments.jobs) as pool:
        if arguments.write:
            versions = map(str, Selection().op_versions())
            pins = [pin for pins in pool.map(_pins_of_version, versions) for pin in pins]
            write_pins(arguments.write, pins)
        else:
            pins = released_pins()[:: arguments.sample]
            changes = zip(pins, pool.map(broken, pins, chunksize=8), strict=True)
            faults = [f"{pin.path}: {change}" for pin, change in changes if change]
    count = sum(len(pin.parameters) for pin in pins)
    print(*faults, f"{len(pins):,} pins of {count:,} ids: {len(faults)} broken.", sep="\n")
    return bool(faults) or not pins


if __name__ == "__main__":
    sys.exit(main())
