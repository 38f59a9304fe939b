"""Pools over windows and over whole images, and MaxUnpool."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from onnx_conformance.ir.values import Array, Shape
from onnx_conformance.reference import Context, Invalid, implements, require
from onnx_conformance.reference.bounds.answers import Answer, Bounded, Either
from onnx_conformance.reference.bounds.numerics import (
    DIVISION_ULPS,
    DType,
    epsilon,
    sum_error,
    transcendental_ulps,
    ulp,
    widen,
    with_either_zero,
    within,
)
from onnx_conformance.reference.parts.windows import Ints, Windows, explicit_pads, per_axis, slide


def _whole_image(x: Array) -> list[int]:
    require(x.ndim >= 3, "the input needs a spatial axis")
    return list(x.shape[2:])


def _pooled_shape(x: Array, windows: Windows) -> Shape:
    return (*x.shape[:2], *windows.shape)


@implements("AveragePool", versions=[1, 7, 10, 11, 19, 22])
def average_pool(x: Array, *, count_include_pad: int = 0, **layout: Any) -> Bounded | Either:
    windows = slide(x.shape[2:], **layout)
    if not count_include_pad:
        return _mean(x, windows, windows.in_image.sum(-1))
    counted = windows.in_padded_image
    mean = _mean(x, windows, counted.sum(-1))
    # The text does not say whether what `ceil_mode` hangs over the padding counts as padding.
    return mean if counted.all() else Either([mean, _mean(x, windows, windows.taps)])


def _mean(x: Array, windows: Windows, counts: Array | int) -> Bounded:
    columns = windows.gather(widen(x))
    exact = columns.sum(-1) / counts
    # Each term may be divided before it is added, so even whole numbers round.
    error = sum_error(counts, np.abs(columns).sum(-1) / counts, x.dtype)
    error += DIVISION_ULPS * ulp(exact, x.dtype)
    return within(exact, x.dtype, error).reshape(_pooled_shape(x, windows))


@implements("GlobalAveragePool", versions=[1, 22])
def global_average_pool(x: Array) -> Bounded | Either:
    return average_pool(x, kernel_shape=_whole_image(x))


@implements("LpPool", versions=[1, 2, 11, 18, 22])
def lp_pool(x: Array, *, p: float, kernel_shape: Ints = None, **layout: Any) -> Bounded:
    if kernel_shape is None:
        raise Invalid("kernel_shape is missing")
    require(p > 0, "p must be positive")
    windows = slide(x.shape[2:], kernel_shape, **layout)
    total = (np.abs(windows.gather(widen(x))) ** p).sum(-1)
    return _root(total, p, windows.taps, x.dtype).reshape(_pooled_shape(x, windows))


def _root(total: Array, p: float, terms: int, dtype: DType) -> Bounded:
    power_ulps = transcendental_ulps(dtype)
    exponent = 1 / total.dtype.type(p)
    exact = total**exponent
    total_error = sum_error(terms + math.ceil(power_ulps), total, dtype)
    error = np.maximum(
        (total + total_error) ** exponent - exact,
        exact - np.maximum(total - total_error, 0) ** exponent,
    )
    # A rounded 1 / p costs the logarithm of the result, in epsilons.
    logarithm = np.abs(np.log(np.where(exact > 0, exact, 1)))
    return within(exact, dtype, error + (power_ulps + logarithm) * epsilon(dtype) * exact)


@implements("GlobalLpPool", versions=[1, 2, 22])
def global_lp_pool(x: Array, *, p: float) -> Bounded:
    return lp_pool(x, p=p, kernel_shape=_whole_image(x))


def _maxima(x: Array, windows: Windows) -> tuple[Array | Bounded, Array]:
    """The greatest value of each window, and which of its taps have it."""
    columns = windows.gather(widen(x), fill=-np.inf)
    greatest = columns.max(-1, keepdims=True)
    winners = ((columns == greatest) | np.isnan(columns)) & windows.in_image
    return with_either_zero(greatest.reshape(_pooled_shape(x, windows)).astype(x.dtype)), winners


@implements("MaxPool", versions=[1, 8, 10, 11, 12, 22])
def max_pool(x: Array, *, storage_order: int = 0, context: Context, **layout: Any) -> list[Answer]:
    windows = slide(x.shape[2:], **layout)
    y, winners = _maxima(x, windows)
    if context.outputs == 1:
        return [y]
    # The text does not say which of equal maxima is selected.
    rank_among_equals = winners.cumsum(-1) * winners
    first = winners.argmax(-1)
    choices = [first]
    for nth in range(2, int(rank_among_equals.max(initial=0)) + 1):
        is_nth = rank_among_equals == nth
        choices.append(np.where(is_nth.any(-1), is_nth.argmax(-1), first))
    indices = []
    for numbering in _numberings(x.shape, storage_order):
        numbers = windows.gather(numbering, fill=-1)
        indices += [np.take_along_axis(numbers, tap[..., None], -1) for tap in choices]
    return [y, Either([it.reshape(_pooled_shape(x, windows)) for it in indices])]


def _numberings(shape: Shape, storage_order: int) -> list[Array]:
    """Each element's index. "Column major" may mean within each image, or of the whole tensor."""
    require(storage_order in (0, 1), "storage_order must be 0 or 1")
    numbers = np.arange(math.prod(shape), dtype=np.int64)
    if storage_order == 0:
        return [numbers.reshape(shape)]
    images = numbers.reshape(*shape[:2], *shape[:1:-1])
    within_images = images.transpose(0, 1, *range(len(shape) - 1, 1, -1))
    return [within_images, numbers.reshape(shape, order="F")]


@implements("GlobalMaxPool", versions=[1, 22])
def global_max_pool(x: Array) -> Array | Bounded:
    return _maxima(x, slide(x.shape[2:], _whole_image(x)))[0]


@implements("MaxUnpool", versions=[9, 11, 22])
def max_unpool(
    x: Array,
    indices: Array,
    output_shape: Array | None = None,
    *,
    kernel_shape: Ints,
    strides: Ints = None,
    pads: Ints = None,
) -> Array:
    require(indices.shape == x.shape, "the indices must have the shape of X")
    if output_shape is None:
        rank, shape = x.ndim - 2, list(x.shape[:2])
        for size, kernel, stride, padding in zip(
            x.shape[2:],
            per_axis("kernel_shape", kernel_shape, rank, least=1),
            per_axis("strides", strides, rank, least=1),
            explicit_pads("NOTSET", pads, rank),
            strict=True,
        ):
            shape.append((size - 1) * stride + kernel - sum(padding))
    else:
        shape = output_shape.tolist()
    require(len(shape) == x.ndim and min(shape) >= 0, "the output needs the rank of X")
    flat = np.zeros(math.prod(shape), x.dtype)
    require(np.all((indices >= 0) & (indices < flat.size)), "an index is outside the output")
    flat[indices] = x
    return flat.reshape(shape)
