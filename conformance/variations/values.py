"""Puts a type's hard values into one operand, among the ordinary ones that it has."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from onnx_conformance.generators.data.values import ODD_STRINGS
from onnx_conformance.ir.types import BY_DTYPE, Element
from onnx_conformance.ir.values import Array, map_tensors
from onnx_conformance.variations.draft import Draft, require

# One in this many elements changes, so that most sums and windows have some of each kind.
_STRIDE = 5


def _nan(element: Element) -> Sequence[Any]:
    return [np.nan] if element.has_nan else []


def _infinities(element: Element) -> Sequence[Any]:
    return [-np.inf, np.inf] if element.has_infinity else []


def _zeros(element: Element) -> Sequence[Any]:
    if element.family == "float":
        return [-0.0, 0.0] if element.limits[0] < 0 else []
    return [0] if element.is_integer else []


def _subnormals(element: Element) -> Sequence[Any]:
    if element.family != "float" or element.limits[0] > 0:
        return []
    return [float(element.finfo.smallest_normal) / 2, -float(element.finfo.smallest_subnormal)]


def _greatest(element: Element) -> Sequence[Any]:
    return [element.limits[1]] if element.family in ("float", "int", "uint") else []


def _least(element: Element) -> Sequence[Any]:
    return [element.limits[0]] if element.family in ("float", "int") else []


def _wide(element: Element) -> Sequence[Any]:
    """The least integer that the next narrower type, float or integer, cannot hold."""
    if not element.is_integer or element.bits < 32:
        return []
    return [2**53 + 1 if element.bits == 64 else 2**24 + 1]


def _beyond_int32(element: Element) -> Sequence[Any]:
    """A power of two, for an operator that may compute in a float."""
    return [2**32] if element.is_integer and element.bits == 64 else []


def _fine(element: Element) -> Sequence[Any]:
    """With digits that float32 lacks."""
    return [1 + 2.0**-30, -(2.0**24 + 1)] if element.name == "float64" else []


def _halves(element: Element) -> Sequence[Any]:
    return [0.5, 0.5, -1.5, 2.5] if element.family == "float" and element.bits >= 16 else []


def _odd_strings(element: Element) -> Sequence[Any]:
    return ODD_STRINGS if element.family == "string" else []


HARD_VALUES: dict[str, Callable[[Element], Sequence[Any]]] = {
    "nan": _nan,
    "infinities": _infinities,
    "zeros": _zeros,
    "subnormals": _subnormals,
    "greatest": _greatest,
    "least": _least,
    "wide": _wide,
    "beyond_int32": _beyond_int32,
    "fine": _fine,
    "halves": _halves,
    "odd_strings": _odd_strings,
}
# These stand once. Several would overflow every sum, or make every result NaN.
_LONE = ("nan", "greatest", "least", "wide")


def values(draft: Draft, *, operand: str, holding: str) -> None:
    require(operand in draft.operands and holding in HARD_VALUES, "there are no such values")

    def with_hard_values(tensor: Array) -> Array:
        hard = np.array(HARD_VALUES[holding](BY_DTYPE[tensor.dtype]), tensor.dtype)
        require(hard.size, f"the type has no {holding}")
        changed = tensor.copy()
        places = np.arange(tensor.size)
        places = places[tensor.size // 2 :][:1] if holding in _LONE else places[::_STRIDE]
        changed.flat[places] = np.resize(hard, len(places))
        return changed

    draft.set_value(operand, map_tensors(with_hard_values, draft.operands[operand].value))
