"""GridSample, and AffineGrid, which makes its grids."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from onnx_conformance.generators import Draw, Op, Recipe, generator, lazy
from onnx_conformance.generators.data import shapes, values
from onnx_conformance.ir.types import NUMBERS, TENSORS
from onnx_conformance.ir.values import Array, Shape

PADDING_MODES = ("zeros", "border", "reflection")
# By the number of spatial axes: the image and the grid.
SIZES = {2: ((4, 5), (3, 4)), 1: ((6,), (9,)), 3: ((3, 4, 5), (2, 1, 3))}
# How many pixels beyond each edge the locations go.
REACHES = {"inside": 0, "outside": 2, "far": 9}


def _normalised(pixels: Array, image: Shape, align_corners: int) -> Array:
    sizes = np.array(image)
    spread = 2 * pixels / np.maximum(sizes - 1, 1) if align_corners else (2 * pixels + 1) / sizes
    return np.asarray(spread - 1)[..., ::-1]


@lazy()
def _grid(
    draw: Draw, points: Shape, image: Shape, align_corners: int, reach: int, jitter: float
) -> Array:
    """Locations within `jitter` of the centre of a pixel."""
    centres = [draw.random.integers(points, -reach, size - 1 + reach) for size in image]
    pixels = np.stack(centres, -1) + draw.random.uniform((*points, len(image)), -jitter, jitter)
    if not reach:
        pixels = pixels.clip(0, np.array(image) - 1)
    return draw.array(_normalised(pixels, image, align_corners))


@lazy(NUMBERS)
def _small_numbers(draw: Draw, shape: Shape) -> Array:
    """Integers may pass through a float, and an unsigned one must not undershoot."""
    if not draw.element.is_integer:
        return values.moderate(shape)(draw)
    return values.whole(shape, -40 if draw.element.family == "int" else 40, 70)(draw)


@lazy()
def _movable(draw: Draw, shape: Shape) -> Array:
    return (_small_numbers if draw.element.is_integer else values.distinct)(shape)(draw)


def _sampled(
    op: Op,
    mode: str,
    tags: Mapping[str, Any],
    *,
    image: Shape = SIZES[2][0],
    points: Shape = SIZES[2][1],
    leading: Shape = (2, 2),
    reach: int = REACHES["outside"],
    padding_mode: str = "zeros",
    align_corners: int = 0,
) -> Recipe:
    # For `nearest`, no rounding of a coordinate comes near another pixel.
    jitter, fill = (0.25, _movable) if mode == "nearest" else (0.5, _small_numbers)
    grid = _grid((leading[0], *points), image, align_corners, reach, jitter)
    spelled = f"bi{mode}" if op.version == 16 and mode != "nearest" else mode
    attributes = {"mode": spelled, "padding_mode": padding_mode, "align_corners": align_corners}
    types = TENSORS
    if padding_mode == "zeros" and reach:
        types -= {"string"}  # there is no zero among strings
    if padding_mode == "zeros" and mode == "cubic":
        types -= {"uint8", "uint16", "uint32", "uint64"}  # the edge undershoots
    return Recipe([fill((*leading, *image)), grid], attributes, tags, {"T1": types}, data=(0, 1))


def _every_setting(op: Op, mode: str) -> Iterator[Recipe]:
    crossed = {
        "rank": (2,) if op.version == 16 else tuple(SIZES),
        "locations": REACHES,
        "padding_mode": PADDING_MODES,
        "align_corners": (0, 1),
    }
    for row in op.combine(crossed):
        tags = {name: row.pop(name) for name in ("rank", "locations")}
        image, points = SIZES[tags["rank"]]
        reach = REACHES[tags["locations"]]
        yield _sampled(op, mode, tags, image=image, points=points, reach=reach, **row)


@generator("GridSample")
def linear(op: Op) -> Iterator[Recipe]:
    return _every_setting(op, "linear")


@generator("GridSample")
def nearest(op: Op) -> Iterator[Recipe]:
    return _every_setting(op, "nearest")


@generator("GridSample")
def cubic(op: Op) -> Iterator[Recipe]:
    return _every_setting(op, "cubic")


@generator("GridSample")
def edge_cases(op: Op) -> Iterator[Recipe]:
    edges: dict[str, dict[str, Any]] = {
        "one_row": {"image": (1, 4)},
        "one_point": {"points": (1, 1), "reach": 0},
        "long": {"points": (1, shapes.LONG), "leading": (1, 1)},
        "many_channels": {"leading": (1, 19)},
        "empty_batch": {"leading": (0, 2)},
        "empty_grid": {"points": (0, 3)},
    }
    crossed = {"edge": edges, "mode": ("linear", "nearest", "cubic")}
    for row in op.combine(crossed, padding_mode=PADDING_MODES, align_corners=(0, 1)):
        edge, mode = row.pop("edge"), row.pop("mode")
        if edge == "one_row" and row["align_corners"] and row["padding_mode"] == "zeros":
            continue  # every location is that row's centre, even one that is out of bounds
        recipe = _sampled(op, mode, {"edge": edge}, **edges[edge], **row)
        yield replace(recipe, types={"T1": {"float32", "float16", "float64"}})

    for align_corners, image in ((0, (4, 8)), (1, (5, 9))):
        pixels = np.moveaxis(np.indices([size - 1 for size in image]), 0, -1)[None] + 0.5
        ties = _sampled(op, "nearest", {"edge": "ties"}, reach=0, align_corners=align_corners)
        inputs = [_movable((1, 2, *image)), values.given(_normalised(pixels, image, align_corners))]
        yield replace(ties, inputs=inputs).left_open(op.version == 16)

    plain = _sampled(op, "nearest", {"edge": "special_values"})
    yield replace(plain, inputs=[values.special((2, 2, *SIZES[2][0])), plain.inputs[1]])
    x, wild = values.moderate((2, 2, 4, 5)), values.special((2, 3, 4, 2))
    yield Recipe([x, wild], tags={"edge": "special_locations"}, data=(0, 1)).left_open()
    yield Recipe([x, values.moderate((2, 3, 4, 3))], tags={"edge": "three_coordinates"}).forbidden()


@generator("GridSample", planning="plain")
def far_locations(op: Op) -> Iterator[Recipe]:
    """Finite, and beyond what an integer holds: the result is 0, or the border's."""
    far = [[1e20, 0.125], [-1e20, 0.125], [0.125, 3e9], [-3e9, -1e20], [0.125, -0.375]]
    for mode in ("linear", "nearest", "cubic"):
        for padding_mode in ("zeros", "border"):
            recipe = _sampled(op, mode, {}, leading=(1, 2), padding_mode=padding_mode)
            yield recipe.with_input(1, values.given([[far]]))


@generator("AffineGrid")
def transformed(op: Op) -> Iterator[Recipe]:
    for name, size in {
        "image": (2, 3, 4, 5),
        "volume": (2, 1, 3, 4, 5),
        # Steps that are powers of two leave no room for rounding in the positions.
        "binary_image": (1, 1, 4, 8),
        "binary_corners": (1, 1, 3, 5),
        "binary_volume": (3, 2, 2, 8, 4),
        "one_row": (2, 3, 1, 4),
        "one_slice": (1, 1, 1, 2, 3),
        "long": (1, 1, 2, shapes.LONG),
        "empty_batch": (0, 3, 2, 4),
    }.items():
        rank = len(size) - 2
        for align_corners in (0, 1):
            inputs = [values.moderate((size[0], rank, rank + 1)), list(size)]
            recipe = Recipe(inputs, {"align_corners": align_corners}, {"size": name})
            is_open = align_corners and 1 in size[2:]
            yield recipe.left_open(is_open)
    mismatched = Recipe([values.moderate((1, 3, 4)), [1, 1, 2, 3]], tags={"size": "mismatched"})
    yield mismatched.forbidden()
