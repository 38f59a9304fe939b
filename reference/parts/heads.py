"""Attention heads that are packed into a tensor's last axis, or shared by a group."""

from __future__ import annotations

import numpy as np

from onnx_conformance.ir.values import Array
from onnx_conformance.reference.engine.validity import Invalid, limit_size, require


def split_heads(packed: Array, heads: int | None) -> Array:
    """[batch, length, heads * size] as [batch, length, heads, size]."""
    if heads is None or heads < 1:
        raise Invalid("a packed input needs a positive number of heads")
    require(packed.ndim == 3, "a packed input must have rank 3")
    batch, length, hidden = packed.shape
    limit_size([heads])
    require(hidden % heads == 0, f"{hidden} values do not split into {heads} heads")
    return packed.reshape(batch, length, heads, hidden // heads)


def merge_heads(split: Array) -> Array:
    batch, length, heads, size = split.shape
    return split.reshape(batch, length, heads * size)


def repeat_heads(array: Array, heads: int, axis: int) -> Array:
    """Each head repeated for a group of adjacent heads, so that there are `heads` in all."""
    shared = array.shape[axis]
    require(shared and heads % shared == 0, f"{heads} heads cannot share {shared}")
    return np.repeat(array, heads // shared, axis)
