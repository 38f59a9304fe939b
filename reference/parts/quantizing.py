"""Rounding to a quantized type, when the number to be rounded is known only within a range."""

from __future__ import annotations

import numpy as np

from onnx_conformance.ir.types import Element
from onnx_conformance.ir.values import Array
from onnx_conformance.reference.bounds.answers import Bounded, Either
from onnx_conformance.reference.engine.validity import unspecified_if
from onnx_conformance.reference.parts.conversion import convert


def is_power_of_two(numbers: Array) -> Array:
    """Scaling by one is exact, so a tie stays a tie."""
    return np.abs(np.frexp(numbers)[0]) == 0.5


def note_scales(*scales: Array) -> None:
    wide = [scale.astype(np.float64) for scale in scales]
    unspecified_if(
        not all(np.isfinite(it).all() and it.all() for it in wide),
        "The text gives no meaning to a scale that is 0, infinite or NaN.",
    )


def quantized(
    steps: Array,
    low: Array,
    high: Array,
    zero_point: Array,
    target: Element,
    *,
    saturate: bool = True,
) -> Array | Bounded | Either:
    """saturate(round(steps) + zero_point), where `steps` may come out anywhere in [low, high]."""

    def rounded(numbers: Array) -> Array:
        if not target.is_integer:
            return convert(numbers + zero_point, target, saturate=saturate)
        return convert(np.clip(np.rint(numbers) + zero_point, *target.limits), target)

    def answer(value: Array) -> Array | Bounded:
        """The text does not fix the sign of a zero."""
        return value if target.is_integer else Bounded(value, value.astype(np.float64), 0.0)

    unspecified_if(target.is_integer and np.isnan(steps).any(), "An integer type has no NaN.")
    value, least, greatest = rounded(steps), rounded(low), rounded(high)
    if least.tobytes() == greatest.tobytes() == value.tobytes():
        return answer(value)
    # Both ends are right, and so is all that lies between them.
    centre = rounded((low + high) / 2)
    first, middle, last = (it.astype(np.float64) for it in (least, centre, greatest))
    reach = np.maximum(last - middle, middle - first)
    has_inside = (first < middle) & (middle < last) & np.isfinite(reach)
    inside = Bounded(
        centre, centre if target.is_integer else middle, np.where(has_inside, reach, 0)
    )
    return Either([answer(value), answer(least), answer(greatest), inside])
