"""Softmax attention: Attention and FlexAttention."""

from __future__ import annotations

import numpy as np

from onnx_conformance.ir.schemas import OpVersion
from onnx_conformance.ir.values import Array, Shape
from onnx_conformance.reference import Subgraph, implements, require, unspecified_if
from onnx_conformance.reference.bounds.answers import Answer, value_of
from onnx_conformance.reference.bounds.numerics import (
    FLOAT32,
    DType,
    coarsest,
    epsilon,
    round_to,
    transcendental_ulps,
    widen,
)
from onnx_conformance.reference.bounds.tracked import Tracked
from onnx_conformance.reference.parts.axes import broadcast_shape
from onnx_conformance.reference.parts.heads import merge_heads, repeat_heads, split_heads
from onnx_conformance.reference.parts.operands import element_coded

PADS_MASK_SINCE = 24


def _scores(q: Array, k: Array, v: Array, scale: float | None) -> Tracked:
    """(Q * sqrt(scale)) @ (K * sqrt(scale))^T, of operands whose heads are split."""
    require(q.ndim == k.ndim == v.ndim == 4, "Q, K and V must have the same, allowed rank")
    require(k.shape[:3] == v.shape[:3], "K and V differ in batch size, heads or length")
    require((q.shape[0], q.shape[3]) == (k.shape[0], k.shape[3]), "Q and K differ in size")
    unspecified_if(scale is not None and scale < 0, "The text takes the square root of `scale`.")
    unspecified_if(scale is None and not q.shape[3], "The default scale divides by a size of 0.")
    queries, keys = Tracked.of(q), Tracked.of(repeat_heads(k, q.shape[1], axis=1))
    wide = queries.exact.dtype.type
    factor = 1 / np.sqrt(wide(q.shape[3])) if scale is None else wide(scale)
    exact = np.asarray(np.sqrt(np.abs(factor)))
    # The function bodies find the root in float32, even for float64 operands.
    error = 2 * epsilon(FLOAT32) * exact * (exact.astype(FLOAT32) != exact)
    root = Tracked(exact, np.asarray(error), q.dtype).cast(q.dtype, force=True)
    scores = (queries * root) @ (keys * root).transpose(0, 1, 3, 2)
    unspecified_if(np.isinf(scores.exact).any(), "The text has no softmax of an infinite score.")
    return -scores if factor < 0 else scores


def _softmax(scores: Tracked) -> Tracked:
    # Any shift gives the same quotient, so the error of the greatest score does not enter.
    weights = (scores - scores.exact.max(-1, keepdims=True, initial=-np.inf)).exp()
    return weights / weights.sum(-1, keepdims=True)


def _weighted_values(weights: Tracked, v: Array, precision: DType) -> Tracked:
    return weights.cast(precision) @ Tracked.of(repeat_heads(v, weights.shape[1], 1), precision)


def _precision(code: int | None, default: DType) -> DType:
    if code is None:
        return default
    element = element_coded(code)
    require(element.family == "float" and element.bits >= 16, "softmax_precision is not a float")
    return element.dtype


def _mask_bias(mask: Array, shape: Shape, version: int) -> Array:
    bias = np.where(mask, 0.0, -np.inf) if mask.dtype == bool else widen(mask)
    unspecified_if(
        version >= PADS_MASK_SINCE and bias.shape[-1:] == (1,) and shape[-1] > 1,
        "A mask's last dimension of 1 may be broadcast or padded.",
    )
    if version >= PADS_MASK_SINCE and bias.ndim and bias.shape[-1] < shape[-1]:
        padding = np.full((*bias.shape[:-1], shape[-1] - bias.shape[-1]), -np.inf)
        bias = np.concatenate([bias, padding], axis=-1)
    require(broadcast_shape(bias.shape, shape) == shape, "attn_mask does not broadcast")
    return bias


