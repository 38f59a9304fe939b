import numpy as np
import pytest

from support.nodes import answers, evaluate, floats, ints


def test_the_default_axis_moves_in_version_20():
    x = np.ones((1, 2, 3, 1), np.float32)
    assert evaluate("DFT", 17, x)[0, 0, 0, 0] == 2
    assert evaluate("DFT", 20, x)[0, 0, 0, 0] == 3


def test_irfft_uses_only_the_first_half_of_the_bins():
    spectrum = floats([[[4, 0], [0, -2], [0, 0], [0, 0], [9, 9]]])
    signal = evaluate("DFT", 20, spectrum, ints(4), inverse=1, onesided=1)
    assert signal.ravel().tolist() == [1, 2, 1, 0]


def test_stft_takes_the_whole_signal_by_default():
    assert evaluate("STFT", 17, floats([[[3], [1]]]), ints(1)).tolist() == [[[[4, 0], [2, 0]]]]


def test_hamming_coefficients_change_in_version_29():
    assert evaluate("HammingWindow", 17, ints(4))[0] == pytest.approx(4 / 46)
    assert evaluate("HammingWindow", 29, ints(4))[0] == pytest.approx(0.08)


def test_the_mel_rule_refuses_other_banks():
    def bank(lower, upper):
        operands = ints(6), ints(128), ints(16000), floats(lower), floats(upper)
        return answers("MelWeightMatrix", 17, *operands)[0]

    right = bank(128, 7168)
    for wrong in (
        bank(128, 4000).example,
        bank(1000, 7168).example,
        right.example / right.example.sum(0),
        np.floor(right.example),
        right.example[:, ::-1],
    ):
        assert right.fault(wrong, ())
