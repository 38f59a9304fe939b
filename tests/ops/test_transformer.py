import pytest

from support.nodes import evaluate, floats


@pytest.mark.parametrize(
    ("interleaved", "expected"), [(0, [-3, -4, 1, 2, 5, 6]), (1, [-2, 1, -4, 3, 5, 6])]
)
def test_a_quarter_turn_of_part_of_a_head(interleaved, expected):
    operands = floats([[[[1, 2, 3, 4, 5, 6]]]]), floats([[[0, 0]]]), floats([[[1, 1]]])
    y = evaluate("RotaryEmbedding", 23, *operands, interleaved=interleaved, rotary_embedding_dim=4)
    assert y.ravel().tolist() == expected


def test_only_the_first_input_is_gated():
    assert evaluate("SwiGLU", 28, floats([1]), floats([2]), alpha=2.0) == pytest.approx(1.7615942)
    assert evaluate("GeGLU", 29, floats([1]), floats([2])) == pytest.approx(1.6826895)
