"""Bounds that are carried through a graph admit each legal rewrite, and no other."""

import numpy as np
import pytest
from onnx import parser

from onnx_conformance.cases.selection import Selection
from onnx_conformance.judging.compare import compare
from onnx_conformance.reference.engine.ruling import ruling_on
from support.nodes import floats, graph_of


def ruling(nodes, inputs):
    parsed = parser.parse_graph(f"g () => () {{ {nodes} }}")
    return ruling_on(graph_of(parsed.node, inputs, ["y"], {"": 18}))


def verdict(nodes, inputs, actual):
    mismatch = compare(["y"], ruling(nodes, inputs).answers, [actual])
    return mismatch.verdict if mismatch else "pass"


def normal(seed, *shape, dtype=np.float32):
    return np.random.default_rng(seed).normal(size=shape).astype(dtype)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_batch_normalization_may_be_folded_into_weights(dtype):
    x, w = normal(0, 500, 3, dtype=dtype), normal(1, 3, 8, dtype=dtype)
    scale, bias, mean, variance = normal(2, 4, 8, dtype=dtype)
    inputs = {"x": x, "w": w, "s": scale, "b": bias, "m": mean, "v": np.abs(variance)}
    nodes = "t = MatMul(x, w) y = BatchNormalization<epsilon = 0.5>(t, s, b, m, v)"

    def folded(epsilon):
        factor = scale / np.sqrt(inputs["v"] + dtype(epsilon))
        return x @ (w * factor) + (bias - mean * factor)

    assert verdict(nodes, inputs, folded(0.5)) == "pass"
    assert verdict(nodes, inputs, folded(1e-5)) == "wrong"


def test_a_sum_may_be_reassociated_where_it_cancels():
    x, a, b = floats([1000.1]), floats([-1000.2]), floats([0.013])
    inputs, nodes = {"x": x, "a": a, "b": b}, "t = Add(x, a) y = Add(t, b)"
    assert x + (a + b) != (x + a) + b
    assert verdict(nodes, inputs, x + (a + b)) == "pass"
    assert verdict(nodes, inputs, x + a) == "wrong"


def test_errors_of_two_inputs_do_not_cancel():
    a, b = normal(3, 2, 1000, dtype=np.float16)
    inputs = {"a": a, "b": b, "c": b * np.float16(1.001)}
    nodes = "p = Mul(a, b) q = Mul(a, c) y = Sub(p, q)"
    fused = (a.astype(float) * b - a * inputs["c"]).astype(np.float16)
    assert verdict(nodes, inputs, fused) == "pass"
    assert verdict(nodes, inputs, a * b - a * inputs["c"]) == "pass"


@pytest.mark.parametrize(
    ("actual", "expected"),
    [([0, 2], "pass"), ([1, 2], "pass"), ([2, 2], "wrong"), ([0, 3], "wrong")],
)
def test_rounding_may_go_either_way_only_beside_a_tie(actual, expected):
    inputs = {"x": floats([5, 23]), "c": floats(0.1), "s": floats(1)}
    nodes = "t = Mul(x, c) y = QuantizeLinear(t, s)"
    assert verdict(nodes, inputs, np.array(actual, np.uint8)) == expected


def test_equality_is_open_only_within_the_radius():
    inputs = {"x": floats([3, 4]), "c": floats(0.1), "d": floats(0.3)}
    nodes = "t = Mul(x, c) y = Equal(t, d)"
    assert verdict(nodes, inputs, np.array([True, False])) == "pass"
    assert verdict(nodes, inputs, np.array([False, False])) == "pass"
    assert verdict(nodes, inputs, np.array([True, True])) == "wrong"


def test_a_cast_must_not_be_dropped():
    x = floats([0.25, 2.7])
    rounded = x.astype(np.float16).astype(np.float32)
    through_half = "t = Cast<to = 10>(x) y = Cast<to = 1>(t)"
    assert verdict(through_half, {"x": x}, rounded) == "pass"
    assert verdict(through_half, {"x": x}, x) == "imprecise"
    assert verdict("t = Cast<to = 6>(x) y = Cast<to = 9>(t)", {"x": x}, x != 0) == "wrong"


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ("t = Exp(x) y = Hardmax(t)", "no error bound for Hardmax"),
        ("t = Div(x, c) i = Cast<to = 7>(t) y = Gather(x, i)", "no error bound for Gather"),
        ("t = Mul(x, c) u = Mul(x, c) v = Sub(t, u) y = Log(v)", "whether the result of Log"),
        ("t = RandomUniformLike(x) y = Neg(t)", "no error bound for Neg"),
    ],
)
def test_where_no_bound_can_be_carried_nothing_is_scored(nodes, words):
    found = ruling(nodes, {"x": floats([1.1, 1.1]), "c": floats(1.1)})
    assert found.kind == "unspecified" and words in found.reason


def test_a_divisor_that_may_be_zero_allows_any_quotient():
    inputs = {"x": floats([0.1, 5]), "c": floats(3), "d": floats([0.3000001, 1])}
    nodes = "t = Mul(x, c) u = Sub(t, d) y = Reciprocal(u)"
    assert verdict(nodes, inputs, floats([1e30, 1 / 14])) == "pass"
    assert verdict(nodes, inputs, floats([1e30, 1 / 13])) == "wrong"


def test_pad_into_average_pool_counts_the_zeros():
    query = "PadIntoPool/13:pool=average,padding=end,T=float32"
    graph = next(Selection.parse([query]).cases()).graph()
    (answer,) = ruling_on(graph).answers
    assert np.array_equal(answer.value[..., -1, -1], graph.values["x"][..., -1, -1] / 4)


@pytest.mark.parametrize(("x", "kind"), [(1, "valid"), (0, "unspecified"), (np.nan, "unspecified")])
def test_the_bits_of_a_computed_nan_or_zero_are_open(x, kind):
    parsed = parser.parse_graph("g () => () { t = Neg(x) y = BitCast<to = 6>(t) }")
    assert ruling_on(graph_of(parsed.node, {"x": floats([x])}, ["y"], {"": 26})).kind == kind


@pytest.mark.parametrize(
    ("nodes", "wrapped"),
    [
        ("y = SequenceConstruct(t)", lambda it: [it]),
        ("s = SequenceConstruct(t) y = SequenceInsert(s, t)", lambda it: [it, it]),
        ("y = Optional(t)", lambda it: it),
    ],
)
def test_a_zero_that_a_node_has_made_keeps_either_sign_in_a_container(nodes, wrapped):
    nodes, inputs = f"t = Relu(x) {nodes}", {"x": floats([-1, 2])}
    assert verdict(nodes, inputs, wrapped(floats([0.0, 2]))) == "pass"
    assert verdict(nodes, inputs, wrapped(floats([-0.0, 2]))) == "pass"
    assert verdict(nodes, inputs, wrapped(floats([1e-30, 2]))) == "wrong"
