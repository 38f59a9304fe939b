"""Rewriters are judged by what the reference makes of their models."""

from dataclasses import replace

import numpy as np
import pytest
from onnx import ModelProto, parser

from onnx_conformance.backends.catalog import find_backend
from onnx_conformance.backends.questions import Reply
from onnx_conformance.cases.preparing import prepare
from onnx_conformance.cases.selection import Selection
from onnx_conformance.errors import RunError
from onnx_conformance.judging.examiner import Examiner
from onnx_conformance.judging.judge import judge
from onnx_conformance.judging.rewriting import run_rewritten
from onnx_conformance.judging.trials import Label, Trial

HEADER = '<ir_version: 9, opset_import: ["": 18, "com.microsoft": 1, "local": 1]>'
SIGNATURE = "g (float[2] x) => (float[2] y)"
X = np.array([1, -2], np.float32)
DOUBLING = Trial(
    Label("id", "Add", 14, 18),
    parser.parse_model(f"{HEADER} {SIGNATURE} {{ y = Add(x, x) }}"),
    {"x": X},
    [2 * X],
)


def judged(text, trial=DOUBLING):
    model = parser.parse_model(HEADER + text) if text else ModelProto()
    reply = Reply("ok", [np.frombuffer(model.SerializeToString(), np.uint8)])
    return judge(trial, run_rewritten(trial, reply))


@pytest.mark.parametrize(
    ("text", "verdict", "detail"),
    [
        (SIGNATURE + "<float two = {2}> { y = Mul(x, two) }", "pass", ""),
        (
            SIGNATURE + '{ y = local.F(x) } <domain: "local", opset_import: ["": 18]>'
            "F(i) => (o) { o = Sum(i, i) }",
            "pass",
            "",
        ),
        (SIGNATURE + "{ y = Mul(x, x) }", "wrong", "y[0] is 1.0, expected 2.0"),
        (SIGNATURE + "{ y = Add(x, gone) }", "wrong", "fails the checker"),
        ("g (float[2] x) => (float[3] y) { y = Add(x, x) }", "wrong", "fails the checker"),
        ("g (float[2] x, float w) => (float[2] y) { y = Mul(x, w) }", "wrong", "a new input, w"),
        (SIGNATURE + "{ y = com.microsoft.BiasGelu(x, x) }", "not-run", "BiasGelu"),
        ("", "error", "no model"),
    ],
)
def test_verdicts(text, verdict, detail):
    result = judged(text)
    assert result.verdict == verdict
    assert detail in result.detail


def test_a_finding_shows_both_models():
    before, after = judged(SIGNATURE + "{ y = Mul(x, x) }").evidence["model"].split("Rewritten")
    assert "Add" in before and "Mul" in after


def test_a_fault_that_the_original_has_is_excused():
    text = "g (float[2] x) => (float[3] y) { y = Add(x, x) }"
    trial = replace(DOUBLING, model=parser.parse_model(HEADER + text))
    assert judged(text, trial).verdict == "pass"
    assert judged(SIGNATURE + "{ y = Add(x, gone) }", trial).verdict == "wrong"


def test_the_version_converter():
    def verdicts(query):
        cases = Selection.parse([query], profile="smoke").cases()
        trials = [prepare(case) for case in cases if case.kind == "valid"]
        return {process.examine(trial).result.verdict for trial in trials}

    with Examiner(find_backend("onnx-version-converter", ["opset=13"])) as process:
        assert verdicts("Squeeze/11") == {"pass"}
        assert verdicts("Squeeze/13") == {"not-run"}
        assert verdicts("Mish/18") == {"unsupported"}


def test_a_bad_target_opset():
    with pytest.raises(RunError, match="opset is newest, a number from 1"):
        Examiner(find_backend("onnx-version-converter", ["opset=999"])).start()
