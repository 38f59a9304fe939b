"""A tracked bound holds the same formula computed in the working precision, and little more."""

import ml_dtypes
import numpy as np
import pytest

from onnx_conformance.reference.bounds.tracked import Tracked


def apply(name, x):
    if isinstance(x, Tracked):
        return getattr(x, name)()
    return 1 / (1 + np.exp(-x)) if name == "sigmoid" else getattr(np, name)(x)


def standardise(x, w):
    centred = x - x.mean(-1, keepdims=True)
    return centred / apply("sqrt", (centred * centred).mean(-1, keepdims=True))


FORMULAS = {
    "standardise": standardise,
    "gate": lambda x, w: apply("sigmoid", x @ w) * apply("tanh", 1 - x),
    "log_sum_exp": lambda x, w: apply("log", apply("exp", x).sum(-1)),
}


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
@pytest.mark.parametrize("name", FORMULAS)
def test_bound_holds_native_arithmetic(name, dtype):
    random = np.random.default_rng(0)
    x = (random.uniform(-0.4, 0.4, (200, 4)) + np.array([-1, 0, 1, 0.5])).astype(dtype)
    w = random.uniform(-1, 1, (4, 4)).astype(dtype)
    answer = FORMULAS[name](Tracked.of(x), w).bounded()
    native = FORMULAS[name](x, w).astype(answer.exact.dtype)
    assert np.all(np.abs(native - answer.exact) <= answer.bound)
    assert np.max(answer.bound) < 100 * float(ml_dtypes.finfo(dtype).eps)


def test_a_masked_logit_has_weight_zero():
    with np.errstate(all="ignore"):
        weights = (Tracked.of(np.float32([1, -np.inf])) * 2).exp().bounded()
    assert weights.value[1] == 0
    assert weights.bound[1] < 1e-40


def test_an_unbounded_error_stays_so_through_a_factor_of_zero():
    unbounded = Tracked(np.ones(2), np.full(2, np.inf), np.dtype(np.float32))
    with np.errstate(all="ignore"):
        assert (unbounded @ np.float32([[0], [1]])).bounded().bound == np.inf
