"""New values for a tensor, in the range of those that its recipe gave it."""

from __future__ import annotations

import math

import numpy as np

from onnx_conformance.generators.recipes.stream import Stream
from onnx_conformance.ir.types import BY_DTYPE
from onnx_conformance.ir.values import Array, Shape
from onnx_conformance.reference.bounds.numerics import is_float, is_whole
from onnx_conformance.variations.draft import require

# The first that keeps the bound tight is taken. Sums of whole numbers are exact in any order, and
# longer ones if most terms are 0. Copies of whole slices keep what structure the values have.
FILLINGS = ("alike", "whole", "sparse", "copied")
_SPARSE_SHARE = 1 / 8
_MOST_ELEMENTS = 1_000_000


def refilled(tensor: Array, shape: Shape, filled: str, random: Stream) -> Array:
    if not math.prod(shape):
        return np.empty(shape, tensor.dtype)
    require(math.prod(shape) <= _MOST_ELEMENTS, f"a tensor has over {_MOST_ELEMENTS:,} elements")
    require(tensor.size, "an empty tensor has no values to go by")
    if filled == "copied":
        for axis, (old, new) in enumerate(zip(tensor.shape, shape, strict=True)):
            if old != new:
                tensor = tensor.take(random.integers((new,), 0, old - 1), axis)
        return tensor
    if not is_float(tensor) or BY_DTYPE[tensor.dtype].bits < 16:
        return np.asarray(tensor.ravel()[random.integers(shape, 0, tensor.size - 1)], tensor.dtype)

    with np.errstate(invalid="ignore"):
        low, high = float(tensor.min()), float(tensor.max())
    require(max(-low, high) < 2**24, "the values are not ordinary ones")
    if filled == "alike" and not is_whole(tensor):
        return random.uniform(shape, low, high).astype(tensor.dtype)
    least, greatest = math.ceil(low), math.floor(high)
    if greatest - least < 2 and filled != "alike":
        least, greatest = math.floor(low) or int(low > 0), math.ceil(high) + 1
    numbers = random.integers(shape, least, greatest)
    if filled == "sparse":
        numbers = np.where(random.uniform(shape) < _SPARSE_SHARE, numbers.clip(-2, 2), 0)
    return numbers.astype(tensor.dtype)


def shifted(tensor: Array, places: int) -> Array:
    """The same values in other places: different data that suits whatever the first suited."""
    return np.roll(tensor, places) if tensor.ndim else tensor
