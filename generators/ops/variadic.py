"""Max, Min, Sum and Mean of any number of operands, and Clip, which is a Max and a Min."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from onnx_conformance.generators import Draw, Fill, Op, Recipe, generator, lazy
from onnx_conformance.generators.data import magnitudes, operand_pairs, shapes, values
from onnx_conformance.generators.data.operand_pairs import non_finite_pool, pairs
from onnx_conformance.ir.types import FLOATS, INTEGERS, NUMBERS, SIGNED_INTEGERS, Element
from onnx_conformance.ir.values import Array, Shape

_LONG = (shapes.LONG,)
_BROADCASTS_SINCE = 8

_EQUAL_SHAPES: dict[str, list[Shape]] = {
    "two": [_LONG] * 2,
    "one": [(2, 3, 4)],
    "three": [(2, 3, 4)] * 3,
    "many": [(37,)] * 11,
    "scalars": [()] * 2,
    "empty": [(2, 0, 3)] * 2,
}
_BROADCAST_SHAPES: dict[str, list[Shape]] = {
    "first_scalar": [(), _LONG],
    "last_scalar": [_LONG, ()],
    "last_is_largest": [(4,), (4,), (2, 3, 4)],
    "mutual": [(2, 1, 1, 1, 1, 2), (3, 1, 1), (4, 1), ()],
    "empty_last": [(1, 3), (3,), (0, 1)],
}


@generator("Max", "Min", "Sum", "Mean")
def operand_lists(op: Op) -> Iterator[Recipe]:
    def recipe(name: str, operand_shapes: list[Shape]) -> Recipe:
        inputs = [values.uniform(shape, -100, 100) for shape in operand_shapes]
        largest = max(range(len(inputs)), key=lambda at: math.prod(operand_shapes[at]))
        return Recipe(inputs, tags={"shapes": name}, data=(largest,))

    for name, operand_shapes in _EQUAL_SHAPES.items():
        yield recipe(name, operand_shapes)
    if op.version < _BROADCASTS_SINCE:
        yield recipe("last_row", [(2, 3), (3,)]).forbidden()
        return
    for name, operand_shapes in _BROADCAST_SHAPES.items():
        yield recipe(name, operand_shapes)
    yield recipe("mismatched", [(2, 3), (2,)]).forbidden()


def _are_numbers(a: float, b: float, element: Element) -> bool:
    return not (math.isnan(a) or math.isnan(b))


@generator("Max", "Min")
def hard_values(op: Op) -> Iterator[Recipe]:
    yield operand_pairs.special_pairs(_are_numbers)
    yield operand_pairs.adjacent_floats()
    yield operand_pairs.extreme_pairs()
    yield operand_pairs.pairs_within_int32()
    inputs = [values.given([np.nan, 1, np.nan]), values.given([1, np.nan, np.nan])]
    yield Recipe(inputs, tags={"values": "nan"}, types={"T": FLOATS}).left_open()


@generator("Sum", "Mean")
def hard_sums(op: Op) -> Iterator[Recipe]:
    yield pairs("special", FLOATS, non_finite_pool, non_finite_pool)
    # Small whole numbers add up exactly in any order, so one lost term of many shows.
    yield Recipe([values.whole((19,))] * 33, tags={"values": "whole"})


def _clip(op: Op, name: str, data: Fill, low: Any = None, high: Any = None) -> Recipe:
    def bound(given: Any) -> Any:
        if given is None or isinstance(given, Fill):
            return given
        return values.given(given) if op.version >= 11 else values.verbatim(given)

    return Recipe([data], {"min": bound(low), "max": bound(high)}, {"bounds": name})


@generator("Clip")
def intervals(op: Op) -> Iterator[Recipe]:
    data = values.uniform(_LONG, -9, 9)
    yield _clip(op, "both", data, 2, 6)
    yield _clip(op, "min_only", data, 2, None)
    yield _clip(op, "max_only", data, None, 6)
    yield _clip(op, "neither", data)
    yield _clip(op, "zero_to_six", data, 0, 6)
    yield _clip(op, "max_zero", data, None, 0)
    yield _clip(op, "equal", data, 3, 3)
    yield replace(_clip(op, "negative", data, -6, -2), types={"T": FLOATS | SIGNED_INTEGERS})
    yield replace(_clip(op, "fractions", data, -1.1, 2.3), types={"T": FLOATS})
    yield _clip(op, "crossed", data, 6, 2).left_open(op.version < 13)
    for name in ("scalar", "rank6", "empty"):
        yield _clip(op, f"of_{name}", values.uniform(shapes.CLASSES[name], -9, 9), 2, 6)
    if op.version >= 11:
        yield _clip(op, "vector", values.moderate((2,)), [1, 2]).forbidden()


@lazy(INTEGERS)
def _inside_limit(draw: Draw, side: int) -> Array:
    return np.array(draw.element.limits[side] + (-1 if side else 1), draw.element.dtype)


@lazy(NUMBERS)
def _finite_edges(draw: Draw) -> Array:
    if draw.element.is_integer:
        return values.extreme(_LONG)(draw)
    return magnitudes.special_where(_LONG, np.isfinite)(draw)


@generator("Clip")
def hard_intervals(op: Op) -> Iterator[Recipe]:
    numbers = magnitudes.special_where(_LONG, magnitudes.is_number)
    yield _clip(op, "of_special", numbers, -0.5, 2)
    yield _clip(op, "infinite", numbers, -np.inf, np.inf)
    yield _clip(op, "near_limits", values.extreme(_LONG), _inside_limit(0), _inside_limit(1))
    # Version 6 has float32's limits as its defaults, and says that they are the type's.
    held = {"T": NUMBERS - {"float64"}} if op.version == 6 else {}
    yield replace(_clip(op, "limits_by_default", _finite_edges()), types=held)
    yield _clip(op, "infinity_by_default", numbers).left_open()
    with_nan = _clip(op, "of_nan", values.given([np.nan, 1, 7]), 2, 6)
    yield replace(with_nan, types={"T": FLOATS}).left_open()
