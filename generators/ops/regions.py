"""Operators on boxes: MaxRoiPool, RoiAlign and NonMaxSuppression."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from onnx_conformance.generators import Draw, Op, Recipe, generator, lazy
from onnx_conformance.generators.data import shapes, values
from onnx_conformance.ir.values import Array, Shape

Boxes = Sequence[Sequence[float]]
SCALES = (1.0, 0.5, 2.0)
CELL = 6


@lazy()
def _peaks(draw: Draw, shape: Shape, lowered: float) -> Array:
    """Each cell's greatest pixel is well inside it, where any way to round a bin finds it."""
    pixels = draw.random.uniform(shape, -8, -4)
    peaks = pixels[..., 2::CELL, 2::CELL]
    peaks[...] = draw.random.uniform(peaks.shape, -3, 8)
    return draw.array(pixels - lowered)


def _roi_pool(
    name: str, rois: Any, pooled_shape: Shape, scale: float, lowered: float = 0
) -> Recipe:
    boxes = np.reshape(rois, (-1, 5)) / [1, scale, scale, scale, scale]
    inputs = [_peaks((2, 2, 3 * CELL, 4 * CELL), lowered), values.given(boxes)]
    attributes = {"pooled_shape": pooled_shape, "spatial_scale": scale}
    return Recipe(inputs, attributes, {"regions": name}, data=(0, 1))


@generator("MaxRoiPool")
def pooled(op: Op) -> Iterator[Recipe]:
    def cells(image: int, left: int, top: int, across: int, down: int) -> list[int]:
        return [image, left * CELL, top * CELL, (left + across) * CELL - 1, (top + down) * CELL - 1]

    two_by_three = [cells(1, 1, 0, 3, 2), cells(0, 0, 1, 3, 2), cells(1, 0, 1, 3, 2)]
    for scale in SCALES:
        yield _roi_pool("a_cell_a_bin", two_by_three, (2, 3), scale)
        yield _roi_pool("whole_image", [cells(1, 0, 0, 4, 3)], (3, 2), scale)
        yield _roi_pool("one_bin", [cells(0, 2, 1, 2, 1), cells(1, 1, 0, 1, 3)], (1, 1), scale)
    yield _roi_pool("negative_pixels", two_by_three, (2, 3), 1.0, lowered=16)
    one_cell = _roi_pool("one_cell_image", [cells(0, 0, 0, 1, 1)], (1, 1), 1.0)
    yield one_cell.with_input(0, _peaks((1, 1, CELL, CELL), 16))
    yield _roi_pool("none", [], (2, 3), 1.0)
    for name, roi in (("uneven", [0, 1.5, 3, 9.25, 7]), ("outside", [1, 20, -4, 40, 3])):
        yield _roi_pool(name, [roi], (2, 3), 1.0).left_open()
    yield _roi_pool("outside_batch", [cells(2, 0, 0, 1, 1)], (1, 1), 1.0).forbidden()


# Each [x1, y1, x2, y2] in an image of 6 by 8. With either shift, every sample lies between pixels.
INSIDE: Boxes = [[0.5, 1, 7, 4.5], [2.25, 0.75, 5.25, 4.75], [3, 2.5, 4.5, 3.75]]


def _aligned(
    boxes: Boxes, indices: Sequence[int], name: str, channels: int = 2, **attributes: Any
) -> Recipe:
    rois = np.reshape(boxes, (-1, 4)) / attributes.get("spatial_scale", 1)
    inputs = [values.moderate((2, channels, 6, 8)), values.given(rois), values.given(indices)]
    return Recipe(inputs, attributes, {"regions": name}, data=(0, 1, 2))


def _shifts(op: Op) -> Sequence[str | None]:
    return op.choices("coordinate_transformation_mode", "half_pixel", "output_half_pixel")


@generator("RoiAlign")
def aligned(op: Op) -> Iterator[Recipe]:
    crossed = {
        "mode": ("avg", "max"),
        "coordinate_transformation_mode": _shifts(op),
        "sampling_ratio": (0, 1, 2, 3),
        "spatial_scale": SCALES,
    }
    for row in op.combine(crossed, output_height=(2, 1, 4), output_width=(3, 1)):
        yield _aligned(INSIDE, [1, 0, 1], "inside", **row)


@generator("RoiAlign")
def edge_cases(op: Op) -> Iterator[Recipe]:
    for shift in _shifts(op):
        settings: dict[str, Any] = {"output_height": 2, "output_width": 3}
        settings["coordinate_transformation_mode"] = shift
        yield _aligned(INSIDE, [0, 1, 1], "many_channels", channels=19, **settings)
        corner = _aligned([[2.5, 1.5, 6, 4]], [0], "last_pixels", **settings)
        yield corner.with_input(0, values.moderate((1, 1, 5, 7)))
        yield _aligned([], [], "none", **settings)
        yield _aligned([[2.25, 1.5, 2.75, 1.75]], [1], "within_a_pixel", **settings).left_open(
            shift != "half_pixel"
        )
        yield _aligned([[-3, -2, 11, 4]], [0], "outside", **settings).left_open()
        yield _aligned([[6, 4, 2, 1]], [0], "flipped", **settings).left_open()
    yield _aligned(INSIDE[:1], [2], "outside_batch").forbidden()


