"""GridSample, and AffineGrid, which makes its grids."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from onnx_conformance.ir.values import Array
from onnx_conformance.reference import implements, require, unspecified_if
from onnx_conformance.reference.bounds.answers import Bounded, Either
from onnx_conformance.reference.bounds.numerics import (
    coarsest,
    epsilon,
    is_float,
    sum_error,
    widen,
    within,
)
from onnx_conformance.reference.parts.gaps import note_infinity
from onnx_conformance.reference.parts.interpolation import (
    LINEAR,
    Filter,
    Samples,
    cubic,
    sample_points,
    taps_at,
    working_type,
)
from onnx_conformance.reference.parts.operands import checked_shape

# The text refers to PyTorch's grid_sample, which documents this coefficient.
FILTERS = {"linear": LINEAR, "cubic": cubic(-0.75)}
# Far beyond any image, but small enough for an index.
FARTHEST = 2.0**40


@implements("GridSample", versions=[16])
def grid_sample_of_images(x: Array, grid: Array, *, mode: str, **attributes: Any) -> Array | Either:
    require(x.ndim == 4, "only 4-D inputs are supported")
    require(mode in ("nearest", "bilinear", "bicubic"), f"there is no mode {mode}")
    return grid_sample(x, grid, mode=mode.removeprefix("bi"), breaks_ties=False, **attributes)


@implements("GridSample", versions=[20, 22])
def grid_sample(
    x: Array,
    grid: Array,
    *,
    mode: str,
    padding_mode: str,
    align_corners: int,
    breaks_ties: bool = True,
) -> Array | Either:
    rank, image_shape = x.ndim - 2, x.shape[2:]
    fits = rank >= 1 and grid.ndim == x.ndim and (len(grid), grid.shape[-1]) == (len(x), rank)
    require(fits, "the grid needs the batch of X and one coordinate for each spatial axis")
    require(mode in ("nearest", *FILTERS), f"there is no mode {mode}")
    require(padding_mode in ("zeros", "border", "reflection"), f"there is no {padding_mode}")
    require(all(image_shape) or not grid.size, "an empty image has nothing to sample")
    shape = (*x.shape[:2], *grid.shape[1:-1])
    if not np.prod(shape):
        return np.zeros(shape, x.dtype)

    # The grid lists its coordinates from the innermost axis.
    points = widen(grid).astype(np.longdouble).reshape(len(x), -1, rank)[..., ::-1]
    unspecified_if(
        not np.isfinite(points).all(), "The text does not say where NaN or an infinity lies."
    )
    points = np.nan_to_num(points).clip(-FARTHEST, FARTHEST)
    sizes = np.array(image_shape)
    pixels = (points + 1) * (sizes - 1) / 2 if align_corners else ((points + 1) * sizes - 1) / 2
    # How far arithmetic in float32 can move a location.
    drift = epsilon(np.dtype(np.float32)) * (2 * np.abs(pixels) + sizes)
    is_far = drift > 0.1
    unspecified_if(
        padding_mode == "reflection" and is_far.any(),
        "Reflected from so far out, a location depends on how it is rounded.",
    )
    if mode == "nearest":
        from_tie = np.abs(pixels % 1 - 0.5)[~is_far]
        is_tie = from_tie == 0
        unspecified_if(
            (~is_tie & (from_tie < drift[~is_far])).any(),
            "Rounding decides which pixel is the nearest.",
        )
        unspecified_if(
            is_tie.any() and not breaks_ties, "This version does not say where a tie goes."
        )
        return _nearest(x, pixels, padding_mode, align_corners).reshape(shape)

    note_infinity(x)
    # `border` may hold back each tap or the location itself. That differs only for `cubic`.
    readings = [pixels]
    if mode == "cubic" and padding_mode == "border":
        margin = 0 if align_corners else 0.5
        is_outside = (pixels < -margin) | (pixels > sizes - 1 + margin)
        readings.append(np.where(is_outside, pixels.clip(0, sizes - 1), pixels))
        readings.append(pixels.clip(-margin, sizes - 1 + margin))
    working = coarsest(working_type(x.dtype), grid.dtype)
    right: list[Array | Bounded] = []
    for reading in readings:
        samples = _interpolate(
            x, reading, FILTERS[mode], padding_mode, align_corners, epsilon(working)
        ).map(lambda it: it.reshape(shape))
        terms = int(2 * FILTERS[mode].radius) * rank
        if is_float(x):
            right.append(samples.bounded(x.dtype, working, terms))
        else:
            right += samples.integers(x.dtype, working, terms, roundings=[np.trunc]).right
    return Either(right)


def _padded(indices: Array, size: int, padding_mode: str, align_corners: int) -> Array:
    """The pixel that stands in for each index. For `zeros`, the caller masks it."""
    if padding_mode != "reflection" or size == 1:
        return indices.clip(0, size - 1)
    # The mirror is at -1 and 1: the centres of the end pixels, or their outer edges.
    period = 2 * (size - 1) if align_corners else 2 * size
    folded = indices % period
    return np.where(folded < size, folded, period - folded - (0 if align_corners else 1))


def _nearest(x: Array, pixels: Array, padding_mode: str, align_corners: int) -> Array:
    indices = np.rint(pixels).astype(np.int64)
    chosen = [
        _padded(indices[..., axis], size, padding_mode, align_corners)
        for axis, size in enumerate(x.shape[2:])
    ]
    y = np.moveaxis(x, 1, -1)[np.arange(len(x))[:, None], *chosen]
    if padding_mode == "zeros":
        y[((indices < 0) | (indices >= x.shape[2:])).any(-1)] = "" if x.dtype == object else 0
    return np.asarray(y.swapaxes(1, 2))


def _interpolate(
    x: Array, pixels: Array, kernel: Filter, padding_mode: str, align_corners: int, precision: float
) -> Samples:
    wide, images = widen(x), []
    for image, points in zip(wide, pixels.astype(wide.dtype), strict=True):
        read = []
        for at, size in zip(points.T, x.shape[2:], strict=True):
            taps = taps_at(at, kernel, precision * (2 * np.abs(at) + size), precision)
            if padding_mode == "zeros":
                read.append(taps.inside(size))
            else:
                indices = _padded(taps.indices, size, padding_mode, align_corners)
                read.append(replace(taps, indices=indices))
        images.append(sample_points(image, read))
    return Samples(
        np.stack([it.exact for it in images]),
        np.stack([it.magnitude for it in images]),
        np.stack([it.ceiling for it in images]),
    )


@implements("AffineGrid", versions=[20])
def affine_grid(theta: Array, size: Array, *, align_corners: int) -> Bounded:
    require(size.shape in ((4,), (5,)), "size must be (N, C, H, W) or (N, C, D, H, W)")
    batch, _, *lengths = size.tolist()
    checked_shape([batch, *lengths], "size")
    unspecified_if(align_corners and 1 in lengths, "One pixel cannot be at both -1 and 1.")
    rank = len(lengths)
    require(theta.shape == (batch, rank, rank + 1), "theta does not fit the size")
    matrices = widen(theta).astype(np.longdouble)
    centres, drifts = [], []
    for length in lengths:
        steps = max(length - 1 if align_corners else length, 1)
        positions = np.arange(length, dtype=np.longdouble) + (0 if align_corners else 0.5)
        centres.append(2 * positions / steps - 1)
        # The function body walks along the axis in float32 steps, whatever type theta has.
        walked = 0 if steps.bit_count() == 1 else (length + 2) * epsilon(np.dtype(np.float32))
        drifts.append(walked + 2 * epsilon(theta.dtype))
    # Homogeneous positions, from the innermost axis: (x, y, 1) or (x, y, z, 1).
    base = np.stack([*np.meshgrid(*centres, indexing="ij")[::-1], np.ones(lengths)], axis=-1)
    exact = np.einsum("nij,...j->n...i", matrices, base)
    magnitude = np.einsum("nij,...j->n...i", np.abs(matrices), np.abs(base))
    drift = (np.abs(matrices) @ np.array([*drifts[::-1], 0])).reshape(batch, *[1] * rank, rank)
    return within(exact, theta.dtype, drift + sum_error(rank + 1, magnitude, theta.dtype))
