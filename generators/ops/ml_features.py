"""The operators of ai.onnx.ml that select, fill in and rescale features."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from onnx_conformance.generators import Draw, Fill, Op, Recipe, generator, lazy
from onnx_conformance.generators.data import shapes, values
from onnx_conformance.ir.types import FLOATS, INTEGERS
from onnx_conformance.ir.values import Array, Shape

# Above 1, but 1 in float32.
JUST_ABOVE_ONE = 1 + 2.0**-40


def _selected(name: str, shape: Shape, indices: Any) -> Recipe:
    return Recipe([values.distinct(shape), values.given(indices)], tags={"indices": name})


@generator("ArrayFeatureExtractor")
def columns(op: Op) -> Iterator[Recipe]:
    yield _selected("unsorted", (3, 5), [4, 0, 2])
    yield _selected("one", (3, 5), [3])
    yield _selected("repeated", (3, 2), [1, 1, 0, 1, 0])
    yield _selected("of_rank4", (2, 3, 2, 5), [4, 1])
    yield _selected("long", (2, shapes.LONG), list(range(shapes.LONG))[::-1])
    yield _selected("no_rows", (0, 5), [1, 2])
    yield _selected("none", (3, 5), [])
    yield _selected("of_vector", (5,), [1, 3]).left_open()
    yield _selected("matrix", (3, 5), [[1, 3], [0, 2]]).left_open()
    yield _selected("negative", (3, 5), [-1]).left_open()
    yield _selected("past_end", (3, 5), [5]).forbidden()


@generator("Binarizer")
def thresholded(op: Op) -> Iterator[Recipe]:
    def recipe(data: str, x: Fill, threshold: float, *types: str) -> Recipe:
        return Recipe([x], {"threshold": threshold}, {"data": data}, {"T": types or op.types()})

    for threshold in (1.0, 0.0, -1.5, 0.5):
        yield recipe("around", values.given([[-2, -1, 0], [1, 2, 3]]), threshold)
    for name, shape in shapes.CLASSES.items():
        yield recipe(name, values.moderate(shape), 0.0)
    yield recipe("limits", values.edges((17,)), 0.0, *INTEGERS)
    yield recipe("special", values.special((11,)), -1.5)
    yield recipe("at_threshold", values.given([0.5, 1, 0.5, 0]), 0.5, *FLOATS)
    yield recipe("infinite", values.given([math.inf, -math.inf, -0.0, 1.0]), 0.0, *FLOATS)
    wide = recipe("wide_integers", values.given([2**24, 2**24 + 1]), 2.0**24, *INTEGERS)
    yield wide.left_open()
    yield recipe("beyond_float32", values.given([1, JUST_ABOVE_ONE]), 1.0, "float64")


def _joined(name: str, *parts: Shape, sizes: list[int] | None = None) -> Recipe:
    inputs = [values.uniform(shape, -100, 100) for shape in parts]
    return Recipe(inputs, {"inputdimensions": sizes or [it[-1] for it in parts]}, {"parts": name})


@generator("FeatureVectorizer")
def joined(op: Op) -> Iterator[Recipe]:
    yield _joined("unequal", (3, 2), (3, 1), (3, 4))
    yield _joined("one", (3, 4))
    yield _joined("vectors", (2,), (3,))
    yield _joined("vector_and_row", (2,), (1, 3))
    yield _joined("long", (2, shapes.LONG), (2, 3))
    yield _joined("no_rows", (0, 2), (0, 3))
    yield _joined("no_columns", (2, 2), (2, 0), (2, 1))
    yield Recipe([values.edges((2, 9))], {"inputdimensions": [9]}, {"parts": "edges"})
    yield Recipe([values.whole((2, 3))] * 2, tags={"parts": "unsized"}).left_open()
    yield _joined("other_sizes", (2, 3), (2, 2), sizes=[2, 4]).left_open()
    yield _joined("mismatched", (2, 3), (3, 3)).forbidden()


@lazy()
def _with_gaps(draw: Draw, shape: Shape, marker: float, others: Fill) -> Array:
    """Every third element is the marker of a missing value."""
    data = np.array(others(draw))
    data.reshape(-1)[::3] = marker
    return data


def _imputed(
    name: str, kind: str, shape: Shape, marker: float, fills: list[Any], *, edges: bool = False
) -> Recipe:
    others = values.edges(shape) if edges else values.whole(shape)
    return Recipe(
        [_with_gaps(shape, marker, others)],
        {f"imputed_value_{kind}s": fills, f"replaced_value_{kind}": marker},
        tags={"fill": name},
        types={"T": FLOATS if kind == "float" else INTEGERS},
        forms={"defaults": ["omitted"]},  # only one replaced_value may be written
    )


@generator("Imputer")
def filled(op: Op) -> Iterator[Recipe]:
    for kind, fills in (("float", [7.5, 8.25, -9.0, 10.0]), ("int64", [7, 8, -9, 2**24 + 1])):
        for marker in (-1, 0, *([math.nan] if kind == "float" else [])):
            yield _imputed("per_feature", kind, (3, 4), marker, fills)
            yield _imputed("one", kind, (3, 4), marker, fills[:1])
        yield _imputed("vector", kind, (4,), -1, fills)
        yield _imputed("rank3", kind, (2, 3, 4), -1, fills)
        yield _imputed("long", kind, (1, shapes.LONG), -1, fills[:1])
        yield _imputed("no_rows", kind, (0, 4), -1, fills)
        yield _imputed("among_edges", kind, (9, 4), 1, fills, edges=True)
        yield _imputed("wrong_length", kind, (3, 4), -1, fills[:3]).forbidden()


@generator("Imputer")
def near_the_marker(op: Op) -> Iterator[Recipe]:
    """Only what equals the marker is replaced, in the input's own precision."""
    for name, kind, marker, near, fill in (
        ("float32", "float", 1.0, 1 + 2.0**-23, 0.5),
        ("float64", "float", 1.0, JUST_ABOVE_ONE, 0.5),
        ("int32", "int64", 2**24, 2**24 + 1, 2**31 - 1),
        ("int64", "int64", 2**53, 2**53 + 1, 2**62 + 1),
    ):
        attributes = {
            f"imputed_value_{kind}s": [fill],
            f"replaced_value_{kind}": values.verbatim(marker),
        }
        data = values.given([[marker, near, 0]])
        yield Recipe([data], attributes, types={"T": [name]}, forms={"defaults": ["omitted"]})


