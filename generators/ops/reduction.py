"""The Reduce operators."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from onnx_conformance.generators import Draw, Fill, Op, Recipe, generator, lazy
from onnx_conformance.generators.data import series, shapes, values
from onnx_conformance.ir.schemas import NEGATIVE_AXES_SINCE
from onnx_conformance.ir.types import FLOATS, INTEGERS, SIGNED_INTEGERS, TENSORS
from onnx_conformance.ir.values import Array, Shape

EXTREMES = ("ReduceMax", "ReduceMin")
LOGARITHMS = ("ReduceLogSum", "ReduceLogSumExp")
SUMS = ("ReduceSum", "ReduceMean", "ReduceL1", "ReduceL2", "ReduceSumSquare")
REDUCTIONS = (*SUMS, "ReduceProd", *EXTREMES, *LOGARITHMS)
CUBE = shapes.BY_RANK[3]
WIDE = ("int64", "uint64")
# One version of each operator lacks the sentence on what an empty set of values yields.
SILENT_ON_EMPTY_SETS = {name: 12 if name in EXTREMES else 11 for name in REDUCTIONS}


@lazy()
def _comparable(draw: Draw, shape: Shape, name: str) -> Array:
    if draw.type != "bool":
        return np.asarray(values.distinct(shape)(draw))
    # The value that decides is rare, or every output would be the same.
    rare = draw.random.spread(np.arange(5) == 0, shape)
    return np.asarray(rare if name == "ReduceMax" else ~rare)


def _data(op: Op, shape: Shape) -> Fill:
    if op.name in EXTREMES:
        return _comparable(shape, op.name)
    if op.name == "ReduceProd":
        return series.factors(shape)
    if op.name == "ReduceLogSum":
        return values.uniform(shape, 0.25, 40)
    return values.uniform(shape, -9, 9)


def _long_data(op: Op, axis: int) -> Fill:
    if op.name == "ReduceProd":
        return series.signs(axis)
    low, high, peak = {
        "ReduceMax": (-9, 0, 1),
        "ReduceMin": (1, 9, 0),
        "ReduceLogSum": (0, 1, 100),
        "ReduceLogSumExp": (-1, 1, 12),
        "ReduceMean": (-1, 1, 100),
    }.get(op.name, (-1, 1, 9))
    return series.peaked(low, high, peak, axis)


def _reduce(data: Fill, axes: list[int] | None, keepdims: int, /, **tags: str) -> Recipe:
    return Recipe([data], {"axes": axes, "keepdims": keepdims}, tags)


@generator(*REDUCTIONS)
def chosen_axes(op: Op) -> Iterator[Recipe]:
    choices = {"last": [2], "first": [0], "middle": [1], "apart_unsorted": [2, 0], "omitted": None}
    if op.version >= NEGATIVE_AXES_SINCE:
        choices["negative"] = [-1, -2]
    if op.full:
        choices |= {"leading": [0, 1], "all": [0, 1, 2]}
    for (name, axes), keepdims in product(choices.items(), (1, 0)):
        yield _reduce(_data(op, CUBE), axes, keepdims, axes=name)
    if op.version >= NEGATIVE_AXES_SINCE:
        yield _reduce(_data(op, CUBE), [3], 1, axes="out_of_range").forbidden()
    repeated = _reduce(_data(op, CUBE), [1, 1], 1, axes="repeated")
    yield repeated.left_open()


@generator(*REDUCTIONS)
def empty_axes(op: Op) -> Iterator[Recipe]:
    """With `noop_with_empty_axes`, the steps before and after the reduction still apply."""
    if not op.has("noop_with_empty_axes"):
        return
    choices = {"empty": [], "omitted": None, "given": [1]}
    for (name, axes), noop, keepdims in product(choices.items(), (1, 0), (1, 0)):
        if noop or name == "empty":  # `chosen_axes` has the others
            attributes = {"axes": axes, "keepdims": keepdims, "noop_with_empty_axes": noop}
            tags = {"axes": name if noop else "empty_for_all"}
            keeps_all = noop and name != "given"
            yield Recipe([_data(op, (3, 13) if keeps_all else (3, 4))], attributes, tags)


def _of_nothing(op: Op, recipe: Recipe) -> Iterator[Recipe]:
    """A reduction over an empty set, which only some versions and types have a value for."""
    if op.name == "ReduceMean" or op.version == SILENT_ON_EMPTY_SETS[op.name]:
        yield recipe.left_open()
    else:
        yield replace(recipe, types={"T": FLOATS if op.name in LOGARITHMS else TENSORS})


@generator(*REDUCTIONS)
def edge_shapes(op: Op) -> Iterator[Recipe]:
    yield _reduce(_long_data(op, 1), [1], 0, shape="long_rows")
    yield _reduce(_long_data(op, 0), [0], 1, shape="long_columns")
    yield _reduce(_data(op, (3, shapes.LONG)), [0], 0, shape="long_kept")
    yield _reduce(_data(op, (2, 1, 3)), [1], 0, shape="axis_of_one")
    yield _reduce(_data(op, shapes.BY_RANK[6]), [0, 3, 4], 0, shape="rank6")
    for keepdims in (1, 0):
        yield _reduce(_data(op, ()), None, keepdims, shape="scalar")
        yield _reduce(_data(op, (2, 0, 3)), [2], keepdims, shape="empty_kept")
        nothing = _data(op, (2, 0, 3))
        axes = [1] if keepdims else None
        yield from _of_nothing(op, _reduce(nothing, axes, keepdims, shape="empty_reduced"))
    if op.full:
        yield _reduce(_data(op, (5,)), [0], 0, shape="vector")
        yield from _of_nothing(op, _reduce(_data(op, (0, 2, 0)), [0], 0, shape="empty_both"))


@generator(*REDUCTIONS)
def edge_values(op: Op) -> Iterator[Recipe]:
    def rows(name: str, data: Fill) -> Recipe:
        return _reduce(data, [1], 0, values=name)

    yield rows("infinite", series.with_infinities())
    yield rows("nan", series.with_nan()).left_open(op.name in EXTREMES)
    if op.has("noop_with_empty_axes") and op.name not in EXTREMES:
        yield _reduce(series.with_nan(), None, 0, values="nan_among_all")
    if op.name in EXTREMES:
        yield rows("adjacent", series.adjacent((3, 5), 1))
        yield rows("far_apart", series.far_apart())
        yield rows("at_limits", series.at_limits())
    elif op.name == "ReduceProd":
        yield rows("wide", series.wide_factors())
        yield rows("zero", values.given([[2, 0, 3], [2, 5, 3]]))
    elif op.name == "ReduceLogSum":
        mixed = rows("mixed_signs", values.given([[9, -2, 1], [-3, 30, -4], [2, -2, 1]]))
        yield replace(mixed, types={"T": FLOATS | SIGNED_INTEGERS})
        zero = rows("zero_sum", values.given([[0, 0], [2, -2], [1, 2]]))
        yield replace(zero, types={"T": FLOATS})
        wide = values.given([[2**40, 5], [1, 2**60]]).wide()
        yield replace(rows("wide", wide), types={"T": WIDE})
    elif op.name == "ReduceLogSumExp":
        yield rows("large_mean", series.offset(120))
        huge = rows("beyond_float64_exp", series.offset(1000))
        yield huge.left_open()
        # The wide term vanishes. Cut to 32 bits, it would be the greatest.
        wide = values.given([[3, 9 - 2**32, 3], [20 - 2**40, 1, 1]]).wide()
        yield replace(rows("wide", wide), types={"T": ["int64"]})
    elif op.name == "ReduceL2":
        pairs = values.given([[3, 4], [0, 0], [1200, 500], [20, 21]])
        yield replace(rows("whole_norm", pairs), types={"T": INTEGERS})
        # The function body takes the root in float32, which holds these.
        wide = values.given([[3 * 2**28, 4 * 2**28], [0, 2**31]]).wide()
        yield replace(rows("wide", wide), types={"T": WIDE})
    else:
        power = 2 if op.name == "ReduceSumSquare" else 1
        yield rows("wide", series.wide_terms((3, 5), power))
        if op.has("noop_with_empty_axes"):
            yield _reduce(series.wide_terms((5,), power), None, 0, values="wide_vector")


@generator(*REDUCTIONS)
def written_keepdims(op: Op) -> Iterator[Recipe]:
    """Most edge recipes drop the axis. Where no other attribute has a default, these write it."""
    if op.has("noop_with_empty_axes"):
        return
    types = {"long_rows": "float32", "long_kept": "float32", "nan": "float32", "wide": "int64"}
    form = {"defaults": ["written"], "operands": ["inputs"], "dims": ["static"]}
    for recipe in (*edge_shapes(op), *edge_values(op)):
        (name,) = recipe.tags.values()
        if name in types and recipe.kind == "valid":
            attributes = {**recipe.attributes, "keepdims": 1}
            yield replace(recipe, attributes=attributes, types={"T": [types[name]]}, forms=form)
