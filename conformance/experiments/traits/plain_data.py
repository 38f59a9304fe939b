"""Values about which there is nothing to say."""

from __future__ import annotations

import math
import zlib
from functools import lru_cache
from typing import Any

import numpy as np

from onnx_conformance.ir.types import BY_DTYPE
from onnx_conformance.ir.values import Array, Shape

SPREADS = ("positive", "signed", "below 1")
_FEW = 24
_GOLDEN_RATIO = 0.6180339887


def plain_data(name: str, shape: Shape, dtype: np.dtype[Any], spread: str = "positive") -> Array:
    """Moderate, in no order, not zero, and distinct as far as the type allows."""
    return _plain_data(name, shape, dtype, spread).copy()


@lru_cache(maxsize=64)  # each change of a model asks again whether its data is plain
def _plain_data(name: str, shape: Shape, dtype: np.dtype[Any], spread: str) -> Array:
    count, element, seed = math.prod(shape), BY_DTYPE[dtype], zlib.crc32(name.encode())
    # A fixed shuffle, which differs between operands.
    order = np.argsort((np.arange(count) * _GOLDEN_RATIO + seed / 2**32) % 1)
    if element.family == "string":
        return np.array([f"w{it}" for it in order], object).reshape(shape)
    if element.family == "bool":
        return np.asarray(order % 2 == (spread == "signed")).reshape(shape)
    if element.is_integer:
        numbers = (2 * order + seed % 5) % min(element.limits[1], 15) + 1
    elif count <= _FEW:  # odd sixteenths, which print briefly and are no halves
        numbers = (2 * (order * (_FEW // max(count, 1)) + seed % 5) + 3) / 16
    else:
        numbers = np.float32(0.2) + order.astype(np.float32) * np.float32(3.3 / count)
    if spread == "signed" and element.family != "uint":
        numbers = np.where(order % 2, numbers, -numbers)
    if spread == "below 1" and not element.is_integer:
        numbers = numbers / 4
    return np.asarray(numbers).astype(dtype).reshape(shape)
