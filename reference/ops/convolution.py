"""Convolutions: plain, transposed, quantized and deformable."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from onnx_conformance.ir.schemas import OpVersion
from onnx_conformance.ir.types import BY_DTYPE
from onnx_conformance.ir.values import Array
from onnx_conformance.reference import (
    implements,
    limit_size,
    require,
    unanswerable_if,
    unspecified_if,
)
from onnx_conformance.reference.bounds.answers import Answer, Bounded, Judged
from onnx_conformance.reference.bounds.numerics import (
    epsilon,
    is_whole,
    round_to,
    sum_error,
    widen,
    within,
    within_sum,
)
from onnx_conformance.reference.parts.gaps import note_overflow
from onnx_conformance.reference.parts.interpolation import LINEAR, sample_points, taps_at
from onnx_conformance.reference.parts.operands import scalar
from onnx_conformance.reference.parts.quantizing import is_power_of_two, note_scales, quantized
from onnx_conformance.reference.parts.windows import (
    SAME,
    Axis,
    Ints,
    Windows,
    explicit_pads,
    extent,
    note_same_with_strides,
    per_axis,
    slide,
    split_padding,
    windows_along,
)


def _check_kernel(x: Array, w: Array, kernel_shape: Ints) -> None:
    require(x.ndim == w.ndim >= 3, "the input and the weights need the same spatial axes")
    agrees = kernel_shape is None or tuple(kernel_shape) == w.shape[2:]
    require(agrees, "kernel_shape differs from the shape of the weights")


def _windows(x: Array, w: Array, group: int, kernel_shape: Ints = None, **layout: Any) -> Windows:
    _check_kernel(x, w, kernel_shape)
    require(x.shape[1] == w.shape[1] * group, "the input needs W.shape[1] * group channels")
    require(group > 0 and len(w) % group == 0, "group must divide the feature maps")
    limit_size([group])
    return slide(x.shape[2:], w.shape[2:], **layout)


def _correlate(columns: Array, w: Array, group: int, windows: Windows) -> Array:
    """(N, C, windows, taps) and (M, C / group, *kernel) give (N, M, *windows)."""
    batch, _, count, taps = columns.shape
    maps, depth = w.shape[:2]
    patches = columns.swapaxes(2, 3).reshape(batch, group, depth * taps, count)
    filters = w.reshape(group, maps // group, depth * taps)
    return np.asarray(filters @ patches).reshape(batch, maps, *windows.shape)


def _per_channel(vector: Array, like: Array, axis: int) -> Array:
    """A scalar, or one value for each entry of `axis`, made to broadcast against `like`."""
    require(vector.ndim <= 1 and vector.size in (1, like.shape[axis]), "one value for each channel")
    return vector.reshape(vector.size, *[1] * (like.ndim - axis - 1))


def _bias(b: Array | None, y: Array) -> Array:
    if b is None:
        return np.zeros((), y.dtype)
    require(b.shape == y.shape[1:2], "the bias needs one value for each feature map")
    return _per_channel(b.astype(y.dtype), y, axis=1)


@implements("Conv", versions=[1, 11, 22])
def conv(
    x: Array, w: Array, b: Array | None = None, *, group: int, op: OpVersion, **layout: Any
) -> Bounded:
    windows = _windows(x, w, group, **layout)
    if op.version == 1:
        note_same_with_strides(layout["auto_pad"], windows)
    columns, filters = windows.gather(widen(x)), widen(w)
    exact = _correlate(columns, filters, group, windows)
    magnitude = _correlate(np.abs(columns), np.abs(filters), group, windows)
    bias, terms = _bias(b, exact), w.shape[1] * windows.taps + 1
    return within_sum(exact + bias, x.dtype, terms, magnitude + np.abs(bias), x, w, b)


@implements("ConvInteger", versions=[10])
def conv_integer(
    x: Array,
    w: Array,
    x_zero_point: Array | None = None,
    w_zero_point: Array | None = None,
    *,
    group: int,
    **layout: Any,
) -> Array:
    windows = _windows(x, w, group, **layout)
    pixels, filters = x.astype(np.int64), w.astype(np.int64)
    if x_zero_point is not None:
        pixels -= scalar(x_zero_point, "x_zero_point")
    if w_zero_point is not None:
        filters -= _per_channel(w_zero_point, w, axis=0)
    sums = _correlate(windows.gather(pixels), filters, group, windows)
    note_overflow(sums, np.dtype(np.int32))
    return sums.astype(np.int32)


@implements("QLinearConv", versions=[10])
def qlinear_conv(
    x: Array,
    x_scale: Array,
    x_zero_point: Array,
    w: Array,
    w_scale: Array,
    w_zero_point: Array,
    y_scale: Array,
    y_zero_point: Array,
    b: Array | None = None,
    **attributes: Any,
) -> Answer:
    require(w_scale.size == w_zero_point.size, "a scale and its zero point need the same shape")
    for name, operand in (
        ("x_scale", x_scale),
        ("y_scale", y_scale),
        ("y_zero_point", y_zero_point),
    ):
        scalar(operand, name)
    note_scales(x_scale, w_scale, y_scale)
    sums = widen(conv_integer(x, w, x_zero_point, w_zero_point, **attributes))
    bias = _bias(b, sums)
    factor = (
        x_scale.item() * _per_channel(widen(w_scale), sums, axis=1) / widen(y_scale).reshape(())
    )
    note_overflow(sums + bias, np.dtype(np.int32))
    exact = (sums + bias) * factor

    # An implementation may dequantize first, and then sum in float32.
    distances = [np.abs(x.astype(np.int64) - x_zero_point.item())]
    distances.append(np.abs(w.astype(np.int64) - _per_channel(w_zero_point, w, axis=0)))
    magnitude = conv_integer(*distances, **attributes) + np.abs(bias)
    error = sum_error(math.prod(w.shape[1:]) + 4, magnitude * np.abs(factor), x_scale.dtype)
    if all(is_power_of_two(scale).all() for scale in (x_scale, w_scale, y_scale)):
        error = np.where(magnitude <= 2 / epsilon(x_scale.dtype), 0, error)

    zero_point = widen(y_zero_point).reshape(())
    return quantized(exact, exact - error, exact + error, zero_point, BY_DTYPE[y_zero_point.dtype])


@implements("ConvTranspose", versions=[1, 11, 22])
def conv_transpose(
    x: Array,
    w: Array,
    b: Array | None = None,
    *,
    group: int,
    kernel_shape: Ints = None,
    op: OpVersion,
    **layout: Any,
) -> Bounded | Judged:
    _check_kernel(x, w, kernel_shape)
    batch, channels = x.shape[:2]
    require(channels == len(w), "the weights need one entry for each input channel")
    require(group > 0 and channels % group == 0, "group must divide the channels")
    limit_size([group])
    windows = _transposed_windows(x, w, op.version, **layout)
    unspecified_if(
        op.version == 1
        and any(layout.get("output_padding", ()))
        and (b is not None or any(layout.get("pads", ()))),
        "This version does not say whether the elements that output_padding adds are 0.",
    )
    depth, maps, count = channels // group, w.shape[1], math.prod(x.shape[2:])

    def spread(pixels: Array, filters: Array) -> Array:
        columns = np.einsum(
            "ngcp,gcmt->ngmpt",
            pixels.reshape(batch, group, depth, count),
            filters.reshape(group, depth, maps, windows.taps),
        )
        return windows.scatter(columns.reshape(batch, group * maps, count, windows.taps))

    exact, magnitude = spread(widen(x), widen(w)), spread(np.abs(widen(x)), np.abs(widen(w)))
    bias, terms = _bias(b, exact), depth * windows.taps + 1
    answer = within_sum(exact + bias, x.dtype, terms, magnitude + np.abs(bias), x, w, b)
    if op.version >= 11 and _same_pads_negatively(w.shape[2:], **layout):
        # The text gives the size, and does not say how a negative padding is split.
        return Judged(answer.value, "any values, in the shape that SAME gives", lambda *_: None)
    return answer


def _same_pads_negatively(
    kernel: Sequence[int],
    *,
    auto_pad: str,
    strides: Ints = None,
    dilations: Ints = None,
    output_shape: Ints = None,
    **_: Any,
) -> bool:
    ones = [1] * len(kernel)
    axes = zip(kernel, strides or ones, dilations or ones, strict=True)
    has_gaps = any(extent(taps, dilation) < stride for taps, stride, dilation in axes)
    return auto_pad in SAME and output_shape is None and has_gaps


def _transposed_windows(
    x: Array,
    w: Array,
    version: int,
    *,
    auto_pad: str,
    pads: Ints = None,
    strides: Ints = None,
    dilations: Ints = None,
    output_padding: Ints = None,
    output_shape: Ints = None,
) -> Windows:
    """One window on the output for each pixel of the input."""
    rank = x.ndim - 2
    strides = per_axis("strides", strides, rank, least=1)
    dilations = per_axis("dilations", dilations, rank, least=1)
    output_padding = per_axis("output_padding", output_padding, rank, least=0)
    paddings = explicit_pads(auto_pad, pads, rank)
    extra_at_end = auto_pad == "SAME_UPPER"
    is_same = auto_pad in SAME and output_shape is None
    if output_shape is not None:
        output_shape = per_axis("output_shape", output_shape, rank, least=0)
        extra_at_end ^= version == 1  # its equations have the two sides the other way round
    elif is_same:
        output_shape = [size * stride for size, stride in zip(x.shape[2:], strides, strict=True)]

    axes = []
    for at, (count, kernel) in enumerate(zip(x.shape[2:], w.shape[2:], strict=True)):
        stride, dilation = strides[at], dilations[at]
        require(kernel >= 1, "the kernel is empty")
        unspecified_if(not count, "The formula for the output's size needs an input pixel.")
        is_small = output_padding[at] < max(stride, dilation)
        require(is_small or version == 1, "output_padding must be less than stride or dilation")
        full = stride * (count - 1) + output_padding[at] + extent(kernel, dilation)
        if output_shape is None:
            begin, end = paddings[at]
        elif (total := full - output_shape[at]) < 0:
            begin, end = 0, total
        else:
            begin, end = split_padding(total, extra_at_end=extra_at_end)
        unspecified_if(
            (version == 1 and extent(kernel, dilation) < stride) if is_same else end < 0,
            "The padding would be negative, and the text does not say how that is split.",
        )
        unspecified_if(
            version == 1 and output_shape is not None and begin != end,
            "This version's equations and its text put odd padding on opposite sides.",
        )
        require(full >= begin + end, "the pads are larger than the output")
        axes.append(Axis(full - begin - end, kernel, stride, dilation, begin, end, count))
    windows = windows_along(*axes)
    if version == 1 and is_same:
        note_same_with_strides(auto_pad, windows)
    return windows


@implements("DeformConv", versions=[19, 22])
def deform_conv(
    x: Array,
    w: Array,
    offset: Array,
    b: Array | None = None,
    mask: Array | None = None,
    *,
    group: int,
    offset_group: int,
    **layout: Any,
) -> Bounded:
    windows = _windows(x, w, group, **layout)
    (batch, channels), rank = x.shape[:2], x.ndim - 2
    count, taps = math.prod(windows.shape), windows.taps
    require(offset_group > 0 and channels % offset_group == 0, "offset_group must divide C")
    mask_shape = (batch, offset_group * taps, *windows.shape)
    require(
        offset.shape == (batch, mask_shape[1] * rank, *windows.shape), "offset's shape is wrong"
    )
    require(mask is None or mask.shape == mask_shape, "mask's shape is wrong")
    unspecified_if(
        mask is not None and rank > 2,
        "The text gives the mask of an N-D input the shape of the offsets.",
    )
    unanswerable_if(np.isnan(widen(offset)).any(), "The text does not say where NaN lies.")
    unanswerable_if(0 in windows.image_shape, "An empty image has nothing to sample.")
    limit_size([offset_group])
    shifts = widen(offset).reshape(batch, offset_group, taps, rank, count)
    factors = np.ones(mask_shape) if mask is None else widen(mask)
    factors = factors.reshape(batch, offset_group, taps, count)

    images, depth = widen(x), channels // offset_group
    columns, sizes, errors = np.zeros((3, batch, channels, count, taps), images.dtype)
    for image, part in np.ndindex(batch, offset_group):
        read = []
        for axis, size in enumerate(windows.image_shape):
            at = (windows.positions[axis] + shifts[image, part, :, axis].T).ravel()
            _note_fringe(at, windows.axes[axis])
            at = at.clip(-2, size + 1)  # anything further out reads nothing either
            drift = np.abs(widen(round_to(at, x.dtype)) - at)
            read.append(taps_at(at, LINEAR, drift, epsilon(x.dtype)).inside(size))
        own = image, slice(part * depth, (part + 1) * depth)
        samples = sample_points(images[own], read).map(lambda it: it.reshape(depth, count, taps))
        factor = factors[image, part].T
        columns[own] = samples.exact * factor
        sizes[own] = samples.magnitude * np.abs(factor)
        errors[own] = samples.weight_error * np.abs(factor)

    filters = widen(w)
    exact = _correlate(columns, filters, group, windows)
    bias, terms = _bias(b, exact), w.shape[1] * taps + 2**rank + 2
    magnitude = _correlate(sizes, np.abs(filters), group, windows) + np.abs(bias)
    error = _correlate(errors, np.abs(filters), group, windows)
    error += sum_error(terms, magnitude, x.dtype)
    if all(is_whole(it) for it in (x, w, offset, b, mask) if it is not None):
        error = np.where(magnitude <= 2 / epsilon(x.dtype), 0, error)
    return within(exact + bias, x.dtype, error)


def _note_fringe(locations: Array, axis: Axis) -> None:
    outside = np.maximum(-axis.pad_begin - locations, locations - (axis.size - 1 + axis.pad_end))
    unspecified_if(
        np.any((outside > 0) & (outside < 1)),
        "Less than a pixel outside, the text gives 0 and the papers do not.",
    )
