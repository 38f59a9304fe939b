"""Softmax, LogSoftmax and Hardmax."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from onnx_conformance.generators import Draw, Fill, Op, Recipe, generator, lazy
from onnx_conformance.generators.data import series, shapes, values
from onnx_conformance.ir.values import Array

SOFTMAXES = ("Softmax", "LogSoftmax", "Hardmax")


@lazy()
def _masked(draw: Draw, fill: float | None) -> Array:
    """Logits under a causal mask of `fill`, or else of a number near the type's least."""
    logits = draw.random.uniform((4, 5), -2, 2)
    hidden = draw.element.limits[0] / 2 if fill is None else fill
    return draw.array(np.where(np.tri(4, 5, dtype=bool)[:, ::-1], logits, hidden))


def _along(axis: int, data: Fill, **tags: str) -> Recipe:
    return Recipe([data], {"axis": axis}, tags)


@generator(*SOFTMAXES)
def every_axis(op: Op) -> Iterator[Recipe]:
    """Every axis but the last tells version 13 from those before it, and so does the default."""
    cube = values.uniform(shapes.BY_RANK[3], -2, 2)
    default = op.spec.defaults["axis"]
    for axis in sorted(op.axes(3), key=lambda it: it != default):
        yield _along(axis, cube)
    if op.version >= 11:
        for axis in (3, -4):
            yield _along(axis, cube).forbidden()


@generator(*SOFTMAXES)
def edge_shapes(op: Op) -> Iterator[Recipe]:
    last = op.spec.defaults["axis"]  # of a matrix, in every version
    yield _along(last, series.peaked(-1, 1, 7), shape="long_rows")
    yield _along(0, series.peaked(-1, 1, 7, 0), shape="long_columns")
    for name, shape, axis in (
        ("vector", (5,), 0),
        ("axis_of_one", (2, 1, 3), 1),
        ("channels", (2, 3, 2, 2), 1),
        ("rank6", shapes.BY_RANK[6], 3),
        ("empty_along", (2, 0), 1),
        ("empty_across", (0, 3), last),
    ):
        yield _along(axis, values.moderate(shape), shape=name)


@generator(*SOFTMAXES)
def edge_values(op: Op) -> Iterator[Recipe]:
    def rows(name: str, data: Fill) -> Recipe:
        return _along(op.spec.defaults["axis"], data, values=name)

    is_hard = op.name == "Hardmax"
    yield rows("large_mean", series.offset(120))
    yield rows("beyond_float64_exp", series.offset(1000))
    yield rows("wide_gap", values.given([[0, 150, 149], [-900, 1, 2], [30, 0, -30]]))
    yield rows("masked", _masked(-np.inf))
    yield rows("masked_by_finite", _masked(None))
    yield rows("ties", values.whole((4, 5), 0, 1))
    yield rows("nan", series.with_nan()).left_open(is_hard)
    yield rows("infinite", series.with_infinities()).left_open(not is_hard)
    if is_hard:
        yield rows("adjacent", series.adjacent((4, 7), 1))
        yield rows("at_limits", series.at_limits())
        yield rows("all_equal", values.given([[2, 2, 2], [-3, -3, -3]]))
        yield rows("greatest_last", values.given([list(range(shapes.LONG))]))
