"""The reference's word on graphs that no recipe has marked. Nothing here uses a generator."""

import subprocess
import sys

import numpy as np
import pytest
from onnx import parser

from onnx_conformance.backends.catalog import find_backend
from onnx_conformance.graphs.forms import Form
from onnx_conformance.graphs.graph import Graph
from onnx_conformance.judging.examiner import Examiner
from onnx_conformance.judging.trials import Trial
from onnx_conformance.reference.engine.ruling import ruling_on
from support.commands import environment
from support.nodes import floats, ints, ruling

HEADER = '<ir_version: 10, opset_import: ["": 18, "local": 1, "vendor": 1]>'
IN_LOCAL = '<domain: "local", opset_import: ["": 18, "local": 1]>'
FIVE_NODES = f"""
    {HEADER}
    g (float[2,3] x, bool flag) => (float[2,4] y)
    <float[3,4] w = {{0.3, -1.1, 0.7, 2, 0.9, 0.2, -0.4, 1.3, -0.6, 0.8, 1.7, -0.1}}> {{
        product = MatMul(x, w)
        gated = local.Gate <slope = 0.25> (product)
        chosen = If(flag) <
            then_branch = t () => (float[2,4] curved) {{ curved = Tanh(gated) }},
            else_branch = e () => (float[2,4] negated) {{ negated = Neg(gated) }}>
        residual = Add(chosen, product)
        y = Softmax(residual)
    }}
    {IN_LOCAL} Gate <slope> (v) => (gated) {{
        leaked = local.Leak <alpha: float = @slope> (v)
        opening = Sigmoid(v)
        gated = Mul(leaked, opening)
    }}
    {IN_LOCAL} Leak <alpha: float = 0.5> (v) => (w) {{ w = LeakyRelu <alpha: float = @alpha> (v) }}
"""
X = floats([[0.5, -1.25, 2], [-0.75, 0.1, 1.5]])


@pytest.mark.parametrize("flag", [True, False])
def test_a_hand_written_model_is_judged_on_a_backend(flag):
    trial = Trial.of_model("mine", parser.parse_model(FIVE_NODES), {"x": X, "flag": np.array(flag)})
    rewritten = Trial.of_graph(trial.label, trial.graph, Form(18, operands="nodes"))
    # What a backend does that drops the attribute on the way into the inner function.
    faulty = parser.parse_model(FIVE_NODES.replace("<alpha: float = @slope>", ""))
    struck = Trial(trial.label, faulty, trial.inputs, trial.expected)
    with Examiner(find_backend("onnxruntime")) as examiner:
        verdicts = [examiner.examine(it).result.verdict for it in (trial, rewritten, struck)]
    assert (trial.label.kind, verdicts) == ("valid", ["pass", "pass", "wrong"])


def test_judging_it_imports_no_generator():
    script = f"""
import runpy, sys
runpy.run_path({__file__!r})["test_a_hand_written_model_is_judged_on_a_backend"](True)
assert "onnx_conformance.judging.examiner" in sys.modules
assert not [name for name in sys.modules if name.startswith("onnx_conformance.generators")]
"""
    subprocess.run([sys.executable, "-c", script], env=environment(), check=True)


def ruling_of(nodes, functions="", output="y"):
    model = parser.parse_model(f"{HEADER} g (float[2,3] x) => ({output}) {{ {nodes} }} {functions}")
    return ruling_on(Graph.of_model(model, {"x": X}))


TRUE = "yes = Constant <value = bool {1}> ()"
EMPTY_BRANCH = "t () => (a) { a = Identity(x) }"