@implements("Attention", versions=[23, 24, 25])
def attention(
    q: Array,
    k: Array,
    v: Array,
    attn_mask: Array | None = None,
    past_key: Array | None = None,
    past_value: Array | None = None,
    nonpad_kv_seqlen: Array | None = None,
    *,
    is_causal: int,
    qk_matmul_output_mode: int,
    softcap: float,
    q_num_heads: int | None = None,
    kv_num_heads: int | None = None,
    scale: float | None = None,
    softmax_precision: int | None = None,
    left_window_size: int = -1,
    right_window_size: int = -1,
    op: OpVersion,
    wanted: set[int],
) -> list[Answer]:
    require(0 <= qk_matmul_output_mode <= 3, "qk_matmul_output_mode must be 0, 1, 2 or 3")
    require((past_key is None) == (past_value is None), "past_key and past_value go together")
    unspecified_if(
        past_key is None and wanted & {1, 2},
        "The text says that past and present shall be used together.",
    )
    require(q.ndim == k.ndim == v.ndim in (3, 4), "Q, K and V must all have rank 3, or all rank 4")
    packed = q.ndim == 3
    if packed:
        q = split_heads(q, q_num_heads).swapaxes(1, 2)
        k, v = (split_heads(it, kv_num_heads).swapaxes(1, 2) for it in (k, v))
    unspecified_if(
        q_num_heads not in (None, q.shape[1]) or kv_num_heads not in (None, k.shape[1]),
        "The text does not say whether a number of heads that the shapes contradict is ignored.",
    )

    offset: Array | int = 0
    if past_key is not None and past_value is not None:
        require(nonpad_kv_seqlen is None, "nonpad_kv_seqlen excludes past_key and past_value")
        for past, new in ((past_key, k), (past_value, v)):
            fits = (
                past.ndim == 4 and past.shape[:2] + past.shape[3:] == new.shape[:2] + new.shape[3:]
            )
            require(fits, "a past tensor differs from the new one in more than its length")
        k, v = np.concatenate([past_key, k], axis=2), np.concatenate([past_value, v], axis=2)
        offset = past_key.shape[2]

    scores = _scores(q, k, v, scale)
    unspecified_if(softcap < 0, "The text has no negative softcap.")
    capped = scores
    if softcap:
        capped = (scores / scores.constant(softcap)).tanh() * scores.constant(softcap)

    key = np.arange(k.shape[2])
    allowed = np.ones(scores.shape, bool)
    if nonpad_kv_seqlen is not None:
        require(nonpad_kv_seqlen.shape == q.shape[:1], "nonpad_kv_seqlen must be [batch_size]")
        lengths = nonpad_kv_seqlen.reshape(-1, 1, 1, 1)
        unspecified_if(
            np.any((lengths < 0) | (lengths > len(key))), "The text has no length beyond the keys."
        )
        allowed &= key < lengths
        offset = lengths - q.shape[2]
    ahead = key - (offset + np.arange(q.shape[2])[:, None])  # of the query's absolute position
    if is_causal:
        allowed &= ahead <= 0
    if left_window_size >= 0:
        allowed &= -ahead <= left_window_size
    if right_window_size >= 0:
        allowed &= ahead <= right_window_size
    bias = np.where(allowed, 0.0, -np.inf)
    if attn_mask is not None:
        bias = bias + _mask_bias(attn_mask, scores.shape, op.version)

    biased = capped + capped.constant(bias)
    weights = _softmax(biased.cast(_precision(softmax_precision, q.dtype))).cast(q.dtype)
    weights = weights.where(~np.all(bias == -np.inf, axis=-1, keepdims=True), 0)
    y = _weighted_values(weights, v, coarsest(q.dtype, v.dtype))
    if packed:
        y = y.transpose(0, 2, 1, 3).rearranged(merge_heads)
    qk_output = (scores, capped, biased, weights)[qk_matmul_output_mode]
    return [y.bounded(q.dtype), k, v, qk_output.bounded()]


def _modified(tracked: Tracked, modifier: Subgraph | None) -> Tracked:
    """The bound takes the subgraph to be a few monotonic steps on each element by itself."""
    if modifier is None:
        return tracked

    def modify(exact: Array) -> Array:
        require(len(modifier.graph.output) == 1, "a modifier must have one output")
        result = np.asarray(value_of(modifier.answers(round_to(exact, tracked.precision))[0]))
        require(result.shape == exact.shape, "a modifier must keep its input's shape")
        require(result.dtype == tracked.precision, "a modifier must keep its input's type")
        return widen(result)

    rounded = tracked.step(tracked.exact, tracked.error, 1)
    return rounded.monotonic(modify, transcendental_ulps(tracked.precision) + 2)


@implements("FlexAttention", versions=[1])
def flex_attention(
    q: Array,
    k: Array,
    v: Array,
    *,
    scale: float | None = None,
    score_mod: Subgraph | None = None,
    prob_mod: Subgraph | None = None,
    softmax_precision: int | None = None,
) -> Answer:
    precision = _precision(softmax_precision, q.dtype if q.dtype == np.float64 else FLOAT32)
    scores = _modified(_scores(q, k, v, scale).cast(precision), score_mod)
    weights = _modified(_softmax(scores), prob_mod)
    return _weighted_values(weights, v, coarsest(precision, q.dtype)).bounded(q.dtype)