@generator("Normalizer")
def rows(op: Op) -> Iterator[Recipe]:
    data = {
        "positive": values.uniform((3, 4), 1, 9),
        "both_signs": values.given([[1, -4, 2], [3, 5, -1]]),
        "negative": values.uniform((3, 4), -9, -1),
        "zero_divisor": values.given([[0, 0, 0], [1, 2, 3], [0, -2, -1]]),
        "vector": values.uniform((5,), 1, 9),
        "long": values.uniform((2, shapes.LONG), 1, 9),
        "beyond_int32": values.uniform((2, 4), 2**30, 2**33).wide(),
        "no_rows": values.whole((0, 4)),
    }
    for norm in ("MAX", "L1", "L2"):
        for name, x in data.items():
            overflows = (norm, name) == ("L2", "beyond_int32")
            yield Recipe([x], {"norm": norm}, {"data": name}).left_open(overflows)
        for name, size in (("beyond_float32", 1e60), ("below_float32", 1e-60)):
            x = values.uniform((2, 4), size, 9 * size)
            yield Recipe([x], {"norm": norm}, {"data": name}, {"T": ["float64"]})
        tiny = values.uniform((2, 4), 1e-15, 9e-15)
        yield Recipe([tiny], {"norm": norm}, {"data": "tiny"}, {"T": FLOATS})
    yield Recipe([values.whole((2, 3, 4))], tags={"data": "rank3"}).forbidden()


@generator("Scaler")
def rescaled(op: Op) -> Iterator[Recipe]:
    offsets, scales = [0.5, -2.0, 1.25, 3.0], [2.0, 0.3, -1.5, 10.0]

    def recipe(name: str, x: Fill, offset: list[float], scale: list[float]) -> Recipe:
        return Recipe([x], {"offset": offset, "scale": scale}, {"data": name})

    yield recipe("per_feature", values.moderate((3, 4)), offsets, scales)
    yield recipe("square", values.moderate((4, 4)), offsets, scales)
    yield recipe("no_rows", values.moderate((0, 4)), offsets, scales)
    for name, shape in shapes.CLASSES.items():
        yield recipe(name, values.moderate(shape), [0.5], [-3.0])
    yield recipe("large_mean", values.uniform((3, 4), 1e6 - 4, 1e6 + 4), [1e6], [0.25])
    yield recipe("edges", values.edges((2, 9)), [0.0], [1.0])
    yield recipe("unequal_lists", values.moderate((3, 4)), offsets, [2.0]).forbidden()
    yield recipe("wrong_length", values.moderate((3, 5)), offsets, scales).forbidden()
