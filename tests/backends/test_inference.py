"""The judging of inferred types and shapes."""

import pytest

from onnx_conformance.backends.catalog import find_backend
from onnx_conformance.backends.questions import Reply
from onnx_conformance.backends.wire import Inferred
from onnx_conformance.cases.preparing import prepare
from onnx_conformance.cases.selection import Selection
from onnx_conformance.judging.examiner import Examiner
from onnx_conformance.judging.inference import question_of_types
from onnx_conformance.judging.judge import judge

HEADS = "attention_heads:T=float32,dims=symbolic,encoding=raw,target=split"


def trial_of(query):
    return prepare(next(iter(Selection.parse([query]).cases())))


@pytest.fixture(scope="module")
def heads():
    """(B, S, 768) to [0, 0, 12, 64], fed with B = 2 and S = 3."""
    return trial_of(f"Reshape/14/{HEADS},operands=initializers")


@pytest.fixture(scope="module")
def onnx_inference():
    with Examiner(find_backend("onnx-shape-inference")) as process:
        yield process


@pytest.mark.parametrize(
    ("type_name", "shape", "verdict", "words"),
    [
        ("float32", ["B", "S", 12, 64], "pass", ""),
        ("float16", ["B", "S", 12, 64], "wrong", "inferred as float16, but is float32"),
        ("float32", ["B", "S", 768], "wrong", "but is [2, 3, 12, 64]"),
        ("float32", [0, 0, 12, 64], "wrong", "inferred as [0, 0, 12, 64]"),
        ("float32", ["S", "B", 12, 64], "wrong", "where S = 3, B = 2"),
        ("float32", ["new", "new", 12, 64], "wrong", "where new = 2"),
        ("float32", ["new0", "new1", 12, 64], "imprecise", "[B, S, 12, 64] can be known"),
        ("float32", ["B", "S", None, 64], "imprecise", "with [B, S, ?, 64]"),
        ("float32", None, "imprecise", "with no shape"),
        (None, ["B", "S", 12, 64], "imprecise", "with no type"),
    ],
)
def test_verdict(heads, type_name, shape, verdict, words):
    result = judge(heads, Reply("ok", inferred=[Inferred(type_name, shape)]))
    assert result.verdict == verdict
    assert words in result.detail


def test_a_missing_output_is_wrong(heads):
    assert judge(heads, Reply("ok", inferred=[])).aspect == "count"


def test_the_backend_is_not_shown_the_answer(heads):
    question = question_of_types(heads)
    model = type(heads.model).FromString(*question.chunks)
    assert not model.graph.output[0].type.tensor_type.HasField("shape")
    assert heads.model.graph.output[0].type.tensor_type.HasField("shape")
    assert question.header["inputs"] == [
        {"name": "data", "type": "float32", "shape": ["B", "S", 768]}
    ]


@pytest.mark.parametrize(
    ("query", "verdict"),
    [
        (f"Reshape/1/{HEADS}", "imprecise"),
        (f"Reshape/5/{HEADS},operands=initializers", "pass"),
        (f"Reshape/14/{HEADS},operands=nodes", "pass"),
        ("Identity/16/any_value:V=optional.seq.float32", "pass"),
        # These two are invalid. Only the first can be seen to be.
        ("Reshape/14/targets:T=float32,target=two_inferred,operands=initializers", "pass"),
        ("Reshape/14/targets:T=float32,target=two_inferred,operands=inputs", "not-run"),
    ],
)
def test_onnx(onnx_inference, query, verdict):
    trial = trial_of(query)
    assert onnx_inference.examine(trial).result.verdict == verdict


@pytest.mark.parametrize("description", [{"type": 1}, {"shape": "B"}, {"shape": [1.5]}])
def test_a_malformed_answer_is_refused(description):
    with pytest.raises(TypeError):
        Inferred.from_json(description)
