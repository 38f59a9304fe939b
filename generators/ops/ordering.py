"""Operators that find the largest or smallest elements."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

from onnx_conformance.generators import Fill, Op, Recipe, generator
from onnx_conformance.generators.data import series, shapes, values
from onnx_conformance.ir.schemas import NEGATIVE_AXES_SINCE

CUBE = (3, 4, 5)


@generator("ArgMax", "ArgMin")
def every_axis(op: Op) -> Iterator[Recipe]:
    for axis, keepdims in product(sorted(op.axes(3), key=abs), (1, 0)):
        yield Recipe([series.untied(CUBE, axis)], {"axis": axis, "keepdims": keepdims})
    yield Recipe([series.untied(CUBE, 0)], {"axis": 3}).forbidden()


@generator("ArgMax", "ArgMin")
def ties(op: Op) -> Iterator[Recipe]:
    choices = {
        "short": (values.whole(CUBE, 0, 1), 0),
        "long": (
            values.whole((2, shapes.LONG), -2, 2),
            -1 if op.version >= NEGATIVE_AXES_SINCE else 1,
        ),
        "at_limits": (series.at_limits(), 1),
    }
    lasts = op.choices("select_last_index", 0, 1)
    for (name, (data, axis)), last, keepdims in product(choices.items(), lasts, (1, 0)):
        attributes = {"axis": axis, "keepdims": keepdims, "select_last_index": last}
        yield Recipe([data], attributes, {"values": name}).left_open(last is None)
    if op.has("select_last_index"):
        zeros = values.given([[0.0, -0.0, 0.0, -0.0], [-0.0, 0.0, -0.0, 0.0]])
        for last in (0, 1):
            attributes = {"axis": -1, "select_last_index": last}
            yield Recipe([zeros], attributes, {"values": "zeros"}, types={"T": ["float32"]})


@generator("ArgMax", "ArgMin")
def edges(op: Op) -> Iterator[Recipe]:
    def recipe(name: str, data: Fill, axis: int = 1) -> Recipe:
        return Recipe([data], {"axis": values.verbatim(axis), "keepdims": 0}, {"data": name})

    low, high, peak = (-9, 0, 1) if op.name == "ArgMax" else (1, 9, 0)
    yield recipe("adjacent", series.adjacent((4, 7), 1))
    yield recipe("far_apart", series.far_apart())
    yield recipe("long_rows", series.peaked(low, high, peak))
    yield recipe("long_columns", series.peaked(low, high, peak, 0), 0)
    yield recipe("many_rows", series.untied((shapes.LONG, 5), 1))
    yield recipe("vector", series.untied((5,), 0), 0)
    yield recipe("axis_of_one", series.untied((2, 1, 3), 1))
    yield recipe("rank6", series.untied(shapes.BY_RANK[6], 2), 2)
    yield recipe("nan", series.with_nan()).left_open()
    yield recipe("empty_kept", series.untied((0, 3), 1)).left_open(op.version == 11)
    yield recipe("empty_reduced", series.untied((2, 0), 1)).forbidden()


def _top_k(op: Op, name: str, data: Fill, k: int, axis: int = -1, **flags: int | None) -> Recipe:
    count = {"k": values.verbatim(k)} if op.version == 1 else {"K": [k]}
    return Recipe([data], {"axis": axis, **count, **flags}, {"data": name})


@generator("TopK")
def order(op: Op) -> Iterator[Recipe]:
    axes = (-1, 0, 1, -3) if op.version >= 11 else (-1, 0, 1)
    flags = product(op.choices("largest", 1, 0), op.choices("sorted", 1, 0))
    for (largest, is_sorted), axis in product(flags, axes):
        for name, data in (
            ("untied", series.untied((6, 4, 5), axis)),
            ("tied", values.whole((6, 4, 5), -1, 1)),
        ):
            yield _top_k(op, name, data, 3, axis, largest=largest, sorted=is_sorted)


@generator("TopK")
def counts(op: Op) -> Iterator[Recipe]:
    """Kernels choose among a scan, a heap and a sort by the size of k."""
    long = series.untied((2, shapes.LONG), 1)
    for largest in op.choices("largest", 1, 0):
        for name, data, k in (
            ("few_of_long", long, 5),
            ("one_of_tied", values.whole((3, series.ROW), -1, 1), 1),
            ("most_of_tied", values.whole((2, shapes.LONG)), 100),
            ("all_of_long", long, shapes.LONG),
            ("adjacent", series.adjacent((7,), 0), 3),
            ("far_apart", series.far_apart(), 5),
            ("at_limits", series.at_limits(), 2),
            ("empty_kept", series.untied((0, 3), 1), 2),
        ):
            yield _top_k(op, name, data, k, largest=largest)
    short = series.untied((2, 3), 1)
    yield _top_k(op, "nan", series.with_nan(), 2).left_open()
    yield _top_k(op, "none", short, 0).left_open()
    yield _top_k(op, "more_than_all", short, 4).forbidden()
    yield _top_k(op, "few", short, 1, axis=2).forbidden()
