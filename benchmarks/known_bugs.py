"""Does the `standard` profile catch the bugs of public reports? They are in known_bugs.toml.

A bug is caught if three things hold on the release that has it. The report's own model shows the
symptom. An ordinary case of the trigger's class shows the same symptom. And the control passes,
which shows that the case fails for this reason and not for another.
"""

from __future__ import annotations

import argparse
import sys
import tomllib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from onnx_conformance.backends.catalog import find_backend
from onnx_conformance.cases.folders import Tolerance, with_tolerance
from onnx_conformance.cases.preparing import prepare
from onnx_conformance.cases.selection import Selection
from onnx_conformance.errors import RunError
from onnx_conformance.ir.types import BY_CODE
from onnx_conformance.ir.values import Array
from onnx_conformance.judging.examiner import Examiner
from onnx_conformance.judging.trials import Label, Trial
from onnx_conformance.results.result import Result

CAUGHT = "caught"
# Some bugs show on some processors only. Such a one says nothing about the suite.
ABSENT = "not reproduced"


@dataclass(frozen=True)
class Control:
    cases: str = ""  # by default, those that showed the symptom
    release: str = ""  # by default, the one that has the bug
    options: Sequence[str] = ()


@dataclass(frozen=True)
class Bug:
    name: str
    url: str
    trigger: str
    backend: str
    release: str
    symptom: str
    cases: str
    control: Control
    model: str
    outputs: Mapping[str, list[Any]]
    inputs: Mapping[str, list[Any]] = field(default_factory=dict)
    message: str = ""
    graded: str = ""

    def shows_in(self, result: Result) -> bool:
        return _symptom(result) in (self.symptom, self.graded) and self.message in result.detail

    def reported_trial(self) -> Trial:
        """The report's own model, with the stored answer."""
        model = onnx.parser.parse_model(self.model)
        inputs = {it.name: _tensor(it, self.inputs) for it in model.graph.input}
        outputs = [_tensor(it, self.outputs) for it in model.graph.output]
        opset = model.opset_import[0].version
        label = Label(self.name, model.graph.node[-1].op_type, opset, opset)
        return Trial(label, model, inputs, [with_tolerance(it, Tolerance()) for it in outputs])


def _symptom(result: Result) -> str:
    return f"{result.verdict} {result.aspect}".strip()


def _tensor(declared: onnx.ValueInfoProto, elements: Mapping[str, list[Any]]) -> Array:
    tensor = declared.type.tensor_type
    shape = [dimension.dim_value for dimension in tensor.shape.dim]
    return np.array(elements[declared.name], BY_CODE[tensor.elem_type].dtype).reshape(shape)


def read_bugs() -> list[Bug]:
    entries = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return [
        Bug(name, **{**entry, "control": Control(**entry["control"])})
        for name, entry in entries.items()
    ]


def valid_trials(query: str) -> list[Trial]:
    """Only cases that the profile plans: a whole id would also rebuild one that it lacks."""
    selection = Selection.parse([query])
    planned = Selection(tuple(it.partition(":")[0] for it in selection.queries))
    chosen = {case.id for case in selection.cases() if case.kind == "valid"}
    return [prepare(case) for case in planned.cases() if case.id in chosen]


class Releases(ExitStack):
    """Finds each release among some interpreters, and keeps its process."""

    def __init__(self, pythons: Sequence[str]) -> None:
        super().__init__()
        self._pythons = pythons
        self._started: dict[tuple[str, ...], Examiner | None] = {}

    def run(
        self, backend: str, release: str, trials: Iterable[Trial], options: Sequence[str] = ()
    ) -> list[Result]:
        for python in self._pythons:
            examiner = self._examiner(backend, python, options)
            if examiner and examiner.version.startswith(release):
                return [examiner.examine(trial).result for trial in trials]
        raise RunError(f"No interpreter has {backend} {release}. Name one with --python.")

    def _examiner(self, backend: str, python: str, options: Sequence[str]) -> Examiner | None:
        key = backend, python, *options
        if key not in self._started:
            try:
                examiner = Examiner(find_backend(backend, options, python))
                self._started[key] = self.enter_context(examiner)
            except RunError:  # this interpreter lacks the backend
                self._started[key] = None
        return self._started[key]


def examine(bug: Bug, releases: Releases) -> tuple[str, str]:
    """The outcome, and the evidence for it."""
    (reported,) = releases.run(bug.backend, bug.release, [bug.reported_trial()])
    if reported.verdict == "pass":
        return ABSENT, "the report's own model passes"
    if not bug.shows_in(reported):
        return "other symptom", _tally([reported])

    trials = valid_trials(bug.cases)
    results = releases.run(bug.backend, bug.release, trials)
    witnesses = [it for it, result in zip(trials, results, strict=True) if bug.shows_in(result)]
    if not witnesses:
        return "missed", _tally(results)

    control = bug.control
    controls = _plainest(valid_trials(control.cases) if control.cases else witnesses)
    checks = releases.run(bug.backend, control.release or bug.release, controls, control.options)
    if not any(it.verdict == "pass" for it in checks) or any(map(bug.shows_in, checks)):
        return "control fails", _tally(checks)
    return CAUGHT, f"{len(witnesses)} of {len(trials)} cases, such as {witnesses[0].label.id}"


def _plainest(trials: Sequence[Trial]) -> Sequence[Trial]:
    """A variation brings triggers of its own, and may meet another bug of an old release."""
    return [it for it in trials if "." not in it.label.id.partition(":")[0]] or trials


def _tally(results: Sequence[Result]) -> str:
    outcomes = Counter(map(_symptom, results))
    details = {_symptom(it): it.detail for it in results}
    told = (f"{count} {name} {details[name]}".strip() for name, count in outcomes.items())
    return "; ".join(told) or "no such case"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", metavar="WORD", help="part of a bug's name")
    parser.add_argument(
        "--python", action="append", default=[], help="a further interpreter, with other releases"
    )
    arguments = parser.parse_args()
    bugs = [it for it in read_bugs() if any(word in it.name for word in arguments.words or [""])]
    if not bugs:
        parser.error("no bug has such a name")
    outcomes: Counter[str] = Counter()
    with Releases([sys.executable, *arguments.python]) as releases:
        for bug in bugs:
            try:
                outcome, evidence = examine(bug, releases)
            except RunError as error:
                outcome, evidence = "not run", str(error)
            outcomes[outcome] += 1
            print(f"{outcome:<15}{bug.name} ({bug.release})\n{'':<15}{evidence}", flush=True)
    print(f"\n{len(bugs)} bugs: " + ", ".join(f"{n} {name}" for name, n in outcomes.items()))
    return 0 if outcomes[CAUGHT] and outcomes.keys() <= {CAUGHT, ABSENT} else 1


if __name__ == "__main__":
    sys.exit(main())
