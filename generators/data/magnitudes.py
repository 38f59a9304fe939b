"""Classes of values that strain an elementwise kernel's arithmetic."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import numpy as np

from onnx_conformance.generators.data import values
from onnx_conformance.generators.recipes.recipe import Draw, lazy
from onnx_conformance.ir.types import FLOATS, NUMBERS, Element
from onnx_conformance.ir.values import Array, Shape


def signs(draw: Draw, shape: Shape) -> Array:
    """Both signs, where the type has them."""
    return draw.random.spread(np.array([1] if draw.element.family == "uint" else [1, -1]), shape)


@lazy(FLOATS)
def across_binades(
    draw: Draw, shape: Shape, low: int = -2000, high: int = 2000, signed: bool = True
) -> Array:
    """Normal numbers whose exponents are spread from `low` to `high`, as far as the type goes."""
    info = draw.element.finfo
    exponents = draw.random.integers(shape, max(low, info.minexp), min(high, info.maxexp - 2))
    sizes = np.ldexp(draw.random.uniform(shape, 1, 2), exponents)
    return draw.array(sizes * signs(draw, shape) if signed else sizes)


@lazy(NUMBERS)
def nonzero(draw: Draw, shape: Shape, greatest: int) -> Array:
    """Sizes from 1 to `greatest`, of both signs."""
    return draw.array(values.uniform(shape, 1, greatest)(draw) * signs(draw, shape))


@lazy(FLOATS)
def special_where(draw: Draw, shape: Shape, keep: Callable[[Array], Array]) -> Array:
    return draw.random.spread(kept(values.special_floats(draw.element), keep), shape)


def kept(pool: Array, keep: Callable[[Array], Array]) -> Array:
    """The floats of `pool` that `keep`, which sees them in float64, is true of."""
    with np.errstate(invalid="ignore"):
        return pool[keep(pool.astype(np.float64))]


def is_number(numbers: Array) -> Array:
    return ~np.isnan(numbers)


def neighbours(numbers: Array, steps: int) -> Array:
    """The floats so many places farther from zero."""
    bits = numbers.view(f"u{numbers.dtype.itemsize}")
    return (bits + bits.dtype.type(steps) if steps >= 0 else bits - bits.dtype.type(-steps)).view(
        numbers.dtype
    )


@cache
def halves(element: Element) -> Array:
    """Ties and the kinks of piecewise functions, each with the number on either side of it."""
    last_tie = 2.0**element.finfo.nmant - 0.5
    sizes = [*np.arange(0.5, 5, 0.5), last_tie, last_tie + 1.5, 2.0**31, 2.0**63]
    centres = np.array([it for it in sizes if it < element.limits[1]]).astype(element.dtype)
    near = np.concatenate([neighbours(centres, steps) for steps in (-1, 0, 1)])
    return np.concatenate([near, -near, np.zeros(1, element.dtype)])
