"""Operators that carry a state from one call to the next: LinearAttention, CausalConvWithState."""

from __future__ import annotations

import numpy as np

from onnx_conformance.ir.schemas import OpVersion
from onnx_conformance.ir.values import Array
from onnx_conformance.reference import implements, limit_size, require, unspecified_if
from onnx_conformance.reference.bounds.answers import Answer
from onnx_conformance.reference.bounds.numerics import FLOAT32, coarsest, sum_error, widen
from onnx_conformance.reference.bounds.tracked import Tracked, stack
from onnx_conformance.reference.parts.heads import merge_heads, repeat_heads, split_heads

# The text fixes the recurrence's precision from this version.
COMPUTES_IN_FLOAT32_SINCE = 29


@implements("LinearAttention", versions=[27, 29])
def linear_attention(
    query: Array,
    key: Array,
    value: Array,
    past_state: Array | None = None,
    decay: Array | None = None,
    beta: Array | None = None,
    *,
    q_num_heads: int,
    kv_num_heads: int,
    scale: float,
    update_rule: str,
    chunk_size: int,  # a hint that does not change the result
    v_num_heads: int = 0,
    op: OpVersion,
) -> list[Answer]:
    require(update_rule in ("linear", "gated", "delta", "gated_delta"), "unknown update_rule")
    require((decay is not None) == ("gated" in update_rule), "decay goes with the gated rules")
    require((beta is not None) == ("delta" in update_rule), "beta goes with the delta rules")
    require(not v_num_heads or q_num_heads == kv_num_heads, "v_num_heads excludes query groups")
    state_type = query.dtype if past_state is None else past_state.dtype
    in_float32 = op.version >= COMPUTES_IN_FLOAT32_SINCE
    precision = FLOAT32 if in_float32 else coarsest(query.dtype, state_type)

    heads, output_heads = v_num_heads or kv_num_heads, v_num_heads or q_num_heads
    q = Tracked.of(repeat_heads(split_heads(query, q_num_heads), output_heads, 2), precision)
    k = Tracked.of(repeat_heads(split_heads(key, kv_num_heads), heads, 2), precision)
    v = Tracked.of(split_heads(value, heads), precision)
    batch, length, _, key_size = k.shape
    require(q.shape[:2] == v.shape[:2] == (batch, length), "the batches or the lengths differ")
    require(q.shape[3] == key_size, "the queries and the keys differ in size")
    unspecified_if(not (scale or key_size), "The default scale divides by a size of 0.")
    unspecified_if(chunk_size < 1, "The text has only a positive chunk_size.")
    for name, operand, sizes in (
        ("decay", decay, (heads, heads * key_size)),
        ("beta", beta, (1, heads)),
    ):
        shapes = [(batch, length, size) for size in sizes]
        require(operand is None or operand.shape in shapes, f"{name} has the wrong shape")
    state_shape = (batch, heads, key_size, v.shape[3])
    initial = np.zeros(state_shape, state_type) if past_state is None else past_state
    require(initial.shape == state_shape, "past_state has the wrong shape")
    kept = None if decay is None else Tracked.of(split_heads(decay, heads), precision).exp()

    history = [Tracked.of(initial, precision)]
    for t in range(length):
        state, written = history[-1], v[:, t, :, None, :]
        if kept is not None:
            state = kept[:, t, :, :, None] * state
        if beta is not None:
            written = (written - k[:, t, :, None, :] @ state) * beta[:, t, :, None, None]
        history.append(state + k[:, t, :, :, None] * written)
    states = stack(history, axis=1)[:, 1:]

    read = q[..., None, :] @ states.rearranged(lambda it: repeat_heads(it, output_heads, 2))
    factor = q.constant(scale) if scale else 1 / q.constant(key_size).sqrt()
    output = (factor * read[..., 0, :]).rearranged(merge_heads)
    present_state = history[-1].bounded(state_type)
    return [output.bounded(query.dtype), present_state, states.bounded(state_type)]


@implements("CausalConvWithState", versions=[27, 29])
def causal_conv_with_state(
    x: Array,
    weight: Array,
    bias: Array | None = None,
    past_state: Array | None = None,
    *,
    activation: str,
    dilation: int = 1,
) -> list[Answer]:
    require(activation in ("none", "silu", "swish"), f"there is no activation {activation}")
    require(x.ndim == weight.ndim == 3, "input and weight must have rank 3")
    batch, channels, length = x.shape
    taps = weight.shape[2]
    require(weight.shape[:2] == (channels, 1), "weight must have shape (channels, 1, k)")
    require(taps >= 1 and dilation >= 1, "k and dilation must be at least 1")
    require(bias is None or bias.shape == (channels,), "bias must have shape (channels)")
    state_shape = (batch, channels, (taps - 1) * dilation)
    limit_size(state_shape)
    history = np.zeros(state_shape, x.dtype) if past_state is None else past_state
    require(history.shape == state_shape, "past_state has the wrong shape")

    padded = np.concatenate([history, x], axis=2)
    windows = padded[..., np.arange(length)[:, None] + np.arange(taps) * dilation]
    products = widen(windows) * widen(weight)
    offset = 0 if bias is None else widen(bias)[:, None]
    error = sum_error(taps, np.abs(products).sum(-1) + np.abs(offset), x.dtype)
    z = Tracked(products.sum(-1) + offset, np.where(np.isfinite(error), error, 0), x.dtype)
    output = z if activation == "none" else z * z.sigmoid()
    return [output.bounded(), padded[..., length:]]
