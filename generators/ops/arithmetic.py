"""Arithmetic on two operands."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from onnx_conformance.generators import Draw, Fill, Op, Recipe, generator, lazy
from onnx_conformance.generators.data import magnitudes, operand_pairs, shapes, values
from onnx_conformance.generators.data.operand_pairs import (
    PairRule,
    in_one_form,
    non_finite_pool,
    pairs,
)
from onnx_conformance.ir.types import FLOATS, INTEGERS, NUMBERS, SIGNED_INTEGERS, Element
from onnx_conformance.ir.values import Array, Shape

_LONG = (shapes.LONG,)


def _fits(number: int, element: Element) -> bool:
    least, greatest = element.limits
    return bool(least <= number <= greatest)


def _has_quotient(a: int, b: int, element: Element) -> bool:
    return b != 0 and _fits(a // b, element)


_IS_DEFINED: dict[str, PairRule] = {
    "Add": lambda a, b, element: _fits(a + b, element),
    "Sub": lambda a, b, element: _fits(a - b, element),
    "Mul": lambda a, b, element: _fits(a * b, element),
    "Div": _has_quotient,
}


@lazy(NUMBERS)
def _minuend(draw: Draw, shape: Shape) -> Array:
    low = 9 if draw.element.family == "uint" else -20
    return values.uniform(shape, low, 20)(draw)


@lazy(INTEGERS)
def _with_room(draw: Draw) -> Array:
    """Values that fill the type, but that 3 can be added to, taken from or multiplied by."""
    filled = values.distinct(_LONG)(draw)
    return draw.array(filled // 4 + 3)


@lazy(INTEGERS)
def _limits(draw: Draw, *which: int) -> Array:
    return np.array([draw.element.limits[it] for it in which], draw.element.dtype)


def _least_by_minus_one() -> Recipe:
    return Recipe([_limits(0, 1), values.given([-1, -1])], tags={"values": "least_by_minus_one"})


def _by_zero() -> Recipe:
    recipe = Recipe([values.given([7, 1]), values.given([0, 1])], tags={"values": "by_zero"})
    return in_one_form(recipe, "int32").left_open()


@generator("Add", "Sub", "Mul", "Div")
def broadcast(op: Op) -> Iterator[Recipe]:
    small = partial(magnitudes.nonzero, greatest=9)
    if op.name == "Sub":
        return operand_pairs.broadcasts(op, _minuend, small)
    left = partial(magnitudes.nonzero, greatest=100 if op.name == "Div" else 9)
    return operand_pairs.broadcasts(op, left, small)


@generator("Add", "Sub", "Mul", "Div")
def hard_values(op: Op) -> Iterator[Recipe]:
    yield operand_pairs.special_pairs()
    spread = magnitudes.across_binades(_LONG, -40, 40)
    yield Recipe([spread, spread], tags={"values": "wide"})
    yield operand_pairs.extreme_pairs(_IS_DEFINED[op.name])
    yield operand_pairs.pairs_within_int32(_IS_DEFINED[op.name])
    if not op.has("broadcast"):
        yield Recipe([_with_room(), 3], tags={"values": "wide_by_scalar"})
    if op.name != "Div":
        overflowing = [_limits(0, 1), _limits(1, 0) if op.name == "Sub" else _limits(0, 1)]
        yield Recipe(overflowing, tags={"values": "overflow"}).left_open()
    elif op.version == 14:
        yield _by_zero()
        yield in_one_form(_least_by_minus_one(), "int32").left_open()


@lazy(NUMBERS)
def _eighths(draw: Draw, shape: Shape, greatest: int) -> Array:
    """Nonzero whole numbers, or eighths in a float type: every way to a remainder is exact."""
    whole = draw.random.integers(shape, 2, greatest) * magnitudes.signs(draw, shape)
    return draw.array(whole if draw.element.is_integer else whole / 8)


def _mod_types(op: Op, fmod: int) -> frozenset[str]:
    if op.version < 28 and not fmod:
        return INTEGERS
    return FLOATS if op.version == 13 else NUMBERS


def _has_remainder(a: int, b: int, element: Element) -> bool:
    """Version 10 leaves a zero dividend to the platform."""
    return a != 0 and _has_quotient(a, b, element)


@generator("Mod")
def remainders(op: Op) -> Iterator[Recipe]:
    dividend, divisor = partial(_eighths, greatest=100), partial(_eighths, greatest=13)
    for fmod in (1, 0):
        for recipe in operand_pairs.broadcasts(op, dividend, divisor, {"fmod": fmod}):
            yield replace(recipe, types={"T": _mod_types(op, fmod)})
    inputs, tags = [dividend((9,)), divisor((9,))], {"shapes": "none"}
    if op.version < 28:
        yield Recipe(inputs, {"fmod": 0}, tags, {"T": FLOATS}).forbidden()
    if op.version == 13:
        yield Recipe(inputs, {"fmod": 1}, tags, {"T": INTEGERS}).left_open()


@generator("Mod")
def hard_remainders(op: Op) -> Iterator[Recipe]:
    special = pairs("special", FLOATS, non_finite_pool, non_finite_pool)
    dividend = magnitudes.nonzero(_LONG, 100).wide()
    recipes = [
        operand_pairs.extreme_pairs(_has_remainder),
        operand_pairs.pairs_within_int32(_has_remainder),
        special.left_open(op.version == 10),
        # Every digit of the dividend counts, and a power of two keeps the quotient exact.
        Recipe([dividend, 4], tags={"values": "by_four"}, types={"T": FLOATS}),
    ]
    if op.version < 28:  # from then on the text is a formula, which rounds a large quotient
        inputs = [magnitudes.across_binades(_LONG, 0, 60), magnitudes.nonzero(_LONG, 9)]
        recipes.append(Recipe(inputs, tags={"values": "large_quotient"}, types={"T": FLOATS}))
    for fmod in (0, 1):
        for recipe in recipes:
            allowed = _mod_types(op, fmod).intersection(recipe.types.get("T", NUMBERS))
            yield replace(recipe, attributes={"fmod": fmod}, types={"T": allowed})
    if op.version == 13:
        yield _by_zero()
        yield in_one_form(_least_by_minus_one(), "int32", "int64")


@lazy(NUMBERS)
def _base(draw: Draw, shape: Shape) -> Array:
    return values.uniform(shape, 0.25, 5)(draw)


@lazy(NUMBERS)
def _exponent(draw: Draw, shape: Shape) -> Array:
    """An integer base gets only exponents that give an integer."""
    if draw.types["T"] in INTEGERS:
        return values.whole(shape, 0, 5)(draw)
    return values.uniform(shape, -3, 3)(draw)


@generator("Pow")
def powers(op: Op) -> Iterator[Recipe]:
    for position, recipe in enumerate(operand_pairs.broadcasts(op, _base, _exponent)):
        yield replace(recipe, every_type=position == 0)


def _has_real_power(base: float, exponent: float, element: Element) -> bool:
    """Whether arithmetic alone, with no convention of C's, gives the result."""
    if math.isnan(base) or math.isnan(exponent):
        return exponent != 0 and base != 1
    if math.isinf(exponent):
        return base >= 0 and base != 1
    if base == 0 or math.isinf(base):
        return exponent > 0 and (base != -math.inf or exponent.is_integer())
    return True


