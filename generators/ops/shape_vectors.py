"""Arithmetic on shapes: short constant vectors of integers.

Importers and shape inference evaluate these nodes themselves, with code that no other data reaches.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from onnx_conformance.generators import Op, Recipe, generator
from onnx_conformance.generators.data import values
from onnx_conformance.ir.schemas import NEGATIVE_AXES_SINCE

INT64_MAX = 2**63 - 1
# A shape with the two entries that have a meaning of their own, and one that int32 cannot hold.
SHAPE = [2, -1, 0, 7, 2**31 + 5]
_TYPES = {"T": ["int64"], "Tind": ["int64"]}


def _constants(parts: str, *operands: Any, **attributes: Any) -> Recipe:
    inputs = [values.given(it) for it in operands]
    return Recipe(inputs, attributes, {"parts": parts}, types=_TYPES, data=())


def _concatenations(op: Op) -> Iterator[Recipe]:
    yield _constants("three", [1], SHAPE, [3, 4], axis=0)
    yield _constants("one", SHAPE, axis=0)
    yield _constants("empty_first", [], SHAPE, axis=0)
    yield _constants("empty_last", SHAPE, [], axis=0)
    yield _constants("all_empty", [], [], axis=0)
    yield _constants("matrices", [[1], [2]], [[3, 4], [5, 6]], axis=1)
    if op.version >= NEGATIVE_AXES_SINCE:
        yield _constants("negative_axis", [1], SHAPE, axis=-1)


def _selections(op: Op) -> Iterator[Recipe]:
    yield _constants("scalar", SHAPE, 3)
    yield _constants("vector", SHAPE, [4, 0, 0])
    yield _constants("empty", SHAPE, [])
    yield _constants("matrix", SHAPE, [[0, 1], [3, 2]])
    yield _constants("of_matrix", [[1, 2], [3, 4], [5, 6]], [2])
    if op.version >= NEGATIVE_AXES_SINCE:
        yield _constants("negative", SHAPE, [-1, -5])


def _slices(op: Op) -> Iterator[Recipe]:
    yield _constants("inner", SHAPE, starts=[1], ends=[-1], axes=[0])
    yield _constants("to_the_end", SHAPE, starts=[-2], ends=[INT64_MAX])
    yield _constants("empty", SHAPE, starts=[3], ends=[2])
    yield _constants("of_empty", [], starts=[0], ends=[1])
    if op.has("steps"):
        yield _constants("backward", SHAPE, starts=[-1], ends=[-INT64_MAX], axes=[0], steps=[-2])


def _squeezes(op: Op) -> Iterator[Recipe]:
    yield _constants("to_scalar", [7], axes=[0])
    yield _constants("to_vector", [SHAPE], axes=[0])


def _unsqueezes(op: Op) -> Iterator[Recipe]:
    yield _constants("of_scalar", 7, axes=[0])
    yield _constants("of_vector", SHAPE, axes=[1])
    yield _constants("of_empty", [], axes=[0])


def _arithmetic(op: Op) -> Iterator[Recipe]:
    yield _constants("vectors", SHAPE, [3, 1, 5, 2, 4])
    if not op.has("broadcast"):
        yield _constants("right_scalar", SHAPE, 2)
        yield _constants("left_one", [9], [2, 3, 4])
        yield _constants("empty_by_one", [], [2])
        yield _constants("one_by_empty", [2], [])
        yield _constants("outer", [[6], [8]], [2, 3])


_RECIPES = {
    "Concat": _concatenations,
    "Gather": _selections,
    "Slice": _slices,
    "Squeeze": _squeezes,
    "Unsqueeze": _unsqueezes,
    **dict.fromkeys(("Add", "Sub", "Mul", "Div"), _arithmetic),
}


@generator(*_RECIPES)
def shape_vectors(op: Op) -> Iterator[Recipe]:
    return _RECIPES[op.name](op)
