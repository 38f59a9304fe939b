"""What the operators that add, multiply or order many elements have in common."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from onnx_conformance.ir.types import BY_DTYPE
from onnx_conformance.ir.values import Array
from onnx_conformance.reference.bounds.answers import Bounded
from onnx_conformance.reference.bounds.numerics import (
    DType,
    epsilon,
    is_float,
    is_whole,
    widen,
    within,
)


def accumulator(dtype: DType) -> DType:
    """The type in which hardware adds floats of this type: float32 at least."""
    return dtype if dtype.itemsize >= 4 else np.dtype(np.float32)


def computable(array: Array) -> Array:
    """Floats in a wide type. Integers stay as they are, and so never pass through a float."""
    return widen(array) if is_float(array) else array


def within_product(
    product: Callable[..., Array], factors: Array | int, *operands: Array
) -> Bounded:
    """A product in any order. That of whole numbers is exact for as long as the type holds it.

    `product` multiplies the operands' elements as the operator does.
    """
    dtype, wide = operands[0].dtype, [widen(it) for it in operands]
    exact = product(*wide)
    error = factors * epsilon(dtype) * np.abs(exact)
    if all(map(is_whole, operands)):
        error = np.where(np.abs(exact) <= 2 / epsilon(dtype), 0, error)

    # The small factors may all come first, and underflow before the large ones make up for it.
    sizes = [np.where(np.isfinite(it) & (it != 0), np.abs(it), 1) for it in wide]
    least = product(*(np.minimum(it, 1) for it in sizes))
    greatest = product(*(np.maximum(it, 1) for it in sizes))
    limits = BY_DTYPE[dtype].finfo
    lost = factors * float(limits.smallest_subnormal) * greatest
    error = error + np.where(least < float(limits.smallest_normal), lost, 0)
    return within(exact, dtype, error)


def log_of_sum(terms: Array, axis: int) -> Array:
    """The logarithm of a sum whose largest term is 1, without losing the terms far below that."""
    ones = terms == 1
    rest = np.where(ones, 0, terms).sum(axis, keepdims=True)
    return np.asarray(np.log1p(rest + (ones.sum(axis, keepdims=True) - 1)))
