import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onnx_conformance.cases.preparing import prepare
from onnx_conformance.cases.selection import Selection
from onnx_conformance.ir.values import Map, Opt, Seq
from onnx_conformance.judging.compare import compare
from onnx_conformance.reference.bounds.answers import Bounded, Either, Judged
from onnx_conformance.reference.bounds.numerics import round_to, ulp, widen, within_sum, within_ulps
from support.nodes import answers, floats, ints

FLOAT32 = np.dtype(np.float32)
quick = settings(max_examples=60, derandomize=True, database=None, deadline=None)


def verdict(expected, actual):
    mismatch = compare(["y"], [expected], [actual])
    return "pass" if mismatch is None else mismatch.verdict


def bounded(numbers, ulps=1, **options):
    with np.errstate(all="ignore"):
        return within_ulps(np.array(numbers, np.float64), FLOAT32, ulps, **options)


def stepped(array, steps):
    return (array.view(f"i{array.itemsize}") + steps).view(array.dtype)


@pytest.mark.parametrize(("expected", "actual"), [(10000, 10009), (2**53, 2**53 + 1)])
def test_integers_are_exact(expected, actual):
    assert verdict(ints([expected]), ints([actual])) == "wrong"


@pytest.mark.parametrize("narrow", [np.float16, np.float32])
def test_a_float64_result_rounded_to_a_narrower_type_is_wrong(narrow):
    (expected,) = answers("Exp", 13, np.linspace(-2, 2, 20))
    assert verdict(expected, expected.value.astype(narrow).astype(np.float64)) == "wrong"


@pytest.mark.parametrize(
    ("steps", "grade"), [(0, "pass"), (2, "pass"), (3, "imprecise"), (100_000, "wrong")]
)
def test_the_bound_parts_pass_from_imprecise_from_wrong(steps, grade):
    assert verdict(bounded([1.5], ulps=2), stepped(floats([1.5]), steps)) == grade


def test_an_exact_float_has_no_room():
    assert verdict(floats([1.5]), stepped(floats([1.5]), 1)) == "wrong"


def test_slack_makes_an_absolute_error_imprecise():
    assert verdict(bounded([1e-20], slack=1e-7), floats([0])) == "imprecise"
    assert verdict(bounded([1e-20]), floats([0])) == "wrong"


@pytest.mark.parametrize("make", [floats, bounded])
@pytest.mark.parametrize(
    ("expected", "actual", "grade"),
    [
        (np.nan, -np.nan, "pass"),
        (np.nan, 0, "wrong"),
        (1, np.nan, "wrong"),
        (np.nan, np.inf, "wrong"),
        (np.inf, np.inf, "pass"),
        (np.inf, -np.inf, "wrong"),
        (np.inf, np.finfo(np.float32).max, "wrong"),
        (1e38, np.inf, "wrong"),
        (1e-40, 0, "imprecise"),
        (1e-37, 0, "wrong"),
    ],
)
def test_special_values(make, expected, actual, grade):
    assert verdict(make([expected]), floats([actual])) == grade


def test_a_bound_that_reaches_past_the_greatest_number_admits_infinity():
    assert verdict(bounded([np.finfo(np.float32).max]), floats([np.inf])) == "pass"
    assert verdict(bounded([np.finfo(np.float32).max]), floats([-np.inf])) == "wrong"


def test_the_sign_of_a_zero_is_imprecise_where_it_is_fixed():
    assert verdict(floats([-0.0]), floats([0.0])) == "imprecise"
    assert verdict(bounded([-0.0], signed_zero=True), floats([0.0])) == "imprecise"
    assert verdict(bounded([-0.0]), floats([0.0])) == "pass"


def test_an_8_bit_float_must_keep_its_subnormals():
    expected = np.array([2**-9], ml_dtypes.float8_e4m3fn)
    assert verdict(expected, np.zeros_like(expected)) == "wrong"


@pytest.mark.parametrize(
    ("op", "function"),
    [("Log", np.log), ("Ceil", np.ceil), ("Less", np.less), ("Mul", np.multiply)],
)
def test_flushing_subnormal_inputs_is_imprecise(op, function):
    query = f"{op}/13:T=float32,values=special"
    case = next(Selection.parse([query]).cases())
    trial = prepare(case)
    operands = [operand.value for operand in case.graph().operands]
    flushed = [np.where(abs(it) < 2.0**-126, np.copysign(0, it), it) for it in operands]
    with np.errstate(all="ignore"):
        assert verdict(trial.expected[0], function(*operands)) == "pass"
        assert verdict(trial.expected[0], function(*flushed)) == "imprecise"
        assert verdict(trial.expected[0], function(*flushed)[::-1]) == "wrong"


