"""A fault is reported for the nodes that have what it needs, and for no others."""

import numpy as np
import pytest
from onnx import helper, parser

from onnx_conformance.cases.preparing import label_of
from onnx_conformance.check.matching import Matcher
from onnx_conformance.check.relevance import assess
from onnx_conformance.graphs.reading import nodes_of
from onnx_conformance.results.result import Result

MATCHER = Matcher()


def assessed(graph, fault, verdict="wrong"):
    """What `check` makes of the last node, on a backend that fails where `fault` holds."""
    model = parser.parse_model(f'<ir_version: 9, opset_import: ["": 18]> {graph}')
    match = MATCHER.match(nodes_of(model)[-1])
    results = {}
    for case in (*(it.case for it in match.candidates), *match.controls):
        graph = case.graph()
        attributes = {it.name: helper.get_attribute_value(it) for it in graph.nodes[-1].attribute}
        fails = fault(case, [it.value for it in graph.operands], attributes)
        results[case.id] = Result(
            **vars(label_of(case)),
            verdict=verdict if fails else "pass",
            detail="it failed" if fails else "",
            aspect="value" if fails and verdict == "wrong" else "",
        )
    return assess(match, results)


def conv(attributes="", rank=4, bias=""):
    x, w = ", ".join("1299"[:rank]), ", ".join("2233"[:rank])
    inputs = f"float[{x}] x, float[{w}] w, float[2] b"
    return f"g ({inputs}) => (y) {{ y = Conv{attributes}(x, w{bias}) }}"


def reshape(shape, dims="2, 3"):
    constant = f"<int64[2] s = {{{shape}}}>"
    return f"g (float[{dims}] x) => (y) {constant} {{ y = Reshape(x, s) }}"


def unary(node, declared="float[2, 3]"):
    return f"g ({declared} x) => (y) {{ y = {node}(x) }}"


FAULTS = {
    "type": (
        lambda case, inputs, attributes: inputs[0].dtype == np.float16,
        unary("Relu", "float16[2]"),
        unary("Relu"),
    ),
    "flag": (
        lambda case, inputs, attributes: attributes.get("select_last_index") == 1,
        unary("ArgMax<select_last_index = 1>"),
        unary("ArgMax"),
    ),
    "negative axis": (
        lambda case, inputs, attributes: attributes.get("axis", 1) < 0,
        unary("Flatten<axis = -1>"),
        unary("Flatten<axis = 1>"),
    ),
    "list": (
        lambda case, inputs, attributes: max(attributes.get("dilations", [1])) > 1,
        conv("<dilations = [4, 4]>"),
        conv("<dilations = [1, 1]>"),
    ),
    "optional input": (lambda case, inputs, attributes: len(inputs) == 3, conv(bias=", b"), conv()),
    "rank": (lambda case, inputs, attributes: inputs[0].ndim == 3, conv(rank=3), conv()),
    "constant's value": (
        lambda case, inputs, attributes: 0 in inputs[1],
        reshape("0, 3"),
        reshape("3, 2"),
    ),
    "computed parameter": (
        lambda case, inputs, attributes: case.form.operands == "inputs",
        "g (float[2, 3] x, int64[2] s) => (y) { y = Reshape(x, s) }",
        reshape("3, 2"),
    ),
    "broadcasting": (
        lambda case, inputs, attributes: inputs[1].size < np.broadcast(*inputs).size,
        "g (float[2, 3] a, float[2, 1] b) => (y) { y = Add(a, b) }",
        "g (float[2, 3] a, float[2, 3] b) => (y) { y = Add(a, b) }",
    ),
    "open dimension": (
        lambda case, inputs, attributes: case.form.dims != "static",
        unary("Relu", "float[N, 3]"),
        unary("Relu"),
    ),
}


@pytest.mark.parametrize("verdict", ["wrong", "unsupported"])
@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_reported_only_where_it_applies(name, verdict):
    fault, affected, spared = FAULTS[name]
    assert assessed(affected, fault, verdict).level == "fails"
    assert assessed(spared, fault, verdict).level == "passes"


def test_a_fault_in_special_values_depends_on_the_data():
    found = assessed(unary("Sin"), lambda case, inputs, _: np.isnan(inputs[0]).any())
    assert found.level == "may-fail"
    assert "depending on the data: seen with NaN or infinity in input" in found.problems[0].claim


def test_an_empty_tensor_matters_only_if_a_dimension_is_open():
    def fault(case, inputs, attributes):
        return inputs[0].size == 0

    assert assessed(unary("Relu"), fault, "crash").level == "passes"
    found = assessed(unary("Relu", "float[N, 3]"), fault, "crash")
    assert found.level == "may-fail"
    assert "an empty X" in found.problems[0].claim


def test_a_parameter_that_a_backend_may_fold():
    graph = "g (float[6] x, float[2, 3] t) => (y) { s = Shape(t) y = Reshape(x, s) }"
    found = assessed(graph, FAULTS["computed parameter"][0], "unsupported")
    assert found.level == "may-fail"
    assert all("shape not folded to a constant" in it.claim for it in found.problems)


@pytest.mark.parametrize(("verdict", "level"), [("not-run", "untested"), ("imprecise",) * 2])
def test_only_right_answers_pass(verdict, level):
    assert assessed(unary("Relu"), lambda *_: True, verdict).level == level


def test_refusing_every_model_without_inputs_is_not_the_nodes_fault():
    graph = "g () => (y) <int64[1] s = {2}> { y = ConstantOfShape(s) }"
    assert assessed(graph, lambda *_: True, "error").level == "untested"
    assert (
        assessed(graph, lambda case, *_: case.op.name == "ConstantOfShape", "error").level
        == "fails"
    )


def test_a_rank_that_is_not_known():
    def fault(case, inputs, attributes):
        return inputs[0].ndim == inputs[1].ndim == 1

    graph = "g (float[N] x, int64[{}] s) => (y) {{ r = Reshape(x, s) y = MatMul(r, r) }}"
    assert assessed(graph.format(3), fault, "error").level == "passes"
    (problem,) = assessed(graph.format("R"), fault, "error").problems
    assert "if the rank of A is 1 and the rank of B is 1" in problem.claim
