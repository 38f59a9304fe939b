"""Classes of input values for operators that add, multiply or order the elements along an axis."""

from __future__ import annotations

import math

import numpy as np

from onnx_conformance.generators.data import shapes, values
from onnx_conformance.generators.recipes.recipe import COARSEST, WIDEST, Draw, lazy
from onnx_conformance.ir.types import FLOATS, INTEGERS, NUMBERS
from onnx_conformance.ir.values import Array, Shape

# A row that fills a 512-bit register of float32 and leaves a tail.
ROW = 19


@lazy(NUMBERS)
def factors(draw: Draw, shape: Shape) -> Array:
    """Values of both signs, two dozen of which multiply without overflow or underflow."""
    if draw.element.is_integer:
        sign = -1 if draw.element.family == "int" else 1
        return draw.array(draw.random.spread(np.array([2, 3 * sign, 1, sign, 2]), shape))
    signs = draw.random.spread(np.array([1, -1, 1]), shape)
    return draw.array(signs * draw.random.uniform(shape, 0.7, 1.4))


@lazy(INTEGERS, telling=WIDEST)
def wide_terms(draw: Draw, shape: Shape, power: int = 1) -> Array:
    """Integers so large that the sum of eight, each raised to `power`, only just fits the type."""
    greatest = draw.element.limits[1] // 8
    base = greatest if power == 1 else math.isqrt(greatest)
    terms = base - draw.random.integers(shape, 0, min(base // 2, 1000))
    if draw.element.family == "int":
        terms = terms * draw.random.spread(np.array([1, 1, -1]), shape)
    return draw.array(terms)


@lazy(INTEGERS, telling=WIDEST)
def wide_factors(draw: Draw) -> Array:
    """Two rows whose products only just fit the type."""
    large = draw.element.limits[1] // 16 - 2
    return np.array([[large, 3, 1, 5], [3, 1, 3, large]], draw.element.dtype)


@lazy(NUMBERS | {"bool"}, telling=COARSEST)
def peaked(draw: Draw, low: int, high: int, peak: int, axis: int = 1) -> Array:
    """Three long runs of small whole numbers along `axis`, with a peak last, first and midway."""
    rows = values.whole((3, shapes.LONG), low, high)(draw)
    rows[[0, 1, 2], [-1, 0, shapes.LONG // 2]] = peak
    return np.ascontiguousarray(rows if axis == 1 else rows.T)


@lazy(NUMBERS, telling=COARSEST)
def signs(draw: Draw, axis: int = 1) -> Array:
    """`peaked` for products: no element is zero."""
    rows = peaked(-1, 1, 3, axis)(draw)
    return draw.array(np.where(rows == 0, 1, rows))


@lazy(FLOATS)
def with_nan(draw: Draw) -> Array:
    """Rows with a NaN first, midway and last, and as many with none."""
    rows = draw.random.uniform((6, ROW), 0.7, 1.4)
    rows[[0, 2, 4], [0, ROW // 2, -1]] = np.nan
    return draw.array(rows)


@lazy(FLOATS)
def with_infinities(draw: Draw) -> Array:
    """Rows with either infinity, with both, with nothing else, and with none."""
    rows = draw.random.uniform((7, ROW), 0.7, 1.4)
    rows[[0, 1, 2], [0, -1, 3]] = np.inf
    rows[[2, 3], [9, 0]] = -np.inf
    rows[4] = -np.inf
    return draw.array(rows)


@lazy(FLOATS)
def offset(draw: Draw, mean: float) -> Array:
    """Rows with a small spread about `mean` and `-mean`, where a plain exp is of no use."""
    return draw.array(draw.random.uniform((2, 5), -2, 2) + np.array([[mean], [-mean]]))


def _ranks(draw: Draw, shape: Shape, axis: int) -> Array:
    return np.argsort(draw.random.bits(shape), axis, kind="stable")


@lazy(NUMBERS)
def untied(draw: Draw, shape: Shape, axis: int) -> Array:
    """No two are equal along `axis`, which may be up to 256 long."""
    middle = 0 if draw.element.family == "uint" else shape[axis] // 2
    return draw.array(_ranks(draw, shape, axis) - middle)


@lazy(NUMBERS, telling=WIDEST)
def adjacent(draw: Draw, shape: Shape, axis: int) -> Array:
    """Neighbouring values of the type along `axis`, which tie in any narrower type."""
    ranks = _ranks(draw, shape, axis)
    if draw.element.is_integer:
        return draw.array(draw.element.limits[1]) - draw.array(ranks)
    return draw.array(-1 - ranks * float(draw.element.finfo.eps))


@lazy(NUMBERS, telling=WIDEST)
def far_apart(draw: Draw) -> Array:
    """Rows of six values from one end of the type to the other, no two equal."""
    least, greatest = draw.element.limits
    if draw.element.is_integer:
        pool = [least, least + 1, 2, greatest // 2 + 1, greatest - 1, greatest]
    else:
        pool = [-np.inf, least, -1, 1, greatest, np.inf]
    return np.array(pool, draw.element.dtype)[_ranks(draw, (4, 6), 1)]


@lazy(NUMBERS)
def at_limits(draw: Draw) -> Array:
    """Rows that hold only the type's least or greatest value, with which a search starts."""
    least, greatest = draw.element.limits
    ends = [least, greatest, *([-np.inf, np.inf] if draw.element.has_infinity else [])]
    return np.array([[end] * 3 for end in ends], draw.element.dtype)