def test_either_is_judged_element_by_element():
    expected = Either([ints([1, 1]), ints([2, 2])], imprecise=[ints([3, 3])])
    assert verdict(expected, ints([2, 1])) == "pass"
    assert verdict(expected, ints([2, 3])) == "imprecise"
    assert verdict(expected, ints([3, 4])) == "wrong"


def test_a_rule_judges_values_but_not_type_or_shape():
    expected = Judged(ints([1, 2]), "odd first", lambda it, _: None if it[0] % 2 else "is even")
    assert verdict(expected, ints([7, 0])) == "pass"
    assert compare(["y"], [expected], [ints([2, 1])]).detail == "y: is even"
    assert compare(["y"], [expected], [ints([1])]).aspect == "shape"
    assert compare(["y"], [expected], [floats([1, 2])]).aspect == "type"


@pytest.mark.parametrize(("below", "grade"), [(1, "pass"), (2, "imprecise"), (3, "wrong")])
def test_bounded_integers_never_pass_through_a_float(below, grade):
    greatest = np.array([2**64 - 1], np.uint64)
    assert verdict(Bounded(greatest, greatest, 1, slack=1), greatest - below) == grade


def test_a_bounded_integer_does_not_wrap():
    zero = np.zeros(1, np.uint8)
    assert verdict(Bounded(zero, zero, 1), np.array([255], np.uint8)) == "wrong"


def test_strings_and_complex_numbers():
    assert verdict(np.array(["a"], object), np.array(["a "], object)) == "wrong"
    assert verdict(np.array(["a"], object), np.array(["a"], object)) == "pass"
    assert verdict(np.array([1 + 2j]), np.array([1 - 2j])) == "wrong"


def test_containers_are_compared_item_by_item():
    sequence = Seq("int64", (ints([1]), ints([2])))
    assert verdict(Opt("seq.int64", sequence), [ints([1]), ints([2])]) == "pass"
    assert "y[1][0] is 3" in compare(["y"], [sequence], [[ints([1]), ints([3])]]).detail
    assert verdict(sequence, [ints([1])]) == "wrong"
    assert verdict(Opt("int64", None), ints([])) == "wrong"
    assert verdict(Map(ints([1]), floats([2])), {1: np.float32(2)}) == "pass"
    assert verdict(Map(ints([1]), floats([2])), {2: np.float32(2)}) == "wrong"


def test_the_message_names_the_worst_element_and_its_allowance():
    expected = bounded([[1, 1], [2, 1]], ulps=2.5)
    actual = floats([[1, 1 + 4 * 2**-23], [2.25, 1]])
    assert compare(["y"], [expected], [actual]).detail == (
        "y[1, 0] is 2.25, expected 2.0 (1.05e+06 ULP off, 2.5 ULP allowed); 2 of 4 differ"
    )


def test_the_worst_output_is_reported():
    expected = [floats([-0.0]), ints([1])]
    mismatch = compare(["a", "b"], expected, [floats([0]), ints([2])])
    assert (mismatch.verdict, mismatch.output) == ("wrong", 1)
    assert compare(["a", "b"], expected, [floats([0])]).aspect == "count"


@quick
@given(st.floats(2.0**-100, 2.0**100, width=32), st.integers(1, 50))
def test_a_bound_of_n_ulp_admits_n_steps_up_and_no_more(number, ulps):
    expected, value = bounded([number], ulps), floats([number])
    if ulp(widen(stepped(value, ulps)), FLOAT32) == ulp(widen(value), FLOAT32):
        assert verdict(expected, stepped(value, ulps)) == "pass"
    assert verdict(expected, stepped(value, ulps + 1)) != "pass"


@quick
@given(st.floats(-60000, 60000))
def test_rounding_to_float16_agrees_with_numpy(number):
    exact = np.array([number])
    assert round_to(exact, np.dtype(np.float16)).tobytes() == exact.astype(np.float16).tobytes()


@quick
@given(st.lists(st.floats(-100, 100, width=16), min_size=1, max_size=40), st.randoms())
def test_a_sum_passes_in_any_order(numbers, random):
    terms = np.array(numbers, np.float16)
    wide = widen(terms)
    expected = within_sum(wide.sum(), terms.dtype, len(terms), abs(wide).sum(), terms)
    total = sum(random.sample(list(terms), len(terms)), start=np.float16(0))
    assert verdict(expected, np.asarray(total)) == "pass"


@quick
@given(st.floats(width=32), st.floats(width=32))
def test_ieee_arithmetic_passes(a, b):
    a, b = floats([a]), floats([b])
    with np.errstate(all="ignore"):
        for op, actual in {"Add": a + b, "Sub": a - b, "Mul": a * b, "Div": a / b}.items():
            assert verdict(answers(op, 14, a, b)[0], actual) == "pass"
