"""A sample of benchmarks/own_precision.py, and proof that it rounds and reorders."""

import numpy as np
import pytest

from benchmarks.own_precision import EXCEPTIONS, distinct_computations, examine
from benchmarks.rounding import backward, computing_in_own_precision, forward, pairwise
from onnx_conformance.reference.bounds import numerics
from support.nodes import evaluate

SAMPLE = [
    "AveragePool/22/special_shapes",
    "Attention/25",
    "Conv/22/fractions",
    "CumSum/14",
    "DFT/20",
    "Einsum/28",
    "Gelu/20",
    "GridSample/22/cubic:T2=float16",
    "LayerNormalization/17",
    "LSTM/22/sizes",
    "MatMul/13",
    "ReduceLogSumExp/28",
    "Softmax/13",
]
CASES_OF_EACH = 25


def sampled(query):
    cases = distinct_computations(query)
    return cases[:: max(len(cases) // CASES_OF_EACH, 1)]


@pytest.mark.parametrize("query", SAMPLE)
def test_a_correct_implementation_passes(query):
    outcomes = examine(sampled(query))
    assert [it for it in outcomes if it.verdict not in ("pass", "identical")] == []
    assert any(it.verdict == "pass" for it in outcomes), "no rounding showed"


@pytest.mark.parametrize("query", EXCEPTIONS)
def test_each_exception_is_needed(query):
    assert any(it.verdict == "wrong" for it in examine(distinct_computations(query)))


def test_a_bound_that_is_too_tight_shows(monkeypatch):
    monkeypatch.setattr(numerics, "sum_error", lambda terms, magnitude, dtype: 0 * magnitude)
    assert any(it.verdict == "wrong" for it in examine(sampled("MatMul/13/ranks")))


@pytest.mark.parametrize(("order", "total"), [(forward, 2048), (backward, 2052), (pairwise, 2050)])
def test_sums_round_in_the_chosen_order(order, total):
    """Above 2048, float16 holds only even numbers."""
    terms = np.array([[2048, 1, 1, 1]], np.float16)
    with computing_in_own_precision() as arithmetic:
        arithmetic.order = order
        assert evaluate("ReduceSum", 13, terms).item() == total
        assert evaluate("MatMul", 13, terms, np.ones_like(terms).T).item() == total
        assert evaluate("GlobalAveragePool", 22, terms[None]).item() == total / 4
        assert evaluate("LpNormalization", 22, terms, p=1)[0, 0] == np.float16(2048 / total)
    assert evaluate("ReduceSum", 13, terms).item() == 2052
