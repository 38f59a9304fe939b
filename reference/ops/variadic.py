"""Max, Min, Sum and Mean of any number of operands, and Clip, which is a Max and a Min."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce

import numpy as np

from onnx_conformance.ir.schemas import OpVersion
from onnx_conformance.ir.values import Array
from onnx_conformance.reference import implements, require, unspecified_if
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
from onnx_conformance.reference.parts.gaps import note_nan_order

Combine = Callable[[Sequence[Array]], Array | Bounded]

FLOAT32_MAX = float(np.finfo(np.float32).max)
_FINITE_DEFAULTS = "The text's defaults are finite, but version 13's body lets infinity pass."


def maximum(operands: Sequence[Array]) -> Array | Bounded:
    note_nan_order(*operands)
    return with_either_zero(reduce(np.maximum, operands))


def minimum(operands: Sequence[Array]) -> Array | Bounded:
    note_nan_order(*operands)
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
    x: Array, min: Array | None = None, max: Array | None = None, *, op: OpVersion
) -> Array | Bounded:
    """Version 6 has float32's limits as its defaults, and says that they are the type's."""
    for sign, bound in ((-1, min), (1, max)):
        if bound is not None and sign * bound == FLOAT32_MAX:
            unspecified_if(np.any(sign * widen(x) > FLOAT32_MAX), _FINITE_DEFAULTS)
    bounds = (None if it is None else round_to(widen(it), x.dtype) for it in (min, max))
    return clip(x, *bounds, op=op)


@implements("Clip", versions=[11, 12, 13])
def clip(
    x: Array, min: Array | None = None, max: Array | None = None, *, op: OpVersion
) -> Array | Bounded:
    given = [it for it in (min, max) if it is not None]
    require(all(it.ndim == 0 for it in given), "min and max must be scalars")
    note_nan_order(x, *given)
    for infinity, bound in ((-np.inf, min), (np.inf, max)):
        unspecified_if(bound is None and np.any(widen(x) == infinity), _FINITE_DEFAULTS)
    unspecified_if(
        op.version < 13 and len(given) == 2 and given[0] > given[1],
        "Only version 13 says what a min above the max gives.",
    )
    if min is not None:
        x = np.maximum(x, min)
    if max is not None:
        x = np.minimum(x, max)
    return with_either_zero(x)
