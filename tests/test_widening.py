from dataclasses import replace

import numpy as np
import pytest

from onnx_conformance.cases.preparing import prepare
from onnx_conformance.cases.selection import Selection
from onnx_conformance.errors import UsageError
from onnx_conformance.generators.recipes.registry import all_histories
from onnx_conformance.ir.values import Opt, Seq
from onnx_conformance.judging.compare import compare
from onnx_conformance.judging.widening import Widening
from onnx_conformance.reference.bounds.answers import Either, value_of


def parse(texts):
    return Widening.parse(texts, all_histories())


def trial_of(query):
    return prepare(next(iter(Selection.parse([query]).cases())))


def passes(trial, texts, ulps_off):
    widened = parse(texts).apply(trial)
    right = value_of(trial.expected[0])
    actual = (right.view(f"u{right.itemsize}") + ulps_off).view(right.dtype)
    return compare(["y"], widened.expected, [actual]) is None


def test_a_rule_widens_only_its_operator_and_type():
    add = trial_of("Add/14/broadcast:T=float32")
    assert not passes(add, [], 3)
    assert passes(add, ["Add:float32=4"], 3)
    assert passes(add, ["*:float32=4"], 3)
    assert passes(add, ["*=4"], 3)
    assert not passes(add, ["Add:float32=4"], 9)
    assert not passes(add, ["Add:float16=4", "Mul=4"], 3)


def test_the_narrowest_rule_counts():
    add = trial_of("Add/14/broadcast:T=float32")
    assert not passes(add, ["Add:float32=1", "Add=8", "*=8"], 3)
    assert not passes(add, ["Add=1", "*:float32=8"], 3)


@pytest.mark.parametrize(
    "query", ["Add/14/broadcast:T=int32", "Abs/13/typical:T=float32", "Max/13:T=float32"]
)
def test_exact_results_stay_exact(query):
    assert not passes(trial_of(query), ["*=1000"], 1)


def test_bounds_inside_other_answers_are_widened():
    trial = trial_of("Exp/13/typical:T=float32")
    (bounded,) = trial.expected
    nested = Opt("seq.float32", Seq("float32", (Either([bounded]),)))
    (widened,) = parse(["Exp=2"]).apply(replace(trial, expected=[nested])).expected
    assert np.array_equal(widened.item.items[0].right[0].bound, 2 * bounded.bound)


def test_a_case_without_an_answer_is_left_alone():
    trial = trial_of("Add/14/broadcast:shapes=mismatched")
    assert parse(["*=2"]).apply(trial).expected is None


def test_texts_are_normalised_and_read_back():
    widening = parse(["matmul = 8.0", "exp:FLOAT16=1.5", "*:float32=2", "MatMul:*=8"])
    assert widening.texts == ["*:float32=2", "Exp:float16=1.5", "MatMul=8"]
    assert parse(widening.texts) == widening


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["Exp"], "OPERATOR=FACTOR"),
        (["=2"], "OPERATOR=FACTOR"),
        (["MatMull=2"], "Did you mean MatMul"),
        (["Exp:flaot16=2"], "Did you mean float16"),
        (["Add:int32=2"], "only float results"),
        (["Exp=0.5"], "at least 1"),
        (["Exp=inf"], "finite"),
        (["Exp=nan"], "finite"),
        (["Exp=much"], "number"),
        (["Exp=2", "exp=3"], "Exp is widened twice"),
    ],
)
def test_a_bad_text_is_refused_with_its_cause(texts, message):
    with pytest.raises(UsageError, match=message):
        parse(texts)
