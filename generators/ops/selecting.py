"""Operators that keep some elements of a tensor, by their value or by their place."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from onnx_conformance.generators import Draw, Fill, Op, Recipe, generator, lazy
from onnx_conformance.generators.data import series, shapes, values
from onnx_conformance.ir.types import FLOATS, TENSORS
from onnx_conformance.ir.values import Array, Shape

CUBE = (3, 4, 5)


@lazy()
def _condition(draw: Draw, length: int) -> Array:
    return draw.random.spread(np.array([True, False, True]), (length,))


@generator("Compress")
def conditions(op: Op) -> Iterator[Recipe]:
    def recipe(name: str, shape: Shape, condition: Any, axis: int | None) -> Recipe:
        return Recipe([values.distinct(shape), condition], {"axis": axis}, {"condition": name})

    for axis in (*sorted(op.axes(3), key=abs), None):
        length = 60 if axis is None else CUBE[axis]
        yield recipe("mixed", CUBE, _condition(length), axis)
        yield recipe("short", CUBE, [False, True], axis)
        yield recipe("none", CUBE, [False] * length, axis)
    yield recipe("all", (3, 4), [True] * 4, 1)
    yield recipe("empty", (3, 4), [], 1)
    yield recipe("long", (shapes.LONG,), _condition(shapes.LONG), 0)
    yield recipe("of_empty", (3, 0), [True, False, True], 0)
    yield recipe("too_long", (2,), [True, False, True], 0).forbidden()
    yield recipe("short", CUBE, [True], 3).forbidden()


@lazy()
def _sparse(draw: Draw, shape: Shape, *pattern: bool) -> Array:
    """Zeros where the shuffled pattern is false. Elsewhere, values that narrowing would zero."""
    element = draw.element
    pool: list[Any]
    if element.is_integer:
        pool = [1, 2 ** (element.bits - 2), element.limits[1], element.limits[0] or 2]
    elif element.family == "float":
        pool = [0.25, -3, float(element.finfo.smallest_normal)]
    elif element.family == "complex":
        pool = [1j, 2, 1 - 1j]
    else:
        pool = ["a", " ", "é"] if element.family == "string" else [True]
    filled = draw.random.spread(np.array(pool, element.dtype), shape)
    zero = np.array("" if element.family == "string" else 0, element.dtype)
    return np.where(draw.random.spread(np.array(pattern), shape), filled, zero)


@generator("NonZero")
def sparse(op: Op) -> Iterator[Recipe]:
    for name, shape in shapes.CLASSES.items():
        if shape:
            yield Recipe([_sparse(shape, True, False)], tags={"data": name})
    for name, data in (
        ("all_zero", _sparse((3, 4), False)),
        ("none_zero", _sparse((3, 4), True)),
        ("scalar", _sparse((), True)),
        ("scalar_zero", _sparse((), False)),
    ):
        yield Recipe([data], tags={"data": name})
    special = values.given([0.0, np.nan, -0.0, np.inf, -np.inf])
    yield Recipe([special], tags={"data": "special"}, types={"T": FLOATS})


@lazy()
def _repeating(draw: Draw, shape: Shape, axis: int | None = None) -> Array:
    """A few values, or slices along `axis`, each of which comes up several times."""
    if draw.element.family == "complex":
        pool = draw.array([1 + 1j, 2 + 3j, 4 + 5j, 6 + 7j])  # in order, by any measure
    else:
        pool = values.distinct((4,))(draw)
    if axis is None:
        return np.asarray(pool[draw.random.integers(shape, 0, 3)], pool.dtype)
    # Slices of two values often begin alike, so that later elements decide their order.
    slices = pool[draw.random.integers(shapes.with_size(shape, axis, 4), 0, 1)]
    return np.asarray(slices.take(draw.random.spread(np.arange(4), (shape[axis],)), axis))


def _unique(data: Fill, axis: int | None, is_sorted: int, /, **tags: str) -> Recipe:
    return Recipe([data], {"axis": axis, "sorted": is_sorted}, tags, outputs=4)


@generator("Unique")
def every_axis(op: Op) -> Iterator[Recipe]:
    for axis, is_sorted in product((None, 0, 1, 2, -1, -3), (1, 0)):
        shape = (2, 3, 2) if axis is None else shapes.with_size((2, 3, 2), axis, 7)
        yield _unique(_repeating(shape, axis), axis, is_sorted)
    yield _unique(_repeating((3, 4)), 3, 1).forbidden()


@generator("Unique")
def wanted_outputs(op: Op) -> Iterator[Recipe]:
    for wanted, is_sorted in product(product((False, True), repeat=3), (1, 0)):
        name = "".join(str(int(it)) for it in wanted)
        recipe = _unique(_repeating((9,)), None, is_sorted, outputs=name)
        yield replace(recipe, outputs=(True, *wanted), types={"T": ["float32", "int64", "string"]})


@generator("Unique")
def edges(op: Op) -> Iterator[Recipe]:
    for is_sorted in (1, 0):
        yield _unique(_repeating((shapes.LONG,)), None, is_sorted, data="long")
        yield _unique(_repeating((7,)), 0, is_sorted, data="vector_along_axis")
        yield _unique(_repeating(()), None, is_sorted, data="scalar")
        yield _unique(_repeating((2, 0)), None, is_sorted, data="empty")
        yield _unique(_repeating((2, 0)), 1, is_sorted, data="no_slices")
        yield _unique(series.adjacent((2, 5), 1), None, is_sorted, data="adjacent")
        yield _unique(series.far_apart(), None, is_sorted, data="far_apart")
    nan = _unique(values.given([1, np.nan, 0, np.nan]), None, 1, data="nan")
    yield replace(nan, types={"T": FLOATS}).left_open()


@generator("Trilu")
def diagonals(op: Op) -> Iterator[Recipe]:
    def recipe(name: str, data: Fill, k: int | None, upper: int) -> Recipe:
        attributes = {"upper": upper, "k": None if k is None else values.given(k)}
        return Recipe([data], attributes, {"diagonal": name}, {"T": TENSORS - {"string"}})

    for upper in (1, 0):
        for name, shape, k in (
            ("omitted", (4, 4), None),
            ("main", (5, 3), 0),
            ("above", (2, 3, 5), 2),
            ("below", (2, 1, 5, 3), -1),
            ("past_last_column", (3, 4), 4),
            ("past_last_row", (3, 4), -3),
            ("int_max", (3, 4), 2**63 - 1),
            ("int_min", (3, 4), -(2**63)),
            ("beyond_int32", (3, 4), 2**32 + 1),
            ("one_long_row", (1, shapes.LONG), 67 if upper else shapes.LONG - 2),
            ("empty_matrix", (2, 0, 3), 1),
            ("empty_batch", (0, 2, 3), 1),
        ):
            yield recipe(name, values.distinct(shape), k, upper)
        # Multiplying by a mask would leave NaN behind.
        yield recipe("special_values", values.special((7, 7)), 0, upper)
        everything = recipe("keeps_all", values.distinct((3, 4)), -2 if upper else 3, upper)
        yield replace(everything, types={})
    strings = replace(recipe("main", values.distinct((3, 3)), 0, 1), types={"T": ["string"]})
    yield strings.left_open()
    yield recipe("of_vector", values.distinct((3,)), 0, 1).forbidden()


@generator("ReverseSequence")
def lengths(op: Op) -> Iterator[Recipe]:
    def recipe(name: str, batch_axis: int, steps: int, lens: list[int], *rest: int) -> Recipe:
        leading = (steps, len(lens)) if batch_axis else (len(lens), steps)
        attributes = {"batch_axis": batch_axis, "time_axis": 1 - batch_axis}
        return Recipe([values.distinct(leading + rest), lens], attributes, {"lengths": name})

    for batch_axis in (1, 0):
        yield recipe("mixed", batch_axis, 5, [4, 1, 5], 2)
        yield recipe("square", batch_axis, 4, [2, 4, 3, 1])
        yield recipe("zero", batch_axis, 4, [0, 3], 3)
        yield recipe("long", batch_axis, shapes.LONG, [shapes.LONG, 67])
        yield recipe("rank5", batch_axis, 3, [3, 2], 2, 1, 2)
        yield recipe("empty_batch", batch_axis, 3, [])
        yield recipe("no_steps", batch_axis, 0, [0, 0])
        yield recipe("empty_items", batch_axis, 3, [2, 3], 0)
    yield recipe("past_end", 1, 3, [4, 1]).forbidden()
    same = replace(recipe("same_axes", 0, 2, [1, 2]), attributes={"batch_axis": 0, "time_axis": 0})
    yield same.forbidden()


@generator("CenterCropPad")
def windows(op: Op) -> Iterator[Recipe]:
    def recipe(name: str, shape: Shape, sizes: list[int], axes: list[int] | None = None) -> Recipe:
        return Recipe([values.distinct(shape), sizes], {"axes": axes}, {"window": name})

    yield recipe("crop_even_and_odd", (6, 7), [2, 4])
    for padded in (
        recipe("pad_even_and_odd", (2, 3), [6, 6]),
        recipe("crop_and_pad", (6, 2, 3), [3, 5, 3]),
        recipe("by_one", (4, 5, 4, 5), [3, 4, 5, 6]),
        recipe("axes_unsorted", CUBE, [2, 6], [2, 0]),
        recipe("axes_negative", CUBE, [7, 2], [-2, -1]),
        recipe("from_empty", (0, 4), [3, 2]),
    ):
        yield replace(padded, types={"T": TENSORS - {"string"}})
    strings = replace(recipe("pad_even_and_odd", (2, 3), [6, 6]), types={"T": ["string"]})
    yield strings.left_open()
    yield recipe("same", (3, 4), [3, 4])
    yield recipe("one_axis", CUBE, [1], [1])
    yield recipe("long", (shapes.LONG,), [66])
    yield recipe("to_empty", (3, 4), [0, 5])
    yield recipe("axis_repeated", CUBE, [2, 3], [1, 1]).left_open()
    yield recipe("too_few_sizes", CUBE, [2, 3]).forbidden()
    yield recipe("axis_out_of_range", CUBE, [2], [3]).forbidden()
