"""The rules accept right draws from many seeds, and refuse the usual mistakes."""

import ml_dtypes
import numpy as np
import pytest

from onnx_conformance.ir.types import BY_DTYPE
from onnx_conformance.reference.bounds.answers import NEAR_CHANCE
from support.nodes import answers, floats

COUNT = 4095
SEEDS = range(20)


def fault(name, draws, *inputs, **attributes):
    (rule,) = answers(name, 22, *inputs, **attributes)
    return rule.fault(draws, ())


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_draws_computed_in_the_output_type_pass(dtype):
    common = {"shape": [COUNT], "dtype": BY_DTYPE[np.dtype(dtype)].code}
    for random in map(np.random.default_rng, SEEDS):
        normal = random.standard_normal(COUNT).astype(dtype) * dtype(3) + dtype(5)
        uniform = random.random(COUNT).astype(dtype) * dtype(3) + dtype(2)
        assert fault("RandomNormal", normal, mean=5.0, scale=3.0, **common) is None
        assert fault("RandomUniform", uniform, low=2.0, high=5.0, **common) is None


def test_wrong_normal_draws_fail():
    random = np.random.default_rng(1)
    z = random.standard_normal(COUNT)
    for draws in (
        z + 0.25,
        z * 1.3,
        z * 0.7,
        np.abs(z),
        np.sort(z),
        np.resize(z[: COUNT // 2], COUNT),
        random.uniform(-(3**0.5), 3**0.5, COUNT),
        np.append(z[1:], np.nan),
    ):
        assert fault("RandomNormal", draws, shape=[COUNT])


def test_wrong_uniform_draws_fail():
    u = np.random.default_rng(1).random(COUNT)
    for draws in (u, 2 + 5 * u, 2 + 2.8 * u, 2 + 3 * u * u, np.append(2 + 3 * u[1:], 0)):
        assert fault("RandomUniform", draws, shape=[COUNT], low=2.0, high=5.0)


def test_bernoulli_gives_one_with_probability_p():
    p = np.linspace(0, 1, COUNT, dtype=np.float32)
    for random in map(np.random.default_rng, SEEDS):
        u = random.random(COUNT)
        assert fault("Bernoulli", u < p, p) is None
        assert fault("Bernoulli", u > p, p)  # as the function body has it
    assert fault("Bernoulli", p > 0.5, p)


def test_multinomial_reads_log_probabilities():
    logits = floats([[1, 2, 4]])
    for random in map(np.random.default_rng, SEEDS):
        right, wrong = (
            random.choice(3, (1, 2047), p=weights / weights.sum())
            for weights in (np.exp(logits[0]), logits[0])
        )
        assert fault("Multinomial", right, logits, sample_size=2047) is None
        assert fault("Multinomial", wrong, logits, sample_size=2047)


@pytest.mark.parametrize("count", [10, 12, 14, 16, 24, 48, COUNT])
def test_a_fault_that_can_also_pass_says_so(count):
    p = np.full(count, 0.09, np.float32)
    (rule,) = answers("Bernoulli", 22, p)
    randoms = map(np.random.default_rng, range(200))
    faults = [rule.fault(random.random(count) > p, ()) for random in randoms]
    decisive = [it for it in faults if it and NEAR_CHANCE not in it]
    assert not (decisive and None in faults)
    assert (len(decisive) == len(faults)) == (count == COUNT)
