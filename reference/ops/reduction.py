"""The Reduce operators."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from onnx_conformance.ir.schemas import OpVersion
from onnx_conformance.ir.types import BY_DTYPE
from onnx_conformance.ir.values import Array
from onnx_conformance.reference import implements, unspecified_if
from onnx_conformance.reference.bounds.accumulation import (
    accumulator,
    computable,
    log_of_sum,
    within_product,
)
from onnx_conformance.reference.bounds.answers import Answer, Either
from onnx_conformance.reference.bounds.numerics import (
    DIVISION_ULPS,
    DType,
    epsilon,
    has_wide_long_double,
    is_float,
    is_whole,
    saturated,
    sum_error,
    transcendental_ulps,
    ulp,
    widen,
    with_either_zero,
    within,
    within_sum,
)
from onnx_conformance.reference.parts.axes import normal_axes
from onnx_conformance.reference.parts.gaps import (
    NO_WIDER_FLOAT,
    in_integers,
    note_lost_powers,
    note_nan_order,
    note_overflow_in,
)
from onnx_conformance.reference.parts.operands import vector

# Takes each group of elements as the last axis of its argument, and reduces that axis.
Reducer = Callable[[Array], Answer]


def _groups(data: Array, axes: list[int], keepdims: int) -> Array:
    """`data` in the output's shape, with one more axis that holds what each output reduces."""
    kept = [axis for axis in range(data.ndim) if axis not in axes]
    if keepdims:
        shape = [size if axis in kept else 1 for axis, size in enumerate(data.shape)]
    else:
        shape = [data.shape[axis] for axis in kept]
    count = math.prod(data.shape[axis] for axis in axes)
    return data.transpose(kept + axes).reshape(*shape, count)


def _reduces(name: str, *, versions: list[int]) -> Callable[[Reducer], Reducer]:
    # One version of each operator lacks the sentence on an empty set of values.
    silent_version = 12 if 12 in versions else 11

    def register(reducer: Reducer) -> Reducer:
        @implements(name, versions=versions)
        def reduce(
            data: Array,
            axes: Array | None = None,
            *,
            keepdims: int,
            noop_with_empty_axes: int = 0,
            op: OpVersion,
        ) -> Answer:
            chosen = [] if axes is None else normal_axes(vector(axes, "axes"), data.ndim)
            if not chosen and not noop_with_empty_axes:
                chosen = list(range(data.ndim))
            groups = _groups(data, chosen, keepdims)
            unspecified_if(
                not groups.shape[-1] and op.version == silent_version,
                "This version gives no value to a reduction over an empty set.",
            )
            return reducer(groups)

        return reducer

    return register


def _sum_of(term: Callable[[Array], Array], groups: Array) -> Answer:
    if not is_float(groups):
        return in_integers(lambda it: term(it).sum(-1, dtype=it.dtype), groups)
    terms = term(widen(groups))
    return within_sum(terms.sum(-1), groups.dtype, terms.shape[-1], np.abs(terms).sum(-1), groups)


@_reduces("ReduceSum", versions=[1, 11, 13])
def reduce_sum(groups: Array) -> Answer:
    return _sum_of(np.positive, groups)


@_reduces("ReduceL1", versions=[1, 11, 13, 18])
def reduce_l1(groups: Array) -> Answer:
    return _sum_of(np.abs, groups)


@_reduces("ReduceSumSquare", versions=[1, 11, 13, 18])
def reduce_sum_square(groups: Array) -> Answer:
    return _sum_of(np.square, groups)


@_reduces("ReduceProd", versions=[1, 11, 13, 18])
def reduce_prod(groups: Array) -> Answer:
    if not is_float(groups):
        return in_integers(lambda it: it.prod(-1, dtype=it.dtype), groups)
    return within_product(lambda it: it.prod(-1), groups.shape[-1], groups)


@_reduces("ReduceMax", versions=[1, 11, 12, 13, 18, 20])
def reduce_max(groups: Array) -> Answer:
    note_nan_order(groups)
    least = -np.inf if is_float(groups) else BY_DTYPE[groups.dtype].limits[0]
    return with_either_zero(computable(groups).max(-1, initial=least).astype(groups.dtype))


@_reduces("ReduceMin", versions=[1, 11, 12, 13, 18, 20])
def reduce_min(groups: Array) -> Answer:
    note_nan_order(groups)
    greatest = np.inf if is_float(groups) else BY_DTYPE[groups.dtype].limits[1]
    return with_either_zero(computable(groups).min(-1, initial=greatest).astype(groups.dtype))


@dataclass(frozen=True)
class _Total:
    """A sum that is then divided, or whose root or logarithm is taken."""

    exact: Array
    error: Array


def _total(terms: Array, groups: Array) -> _Total:
    """Whole numbers are not exact if they are scaled first, which float32 is allowed for."""
    count, magnitude, dtype = terms.shape[-1], np.abs(terms).sum(-1), groups.dtype
    error = sum_error(count, magnitude, dtype)
    if is_whole(groups):
        scaled = sum_error(count, magnitude, accumulator(dtype))
        error = np.where(magnitude <= 2 / epsilon(dtype), scaled, error)
    return _Total(np.asarray(terms.sum(-1)), error)


