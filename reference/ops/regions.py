"""Operators on boxes: MaxRoiPool, RoiAlign and NonMaxSuppression."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from onnx_conformance.ir.values import Array
from onnx_conformance.reference import (
    implements,
    limit_size,
    require,
    unanswerable_if,
    unspecified_if,
)
from onnx_conformance.reference.bounds.answers import Bounded, Either, Judged
from onnx_conformance.reference.bounds.numerics import epsilon, widen, with_either_zero, within
from onnx_conformance.reference.parts.gaps import note_nan_order
from onnx_conformance.reference.parts.interpolation import LINEAR, Samples, Taps, taps_at
from onnx_conformance.reference.parts.operands import checked_shape, single

_NOT_FINITE = "The text does not say where NaN or an infinity lies."

_OUTSIDE = "The text does not say what a sample outside the image is."


@implements("MaxRoiPool", versions=[1, 22])
def max_roi_pool(
    x: Array, rois: Array, *, pooled_shape: Sequence[int], spatial_scale: float
) -> Array | Bounded:
    """The text does not define the bins. These are Fast R-CNN's, with both corners included."""
    require(x.ndim == 4 and len(pooled_shape) == 2, "the input and the output are images")
    require(rois.ndim == 2 and rois.shape[1] == 5, "rois must have the shape (num_rois, 5)")
    unanswerable_if(not np.isfinite(widen(rois)).all(), _NOT_FINITE)
    note_nan_order(x)
    y = np.zeros(checked_shape([len(rois), x.shape[1], *pooled_shape], "pooled_shape"), x.dtype)
    for pooled, (batch, *corners) in zip(y, rois.astype(np.float64).tolist(), strict=True):
        require(0 <= batch < len(x), "a batch_id is outside the batch")
        edges = [it * spatial_scale + 0.5 for it in corners]
        unanswerable_if(not all(map(math.isfinite, edges)), _NOT_FINITE)
        left, top, right, bottom = map(math.floor, edges)
        for row, rows in enumerate(_bins(top, bottom, pooled_shape[0])):
            for column, columns in enumerate(_bins(left, right, pooled_shape[1])):
                pooled[:, row, column] = _greatest_in(x[int(batch)], rows, columns)
    return with_either_zero(y)


def _greatest_in(image: Array, rows: slice, columns: slice) -> Array:
    """It is fixed only if a bin that is a pixel smaller or larger on each side has the same."""

    def greatest(margin: int) -> Array:
        spans = (
            slice(max(it.start - margin, 0), max(it.stop + margin, 0)) for it in (rows, columns)
        )
        return widen(image[:, *spans]).max(axis=(1, 2), initial=-np.inf)

    inner, outer = greatest(-1), greatest(1)
    unspecified_if(
        np.any((inner != outer) | np.isneginf(inner)),
        "The text does not say which pixels belong to a bin.",
    )
    return greatest(0)