@pytest.mark.parametrize(
    ("nodes", "kind", "words"),
    [
        ("i = Cast<to = 7>(x) y = Add(x, i)", "invalid", "B is int64, but T is float32"),
        ("y = Not(x)", "invalid", "X cannot be float32"),
        ("y = Relu(x, x)", "invalid", "cannot have 2 inputs"),
        ('y = Add(x, "")', "invalid", "needs the input B"),
        ("y = Relu<alpha = 1.0>(x)", "invalid", "no attribute alpha"),
        ("y = Softmax<axis = 1.0>(x)", "invalid", "type INT"),
        ("y = Relu(z)", "invalid", "'z' is read before"),
        ("y = Relu(x) y = Neg(x)", "invalid", "given a value twice"),
        ("y = Gelu(x)", "invalid", "opset 18 has no operator Gelu"),
        ("y = other.Op(x)", "invalid", "imports no opset"),
        ("unused = Not(x) y = Relu(x)", "invalid", "X cannot be"),
        (
            f"{TRUE} y = If(yes) <then_branch = {EMPTY_BRANCH},"
            " else_branch = e () => (b) { b = Not(x) }>",
            "invalid",
            "X cannot be",
        ),
        ("y = vendor.Op(x)", "unspecified", "does not define vendor.Op"),
        ("y = ReduceSum<keepdims = 2>(x)", "unspecified", "only for 0 and 1"),
        (
            "n = Constant <value_ints = [1000000, 1000000]> () y = ConstantOfShape(n)",
            "unspecified",
            "The reference stops at tensors",
        ),
        (
            f'{TRUE} y = Loop("", yes, x) <body = b (i, go, v) => (go, v) {{ }}>',
            "unspecified",
            "The reference stops after",
        ),
        (
            "n = Constant <value_int = 2> ()"
            ' y = Loop(n, "", x) <body = b (i, go, v) => (go, w) { w = Exp(v) }>',
            "unspecified",
            "from one iteration to the next",
        ),
        # What follows a gap is a guess, and so cannot show that the graph is invalid.
        (
            "i = Cast<to = 7>(x) z = Sub(i, i) q = Div(i, z) n = Constant <value_int = 9> ()"
            " j = Add(q, n) y = Gather(x, j)",
            "unspecified",
            "division by zero",
        ),
    ],
)
def test_what_is_not_valid_has_its_reason(nodes, kind, words):
    found = ruling_of(nodes)
    assert (found.kind, found.answers) == (kind, None)
    assert words in found.reason


def test_declarations_are_held_to_the_values():
    assert ruling_of("y = Relu(x)", output="float[2,N] y").kind == "valid"
    assert ruling_of("y = Relu(x)", output="double[2,3] y").kind == "invalid"
    assert ruling_of("y = Relu(x)", output="float[3,2] y").kind == "unspecified"


@pytest.mark.parametrize(("node", "kind"), [("SequenceConstruct", "seq"), ("Optional", "optional")])
def test_a_declared_shape_holds_inside_a_sequence_or_an_optional(node, kind):
    assert ruling_of(f"y = {node}(x)", output=f"{kind}(float[2,N]) y").kind == "valid"
    assert ruling_of(f"y = {node}(x)", output=f"{kind}(float[3,2]) y").kind == "unspecified"


def test_a_function_takes_defaults_and_omitted_inputs():
    function = f"""{IN_LOCAL} F <to: int = 7> (v, low, high) => (w, unused) {{
        unused = Clip(v, low, high)  w = Cast <to: int = @to> (unused) }}"""
    found = ruling_of('one = Constant <value_float = 1.0> () y = local.F(x, "", one)', function)
    assert found.results[0].dtype == np.int64
    assert found.results[0].tolist() == [[0, -1, 1], [0, 0, 1]]


@pytest.mark.parametrize(
    ("functions", "words"),
    [
        (f"{IN_LOCAL} F (v) => (w) {{ w = local.F(v) }}", "calls itself"),
        (f"{IN_LOCAL} F (v) => (w) {{ w = Add(v, x) }}", "'x' is read before"),
        (f"{IN_LOCAL.replace('18', '11')} F (v) => (w) {{ w = Relu(v) }}", "Relu's version"),
    ],
)
def test_a_malformed_function(functions, words):
    found = ruling_of("y = local.F(x)", functions)
    assert found.kind == "invalid" and words in found.reason


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_nan_goes_through_a_sum_to_a_scalar(dtype):
    (result,) = ruling("Einsum", 12, np.array([1, np.nan], dtype), equation="i->").results
    assert result.shape == () and np.isnan(result)


def test_one_operator_on_other_values():
    assert ruling("Add", 14, ints([2**62]), ints([2**62 - 1])).kind == "valid"
    assert "overflow" in ruling("Add", 14, ints([2**62]), ints([2**62])).reason
    assert "overflow" in ruling("ReduceL2", 18, floats([1e30, 1])).reason


def test_a_pattern_is_read_by_re2():
    texts = np.array(["\u03b1\u03b2", "ab"], object)
    (matches,) = ruling("RegexFullMatch", 20, texts, pattern=r"\p{Greek}+").results
    assert matches.tolist() == [True, False]
    assert ruling("RegexFullMatch", 20, texts, pattern="a{1001}").kind == "invalid"
