"""The Gather and Scatter operators."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from onnx_conformance.generators import Draw, Fill, Op, Recipe, generator, lazy
from onnx_conformance.generators.data import series, shapes, values
from onnx_conformance.ir.types import FLOATS, INTEGERS, NUMBERS
from onnx_conformance.ir.values import Array, Shape

CUBE = (3, 4, 5)
EVERY_AXIS = (0, 1, 2, -1, -2, -3)  # even the oldest of these operators count from the back


def _partly_from_the_back(draw: Draw, indices: Array, sizes: Any) -> Array:
    """The same positions, with every other one counted from the back."""
    return np.asarray(indices - sizes * draw.random.spread(np.array([1, 0]), indices.shape))


@lazy()
def _indices(draw: Draw, shape: Shape, size: int, negative: bool = False) -> Array:
    """Positions on an axis. They repeat, and reach both ends if there are enough of them."""
    pool = np.arange(-size if negative else 0, size)
    return draw.array(draw.random.spread(pool, shape))


@lazy()
def _unrepeated(draw: Draw, shape: Shape, axis: int, size: int, negative: bool = False) -> Array:
    """Positions on an axis, of which no two in a lane are the same."""
    order = np.argsort(draw.random.bits(shapes.with_size(shape, axis, size)), axis, kind="stable")
    chosen = order.take(np.arange(shape[axis]), axis)
    return draw.array(_partly_from_the_back(draw, chosen, size) if negative else chosen)


@lazy()
def _tuples(draw: Draw, shape: Shape, sizes: Shape, negative: bool = False) -> Array:
    """Index tuples into axes of these sizes. None repeats until all have been used."""
    flat = draw.random.spread(np.arange(math.prod(sizes)), shape)
    tuples = np.stack(np.unravel_index(flat, sizes), -1) if sizes else np.zeros((*shape, 0))
    return draw.array(_partly_from_the_back(draw, tuples, np.array(sizes)) if negative else tuples)


def _gather(name: str, shape: Shape, indices: Any, axis: int) -> Recipe:
    return Recipe([values.distinct(shape), indices], {"axis": axis}, {"indices": name})


def _of_special_values(recipe: Recipe) -> Recipe:
    """Selecting by a product with a mask would spread NaN, and lose the sign of a zero."""
    inputs = [values.special(CUBE), *recipe.inputs[1:]]
    return replace(recipe, inputs=inputs, tags={"indices": "special_values"})


@generator("Gather")
def slices(op: Op) -> Iterator[Recipe]:
    for axis in EVERY_AXIS:
        size = CUBE[axis]
        yield _gather("matrix", CUBE, _indices((2, 3), size), axis)
        yield _gather("scalar", CUBE, size - 1, axis)
        negative = _gather("negative", CUBE, _indices((2 * size,), size, True), axis)
        yield negative.left_open(op.version < 11)
    last = _gather("scalar_negative", (5,), -1, 0)
    yield last.left_open(op.version < 11)
    yield _gather("scalar_of_vector", (5,), 3, 0)
    yield _gather("one", CUBE, [2], 1)
    yield _of_special_values(_gather("vector", CUBE, [3, 0], 1))
    yield _gather("long", (300,), _indices((shapes.LONG,), 300), 0)
    yield _gather("long_slices", (3, shapes.LONG), [2, 0], 0)
    yield _gather("rank6", (2, 3, 2, 2), _indices((2, 1, 3), 3), 1)
    yield _gather("empty", CUBE, _indices((2, 0), 4), 1)
    yield _gather("of_empty", (3, 0), [2, 0], 0)
    yield _gather("past_end", CUBE, [0, 3], 0).forbidden()
    yield _gather("before_first", CUBE, [-4], 0).forbidden()
    yield _gather("one", CUBE, [0], 3).forbidden()


@generator("GatherElements")
def elements(op: Op) -> Iterator[Recipe]:
    for axis in EVERY_AXIS:
        size = CUBE[axis]
        yield _gather("longer", CUBE, _indices(shapes.with_size(CUBE, axis, 7), size), axis)
        yield _gather("smaller", CUBE, _indices((2, 3, 2), size), axis)
        yield _gather("negative", CUBE, _indices(CUBE, size, True), axis)
    yield _of_special_values(_gather("same", CUBE, _indices(CUBE, 4), 1))
    yield _gather("ones_across", CUBE, _indices((1, 3, 1), 4), 1)
    yield _gather("long", (300,), _indices((shapes.LONG,), 300), 0)
    yield _gather("rank6", shapes.BY_RANK[6], _indices(shapes.BY_RANK[6], 3), 2)
    yield _gather("empty", (3, 4), _indices((3, 0), 4), 1)
    yield _gather("of_empty", (0, 4), _indices((0, 2), 4), 1)
    yield _gather("past_end", (3,), [0, 3], 0).forbidden()
    yield _gather("other_rank", (3, 4), [0, 1], 0).forbidden()


@generator("GatherND")
def tuples(op: Op) -> Iterator[Recipe]:
    def recipe(name: str, shape: Shape, indices: Any, batch_dims: int | None = None) -> Recipe:
        attributes = {"batch_dims": batch_dims}
        return Recipe([values.distinct(shape), indices], attributes, {"indices": name})

    shape = (2, 3, 4, 5)
    for batch_dims in op.choices("batch_dims", 0, 1, 2):
        batch, rest = shape[: batch_dims or 0], shape[batch_dims or 0 :]
        for name, indices in (
            ("slices", _tuples((*batch, 3), rest[:1])),
            ("elements", _tuples((*batch, 2, 3), rest)),
            ("one_tuple", _tuples(batch, rest[:2])),
            ("negative", _tuples((*batch, 4), rest[:2], True)),
            ("empty", _tuples((*batch, 0), rest[:1])),
        ):
            yield recipe(name, shape, indices, batch_dims)
    yield _of_special_values(recipe("slices", CUBE, [[2], [0]]))
    yield recipe("scalar_result", (3, 4), [2, 1])
    yield recipe("long", (300,), _tuples((shapes.LONG,), (300,)))
    yield recipe("of_empty", (3, 0), [[2], [0]])
    yield recipe("past_end", (3, 4), [[3, 0]]).forbidden()
    yield recipe("too_long", (3, 4), [[0, 0, 0]]).forbidden()
    if op.has("batch_dims"):
        yield recipe("other_batch", (3, 4), [[0], [1]], 1).forbidden()


def _scatter(name: str, shape: Shape, indices: Any, updates: Shape, axis: int | None) -> Recipe:
    inputs = [values.distinct(shape), indices, _replacements(updates)]
    return Recipe(inputs, {"axis": axis}, {"indices": name}, data=(0, 2))


@lazy()
def _replacements(draw: Draw, shape: Shape) -> Array:
    """Like `distinct`, but a string is never one that the data could hold."""
    fresh = np.asarray(values.distinct(shape)(draw))
    return np.asarray(fresh + "'", object) if draw.type == "string" else fresh


@generator("Scatter", "ScatterElements")
def replaced_elements(op: Op) -> Iterator[Recipe]:
    def recipe(name: str, shape: Shape, part: Shape, axis: int, negative: bool = False) -> Recipe:
        return _scatter(name, shape, _unrepeated(part, axis, shape[axis], negative), part, axis)

    yield recipe("vector", (5,), (3,), 0)
    if op.spec.deprecated:
        return
    for axis in EVERY_AXIS:
        part = shapes.with_size(CUBE, axis, 2)
        yield recipe("shorter", CUBE, part, axis)
        yield recipe("smaller", CUBE, (2, 3, 2), axis)
        negative = recipe("negative", CUBE, part, axis, True)
        yield negative.left_open(op.version < 11)
    yield _of_special_values(recipe("shorter", CUBE, (3, 2, 5), 1))
    yield recipe("long", (300,), (shapes.LONG,), 0)
    yield recipe("rank6", shapes.BY_RANK[6], (2, 1, 2, 2, 1, 3), 2)
    yield recipe("empty", (3, 4), (3, 0), 1)
    yield recipe("of_empty", (0, 4), (0, 2), 1)
    yield _scatter("repeated", (3,), [1, 1], (2,), 0).left_open()
    yield _scatter("past_end", (3,), [0, 3], (2,), 0).forbidden()
    yield _scatter("other_shape", (3,), [0, 1], (3,), 0).forbidden()


@generator("ScatterND")
def replaced_slices(op: Op) -> Iterator[Recipe]:
    def recipe(name: str, shape: Shape, count: Shape, depth: int, negative: bool = False) -> Recipe:
        indices = _tuples(count, shape[:depth], negative)
        return _scatter(name, shape, indices, count + shape[depth:], None)

    yield recipe("slices", CUBE, (2,), 1)
    yield recipe("rows", CUBE, (2, 3), 2)
    yield recipe("elements", CUBE, (7,), 3)
    yield _of_special_values(recipe("rows", CUBE, (5,), 2))
    yield recipe("one_tuple", CUBE, (), 2)
    yield recipe("scalar_update", (3, 4), (), 2)
    yield recipe("negative", CUBE, (5,), 2, True)
    yield recipe("long", (300,), (shapes.LONG,), 1)
    yield recipe("rank6", shapes.BY_RANK[6], (2, 1, 2), 3)
    yield recipe("empty", CUBE, (0,), 2)
    yield recipe("of_empty", (3, 0), (2,), 1)
    yield recipe("whole_tensor", (3, 4), (1,), 0).left_open(op.version < 29)
    yield _scatter("repeated", (3,), [[1], [1]], (2,), None).left_open()
    yield _scatter("past_end", (3,), [[3]], (1,), None).forbidden()
    yield _scatter("other_shape", (3, 4), [[0]], (1, 3), None).forbidden()


@lazy(NUMBERS | {"complex64", "complex128"})
def _terms(draw: Draw, shape: Shape, reduction: str) -> Array:
    if draw.element.family == "complex":
        # Sums and products of these are exact, and never have a part that is zero.
        return draw.array(draw.random.spread(np.array([2 + 1j, 3 + 2j, 4 + 1j]), shape))
    if reduction in ("max", "min"):
        return np.asarray(values.distinct(shape)(draw))
    terms = series.factors(shape) if reduction == "mul" else values.uniform(shape, -9, 9)
    return np.asarray(terms(draw))


def _reduced(
    op: Op, reduction: str, name: str, data: Fill, rows: list[int], updates: Fill
) -> Recipe:
    """Updates for the given rows of a matrix with two columns."""
    indices = [[row] * (1 if op.name == "ScatterND" else 2) for row in rows]
    types = {} if reduction in ("add", "mul") else {"T": NUMBERS}
    attributes = {"reduction": reduction}
    return Recipe([data, indices, updates], attributes, {"updates": name}, types, data=(0, 2))


@generator("ScatterElements", "ScatterND")
def reductions(op: Op) -> Iterator[Recipe]:
    since = {"add": 16, "mul": 16, "max": 18, "min": 18, "mean": 29}
    for reduction in (name for name, version in since.items() if op.version >= version):
        data, updates = _terms((4, 2), reduction), _terms((5, 2), reduction)
        repeated = _reduced(op, reduction, "repeated", data, [2, 0, 2, 3, 2], updates)
        yield replace(repeated, every_type=op.version == since[reduction])
        yield _reduced(op, reduction, "both_signs", data, [1, -3, -1, 3, -4], updates)
        if op.name == "ScatterND":
            inputs = [data, _tuples((11,), (4, 2)), _terms((11,), reduction)]
            yield replace(repeated, inputs=inputs, tags={"updates": "elements"})
        else:
            columns = values.given([[1, 1, 0], [0, 0, 0]])
            inputs = [_terms((3, 2), reduction), columns, _terms((2, 3), reduction)]
            attributes = {"reduction": reduction, "axis": values.verbatim(-1)}
            yield replace(
                repeated, inputs=inputs, attributes=attributes, tags={"updates": "across"}
            )
        yield from _reductions_of_edge_values(op, reduction)
    if op.version >= 16:
        flags = values.distinct((2, 2))
        of_bool = _reduced(op, "add", "of_bool", flags, [0, 0], flags)
        yield replace(of_bool, types={"T": ["bool"]}).left_open()
        unknown = _reduced(op, "sum", "repeated", flags, [0, 0], flags)
        yield unknown.forbidden()


def _reductions_of_edge_values(op: Op, reduction: str) -> Iterator[Recipe]:
    def recipe(name: str, updates: list[list[float]]) -> Recipe:
        data = values.given([[1, 2], [3, 4], [5, 6]])
        special = _reduced(op, reduction, name, data, [0, 0, 1], values.given(updates))
        return replace(special, types={"T": FLOATS})

    is_extreme = reduction in ("max", "min")
    yield recipe("infinite", [[np.inf, -np.inf], [-np.inf, 2], [np.inf, 2]])
    yield recipe("nan", [[np.nan, 2], [3, np.nan], [2, 7]]).left_open(is_extreme)
    data = series.adjacent((3, 2), 0) if is_extreme else series.wide_terms((3, 2))
    updates = series.factors((3, 2)) if reduction == "mul" else data
    wide = _reduced(op, reduction, "wide", data, [2, 0, 1], updates)
    yield replace(wide, types={"T": INTEGERS - {"int8", "uint8"}})


@generator("TensorScatter")
def cache_update(op: Op) -> Iterator[Recipe]:
    def recipe(name: str, mode: str, axis: int, length: int, starts: list[int] | None) -> Recipe:
        # Another axis is longer than the cache, so that wrapping round on it shows.
        cache = shapes.with_size((2, 5, 2, 3), axis, 4)
        inputs = [values.distinct(cache), _replacements(shapes.with_size(cache, axis, length))]
        attributes = {"axis": axis, "mode": mode, "write_indices": starts}
        return Recipe(inputs, attributes, {"write": name}, data=(0, 1))

    for mode, axis in product(("linear", "circular"), (-2, 1, 2, -1)):
        yield recipe("inside", mode, axis, 2, [2, 1])
        yield recipe("prefill", mode, axis, 3, None)
        yield recipe("nothing", mode, axis, 0, [1, 3])
        if mode == "circular":
            yield recipe("wrapping", mode, axis, 4, [3, 1])
            yield recipe("many_laps", mode, axis, 2, [7, 2**53 + 1])
    yield recipe("past_end", "linear", -2, 2, [3, 0]).forbidden()
    yield recipe("prefill", "linear", 0, 1, None).forbidden()
    yield recipe("negative", "circular", -2, 2, [-1, 0]).left_open()
