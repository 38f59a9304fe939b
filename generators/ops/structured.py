"""Operators that fill a tensor with a pattern: OneHot, EyeLike and Range."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from onnx_conformance.generators import Draw, Op, Recipe, generator, lazy
from onnx_conformance.generators.data import shapes, values
from onnx_conformance.ir.types import ELEMENTS, FLOATS, INTEGERS, NUMBERS, SIGNED_INTEGERS
from onnx_conformance.ir.values import Array

SIGNED = FLOATS | SIGNED_INTEGERS


def _one_hot(name: str, indices: Any, depth: Any = 5, axis: int = -1) -> Recipe:
    return Recipe([indices, depth, values.distinct((2,))], {"axis": axis}, {"indices": name})


@generator("OneHot")
def every_axis(op: Op) -> Iterator[Recipe]:
    for axis in (-1, 0, 1, 2, *([-2, -3] if op.version >= 11 else [])):
        yield _one_hot("inside", values.given([[0, 4, 2], [3, 3, 1]]), axis=axis)
    if op.version >= 11:
        yield _one_hot("inside", [0, 1], axis=3).forbidden()


@generator("OneHot")
def edge_indices(op: Op) -> Iterator[Recipe]:
    def typed(recipe: Recipe, indices: Collection[str] = NUMBERS) -> Recipe:
        """`every_axis` has the other types of depth and values."""
        common = ["float32", "int64"]
        return replace(recipe, types={"T1": indices, "T2": common, "T3": common})

    yield typed(_one_hot("past_depth", values.given([4, 5, 0, 100])))
    scalar = typed(_one_hot("scalar", 3))
    yield scalar.left_open()
    yield typed(_one_hot("depth_as_vector", values.given([1, 0, 2]), [3], 0))
    yield typed(_one_hot("depth_of_one", values.given([0, 1, 0]), 1))
    yield typed(_one_hot("long", values.given([127, 0, 64]), shapes.LONG))
    yield typed(_one_hot("empty", values.whole((2, 0))))
    yield typed(_one_hot("fractions", values.given([0.25, 2.25, 4.25])), FLOATS)
    yield typed(_one_hot("beyond_int32", [2**32 + 1, 1, 2**63 - 1]), ["int64", "uint64"])
    # Blending the two values by arithmetic would give NaN.
    mask = Recipe([values.given([0, 2]), 3, [-np.inf, 0]], tags={"indices": "infinite_off_value"})
    yield replace(mask, types={"T1": ["int64"], "T2": ["int64"], "T3": FLOATS})
    negative = typed(_one_hot("negative", values.given([-1, -5, 2, -6, -100])), SIGNED)
    yield negative.left_open(op.version == 9)
    yield typed(_one_hot("two_depths", [0, 1], [2, 3])).forbidden()


@generator("EyeLike")
def diagonals(op: Op) -> Iterator[Recipe]:
    for name, shape, k in (
        ("main", (3, 4), 0),
        ("above", (5, 3), 1),
        ("below", (4, 5), -2),
        ("corner", (3, 4), 3),
        ("past_last_row", (3, 4), -3),
        ("beyond_int32", (3, 4), 2**32 + 1),
        ("no_rows", (0, 3), 0),
        ("no_columns", (3, 0), -1),
    ):
        attributes = {"k": k, "dtype": values.type_code()}
        yield Recipe([values.distinct(shape)], attributes, {"k": name})
    yield Recipe(
        [values.special((3, 4))], {"dtype": values.type_code()}, {"k": "of_special_values"}
    )
    cube = Recipe([values.distinct((2, 2, 2))], {"dtype": values.type_code()}, {"k": "of_rank3"})
    yield cube.forbidden()


@generator("EyeLike")
def type_of_input(op: Op) -> Iterator[Recipe]:
    for name in op.types("T1"):
        yield Recipe([values.distinct((3, 4))], {"k": 1}, types={"T1": [name], "T2": [name]})


def _range(name: str, *bounds: Any, types: Collection[str] = NUMBERS) -> Recipe:
    return Recipe(bounds, tags={"range": name}, types={"T": types}, data=(1,))


@lazy(INTEGERS)
def _below_greatest(draw: Draw, distance: int) -> Array:
    return draw.array(draw.element.limits[1] - distance)


@generator("Range")
def steps(op: Op) -> Iterator[Recipe]:
    yield _range("uneven", 2, 12, 3)
    yield _range("onto_limit", -4, 8, 4)
    yield _range("down", 10, -4, -3)
    yield _range("down_onto_limit", 6, 0, -2)
    yield _range("one", 3, 4, 100)
    yield _range("long", 0, shapes.LONG, 1)
    yield _range("start_is_limit", 3, 3, 1)
    yield _range("away_from_limit", 5, 1, 2)
    yield _range("down_from_below", 1, 5, -2)
    yield _range("fractions", values.given(0.3).wide(), 2.0, 0.37, types=FLOATS)
    yield _range("fractions_down", 1.5, -1.0, -0.25, types=FLOATS)
    # One more step would overflow, and no float tells these values apart.
    yield _range("to_greatest", _below_greatest(8), _below_greatest(0), 3)
    yield _range("wide_delta", -5, 2**55 + 2**52, 2**53 + 1, types=["int64"])
    yield _range("wide_span", -30000, 30000, 25000, types=["int16"]).left_open()
    yield _range("delta_zero", 0, 5, 0, types=["float32"]).forbidden()


@generator("Range")
def stashed(op: Op) -> Iterator[Recipe]:
    """Here `x + 1 == x` in a 16-bit float, so that only a wider sum gets to the limit."""
    if not op.has("stash_type"):
        return
    for stash in ("float32", "float64"):
        recipe = _range("beyond_whole", 2032, 2096, 1)
        attributes = {"stash_type": ELEMENTS[stash].code}
        yield replace(recipe, attributes=attributes)
