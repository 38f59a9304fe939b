"""Shapes and values for the two operands of an elementwise operator."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from onnx_conformance.generators.data import magnitudes, shapes, values
from onnx_conformance.generators.recipes.operator import Op
from onnx_conformance.generators.recipes.recipe import Draw, Fill, Recipe
from onnx_conformance.ir.types import ELEMENTS, FLOATS, INTEGERS, Element
from onnx_conformance.ir.values import Array, Shape

Filler = Callable[[Shape], Fill]
# Whether two Python numbers of an element type belong in a case.
PairRule = Callable[[Any, Any, Element], bool]
Pool = Callable[[Element], Sequence[Any]]


# B broadcasts to A.
UNIDIRECTIONAL: dict[str, tuple[Shape, Shape]] = {
    "none": ((shapes.LONG,), (shapes.LONG,)),
    "scalars": ((), ()),
    "right_scalar": ((shapes.LONG,), ()),
    "right_row": ((2, 3, 19), (19,)),
    # Every axis has the same size, so a backend that lines up the wrong one gives no error.
    "right_row_of_cube": ((3, 3, 3), (3,)),
    "right_channel": ((2, 3, 4, 5), (3, 1, 1)),
    "empty": ((2, 0, 3), (1, 3)),
}
MULTIDIRECTIONAL: dict[str, tuple[Shape, Shape]] = {
    **UNIDIRECTIONAL,
    "left_scalar": ((), (shapes.LONG,)),
    "left_column": ((3, 1), (2, 3, 19)),
    "mutual_rank6": ((2, 1, 3, 1, 1, 2), (3, 1, 2, 1, 1)),
    "rank_raising": ((5,), (1, 1, 1)),
}
_FURTHER: dict[str, tuple[Shape, Shape]] = {
    "outer": ((5, 1), (1, 7)),
    "left_row": ((19,), (2, 3, 19)),
    "left_one": ((1,), (3, 4)),
    "left_empty": ((0,), (3, 1)),
    "right_empty": ((), (0,)),
    "right_middle": ((2, 3, 4), (2, 1, 4)),
    "large": ((3, 67, 131), (67, 1)),
}
# Before opset 7: the shapes, and `axis`.
_LIMITED: dict[str, tuple[Shape, Shape, int | None]] = {
    "right_scalar": ((2, 3, 4), (), None),
    "right_one": ((2, 3, 4), (1, 1), None),
    "suffix": ((2, 3, 4, 5), (4, 5), None),
    "inner": ((2, 3, 4, 5), (3, 4), 1),
    "first_of_cube": ((3, 3, 3), (3,), 0),
    "middle_of_cube": ((3, 3, 3), (3,), 1),
}


def broadcasts(
    op: Op, left: Filler, right: Filler, attributes: Mapping[str, Any] | None = None
) -> Iterator[Recipe]:
    """Each way in which this version lets two operands broadcast, and one that it forbids."""

    def recipe(name: str, a: Shape, b: Shape, **limited: int | None) -> Recipe:
        # The smaller operand is the one that a real model holds as a constant.
        data = (1,) if name.startswith("left") else (0,)
        settings = {**(attributes or {}), **limited}
        return Recipe([left(a), right(b)], settings, {"shapes": name}, data=data)

    if op.has("broadcast"):
        yield recipe("none", *UNIDIRECTIONAL["none"])
        yield recipe("empty", (2, 0, 3), (2, 0, 3))
        for name, (a, b, axis) in _LIMITED.items():
            yield recipe(name, a, b, broadcast=1, axis=axis)
        yield recipe("suffix", (2, 3), (3,)).forbidden()
        return
    for name, (a, b) in (MULTIDIRECTIONAL | (_FURTHER if op.full else {})).items():
        yield recipe(name, a, b)
    yield recipe("mismatched", (2, 3), (2,)).forbidden()


def _any_pair(a: Any, b: Any, element: Element) -> bool:
    return True


@cache
def _crossed(element: Element, left: Pool, right: Pool, rule: PairRule) -> tuple[Array, Array]:
    chosen = [(a, b) for a, b in product(left(element), right(element)) if rule(a, b, element)]
    a, b = (np.array(side, element.dtype) for side in zip(*chosen, strict=True))
    return a, b


def pairs(
    name: str, suits: Collection[str], left: Pool, right: Pool, rule: PairRule = _any_pair
) -> Recipe:
    """Every pair from two pools that `rule` admits, side by side in two vectors."""

    def side(position: int) -> Fill:
        return Fill(lambda draw: _crossed(draw.element, left, right, rule)[position], suits)

    return Recipe([side(0), side(1)], tags={"values": name})


def special_pool(element: Element) -> list[float]:
    return [*values.special_floats(element).astype(np.float64).tolist(), 2.5, -3.0]


def non_finite_pool(element: Element) -> list[float]:
    """The special values that cannot make a finite result overflow or underflow."""
    return [0.0, -0.0, 1.5, -1.5, 4.0, -4.0, np.inf, -np.inf, np.nan]


def extreme_pool(element: Element) -> list[int]:
    """With odd factors whose squares just fit in 32 and 64 bits, and neighbours beyond 2^53."""
    least, greatest = element.limits
    further = [2, 3, -3, 7, -7, 46339, 2**24, 3037000499, 2**53, 2**53 + 2]
    numbers = {*values.extreme_integers(element).tolist(), *further}
    return sorted(it for it in numbers if least <= it <= greatest)


def special_pairs(rule: PairRule = _any_pair) -> Recipe:
    return pairs("special", FLOATS, special_pool, special_pool, rule)


def extreme_pairs(rule: PairRule = _any_pair) -> Recipe:
    recipe = pairs("extreme", INTEGERS, extreme_pool, extreme_pool, rule)
    return recipe.with_input(0, recipe.inputs[0].wide())


def _int32_pool(element: Element) -> list[int]:
    return [it for it in extreme_pool(element) if abs(it) < 2**31] + [2**30 + 7, 2**31 - 1]


def pairs_within_int32(rule: PairRule = _any_pair) -> Recipe:
    """Too wide for float32, yet right on a backend that computes 64-bit integers in 32 bits."""

    def fits(a: int, b: int, element: Element) -> bool:
        return rule(a, b, element) and rule(a, b, ELEMENTS["int32"])

    return pairs("within_int32", ("int64", "uint64"), _int32_pool, _int32_pool, fits)


def adjacent_floats() -> Recipe:
    """Each element of B equals A's or is next to it, so no narrower type can order them."""
    shape = (shapes.LONG,)

    def beside(draw: Draw) -> Array:
        choices = [magnitudes.neighbours(draw.inputs[0], steps) for steps in (-1, 0, 1)]
        return np.stack(choices)[draw.random.integers(shape, 0, 2), np.arange(shapes.LONG)]

    inputs = [magnitudes.nonzero(shape, 100), Fill(beside, FLOATS).wide()]
    return Recipe(inputs, tags={"values": "adjacent"})


def in_one_form(recipe: Recipe, *types: str) -> Recipe:
    """For values that may kill a backend's process, which is slow to start again."""
    forms = {"operands": ["inputs"], "dims": ["static"], "defaults": ["omitted"]}
    return replace(recipe, types={"T": types}, forms=forms)
