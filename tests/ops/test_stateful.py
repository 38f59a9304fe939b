import numpy as np
import pytest

from support.nodes import evaluate, floats

ONE_HEAD = {"q_num_heads": 1, "kv_num_heads": 1}


def test_the_delta_rule_corrects_the_decayed_state():
    # D = 8 / 2, u = 0.25 * (12 - 4 * 2) and S = 4 + 2 * 1.
    q, k, v, decay, beta = (floats([[[it]]]) for it in (3, 2, 12, np.log(0.5), 0.25))
    state = floats([[[[8]]]])
    output, present = evaluate(
        "LinearAttention", 27, q, k, v, state, decay, beta, outputs=2, **ONE_HEAD
    )
    assert (output.item(), present.item()) == pytest.approx((18, 6))


def test_adjacent_value_heads_share_a_key_head():
    q, k, v = floats([[[1, 1]]]), floats([[[1, 10]]]), floats([[[1, 2, 3, 4]]])
    heads = {"q_num_heads": 2, "kv_num_heads": 2, "v_num_heads": 4}
    output, _ = evaluate("LinearAttention", 29, q, k, v, outputs=2, update_rule="linear", **heads)
    assert output.ravel().tolist() == [1, 2, 30, 40]


def test_a_dilated_state_keeps_past_samples_after_a_short_input():
    operands = floats([[[5]]]), floats([[[10, 1]]]), None, floats([[[2, 3]]])
    output, state = evaluate("CausalConvWithState", 29, *operands, dilation=2, outputs=2)
    assert (output.item(), state.ravel().tolist()) == (25, [3, 5])
