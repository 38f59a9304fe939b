"""Classes of input values that many operators share.

Only arithmetic that IEEE 754 fixes may be used here. `exp` or `sin` differ between machines.
"""

from __future__ import annotations

import math
from functools import cache
from typing import Any

import numpy as np

from onnx_conformance.generators.recipes.recipe import WIDEST, Draw, Fill, lazy
from onnx_conformance.ir import types
from onnx_conformance.ir.types import FLOATS, INTEGERS, NUMBERS, Element
from onnx_conformance.ir.values import Array, Opt, Seq, Shape, Value

ODD_STRINGS = ("", " ", "naïve", "日本語", "🙂", "a b\tc", 'q"\\', "long" * 20)


@lazy()
def distinct(draw: Draw, shape: Shape) -> Array:
    """Finite values of any type that differ where the type allows: for moving data about.

    They fill the type's width, so that a detour through a narrower type shows.
    """
    element, random = draw.element, draw.random
    if element.family == "string":
        numbered = [f"s{number}" for number in range(math.prod(shape))]
        return random.spread(np.array([*ODD_STRINGS, *numbered], object), shape)
    if element.family == "bool":
        return random.spread(np.array([False, True]), shape)
    if element.family == "complex":
        return draw.array(random.uniform(shape, -8, 8) + 1j * random.uniform(shape, -8, 8))
    if element.bits <= 8:
        return random.spread(_ordinary_patterns(element), shape)
    if element.is_integer:
        return draw.array(random.bits(shape))
    return draw.array(random.uniform(shape, -100, 100))


@lazy(NUMBERS | {"bool"})
def uniform(draw: Draw, shape: Shape, low: float, high: float) -> Array:
    """Values in [low, high], as far as the type reaches. Integer types take whole numbers."""
    least, greatest = draw.element.limits
    low, high = max(low, least), min(high, greatest)
    if draw.element.family == "float":
        return draw.array(draw.random.uniform(shape, low, high))
    return draw.array(draw.random.integers(shape, math.ceil(low), math.floor(high)))


def moderate(shape: Shape) -> Fill:
    """Well-conditioned values of both signs."""
    return uniform(shape, -4, 4)


@lazy(NUMBERS | {"bool"})
def whole(draw: Draw, shape: Shape, low: int = -3, high: int = 3) -> Array:
    """Small whole numbers in any numeric type: sums of them are exact in every order."""
    least, greatest = draw.element.limits
    low, high = max(low, math.ceil(least)), min(high, math.floor(greatest))
    return draw.array(draw.random.integers(shape, low, high))


@lazy(FLOATS)
def special(draw: Draw, shape: Shape) -> Array:
    """NaN, infinities, both zeros, subnormals and limits, as far as the type has them."""
    return draw.random.spread(special_floats(draw.element), shape)


@lazy(FLOATS)
def with_one_nan(draw: Draw, shape: Shape) -> Array:
    """Values in [-1, 1] and a NaN in the middle, which must reach only what depends on it."""
    numbers = draw.random.uniform(shape, -1, 1)
    numbers.flat[numbers.size // 2] = np.nan
    return draw.array(numbers)


@lazy(INTEGERS, telling=WIDEST)
def extreme(draw: Draw, shape: Shape) -> Array:
    """The type's limits, and integers that float32, int32 or float64 cannot hold."""
    return draw.random.spread(extreme_integers(draw.element), shape)


@lazy(NUMBERS, telling=WIDEST)
def edges(draw: Draw, shape: Shape) -> Array:
    """`special` for a float type and `extreme` for an integer type."""
    return (extreme if draw.element.is_integer else special)(shape)(draw)


@lazy()
def given(draw: Draw, numbers: Any) -> Array:
    """Written-out values in the operand's type. Unlike a plain list, they can be dynamic."""
    return np.array(numbers, draw.element.dtype)


@lazy()
def verbatim(draw: Draw, value: Any) -> Any:
    """An attribute's value, kept out of the id."""
    return value


@lazy()
def type_code(draw: Draw) -> int:
    """For an attribute that names the first output's element type."""
    return draw.element.code


@lazy()
def sequence(draw: Draw, *items: Fill) -> Seq:
    inner = draw.of(types.contained(draw.type))
    return Seq(inner.type, tuple(item(inner) for item in items))


@lazy()
def optional(draw: Draw, item: Fill | None) -> Opt:
    inner = draw.of(types.contained(draw.type))
    return Opt(inner.type, None if item is None else item(inner))


@lazy()
def wrapped(draw: Draw, *tensors: Fill) -> Value:
    """For any type: the first of `tensors`, a sequence of them all, or an optional of either."""
    if draw.type.startswith("optional"):
        return optional(wrapped(*tensors))(draw)
    return (sequence(*tensors) if draw.type.startswith("seq") else tensors[0])(draw)


@cache
def every_pattern(element: Element) -> Array:
    """Every bit pattern of a type of at most 16 bits."""
    return np.arange(2**element.bits, dtype=f"u{element.dtype.itemsize}").view(element.dtype)


@cache
def _ordinary_patterns(element: Element) -> Array:
    patterns = every_pattern(element)
    if element.is_integer:
        return patterns
    with np.errstate(invalid="ignore"):
        size = np.abs(patterns.astype(np.float64))
    return patterns[np.isfinite(size) & (size >= float(element.finfo.smallest_normal))]


@cache
def special_floats(element: Element) -> Array:
    info = element.finfo
    sizes = [1.0, float(info.max), float(info.smallest_normal), float(info.smallest_subnormal)]
    if element.name == "float8e8m0":  # it has no sign and no zero
        return np.array([*sizes, np.nan]).astype(element.dtype)
    sizes += [0.0, np.inf] if element.has_infinity else [0.0]
    numbers = [*sizes, *(-size for size in sizes), *([np.nan] if element.has_nan else [])]
    return np.array(numbers).astype(element.dtype)


@cache
def extreme_integers(element: Element) -> Array:
    least, greatest = element.limits
    wide = [2**24 + 1, 2**31 + 1, 2**32 + 1, 2**53 + 1, 2**63 + 1]
    numbers = {least, least + 1, -1, 0, 1, greatest - 1, greatest, *wide, *(-it for it in wide)}
    return np.array(sorted(it for it in numbers if least <= it <= greatest), element.dtype)
