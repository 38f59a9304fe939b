"""`debug` names the faulty nodes, and no others."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from benchmarks.debugging.planted import Plant
from support.debugging import groups, model_of, undecided

slow = pytest.mark.slow
LAYERS = """g (float[batch, 8] x) => (float[batch, 8] y) {
    a = MatMul(x, w1) b = Add(a, bias) c = Tanh(b)
    d = MatMul(c, w2) e = Add(d, bias) f = Tanh(e)
    shared = MatMul(f, w1) h = Add(shared, bias) i = Mul(h, shared) y = Sign(i)
}"""
NESTED = """g (float[3] x) => (float[3] y) <int64 n = {5}, bool yes = {1}> {
    top = Tanh(x)
    looped = Loop(n, yes, top) <body = b (int64 i, bool go, float[3] s) => (bool on, float[3] t) {
        on = Identity(go)
        t = If(go) <
            then_branch = l () => (float[3] sum) { inner = Tanh(s) sum = Add(inner, x) },
            else_branch = r () => (float[3] never) { never = Neg(s) }>
    }>
    once = own.F<slope = 0.5>(looped)
    y = own.F<slope = 0.25>(once)
}
<domain: "own", opset_import: ["": 18]>
F <slope> (p) => (r) { q = LeakyRelu<alpha: float = @slope>(p) r = Sin(q) }"""


def layers(**options):
    model, random = model_of(LAYERS, **options), np.random.default_rng(0)
    for name, shape in {"w1": (8, 8), "w2": (8, 8), "bias": (8,)}.items():
        weights = random.normal(0, 0.4, shape).astype(np.float32)
        model.graph.initializer.append(numpy_helper.from_array(weights, name))
    return model


def spoiled(fault):
    return "--backend=adapter:support.spoiled_runtime:Spoiled", f"--option=fault={fault}"


def test_a_sound_backend(debug):
    record = debug(NESTED)
    assert record["format"] == 1 and record["wrong"] == []
    assert undecided(record) == {"never": "These inputs do not reach it."}
    assert record["counts"]["right"] == 12


def test_like_nodes_are_listed_under_one_cause_with_none_of_the_weights(debug):
    model = layers()
    record = debug(model, plant=Plant("scale", "MatMul"))
    assert groups(record) == [["a"], ["d"], ["shared"]]
    (cause,) = record["causes"]
    assert cause["title"] == "MatMul: gives wrong values" and not cause["has_own_data"]
    stored = b"".join(it.read_bytes() for it in (debug.out / "faults").rglob("*") if it.is_file())
    weights = np.concatenate([numpy_helper.to_array(it).ravel() for it in model.graph.initializer])
    assert b"MatMul" in stored and not any(it.tobytes() in stored for it in weights)


def test_a_fusion_whose_error_the_output_hides(debug):
    record = debug(layers(), *spoiled("fusion"), status=1)
    assert groups(record) == [["a", "b"], ["d", "e"]]  # `shared` has two readers, so is not fused
    assert record["drift"]["outputs"] == {"y": 0}
    assert [it["needs_optimizer"] for it in record["causes"]] == [True]


def test_a_crash(debug):
    record = debug(layers(), "--shrink-time=0.1", plant=Plant("crash", "Tanh", name="f"))
    assert groups(record) == [["f"]] and record["wrong"][0]["verdict"] == "crash"
    assert record["counts"]["right"] == 9


@slow
@pytest.mark.parametrize(
    ("plant", "faulty"),
    [
        (Plant("scale", "Add", name="e"), [["e"]]),
        (Plant("scale", "Tanh", after="Add"), [["b", "c"], ["e", "f"]]),
        (Plant("crash", "MatMul"), [["a"], ["d"], ["shared"]]),
        (Plant("crash", "Add", after="MatMul"), [["a", "b"], ["d", "e"]]),
    ],
)
def test_planted_faults(debug, plant, faulty):
    assert groups(debug(layers(), "--shrink-time=1", plant=plant)) == faulty


@slow
@pytest.mark.parametrize(
    ("plant", "faulty"),
    [
        (Plant("scale", "Tanh"), [["inner"], ["top"]]),
        (Plant("scale", "Add", after="Tanh"), [["inner", "sum"]]),
        (Plant("scale", "LeakyRelu"), [["q"], ["q"]]),
        (Plant("scale", "Sin", after="LeakyRelu"), [["q", "r"], ["q", "r"]]),
        (Plant("scale", "If"), [["t"]]),
        (Plant("scale", "Loop"), [["looped"]]),
        (Plant("crash", "Add"), [["sum"]]),
        (Plant("crash", "Neg"), [["never"]]),
        (Plant("crash", "Sin"), [["r"], ["r"]]),
        (Plant("crash", "Loop"), [["looped"]]),
    ],
)
def test_subgraphs_and_functions(debug, plant, faulty):
    assert groups(debug(NESTED, "--shrink-time=1", plant=plant)) == faulty


@slow
def test_a_node_is_judged_where_it_stands(debug):
    assert groups(debug(NESTED, *spoiled("not_in_subgraphs"), status=1)) == [["top"]]


@slow
@pytest.mark.parametrize(
    ("fault", "nodes", "faulty"),
    [
        ("fusion_that_ignores_outputs", "a = Tanh(x) b = Neg(a) c = Tanh(b) y = Abs(c)", "ab"),
        ("fusion_that_ignores_readers", "a = Tanh(x) b = Neg(a) y = Mul(a, b)", "ab"),
        ("siblings", "a = Exp(x) b = Sin(a) c = Cos(a) d = Sin(c) y = Add(b, d)", "bc"),
        ("shape", "a = Transpose(x) b = MatMul(x, a) y = MatMul(b, x)", "a"),
    ],
)
def test_other_kinds_of_fault(debug, fault, nodes, faulty):
    model = f"g (float[2, 3] x) => (float[2, 3] y) {{ {nodes} }}"
    assert groups(debug(model, *spoiled(fault), status=1)) == [list(faulty)]


@slow
def test_a_group_that_is_too_long_to_lie_near_one_node(debug):
    chain = " ".join(f"n{it + 1} = Neg(n{it})" for it in range(15))
    model = f"g (float[4] x) => (float[4] y) {{ n0 = Exp(x) {chain} y = Tanh(n15) }}"
    record = debug(model, *spoiled("long_fusion"), "--shrink-time=1", status=1)
    assert groups(record) == [[f"n{it + 1}" for it in range(15)]]


@slow
def test_a_fusion_through_which_the_reference_carries_no_bound(debug):
    model = "g (float[9] x) => (float[9] y) { a = Exp(x) b = Cos(a) y = Atan(b) }"
    assert groups(debug(model, plant=Plant("scale", "Cos", after="Exp"))) == [["a", "b"]]


def test_a_node_that_fails_only_once_it_is_cut_out_is_not_blamed(debug):
    model = "g (float[3] x) => (float[3] y) { a = Exp(x) b = Tanh(a) y = Neg(b) }"
    record = debug(model, *spoiled("only_when_cut_out"))
    assert list(undecided(record)) == ["b"] and "not like this" in undecided(record)["b"]


def test_what_cannot_be_judged_is_undecided(debug):
    record = debug(
        """g (float[3] x, float16[2, 2048] p, float16[2048, 2] q)
        => (float[3] y, float16[2, 2] long)
        { vendors = com.microsoft.Gelu(x) y = Tanh(vendors) long = MatMul(p, q) }"""
    )
    assert "com.microsoft" in undecided(record)["vendors"]
    assert undecided(record)["long"] == "Its error bound is as large as its answer."
    assert record["counts"]["right"] == 1


@slow
def test_a_model_that_does_not_load(debug):
    model = "g (float[3] x) => (float[3] y) { a = Exp(x) b = own.Unknown(a) y = Neg(b) }"
    assert groups(debug(model, status=1)) == [["b"]]
    model = model_of("g (float[3] x) => (float[3] y) { a = Exp(x) y = Neg(a) }", ir=99)
    record = debug(model, status=1)
    assert groups(record) == [[]] and "IR version 99" in record["causes"][0]["title"]


def test_drift_blames_nobody_and_is_traced(debug):
    model = """g (float[64] x) => (float[64] y) <float big = {30000}> {
        a = Tanh(x) magnified = Mul(a, big) waves = Sin(magnified) y = Neg(waves) }"""
    record = debug(model)
    assert "Every node is right, and yet the outputs drift" in debug.printed
    assert [it["name"] for it in record["drift"]["steepest"]] == ["waves"]
    assert 'class="steep"' in (debug.out / "index.html").read_text()


@slow
def test_unnamed_nodes_odd_names_and_external_data(debug):
    model = layers(named=False)
    model.graph.node[2].name = "<script>\x1b[2J é"
    (debug.folder / "data").mkdir()
    path = debug.folder / "external.onnx"
    onnx.save(model, path, save_as_external_data=True, location="data/w", size_threshold=0)
    assert debug(path)["whole"]["status"] == "ok"
    record = debug(path, plant=Plant("scale", "Tanh"))
    assert groups(record) == [["(gives f)"], ["<script>\x1b[2J é"]]
    page = (debug.out / "index.html").read_text()
    assert "<script>" not in page and "\x1b" not in page + debug.printed


@slow
def test_weights_past_the_limit_on_memory_are_run_in_sections(debug):
    chain = " ".join(f"n{it + 1} = MatMul(n{it}, w{it})" for it in range(24))
    model = model_of(f"g (float[1, 1024] n0) => (float[1, 1024] y) {{ {chain} y = Tanh(n24) }}")
    weights = np.random.default_rng(0).normal(0, 1 / 32, (1024, 1024)).astype(np.float32)
    model.graph.initializer.extend(numpy_helper.from_array(weights, f"w{it}") for it in range(24))
    record = debug(model, "--memory=400", plant=Plant("scale", "MatMul", name="n20"))
    assert groups(record) == [["n20"]] and "--memory 480" in record["notes"][0]


@slow
def test_a_value_that_is_wrong_only_as_an_output_is_not_blamed(debug):
    assert debug(layers(), *spoiled("inner_outputs"))["counts"]["right"] == 10


@slow
def test_a_fault_that_needs_external_data(debug):
    path = debug.folder / "external.onnx"
    onnx.save(layers(), path, save_as_external_data=True, location="w", size_threshold=0)
    record = debug(path, *spoiled("external_bias"), status=1)
    assert groups(record) == [["b"], ["e"], ["h"]]
    assert "external" in record["causes"][0]["title"]


@slow
def test_a_failure_that_needs_nodes_far_apart(debug):
    chain = " ".join(f"n{it + 1} = Neg(n{it})" for it in range(30))
    model = f"g (float[4] x) => (float[4] y) {{ n0 = Exp(x) {chain} y = Tanh(n30) }}"
    assert groups(debug(model, *spoiled("far_apart"), status=1)) == [["n0", "y"]]
