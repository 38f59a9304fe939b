"""The unary operators and activations, against mpmath and values worked out from the text."""

import mpmath
import numpy as np
import pytest
from mpmath import mpf

from onnx_conformance.cases.preparing import prepare
from onnx_conformance.judging.compare import compare
from onnx_conformance.reference.bounds.answers import Either
from support.cases import unvaried
from support.nodes import answers, evaluate, floats, ints


def logistic(x):
    return 1 / (1 + mpmath.exp(-x))


def softplus(x):
    return mpmath.log1p(mpmath.exp(x))


def gelu(x, approximate="none"):
    if approximate == "none":
        return x * mpmath.erfc(-x / mpmath.sqrt(2)) / 2
    return x * (1 + mpmath.tanh(mpmath.sqrt(2 / mpmath.pi) * (x + mpf("0.044715") * x**3))) / 2


SAME_NAME = (
    "Acos Acosh Asin Asinh Atan Atanh Cos Cosh Erf Exp Expm1 Log Log1p Sin Sinh Sqrt Tan Tanh"
)
FORMULAS = {name: getattr(mpmath, name.lower()) for name in SAME_NAME.split()} | {
    "Celu": lambda x, alpha: max(0, x) + min(0, alpha * mpmath.expm1(x / alpha)),
    "Elu": lambda x, alpha: alpha * mpmath.expm1(x) if x < 0 else x,
    "Gelu": gelu,
    "Mish": lambda x: x * mpmath.tanh(softplus(x)),
    "Pow": mpmath.power,
    "Selu": lambda x, alpha, gamma: gamma * (x if x > 0 else alpha * mpmath.expm1(x)),
    "Sigmoid": logistic,
    "Softplus": softplus,
    "Softsign": lambda x: x / (1 + abs(x)),
    "Swish": lambda x, alpha: x * logistic(alpha * x),
}
# mpmath is slow where an exponential has an exponent of many digits.
REACHES_FAR = {"Acosh", "Asinh", "Atan", "Cos", "Log", "Log1p", "Sin", "Softsign", "Sqrt", "Tan"}
ELEMENTS_PER_CASE = 24


def precisely(number):
    """A float of any width, with all its digits."""
    numerator, denominator = np.longdouble(number).as_integer_ratio()
    return mpf(numerator) / denominator


def newest_cases(name, type_name):
    cases = [it for it in unvaried(name) if it.kind == "valid"]
    newest = max(case.op.version for case in cases)
    by_recipe = {
        case.template: case
        for case in cases
        if case.op.version == newest and set(case.types.values()) == {type_name}
    }
    return by_recipe.values()


def elements_of(case):
    """Some of a case's elements, as operands, the reference's exact value and its bound."""
    (answer,) = prepare(case).expected
    answer = answer.right[0] if isinstance(answer, Either) else answer
    operands = [operand.value for operand in case.graph().operands]
    columns = np.broadcast_arrays(*operands, answer.value, answer.exact, answer.bound)
    for *given, value, exact, bound in list(zip(*(it.flat for it in columns), strict=True))[
        :ELEMENTS_PER_CASE
    ]:
        if np.isfinite([*given, value]).all():
            yield given, exact, bound


@pytest.mark.parametrize("type_name", ["float16", "float32", "float64"])
@pytest.mark.parametrize("name", FORMULAS)
def test_the_reference_uses_under_an_eighth_of_its_bound(name, type_name):
    if type_name == "float64" and np.finfo(np.longdouble).nmant <= 52:
        pytest.skip("this platform has no type wider than float64")
    checked = 0
    with mpmath.workprec(200):
        for case in newest_cases(name, type_name):
            attributes = {
                key: precisely(np.float32(it)) if isinstance(it, float) else it
                for key, it in {**case.op.defaults, **case.template.attributes}.items()
            }
            for given, exact, bound in elements_of(case):
                if name in REACHES_FAR or abs(given[0]) < 1000:
                    true = FORMULAS[name](*map(precisely, given), **attributes)
                    assert abs(precisely(exact) - true) <= precisely(bound) / 8, (case.id, given)
                    checked += 1
    assert checked >= ELEMENTS_PER_CASE


def accepts(name, version, x, actual, **attributes):
    return compare(["y"], answers(name, version, x, **attributes), [actual]) is None


def test_round_takes_halves_to_even_and_keeps_a_negative_zero():
    assert evaluate("Round", 11, floats([0.5, 1.5, 2.5, -4.5, 0.49999997])).tolist() == [
        0,
        2,
        2,
        -4,
        0,
    ]
    assert not accepts("Round", 11, floats([-0.0]), floats([0.0]))
    assert accepts("Round", 11, floats([-0.25]), floats([0.0]))


def test_selu_has_other_defaults_in_version_1():
    one = floats([1])
    assert evaluate("Selu", 1, one) == np.float32(1.0507)
    assert not accepts("Selu", 1, one, evaluate("Selu", 6, one))


@pytest.mark.parametrize("name", ["Expm1", "Log1p"])
def test_losing_a_small_result_is_wrong_where_the_text_forbids_it(name):
    assert compare(["y"], answers(name, 29, floats([1e-8])), [floats([0])]).verdict == "wrong"


@pytest.mark.parametrize(("name", "limit"), [("Softsign", -1), ("Mish", 0), ("HardSwish", 0)])
def test_at_minus_infinity_both_the_formula_and_the_limit_are_right(name, limit):
    x = floats([-np.inf])
    assert accepts(name, 22, x, floats([np.nan]))
    assert accepts(name, 22, x, floats([limit]))
    assert not accepts(name, 22, x, floats([1]))


@pytest.mark.parametrize(("opset", "verdict"), [(22, "imprecise"), (29, "wrong")])
def test_softplus_may_overflow_only_while_its_function_body_does(opset, verdict):
    expected = answers("Softplus", opset, floats([100]))
    assert compare(["y"], expected, [floats([np.inf])]).verdict == verdict


def test_the_two_gelu_algorithms_are_told_apart():
    x = floats([-2.5, 2])
    assert not accepts("Gelu", 20, x, evaluate("Gelu", 20, x, approximate="tanh"))


def test_shrink_keeps_every_digit_of_an_integer():
    shrunk = evaluate("Shrink", 9, ints([2**53 + 2, -2, -1, 1]), lambd=1.5, bias=1.0)
    assert shrunk.tolist() == [2**53 + 1, -1, 0, 0]


def test_thresholds_are_not_included():
    assert evaluate("ThresholdedRelu", 10, floats([1, 1.5, np.nan])).tolist() == [0, 1.5, 0]
    assert evaluate("Shrink", 9, floats([-0.5, 0.5, 0.75])).tolist() == [0, 0, 0.75]