def _in_format(corners: Array, center_point_box: int) -> Array:
    if not center_point_box:
        return corners
    first, second = corners[..., 1::-1], corners[..., :1:-1]
    return np.concatenate([(first + second) / 2, np.abs(second - first)], axis=-1)


@lazy()
def _crowd(draw: Draw, batches: int, count: int, center_point_box: int, flipped: bool) -> Array:
    """Whole corners, so that areas are exact. Many boxes overlap, around the origin."""
    lows = draw.random.integers((batches, count, 2), -4, 1)
    highs = lows + draw.random.integers(lows.shape, 3, 7)
    swapped = draw.random.integers(lows.shape, 0, int(flipped)).astype(bool)
    corners = np.concatenate([np.where(swapped, highs, lows), np.where(swapped, lows, highs)], -1)
    return draw.array(_in_format(corners, center_point_box))


@lazy()
def _scores(draw: Draw, shape: Shape) -> Array:
    """All different, of both signs, and none equal to a threshold."""
    count = int(np.prod(shape))
    return draw.array((draw.random.permutation(count).reshape(shape) + 0.3) / max(count, 1) - 0.375)


@generator("NonMaxSuppression")
def crowded(op: Op) -> Iterator[Recipe]:
    limits = {"all": 100, "three": 3, "beyond_int32": 2**32 + 1, "int_max": 2**63 - 1}
    sizes = {"batches": (2, 3, 12), "single": (1, 1, 16), "long": (1, 1, shapes.LONG)}
    rows = op.combine(
        {"center_point_box": (0, 1), "iou": (0.25, 0.5, None, 1.0), "score": (None, 0.125, -0.25)},
        limit=limits,
        size=sizes,
        flipped=(False, True),
    )
    for row in rows:
        batches, _, count = shape = sizes[row["size"]]
        boxes = _crowd(batches, count, row["center_point_box"], row["flipped"])
        inputs = [boxes, _scores(shape), limits[row["limit"]], row["iou"], row["score"]]
        yield Recipe(inputs, {"center_point_box": row["center_point_box"]}, row, data=(0, 1))


@generator("NonMaxSuppression")
def boundaries(op: Op) -> Iterator[Recipe]:
    apart = [[0, 0, 1, 1], [2, 2, 3, 3], [4, 0, 5, 1]]
    chain = [[0, 0, 1, 4], [0, 1, 1, 5], [0, 2, 1, 6]]
    for center in (0, 1):

        def recipe(name: str, boxes: Boxes, *rest: Any, center: int = center) -> Recipe:
            corners = _in_format(np.reshape(boxes, (1, -1, 4)), center)
            scores = np.reshape([0.75, 0.5, 0.25][: len(boxes)], (1, 1, -1))
            inputs = [values.given(corners), values.given(scores), *rest]
            return Recipe(inputs, {"center_point_box": center}, {"edge": name}, data=(0, 1))

        # The last box overlaps only one that is already suppressed.
        yield recipe("chain", chain, 5, 0.5)
        yield recipe("iou_at_threshold", [[0, 0, 2, 2], [0, 0, 2, 1]], 5, 0.5)
        yield recipe("score_at_threshold", apart, 5, 0.5, 0.5).left_open()
        yield recipe("scores_too_low", apart, 5, 0.5, 0.875)
        yield recipe("touching", [[0, 0, 1, 1], [0, 1, 1, 2]], 5, 0.0)
        yield recipe("identical", [apart[0]] * 2, 5, 0.875)
        yield recipe("identical_kept", [apart[0]] * 2, 5, 1.0)
        yield recipe("no_area", [[0, 0, 2, 2], [1, 1, 1, 1]], 5, 0.0)
        yield recipe("normalised", (np.array(chain) / 8).tolist(), 5, 0.5)
        yield recipe("one_element_vectors", chain, [5], [0.5], [0.375])
        yield recipe("limit_zero", apart, 0, 0.5)
        yield recipe("limit_absent", apart)
        yield recipe("limit_skipped", apart, None, 0.5, 0.125)
        yield recipe("no_boxes", [], 5, 0.5)
        tied = recipe("tied_scores", chain[:2], 5, 0.5)
        yield replace(tied, inputs=[tied.inputs[0], [[[0.5, 0.5]]], 5, 0.5]).left_open()
        yield recipe("iou_above_one", apart, 5, 1.5).forbidden()