def _either_neighbour(exact: Array, dtype: DType, doubt: float = 0.0) -> Either:
    """The text does not say how a fraction becomes an integer. `doubt` is the error before that."""
    unspecified_if(not np.isfinite(exact).all(), "An integer type has no infinity and no NaN.")
    candidates = np.trunc(exact), np.floor(exact - doubt), np.ceil(exact + doubt)
    return Either([saturated(it, dtype) for it in candidates])


@_reduces("ReduceMean", versions=[1, 11, 13, 18])
def reduce_mean(groups: Array) -> Answer:
    count, dtype = groups.shape[-1], groups.dtype
    unspecified_if(not count, "The mean of an empty set is undefined.")
    if not is_float(groups):
        note_overflow_in(lambda it: it.sum(-1), groups)
        total, count = groups.astype(object).sum(-1, keepdims=True), max(count, 1)
        down, up = total // count, -(-total // count)
        neighbours = np.where(total < 0, up, down), down, up
        return Either([it.astype(dtype).reshape(groups.shape[:-1]) for it in neighbours])
    total = _total(widen(groups), groups)
    mean = total.exact / count
    return within(mean, dtype, total.error / count + DIVISION_ULPS * ulp(mean, dtype))


def _root_of_squares(integers: Array) -> Array:
    """It lies between the same two integers as the true root, which float64 alone cannot ensure."""
    root = np.sqrt(np.square(widen(integers)).sum(-1))
    if has_wide_long_double() or np.all(root < 2**26):
        return root
    totals = np.square(integers.astype(object)).sum(-1, keepdims=True)
    roots = [math.isqrt(it) + (math.isqrt(it) ** 2 < it) / 2 for it in totals.flat]
    return np.reshape(roots, root.shape)


@_reduces("ReduceL2", versions=[1, 11, 13, 18])
def reduce_l2(groups: Array) -> Answer:
    squares, dtype = np.square(widen(groups)), groups.dtype
    if not is_float(groups):
        note_overflow_in(lambda it: np.square(it).sum(-1), groups)
        return _either_neighbour(_root_of_squares(groups), dtype)
    note_lost_powers(groups, 2)
    total = _total(squares, groups)
    norm = np.sqrt(total.exact)
    error = np.sqrt(total.exact + total.error) - norm + DIVISION_ULPS * ulp(norm, dtype)
    # The function body takes the root in float32, whatever the type.
    return within(norm, dtype, error, slack=epsilon(np.dtype(np.float32)) * norm)


# A logarithm that should be whole may come out just beside that, before it becomes an integer.
_LOGARITHM_DOUBT = 1e-5


@_reduces("ReduceLogSum", versions=[1, 11, 13, 18, 28])
def reduce_log_sum(groups: Array) -> Answer:
    dtype = groups.dtype
    if not is_float(groups):
        note_overflow_in(lambda it: it.sum(-1), groups)
        return _either_neighbour(np.log(widen(groups).sum(-1)), dtype, _LOGARITHM_DOUBT)
    total = _total(widen(groups), groups)
    logarithm = np.log(total.exact)
    error = total.error / total.exact + transcendental_ulps(dtype) * ulp(logarithm, dtype)
    return within(logarithm, dtype, error)


@_reduces("ReduceLogSumExp", versions=[1, 11, 13, 18, 28])
def reduce_log_sum_exp(groups: Array) -> Answer:
    wide, dtype = widen(groups), groups.dtype
    peak = wide.max(-1, initial=-np.inf)
    shift = np.where(np.isfinite(peak), peak, 0)
    unspecified_if(
        np.any(shift > np.log(np.finfo(np.float64).max)),
        "Before opset 29, the function body overflows here.",
    )
    logarithm = log_of_sum(np.exp(wide - shift[..., None]), -1)[..., 0]
    exact = shift + logarithm
    if not is_float(groups):
        unspecified_if(not has_wide_long_double() and np.any(shift < -(2.0**36)), NO_WIDER_FLOAT)
        # The text does not say that the terms leave the integers. Cut to whole numbers, all but
        # the greatest vanish, so the result may fall as far as the peak.
        rounded = _either_neighbour(exact, dtype, _LOGARITHM_DOUBT)
        falls = range(1, math.ceil(math.log(max(groups.shape[-1], 1))) + 1)
        lower = [np.maximum(np.floor(exact) - fall, shift) for fall in falls]
        return Either([*rounded.right, *(np.asarray(it).astype(dtype) for it in lower)])
    # The relative error of the sum of exponentials is an absolute error of its logarithm.
    ulps = transcendental_ulps(dtype)
    of_sum = (groups.shape[-1] / 2 + ulps + 2 * logarithm) * epsilon(dtype)
    return within(exact, dtype, of_sum + ulps * ulp(np.abs(shift) + logarithm, dtype))
