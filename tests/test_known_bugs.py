"""The reference gives the right answer to each public bug report in benchmarks/known_bugs.toml."""

from dataclasses import replace

import onnx
import pytest

from benchmarks.known_bugs import Control, examine, read_bugs
from onnx_conformance.cases.selection import Selection
from onnx_conformance.ir.values import to_plain
from onnx_conformance.judging.compare import compare
from onnx_conformance.reference.bounds.answers import value_of
from onnx_conformance.reference.engine.interpreter import run_model
from onnx_conformance.results.result import Result

BUGS = {bug.name: bug for bug in read_bugs()}
each_bug = pytest.mark.parametrize("bug", BUGS.values(), ids=BUGS)


@each_bug
def test_the_reference_gives_the_right_answer(bug):
    trial = bug.reported_trial()
    onnx.checker.check_model(trial.model)
    answers = run_model(trial.model, trial.inputs)
    names = list(bug.outputs)
    stored = [to_plain(value_of(it)) for it in trial.expected]
    assert compare(names, trial.expected, [to_plain(value_of(it)) for it in answers]) is None
    assert compare(names, answers, stored) is None


@each_bug
def test_the_standard_profile_holds_the_trigger_and_the_control(bug):
    for query in filter(None, [bug.cases, bug.control.cases]):
        assert any(case.kind == "valid" for case in Selection.parse([query]).cases()), query


class ReleaseThatLacks:
    """Refuses the cases whose ids hold one of some words, with the message that goes with it."""

    def __init__(self, messages):
        self.messages = messages

    def run(self, backend, release, trials, options=()):
        return [self.result(trial.label) for trial in trials]

    def result(self, label):
        detail = next((text for word, text in self.messages.items() if word in label.id), "")
        return Result(**vars(label), verdict="unsupported" if detail else "pass", detail=detail)


@pytest.mark.parametrize(
    ("messages", "outcome"),
    [
        ({"double": "no kernel", "float64": "no kernel"}, "caught"),
        ({"double": "no kernel"}, "missed"),
        ({"double": "no kernel", "float64": "another cause"}, "missed"),
        ({"Cos": "no kernel"}, "control fails"),
        ({"double": "another cause", "float64": "no kernel"}, "other symptom"),
        ({"float64": "no kernel"}, "not reproduced"),
    ],
)
def test_a_bug_is_caught_only_by_its_own_symptom(messages, outcome):
    control = Control("Cos/7/typical:T=float32")
    bug = replace(BUGS["onnxruntime-Cos-double"], message="no kernel", control=control)
    assert examine(bug, ReleaseThatLacks(messages))[0] == outcome
