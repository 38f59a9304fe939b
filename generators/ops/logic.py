"""Comparisons, operators on truth values and bits, and Where."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from onnx_conformance.generators import Draw, Op, Recipe, generator, lazy
from onnx_conformance.generators.data import operand_pairs, shapes, values
from onnx_conformance.generators.data.operand_pairs import extreme_pool, pairs
from onnx_conformance.ir.types import INTEGERS, SIGNED_INTEGERS, Element
from onnx_conformance.ir.values import Array, Shape

_COMPARISONS = ("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual")
_LONG = (shapes.LONG,)


@lazy()
def _often_equal(draw: Draw, shape: Shape) -> Array:
    """Three values, of which a lone element is the middle one: it splits the other operand."""
    pool = {"string": ["", "a", "ab"], "uint": [1, 2, 3]}.get(draw.element.family, [-1, 0, 1])
    choices = np.array(pool, draw.element.dtype)
    if shape and set(shape) != {1}:
        return draw.random.spread(choices, shape)
    return np.full(shape, choices[1], choices.dtype)


@generator(*_COMPARISONS)
def broadcast(op: Op) -> Iterator[Recipe]:
    return operand_pairs.broadcasts(op, _often_equal, _often_equal)


def _similar_strings(element: Element) -> list[str]:
    """Some differ only in case, spacing, Unicode composition or their last character."""
    return [*values.ODD_STRINGS, "a", "A", "a ", "nai\u0308ve", "1", "1.0", "long" * 20 + "!"]


@generator(*_COMPARISONS)
def hard_values(op: Op) -> Iterator[Recipe]:
    yield operand_pairs.special_pairs()
    yield operand_pairs.adjacent_floats()
    yield operand_pairs.extreme_pairs()
    yield operand_pairs.pairs_within_int32()
    yield pairs("similar", ["string"], _similar_strings, _similar_strings)


@generator("And", "Or", "Xor", "BitwiseAnd", "BitwiseOr", "BitwiseXor")
def bits(op: Op) -> Iterator[Recipe]:
    yield from operand_pairs.broadcasts(op, values.distinct, values.distinct)
    if op.name in ("And", "Or", "Xor"):
        # Every pair of truth values comes up in the last, partial vector too.
        table = [values.given(np.resize(it, 39)) for it in ([0, 0, 1, 1], [0, 1, 0, 1])]
        yield Recipe(table, tags={"shapes": "truth_table"})
    if op.name in ("And", "Or", "Xor") and not op.has("broadcast"):
        # A lone operand decides the result or leaves it alone, and backends have a path for each.
        for truth in (False, True):
            operands = [values.distinct(_LONG), values.given(truth)]
            yield Recipe(operands, tags={"shapes": f"right_{truth}".lower()})
            yield Recipe(operands[::-1], tags={"shapes": f"left_{truth}".lower()}, data=(1,))


@lazy(INTEGERS)
def _amounts(draw: Draw, shape: Shape) -> Array:
    return draw.array(draw.random.spread(np.arange(1, draw.element.bits), shape))


@generator("BitShift")
def shifts(op: Op) -> Iterator[Recipe]:
    for direction in ("LEFT", "RIGHT"):
        yield from operand_pairs.broadcasts(op, values.distinct, _amounts, {"direction": direction})
    sideways = Recipe(
        [values.distinct((3,)), _amounts((3,))], {"direction": "UP"}, {"shapes": "none"}
    )
    yield sideways.forbidden()


def _within_width(element: Element) -> list[int]:
    return [0, 1, element.bits // 2, element.bits - 1]


def _past_width(element: Element) -> list[int]:
    return [element.bits, element.bits + 1, 2 * element.bits - 1, element.limits[1]]


def _negative(element: Element) -> list[int]:
    return [-1, -element.bits, element.limits[0]]


@generator("BitShift")
def hard_amounts(op: Op) -> Iterator[Recipe]:
    past_width = pairs("past_width", INTEGERS, extreme_pool, _past_width)
    if op.version < 28:
        past_width = past_width.left_open()
    for direction in ("LEFT", "RIGHT"):
        for recipe in (
            pairs("extreme", INTEGERS, extreme_pool, _within_width),
            past_width,
            pairs("negative", SIGNED_INTEGERS, extreme_pool, _negative),
        ):
            yield replace(recipe, attributes={"direction": direction}, every_type=op.version >= 28)


# The shapes of the condition, X and Y.
_SELECTIONS: dict[str, tuple[Shape, Shape, Shape]] = {
    "none": (_LONG, _LONG, _LONG),
    "scalars": ((), (), ()),
    "scalar_x": ((3, 19), (), (3, 19)),
    "scalar_y": ((3, 19), (3, 19), ()),
    "scalar_x_and_y": ((3, 19), (), ()),
    "column_condition": ((4, 1), (4, 5), (2, 4, 5)),
    "mutual": ((2, 1, 1), (3, 1), (4,)),
    "rank6": ((2, 1, 3, 1, 1, 2), (3, 1, 2, 1, 1), (1, 2)),
    "empty": ((1, 3), (2, 0, 3), (3,)),
}


@generator("Where")
def selections(op: Op) -> Iterator[Recipe]:
    def recipe(name: str, *operand_shapes: Shape) -> Recipe:
        inputs = [values.distinct(shape) for shape in operand_shapes]
        return Recipe(inputs, tags={"shapes": name}, data=(1,) if "_x" not in name else (0,))

    for name, operand_shapes in _SELECTIONS.items():
        yield recipe(name, *operand_shapes)
    for truth in (False, True):
        # The operand that is not chosen still gives the result its shape.
        inputs = [values.given(truth), values.distinct((3, 1)), values.distinct((4,))]
        yield Recipe(inputs, tags={"shapes": f"always_{truth}".lower()}, data=(1, 2))
    yield recipe("mismatched", (2, 3), (2, 3), (2,)).forbidden()


@generator("Where")
def edge_values(op: Op) -> Iterator[Recipe]:
    """Selecting by arithmetic lets a NaN or an infinity leak from the side that is not chosen."""
    yield Recipe([values.distinct(_LONG), values.edges(_LONG), values.edges(_LONG)])
