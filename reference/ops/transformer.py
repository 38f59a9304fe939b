"""The parts of a transformer block beside attention: RotaryEmbedding, SwiGLU and GeGLU."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from onnx_conformance.ir.values import Array
from onnx_conformance.reference import implements, require, unspecified_if
from onnx_conformance.reference.bounds.answers import Bounded
from onnx_conformance.reference.bounds.numerics import FLOAT32, epsilon, erf, widen
from onnx_conformance.reference.bounds.tracked import Tracked, concatenate, stack
from onnx_conformance.reference.parts.heads import split_heads


@implements("RotaryEmbedding", versions=[23])
def rotary_embedding(
    x: Array,
    cos_cache: Array,
    sin_cache: Array,
    position_ids: Array | None = None,
    *,
    interleaved: int,
    rotary_embedding_dim: int,
    num_heads: int | None = None,
) -> Bounded:
    heads = Tracked.of(x.swapaxes(1, 2) if x.ndim == 4 else split_heads(x, num_heads))
    require(heads.shape[3] % 2 == 0, "head_size must be even")
    rotated = rotary_embedding_dim or heads.shape[3]
    require(
        rotated % 2 == 0 and 0 <= rotated <= heads.shape[3], "the rotated part must be even and fit"
    )
    unspecified_if(
        num_heads not in (None, heads.shape[2]),
        "The text does not say whether a number of heads that the shape contradicts is ignored.",
    )
    require(cos_cache.shape == sin_cache.shape, "the two caches differ in shape")
    half = rotated // 2
    if position_ids is not None:
        require(cos_cache.ndim == 2, "with position_ids, a cache must have rank 2")
        is_inside = (position_ids < len(cos_cache)) & (position_ids >= -len(cos_cache))
        unspecified_if(np.any(position_ids < 0), "The text gives a negative position no meaning.")
        require(is_inside.all(), "a position is beyond the cache")
        cos_cache, sin_cache = cos_cache[position_ids], sin_cache[position_ids]
    require(cos_cache.shape == (*heads.shape[:2], half), "a cache has the wrong shape")
    cos, sin = cos_cache[:, :, None], sin_cache[:, :, None]

    if interleaved:
        first, second = heads[..., 0:rotated:2], heads[..., 1:rotated:2]
    else:
        first, second = heads[..., :half], heads[..., half:rotated]
    parts = [first * cos - second * sin, first * sin + second * cos]
    turned = stack(parts, axis=-1 if interleaved else -2).reshape((*heads.shape[:3], rotated))
    y = concatenate([turned, heads[..., rotated:]], axis=-1)
    return (y.transpose(0, 2, 1, 3) if x.ndim == 4 else y.reshape(x.shape)).bounded()


@implements("SwiGLU", versions=[28])
def swiglu(a: Array, b: Array, *, alpha: float) -> Bounded:
    require(a.shape == b.shape, "A and B must have identical shapes")
    gate = Tracked.of(a)
    return (gate * (gate.constant(alpha) * gate).sigmoid() * b).bounded()


@implements("GeGLU", versions=[29])
def geglu(a: Array, b: Array, *, approximate: str) -> Bounded:
    require(a.shape == b.shape, "A and B must have identical shapes")
    require(approximate in ("none", "tanh"), f"there is no approximation {approximate}")
    gate = Tracked.of(a, a.dtype if a.dtype == np.float64 else FLOAT32)
    if approximate == "tanh":
        cubic = gate + gate.constant(0.044715) * gate * gate * gate
        curve = ((2 / gate.constant(math.pi)).sqrt() * cubic).tanh()
    else:
        curve = (gate / gate.constant(2).sqrt()).saturating(erf)
    answer = (0.5 * gate * (1 + curve) * b).bounded(a.dtype)
    # Gelu's function body holds its constants in float32, whatever the input's type.
    return replace(answer, slack=np.nan_to_num(epsilon(FLOAT32) * np.abs(widen(a) * widen(b))))
