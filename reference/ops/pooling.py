"""Pools over windows and over whole images, and MaxUnpool."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from onnx_conformance.ir.schemas import OpVersion
from onnx_conformance.ir.values import Array, Shape
from onnx_conformance.reference import implements, require, unanswerable_if, unspecified_if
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
from onnx_conformance.reference.parts.gaps import note_lost_powers, note_nan_order
from onnx_conformance.reference.parts.operands import checked_shape, vector
from onnx_conformance.reference.parts.windows import (
    SAME,
    Ints,
    Windows,
    explicit_pads,
    note_same_with_strides,
    per_axis,
    slide,
)


def _whole_image(x: Array) -> list[int]:
    require(x.ndim >= 3, "the input needs a spatial axis")
    unanswerable_if(0 in x.shape[2:], "The text does not pool an empty image.")
    return list(x.shape[2:])


def _windows(
    x: Array, op: OpVersion, *, auto_pad: str = "NOTSET", ceil_mode: int = 0, **layout: Any
) -> Windows:
    windows = slide(x.shape[2:], auto_pad=auto_pad, ceil_mode=ceil_mode, **layout)
    unspecified_if(0 in windows.image_shape, "The text does not pool an empty image.")
    if op.name == "LpPool" and op.version < 11:
        note_same_with_strides(auto_pad, windows)
    for axis in windows.axes:
        travel = axis.size + axis.pad_begin + axis.pad_end - axis.extent
        if (op.name, op.version) == ("AveragePool", 11) and auto_pad != "NOTSET" and not ceil_mode:
            unspecified_if(
                (axis.size if auto_pad in SAME else travel + 1) % axis.stride,
                "This version's formulas round the size down, against the rest of its text.",
            )
        unspecified_if(
            auto_pad in SAME and (axis.size - 1) % axis.stride + 1 > axis.extent,
            "The formula gives a negative padding.",
        )
        if ceil_mode and auto_pad == "NOTSET" and (op.name == "LpPool" or op.version < 22):
            last_start = -(-travel // axis.stride) * axis.stride - axis.pad_begin
            unspecified_if(
                last_start >= axis.size,
                "The formula counts a last window that holds no element of the input.",
            )
    return windows


def _note_empty(windows: Windows) -> None:
    unspecified_if(not windows.in_image.any(-1).all(), "A window holds no element of the input.")


def _pooled_shape(x: Array, windows: Windows) -> Shape:
    return (*x.shape[:2], *windows.shape)


@implements("AveragePool", versions=[1, 7, 10, 11, 19, 22])
def average_pool(
    x: Array, *, count_include_pad: int = 0, op: OpVersion, **layout: Any
) -> Bounded | Either:
    windows = _windows(x, op, **layout)
    if not count_include_pad:
        _note_empty(windows)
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
def global_average_pool(x: Array, *, op: OpVersion) -> Bounded | Either:
    return average_pool(x, kernel_shape=_whole_image(x), op=op)


@implements("LpPool", versions=[1, 2, 11, 18, 22])
def lp_pool(x: Array, *, p: float, op: OpVersion, **layout: Any) -> Bounded:
    require("kernel_shape" in layout, "kernel_shape is missing")
    require(p > 0, "p must be positive")
    windows = _windows(x, op, **layout)
    sizes = np.abs(windows.gather(widen(x)))
    if x.dtype == np.float64:
        note_lost_powers(sizes, p)
    total = (sizes**p).sum(-1)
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
def global_lp_pool(x: Array, *, p: float, op: OpVersion) -> Bounded:
    unspecified_if(op.version == 1 and x.ndim != 4, "This version's output is N x C x 1 x 1.")
    return lp_pool(x, p=p, kernel_shape=_whole_image(x), op=op)


def _maxima(x: Array, windows: Windows) -> tuple[Array | Bounded, Array]:
    """The greatest value of each window, and which of its taps have it."""
    note_nan_order(x)
    _note_empty(windows)
    columns = windows.gather(widen(x), fill=-np.inf)
    greatest = columns.max(-1, keepdims=True)
    winners = ((columns == greatest) | np.isnan(columns)) & windows.in_image
    return with_either_zero(greatest.reshape(_pooled_shape(x, windows)).astype(x.dtype)), winners


@implements("MaxPool", versions=[1, 8, 10, 11, 12, 22])
def max_pool(
    x: Array, *, storage_order: int = 0, op: OpVersion, wanted: set[int], **layout: Any
) -> list[Answer]:
    require(storage_order in (0, 1), "storage_order must be 0 or 1")
    windows = _windows(x, op, **layout)
    y, winners = _maxima(x, windows)
    if 1 not in wanted:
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
    require(x.ndim >= 3, "the input needs a spatial axis")
    rank, shape = x.ndim - 2, list(x.shape[:2])
    for size, kernel, stride, padding in zip(
        x.shape[2:],
        per_axis("kernel_shape", kernel_shape, rank, least=1),
        per_axis("strides", strides, rank, least=1),
        explicit_pads("NOTSET", pads, rank),
        strict=True,
    ):
        shape.append((size - 1) * stride + kernel - sum(padding))
    if output_shape is not None:
        least, shape = shape, vector(output_shape, "output_shape")
        unspecified_if(
            shape[:2] != least[:2] or any(map(operator.lt, shape, least)),
            "The text has no output_shape that could not have been pooled to X.",
        )
    require(len(checked_shape(shape, "the output")) == x.ndim, "the output needs the rank of X")
    flat = np.zeros(math.prod(shape), x.dtype)
    require(np.all((indices >= 0) & (indices < flat.size)), "an index is outside the output")
    flat[indices] = x
    unspecified_if(
        flat[indices].tobytes() != x.tobytes(),
        "Of two values for one element, either may come last.",
    )
    return flat.reshape(shape)
