"""Running sums and products."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

from onnx_conformance.generators import Fill, Op, Recipe, generator
from onnx_conformance.generators.data import series, shapes, values
from onnx_conformance.ir.values import Shape

CUBE = shapes.BY_RANK[3]


def _data(op: Op, shape: Shape) -> Fill:
    return series.factors(shape) if op.name == "CumProd" else values.moderate(shape)


def _directions(op: Op) -> list[dict[str, int | None]]:
    flags = product(op.choices("exclusive", 0, 1), op.choices("reverse", 0, 1))
    return [{"exclusive": exclusive, "reverse": reverse} for exclusive, reverse in flags]


@generator("CumSum", "CumProd", "LogCumSumExp")
def every_axis(op: Op) -> Iterator[Recipe]:
    for direction, axis in product(_directions(op), sorted(op.axes(3), key=abs)):
        yield Recipe([_data(op, CUBE)], {"axis": axis, **direction})
    for axis in (3, -4):
        yield Recipe([_data(op, CUBE)], {"axis": axis}).forbidden()


@generator("CumSum", "CumProd", "LogCumSumExp")
def edges(op: Op) -> Iterator[Recipe]:
    long = series.signs() if op.name == "CumProd" else series.peaked(-1, 1, 9)
    choices = {
        "long": long,
        "vector": _data(op, (5,)),
        "axis_of_one": _data(op, (3, 1)),
        "rank6": _data(op, shapes.BY_RANK[6]),
        "empty_along": _data(op, (2, 0)),
        "empty_across": _data(op, (0, 3)),
        "nan": series.with_nan(),
        "infinite": series.with_infinities(),
    }
    if op.name == "CumSum":
        choices["wide"] = series.wide_terms((3, 5))
    elif op.name == "CumProd":
        choices["wide"] = series.wide_factors()
        choices["zero"] = values.given([[2, 3, 0, 5, 2], [2, 5, 3, 1, 2]])
    else:
        choices["large_mean"] = series.offset(1000)
        # Shifting by the whole row's maximum would lose the early prefixes.
        choices["late_peak"] = values.given([[-1000, -999, 0, 1000], [1, 2, 900, 3]])
        # A 16-bit accumulator stops growing long before the end.
        choices["level"] = values.whole((1500,), 1, 1)
    for (name, data), direction in product(choices.items(), _directions(op)):
        yield Recipe([data], {"axis": -1, **direction}, {"data": name})
