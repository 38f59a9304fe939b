import numpy as np
import pytest
from onnx import parser

from support.nodes import evaluate, floats, ints


def zeros(length, heads=1):
    return np.zeros((1, heads, length, 1), np.float32)


def attended(version, queries, keys, *optional, **attributes):
    """Which keys each query attends to, as rows of 0 and 1."""
    operands = zeros(queries), zeros(keys), zeros(keys), *optional
    outputs = evaluate(
        "Attention", version, *operands, outputs=4, qk_matmul_output_mode=3, **attributes
    )
    return ["".join(str(int(weight > 0)) for weight in row) for row in outputs[3][0, 0]]


def test_the_window_is_that_of_the_texts_figure():
    rows = attended(25, 4, 6, left_window_size=2, right_window_size=1)
    assert rows == ["110000", "111000", "111100", "011110"]


def test_a_single_query_is_masked_too():
    assert attended(23, 1, 3, None, zeros(2), zeros(2), is_causal=1) == ["11100"]


def test_queries_before_the_first_valid_key_attend_to_nothing():
    assert attended(24, 3, 4, None, None, None, ints([2]), is_causal=1) == ["0000", "1000", "1100"]


def test_a_narrow_mask_is_broadcast_in_version_23_and_padded_later():
    assert attended(23, 1, 3, np.ones((1, 1), bool)) == ["111"]
    assert attended(24, 1, 3, np.ones((1, 2), bool)) == ["110"]


@pytest.mark.parametrize(
    ("mode", "expected"), [(0, [3, 3]), (1, [np.tanh(3)] * 2), (2, [np.tanh(3), -np.inf])]
)
def test_qk_output_is_taken_before_the_cap_or_after_the_mask(mode, expected):
    operands = zeros(1) + 3, zeros(2) + 1, zeros(2), np.array([[True, False]])
    outputs = evaluate(
        "Attention", 23, *operands, outputs=4, softcap=1.0, qk_matmul_output_mode=mode
    )
    assert outputs[3].ravel().tolist() == pytest.approx(expected)


def test_adjacent_query_heads_share_a_value_head_after_prob_mod():
    doubled = parser.parse_graph("g (float[?, ?, ?, ?] x) => (float[?, ?, ?, ?] y) {y = Add(x, x)}")
    v = floats([1, 5]).reshape(1, 2, 1, 1)
    y = evaluate("FlexAttention", 1, zeros(1, heads=4), zeros(1, heads=2), v, prob_mod=doubled)
    assert y.ravel().tolist() == [2, 2, 10, 10]