def _bins(first: int, last: int, count: int) -> list[slice]:
    length = max(last - first + 1, 1)
    edges = [(at * length // count, -(-(at + 1) * length // count)) for at in range(count)]
    return [slice(max(first + start, 0), max(first + stop, 0)) for start, stop in edges]


@implements("RoiAlign", versions=[10, 16, 22])
def roi_align(
    x: Array,
    rois: Array,
    batch_indices: Array,
    *,
    mode: str,
    output_height: int,
    output_width: int,
    sampling_ratio: int,
    spatial_scale: float,
    coordinate_transformation_mode: str = "output_half_pixel",
) -> Bounded | Either:
    shifts = {"half_pixel": 0.5, "output_half_pixel": 0.0}
    require(coordinate_transformation_mode in shifts, "unknown coordinate_transformation_mode")
    require(mode in ("avg", "max"), f"there is no mode {mode}")
    require(x.ndim == 4, "X must have the shape (N, C, H, W)")
    require(batch_indices.ndim == 1 and rois.shape == (len(batch_indices), 4), "one box an index")
    require(np.all((batch_indices >= 0) & (batch_indices < len(x))), "an index is past the batch")
    require(min(output_height, output_width) >= 1, "the output needs at least one bin")
    unspecified_if(sampling_ratio < 0, "The text has no negative sampling_ratio.")
    unanswerable_if(0 in x.shape[2:], "An empty image has nothing to sample.")
    images, (channels, height, width) = widen(x), x.shape[1:]
    boxes = widen(rois) * spatial_scale - shifts[coordinate_transformation_mode]
    unanswerable_if(not np.isfinite(boxes).all(), _NOT_FINITE)
    shortest = (boxes[:, 2:] - boxes[:, :2]).min(initial=1)
    unspecified_if(shortest < 0, "The text does not say what a region of negative size is.")
    unspecified_if(
        shortest < 1 and coordinate_transformation_mode == "output_half_pixel",
        "Mask R-CNN's code widens a region to one pixel, and the text does not.",
    )
    unanswerable_if(np.abs(boxes).max(initial=0) > 2**31, _OUTSIDE)
    shape = checked_shape([len(rois), channels, output_height, output_width], "the output")
    exact, error, by_terms = np.zeros((3, *shape), images.dtype)
    for at, (left, top, right, bottom) in enumerate(boxes):
        rows = _bin_taps(top, bottom, output_height, sampling_ratio, height, epsilon(x.dtype))
        columns = _bin_taps(left, right, output_width, sampling_ratio, width, epsilon(x.dtype))
        samples = Samples.of(images[batch_indices[at]]).along(1, rows).along(2, columns)
        down, across = len(rows.indices) // output_height, len(columns.indices) // output_width
        binned = (channels, output_height, down, output_width, across)
        pool, terms = (np.mean, down * across + 6) if mode == "avg" else (np.max, 4)
        exact[at] = pool(samples.exact.reshape(binned), axis=(2, 4))
        error[at] = pool(samples.error(x.dtype, terms).reshape(binned), axis=(2, 4))
        if mode == "max":
            greatest = _greatest_terms(images[batch_indices[at]], rows, columns)
            by_terms[at] = greatest.reshape(binned).max(axis=(2, 4))
    if mode == "avg":
        return within(exact, x.dtype, error)
    # The text pools interpolated samples. Its example pools their weighted terms. Both are right.
    return Either([within(it, x.dtype, error) for it in (exact, by_terms)])


def _greatest_terms(image: Array, rows: Taps, columns: Taps) -> Array:
    """For each sample, the greatest of the four products that interpolation would add up."""
    pixels = image[:, rows.indices][..., columns.indices]  # channel, row, tap, column, tap
    terms = pixels * rows.weights[..., None, None] * columns.weights
    is_corner = _corners(rows)[..., None, None] & _corners(columns)
    return np.asarray(np.where(is_corner, terms, -np.inf).max(axis=(2, 4)))


def _corners(taps: Taps) -> Array:
    """Which two of each sample's three taps lie around it."""
    return np.asarray(np.argsort(np.argsort(taps.weights)) > 0)


def _bin_taps(
    start: float, end: float, bins: int, sampling_ratio: int, size: int, precision: float
) -> Taps:
    """Samples at the centres of equal parts of each bin."""
    length = end - start
    unspecified_if(length <= 0 and not sampling_ratio, "The text gives such a region no samples.")
    count = bins * (sampling_ratio if sampling_ratio > 0 else max(math.ceil(length / bins), 1))
    limit_size([count, count])
    at = start + (np.arange(count) + 0.5) * length / count
    unspecified_if(np.any((at < 0) | (at > size - 1)), _OUTSIDE)
    taps = taps_at(at, LINEAR, 2 * precision * (abs(start) + abs(end) + 1), precision).clamped(size)
    # The guess is that samples far from the image count as 0.
    return taps.only(((at >= -1) & (at <= size))[:, None])


@implements("NonMaxSuppression", versions=[10, 11])
def non_max_suppression(
    boxes: Array,
    scores: Array,
    max_output_boxes_per_class: Array | None = None,
    iou_threshold: Array | None = None,
    score_threshold: Array | None = None,
    *,
    center_point_box: int,
) -> Judged:
    require(boxes.ndim == scores.ndim == 3 and boxes.shape[2] == 4, "a box has four numbers")
    require(boxes.shape[:2] == scores.shape[::2], "each box needs a score in each class")
    require(center_point_box in (0, 1), "center_point_box must be 0 or 1")
    limit = _scalar(max_output_boxes_per_class, 0)
    most_overlap, least_score = _scalar(iou_threshold, 0), _scalar(score_threshold, -math.inf)
    require(0 <= most_overlap <= 1, "iou_threshold must be in [0, 1]")
    unspecified_if(limit < 0, "The text has no negative number of boxes.")
    unspecified_if(not np.isfinite(boxes).all(), _NOT_FINITE)
    note_nan_order(scores, np.array(least_score, np.float32))
    unspecified_if(
        limit and np.any(scores == least_score),
        "Lesser scores are removed. The text does not say that an equal one stays.",
    )
    first, second = widen(boxes[..., :2]), widen(boxes[..., 2:])
    if center_point_box:
        unspecified_if(np.any(second < 0), "The text has no negative width or height.")
        first, second = first - second / 2, first + second / 2
    lows, highs = np.minimum(first, second), np.maximum(first, second)

    selected = []
    for batch, label in np.ndindex(scores.shape[:2]):
        waiting = np.argsort(-scores[batch, label], kind="stable")
        waiting = waiting[~(scores[batch, label, waiting] < least_score)]
        for _ in range(min(int(limit), len(waiting))):
            if not len(waiting):
                break
            best, *runner_up = scores[batch, label, waiting[:2]]
            unspecified_if(
                runner_up == [best], "The text does not say which of two equal scores comes first."
            )
            selected.append((batch, label, int(waiting[0])))
            overlap = _overlap_with_first(lows[batch, waiting], highs[batch, waiting])
            waiting = waiting[1:][~(overlap[1:] > most_overlap)]

    def fault(actual: Array, _: Sequence[Any]) -> str | None:
        missing = sorted(set(selected) - set(map(tuple, actual.tolist())))
        return f"{list(missing[0])} is not selected" if missing else None

    return Judged(np.array(selected, np.int64).reshape(-1, 3), "these rows, in any order", fault)


def _scalar(given: Array | None, default: float) -> float:
    return default if given is None else single(given, "a limit or a threshold")


def _overlap_with_first(lows: Array, highs: Array) -> Array:
    """Intersection over union, rounded to the type of the threshold."""
    areas = (highs - lows).prod(-1)
    shared = (np.minimum(highs, highs[0]) - np.maximum(lows, lows[0])).clip(0).prod(-1)
    return np.asarray(shared / (areas + areas[0] - shared), np.float32)
