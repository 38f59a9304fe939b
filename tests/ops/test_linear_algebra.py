import numpy as np
import pytest

from support.nodes import evaluate, floats, ints


def test_integer_gemm_is_exact():
    found = evaluate("Gemm", 13, ints([[2**53 + 1]]), ints([[3]]), ints(1), alpha=2.0, beta=-1.0)
    assert found.tolist() == [[6 * (2**53 + 1) - 1]]


def test_version_29_ignores_c_when_beta_is_zero_and_takes_a_vector():
    operands = floats([1, 2]), floats([[3], [4]]), floats(np.nan)
    assert evaluate("Gemm", 29, *operands, beta=0.0, transA=1).tolist() == [11]


def test_implicit_einsum_sorts_upper_case_first_and_leads_with_the_ellipsis():
    data = np.zeros((2, 3, 4), np.float32)
    assert evaluate("Einsum", 12, data, equation="aZb").shape == (3, 2, 4)
    assert evaluate("Einsum", 12, data, equation="i...").shape == (3, 4, 2)


def test_each_swap_of_rows_changes_the_determinant_s_sign():
    assert evaluate("Det", 22, floats([[0, 0, 2], [0, 3, 0], [5, 0, 0]])) == -30


def test_elimination_agrees_with_lapack():
    matrices = np.random.default_rng(0).normal(size=(4, 2, 6, 6))
    assert evaluate("Det", 22, matrices) == pytest.approx(np.linalg.det(matrices), rel=1e-11)
