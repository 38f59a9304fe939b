"""The numbers that test a conversion from one element type to another, by class.

They are Python integers or floats that the source type holds exactly.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from onnx_conformance.generators.data import magnitudes, values
from onnx_conformance.ir.types import ELEMENTS, Element

Number = int | float
Numbers = tuple[Number, ...]

_ORDINARY = (0, 1, 2, 3, 5, 7, 36, 100, 200, 1000, 0.25, 0.5, 0.75, 1.25, 1.5, 2.5, 3.5, 100.5)
_LONG_FRACTIONS = (0.1, 0.9, 1.1, 2.7, 5.3, 1 / 3, 99.999, 314.15926)
_WIDE = (2**24 + 1, 2**31 + 1, 2**32, 2**32 + 1, 2**40, 2**53 + 1, 2**62, 2**63 + 1, 3 * 2**62)


def _spacing_exponent(number: Number, element: Element) -> int:
    exponent = math.frexp(number)[1] - 1
    return max(exponent, int(element.finfo.minexp)) - int(element.finfo.nmant)


def in_range(number: Number, element: Element) -> bool:
    least, greatest = element.limits
    return bool(least <= number <= greatest)


@cache
def holds(number: Number, element: Element) -> bool:
    if not in_range(number, element):
        return False
    exponent = _spacing_exponent(number, element) if element.family == "float" else 0
    numerator, denominator = number.as_integer_ratio()
    return (numerator << max(-exponent, 0)) % (denominator << max(exponent, 0)) == 0


def _landmarks(element: Element) -> list[Number]:
    """A type's limits and what lies just past them; for a float type, its ties too."""
    least, greatest = element.limits
    if element.family != "float":
        return [least, least - 1, greatest, greatest + 1, 2 * greatest + 3]
    tiny, unit = float(element.finfo.smallest_subnormal), float(element.finfo.eps)
    # Below each tie lies an even number, then an odd one.
    ties = [(1 + halves * unit / 2) * scale for halves in (1, 3) for scale in (1, 2 / unit)]
    small = [tiny / 4, tiny / 2, tiny, 1.5 * tiny, float(element.finfo.smallest_normal)]
    return [1 + unit, *ties, *small, greatest, min(2 * greatest, 1e308), min(64 * greatest, 1e308)]


@cache
def _candidates(source: Element, target: Element) -> Numbers:
    """The source's own values at and beside both types' landmarks."""
    if source.family == "bool":
        return 0, 1
    sizes = [*_ORDINARY, *_LONG_FRACTIONS, *_WIDE, *_landmarks(source), *_landmarks(target)]
    wanted = [it for size in sizes for it in (size, -size) if in_range(it, source)]
    if source.is_integer:
        return tuple(sorted({int(it) for it in wanted}))
    if source.bits <= 8:
        pool = values.every_pattern(source)
    else:
        pool = np.array(wanted, np.float64).astype(source.dtype)
        # A float64 next to a tie would show a detour through float32, which has a class of its own.
        if source.bits < 64 or target.bits >= 32:
            beside = [magnitudes.neighbours(pool[pool != 0], steps) for steps in (-1, 1)]
            pool = np.concatenate([pool, *beside])
    return tuple(sorted(set(magnitudes.kept(pool, np.isfinite).astype(np.float64).tolist())))


def _selecting(rule: Callable[[Number, Element], bool]) -> Callable[[Element, Element], Numbers]:
    @cache
    def select(source: Element, target: Element) -> Numbers:
        return tuple(it for it in _candidates(source, target) if rule(it, target))

    return select


def _is_beyond(number: Number, target: Element) -> bool:
    least, greatest = target.limits
    if target.name == "float8e8m0":  # negative numbers are unspecified
        return number >= 0 and not in_range(number, target)
    if target.family == "float" and target.bits > 8:
        return bool(abs(number) >= 2 * greatest)  # nearer ones depend on the rounding
    return not least <= number <= greatest or (target.family == "bool" and number not in (0, 1))


def _needs_rounding(number: Number, target: Element) -> bool:
    return target.family != "bool" and in_range(number, target) and not holds(number, target)


exact = _selecting(holds)
rounded = _selecting(_needs_rounding)
beyond = _selecting(_is_beyond)


@cache
def special(source: Element, target: Element) -> Numbers:
    if source.family != "float" or target.is_integer:
        return ()
    numbers = [math.nan] if source.has_nan else []
    if source.has_infinity:
        numbers += [math.inf, -math.inf]
    if source.name != "float8e8m0" and "fnuz" not in source.name:
        numbers.append(-0.0)
    if target.name == "float8e8m0":
        numbers = [it for it in numbers if math.copysign(1, it) > 0]
    return (*numbers, 1.0) if numbers else ()


@cache
def beside_ties(source: Element, target: Element) -> Numbers:
    """Numbers that land on a tie, and then on the wrong side, if first rounded to float32."""
    if source is not ELEMENTS["float64"] or target.family != "float" or target.bits >= 32:
        return ()
    unit = float(target.finfo.eps)
    return tuple(1 + halves * unit / 2 + step for halves in (1, 3) for step in (-(2**-40), 2**-40))
