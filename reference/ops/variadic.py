"""Max, Min, Sum and Mean of any number of operands, and Clip, which is a Max and a Min."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce

import numpy as np

from onnx_conformance.ir.values import Array
from onnx_conformance.reference import implements, require
from onnx_conformance.reference.bounds.answers import Bounded
from onnx_conformance.reference.bounds.numerics import (
    DIVISION_ULPS,
    round_to,
    sum_error,
    ulp,
    widen,
    with_either_zero,
    within,
    within_sum,
)
from onnx_conformance.reference.parts.axes import broadcast_shape

Combine = Callable[[Sequence[Array]], Array | Bounded]


def maximum(operands: Sequence[Array]) -> Array | Bounded:
    return with_either_zero(reduce(np.maximum, operands))


def minimum(operands: Sequence[Array]) -> Array | Bounded:
    return with_either_zero(reduce(np.minimum, operands))


def _total_and_magnitude(operands: Sequence[Array]) -> tuple[Array, Array]:
    wide = [widen(operand) for operand in operands]
    return reduce(np.add, wide), reduce(np.add, map(np.abs, wide))


def total(operands: Sequence[Array]) -> Bounded:
    exact, magnitude = _total_and_magnitude(operands)
    return within_sum(exact, operands[0].dtype, len(operands) - 1, magnitude, *operands)


def mean(operands: Sequence[Array]) -> Bounded:
    count, dtype = len(operands), operands[0].dtype
    exact, magnitude = (it / count for it in _total_and_magnitude(operands))
    error = sum_error(count, magnitude, dtype) + DIVISION_ULPS * ulp(exact, dtype)
    return within(exact, dtype, error)


def _of_equal_shapes(combine: Combine, *operands: Array) -> Array | Bounded:
    require(len({it.shape for it in operands}) == 1, "all inputs must have the same shape")
    return combine(operands)


def _broadcasting(combine: Combine, *operands: Array) -> Array | Bounded:
    broadcast_shape(*(it.shape for it in operands))
    return combine(operands)


_TABLE: list[tuple[str, list[int], Combine]] = [
    ("Max", [8, 12, 13], maximum),
    ("Min", [8, 12, 13], minimum),
    ("Sum", [8, 13], total),
    ("Mean", [8, 13], mean),
]

for _name, _versions, _combine in _TABLE:
    implements(_name, versions=[1, 6])(partial(_of_equal_shapes, _combine))
    implements(_name, versions=_versions)(partial(_broadcasting, _combine))


@implements("Clip", versions=[1, 6])
def clip_by_attributes(
    x: Array, min: Array | None = None, max: Array | None = None
) -> Array | Bounded:
    return clip(x, *(None if it is None else round_to(widen(it), x.dtype) for it in (min, max)))


@implements("Clip", versions=[11, 12, 13])
def clip(x: Array, min: Array | None = None, max: Array | None = None) -> Array | Bounded:
    require(all(it is None or it.ndim == 0 for it in (min, max)), "min and max must be scalars")
    if min is not None:
        x = np.maximum(x, min)
    if max is not None:
        x = np.minimum(x, max)
    return with_either_zero(x)
