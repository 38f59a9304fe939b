"""The same answers where a long double is only a double, as on Windows."""

import numpy as np
import pytest
from onnx import TensorProto

from onnx_conformance.judging.compare import compare
from onnx_conformance.reference.bounds import numerics
from onnx_conformance.reference.parts.gaps import NO_WIDER_FLOAT
from support.nodes import answers, evaluate, ints, ruling

GREATEST = 2**63 - 1


@pytest.fixture(autouse=True, params=["this system's", "a double"])
def long_double(request, monkeypatch):
    if request.param == "a double":
        monkeypatch.setattr(numerics, "_WIDEST", numerics.FLOAT64)
        monkeypatch.setattr(np, "longdouble", np.float64)


def unsigned(numbers):
    return np.array(numbers, np.uint64)


@pytest.mark.parametrize(
    ("name", "version", "fitting", "overflowing"),
    [
        ("Add", 14, (ints([GREATEST - 1]), ints([1])), (ints([GREATEST]), ints([1]))),
        ("Sub", 14, (unsigned(2**60), unsigned(2**60)), (unsigned(2**60), unsigned(2**60 + 1))),
        ("Mul", 14, (ints(-(2**31)), ints(2**32)), (ints(2**31), ints(2**32))),
        ("Div", 14, (ints(-GREATEST), ints(-1)), (ints(-GREATEST - 1), ints(-1))),
        ("Pow", 15, (ints(-2), ints(63)), (ints(2), ints(63))),
        ("Abs", 13, (ints([-GREATEST]),), (ints([-GREATEST - 1]),)),
        ("ReduceSum", 13, (ints([2**62, 2**62 - 1]),), (ints([2**62, 2**62]),)),
        ("ReduceMean", 18, (ints([2**62, 2**62 - 1]),), (ints([2**62, 2**62]),)),
        ("ReduceL2", 18, (ints([2**31, 2**31 - 1]),), (ints([2**31, 2**31]),)),
        ("Gemm", 13, (ints([[GREATEST]]), ints([[1]])), (ints([[2**62]]), ints([[2]]))),
    ],
)
def test_an_overflow_by_one_is_told_from_the_limit(name, version, fitting, overflowing):
    assert ruling(name, version, *fitting).kind == "valid"
    assert ruling(name, version, *overflowing).kind == "unspecified"


def test_a_long_integer_is_rounded_once():
    above_a_tie = ints([2**60 + 2**36 + 1, -(2**60) - 2**36 - 1, GREATEST, -GREATEST - 1])
    as_float32 = [2**60 + 2**37, -(2**60) - 2**37, 2**63, -(2**63)]
    assert evaluate("Cast", 13, above_a_tie, to=TensorProto.FLOAT).tolist() == as_float32
    assert evaluate("Cast", 13, unsigned(2**64 - 1), to=TensorProto.DOUBLE) == 2.0**64
    nearest = answers("Cast", 13, ints([2**60 + 1]), to=TensorProto.DOUBLE)
    assert compare(["y"], nearest, [np.array([2.0**60])]) is None
    assert compare(["y"], nearest, [np.array([2.0**60 + 256])]).verdict == "imprecise"


def test_the_float_after_the_greatest_integer_is_out_of_range():
    assert ruling("Cast", 13, np.array(2.0**63), to=TensorProto.INT64).kind == "unspecified"


def test_shrink_keeps_every_digit():
    assert evaluate("Shrink", 9, ints([GREATEST, -GREATEST]), bias=2.0).tolist() == [
        GREATEST - 2,
        2 - GREATEST,
    ]
    assert evaluate("Shrink", 9, unsigned(2**64 - 1), bias=1.0) == 2**64 - 2


def test_both_neighbours_of_a_long_root_are_right():
    (answer,) = answers("ReduceL2", 18, ints([2**30, 1]))
    assert {it.item() for it in answer.right} == {2**30, 2**30 + 1}


def test_a_result_at_the_limit_does_not_wrap():
    saturated = numerics.saturated(numerics.widen(np.array([2.0**64, -1.0])), np.dtype(np.uint64))
    assert saturated.tolist() == [2**64 - 1, 0]


def test_a_bound_beside_the_greatest_float_does_not_vanish():
    (answer,) = answers("LogCumSumExp", 29, np.array([np.finfo(np.float64).max]), axis=0)
    assert answer.bound[0] > 1e290


@pytest.mark.parametrize(
    ("name", "version", "attributes", "first"),
    [
        ("ReduceL2", 18, {}, 5e-200),
        ("GlobalLpPool", 22, {}, 5e-200),
        ("LpNormalization", 22, {}, 0.6),
        ("Normalizer", 1, {"norm": "L2"}, 0.6),
    ],
)
def test_squares_that_underflow_give_the_right_answer_or_none(name, version, attributes, first):
    tiny = np.array([[3e-200, 4e-200]] if name == "Normalizer" else [[[3e-200, 4e-200]]])
    found = ruling(name, version, tiny, **attributes)
    if numerics.has_wide_long_double():
        assert found.answers[0].value.flat[0] == pytest.approx(first, rel=1e-6, abs=0)
    else:
        assert (found.kind, found.reason) == ("unspecified", NO_WIDER_FLOAT)