@lazy(INTEGERS)
def _last_exponents(draw: Draw) -> Array:
    """The greatest powers of 3, -3 and 7 that the base's type holds."""
    return draw.array([19, 19, 11] if draw.types["T"] == "int32" else [39, 39, 22])


@generator("Pow")
def hard_powers(op: Op) -> Iterator[Recipe]:
    exponent_type = op.spec.inputs[1].type

    def recipe(name: str, base: Fill, exponent: Fill, **types: frozenset[str]) -> Recipe:
        return Recipe([base, exponent], tags={"values": name}, types=types)

    yield recipe("negative_base", magnitudes.nonzero(_LONG, 5), values.whole(_LONG, 0, 5))
    yield recipe("wide", magnitudes.across_binades(_LONG, -30, 30, False), values.moderate(_LONG))
    yield pairs("special", FLOATS, non_finite_pool, non_finite_pool, _has_real_power)
    base, exponent = values.given([0, 1, np.nan, -1, 0]), values.given([0, np.nan, 0, np.inf, -1])
    yield recipe("conventions", base, exponent, **{"T": FLOATS, exponent_type: FLOATS}).left_open()
    if op.version < 12:
        return
    yield recipe("near_limit", values.given([3, -3, 7]).wide(), _last_exponents(), T=INTEGERS)
    yield recipe("parity", values.given([-1, -1]), _near_greatest())
    yield recipe(
        "negative_exponent",
        values.given([2, -1, 1]),
        values.given([-1, -3, -2]),
        T=INTEGERS,
        T1=SIGNED_INTEGERS,
    ).left_open()


@lazy(INTEGERS)
def _near_greatest(draw: Draw) -> Array:
    """An odd and an even exponent, which a float of the same width cannot tell apart."""
    greatest = draw.element.limits[1]
    return np.array([greatest, greatest - 1], draw.element.dtype)


@generator("Pow", versions=[7, 12, 13, 15])
def common_exponents(op: Op) -> Iterator[Recipe]:
    """Backends replace these powers with products, roots and reciprocals."""
    exponent_type = op.spec.inputs[1].type
    for exponent in (2, 3, 1, 0, -1, -2, 0.5, -0.5):
        is_whole = isinstance(exponent, int)
        base = magnitudes.nonzero(_LONG, 9) if is_whole else values.uniform(_LONG, 0.1, 9)
        types = {}
        if not is_whole or exponent < 0:
            signed = FLOATS | SIGNED_INTEGERS
            types = {exponent_type: signed if is_whole else FLOATS, "T": FLOATS}
        yield Recipe([base, exponent], tags={"exponent": exponent}, types=types)


def _prelu_is_defined(x: int, slope: int, element: Element) -> bool:
    return x >= 0 or _fits(x * slope, element)


@generator("PRelu")
def slopes(op: Op) -> Iterator[Recipe]:
    def recipe(name: str, x: Shape, slope: Shape) -> Recipe:
        inputs = [magnitudes.nonzero(x, 9), magnitudes.nonzero(slope, 3)]
        return Recipe(inputs, tags={"shapes": name})

    if op.version < 7:
        yield recipe("shared", (2, 3, 19), (1,))
        yield recipe("by_channel", (5, 7), (7,))
        yield recipe("empty", (2, 0, 3), (1,))
        yield recipe("right_row_of_cube", (3, 3, 3), (3,)).left_open()
        return
    for name, (x, slope) in operand_pairs.UNIDIRECTIONAL.items():
        yield recipe(name, x, slope)
    yield recipe("shared", (2, 3, 19), (1,))
    yield recipe("left_column", (3, 1), (3, 4)).forbidden()


@generator("PRelu", versions=[7, 9, 16])
def hard_slopes(op: Op) -> Iterator[Recipe]:
    yield operand_pairs.special_pairs()
    yield operand_pairs.extreme_pairs(_prelu_is_defined)
    yield operand_pairs.pairs_within_int32(_prelu_is_defined)
