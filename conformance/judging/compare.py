"""Judges a backend's outputs against the reference's answers. See docs/tolerances.md."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

import numpy as np

from onnx_conformance.ir.types import BY_DTYPE
from onnx_conformance.ir.values import Array, Map, Opt, Seq
from onnx_conformance.reference.bounds.answers import Answer, Bounded, Either, Judged, value_of
from onnx_conformance.reference.bounds.numerics import epsilon, is_float, ulp

# An error of up to this many bounds is a matter of accuracy.
IMPRECISE_BOUNDS = 4


class Grade(IntEnum):
    PASS = 0
    IMPRECISE = 1
    WRONG = 2


@dataclass(frozen=True)
class Mismatch:
    grade: Grade
    aspect: str  # "count", "type", "shape" or "value"
    detail: str
    output: int = 0
    differing: Sequence[int] = ()  # flat indices into a tensor output, the reported one first

    @property
    def verdict(self) -> str:
        return self.grade.name.lower()


@np.errstate(all="ignore")
def compare(
    names: Sequence[str], expected: Sequence[Answer], actual: Sequence[Any]
) -> Mismatch | None:
    """The worst difference, or None. `actual` holds arrays, lists, dicts and None."""
    if len(actual) != len(expected):
        return Mismatch(Grade.WRONG, "count", f"{len(actual)} outputs, expected {len(expected)}")
    worst = None
    for position, answer in enumerate(expected):
        found = _compare_value(names[position], answer, actual[position], actual)
        if found and (worst is None or found.grade > worst.grade):
            worst = replace(found, output=position)
    return worst


def _compare_value(
    name: str, expected: Answer, actual: Any, outputs: Sequence[Any]
) -> Mismatch | None:
    if isinstance(expected, Opt):
        if expected.item is None:
            return None if actual is None else _wrong_type(name, actual, "an empty optional")
        return _compare_value(name, expected.item, actual, outputs)
    if isinstance(expected, Seq):
        return _compare_sequence(name, expected, actual, outputs)
    if isinstance(expected, Map):
        return _compare_map(name, expected, actual)
    if isinstance(expected, Either) and isinstance(actual, np.ndarray):
        expected = _in_shape(expected, actual.shape)

    example = np.asarray(value_of(expected))
    if not isinstance(actual, np.ndarray) or actual.dtype != example.dtype:
        return _wrong_type(name, actual, _describe(example))
    if actual.shape != example.shape:
        detail = f"{name} has shape {list(actual.shape)}, expected {list(example.shape)}"
        return Mismatch(Grade.WRONG, "shape", detail)
    if isinstance(expected, Judged):
        fault = expected.fault(actual, outputs)
        return None if fault is None else Mismatch(Grade.WRONG, "value", f"{name}: {fault}")
    return _compare_elements(name, expected, actual)


def _in_shape(expected: Either, shape: tuple[int, ...]) -> Either:
    """Where the right answers differ in shape, those that have this one."""
    fitting = [it for it in expected.right if np.shape(np.asarray(value_of(it))) == shape]
    return replace(expected, right=fitting or expected.right)


def _compare_sequence(
    name: str, expected: Seq, actual: Any, outputs: Sequence[Any]
) -> Mismatch | None:
    if not isinstance(actual, list):
        return _wrong_type(name, actual, "a sequence")
    if len(actual) != len(expected.items):
        detail = f"{name} has {len(actual)} items, expected {len(expected.items)}"
        return Mismatch(Grade.WRONG, "shape", detail)
    found = [
        mismatch
        for position, item in enumerate(expected.items)
        if (mismatch := _compare_value(f"{name}[{position}]", item, actual[position], outputs))
    ]
    return replace(max(found, key=lambda it: it.grade), differing=()) if found else None


def _compare_map(name: str, expected: Map, actual: Any) -> Mismatch | None:
    if not isinstance(actual, dict):
        return _wrong_type(name, actual, "a map")
    keys = expected.keys.tolist()
    if set(actual) != set(keys):
        return Mismatch(Grade.WRONG, "value", f"{name} has keys {list(actual)}, expected {keys}")
    if not keys:
        return None
    values = [actual[key] for key in keys]
    found = np.array(values, object if isinstance(values[0], str) else None)
    return _compare_value(f"{name}.values", expected.values, found, ())


def _wrong_type(name: str, actual: Any, expected: str) -> Mismatch:
    return Mismatch(Grade.WRONG, "type", f"{name} is {_describe(actual)}, expected {expected}")


def _describe(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return BY_DTYPE[value.dtype].name
    if value is None:
        return "an empty optional"
    if isinstance(value, list | dict):
        return "a sequence" if isinstance(value, list) else "a map"
    return f"a bare {type(value).__name__}"


def _compare_elements(
    name: str, expected: Array | Bounded | Either, actual: Array
) -> Mismatch | None:
    example = np.asarray(value_of(expected))
    if actual.dtype != object and actual.tobytes() == example.tobytes():
        return None
    if _is_within_bounds(expected, actual):
        return None
    grades = grade_elements(expected, actual).ravel()
    if not grades.any():
        return None
    worst = Grade(int(grades.max()))
    differing = np.flatnonzero(grades)
    differing = differing[np.argsort(-grades[differing], kind="stable")]
    index = tuple(int(it) for it in np.unravel_index(differing[0], actual.shape))
    detail = (
        f"{name}{list(index) or ''} is {show(actual[index])}, expected {show(example[index])}"
        f" ({_allowance(expected, actual, index)}); {len(differing)} of {actual.size} differ"
    )
    return Mismatch(worst, "value", detail, differing=differing.tolist())


def _is_within_bounds(expected: Array | Bounded | Either, actual: Array) -> bool:
    """A quick way to the usual outcome. What it does not settle is graded in full."""
    first = expected.right[0] if isinstance(expected, Either) else expected
    if not (isinstance(first, Bounded) and is_float(actual)):
        return False
    is_near = np.abs(actual.astype(first.exact.dtype) - first.exact) <= first.bound
    return bool(is_near.all() and (not first.signed_zero or first.exact.all()))


def show(element: Any) -> str:
    """One element, with just the digits that tell it from its neighbours."""
    return repr(element) if isinstance(element, str) else str(element)


def _allowance(expected: Array | Bounded | Either, actual: Array, index: tuple[int, ...]) -> str:
    if isinstance(expected, Either):
        rights = (np.asarray(value_of(it)) for it in expected.right)
        if len({show(it[index]) for it in rights}) > 1:
            return "one of several right values"
        return _allowance(expected.right[0], actual, index)
    if not isinstance(expected, Bounded):
        return "exactly"
    bound = np.broadcast_to(expected.bound, actual.shape)[index]
    if BY_DTYPE[actual.dtype].family != "float":
        return f"{bound:g} allowed"
    exact = np.asarray(expected.exact[index])
    spacing = ulp(exact, actual.dtype)
    off = abs(actual[index].astype(exact.dtype) - exact) / spacing
    allowed = f"{float(bound / spacing):.3g} ULP allowed"
    return f"{float(off):.3g} ULP off, {allowed}" if np.isfinite(off) else allowed


def grade_elements(expected: Array | Bounded | Either, actual: Array) -> Array:
    """A Grade for each element."""
    if isinstance(expected, Either):
        grades = [grade_elements(it, actual) for it in expected.right]
        grades += [grade_elements(it, actual).clip(Grade.IMPRECISE) for it in expected.imprecise]
        return np.asarray(np.minimum.reduce(grades))
    family = BY_DTYPE[actual.dtype].family
    if family == "float":
        if not isinstance(expected, Bounded):
            expected = Bounded(expected, expected.astype(np.float64), 0.0, signed_zero=True)
        return _grade_floats(expected, actual)
    if isinstance(expected, Bounded):
        return _grade_bounded_exact_type(expected, actual)
    if family == "complex":
        parts = (
            grade_elements(expected.real, actual.real),
            grade_elements(expected.imag, actual.imag),
        )
        return np.asarray(np.maximum(*parts))
    return np.where(actual == expected, Grade.PASS, Grade.WRONG)


def _grade_bounded_exact_type(expected: Bounded, actual: Array) -> Array:
    """Integers are subtracted as Python integers, never through a float."""
    if BY_DTYPE[actual.dtype].is_integer:
        error = np.abs(
            np.array(actual.tolist(), object) - np.array(expected.value.tolist(), object)
        )
    else:
        error = (actual != expected.value).astype(np.int64)
    right = np.asarray(error <= expected.bound, bool)
    near = np.asarray(error <= np.add(expected.bound, expected.slack), bool)
    return np.where(right, Grade.PASS, np.where(near, Grade.IMPRECISE, Grade.WRONG))


def _grade_floats(expected: Bounded, actual: Array) -> Array:
    exact, bound, element = expected.exact, expected.bound, BY_DTYPE[actual.dtype]
    found, rounded = actual.astype(exact.dtype), expected.value.astype(exact.dtype)
    error = np.abs(found - exact)
    # An infinity is as near as the largest number, where the bound reaches beyond that.
    overflowed = np.isinf(found) & (np.sign(found) * exact + bound > element.limits[1])
    right = (found == rounded) | (error <= bound) | (np.isnan(found) & np.isnan(rounded))
    right |= overflowed | np.isinf(bound)

    half_the_digits = np.sqrt(epsilon(actual.dtype)) * np.abs(exact) * np.greater(bound, 0)
    near = error <= np.maximum(IMPRECISE_BOUNDS * bound, half_the_digits) + expected.slack
    near &= np.isfinite(error)
    if element.bits >= 16:
        near |= (found == 0) & (np.abs(exact) < float(element.finfo.smallest_normal))
    if expected.signed_zero:
        other_zero = (found == 0) & (exact == 0) & (np.signbit(found) != np.signbit(rounded))
        right &= ~other_zero | np.isinf(bound)
    return np.where(right, Grade.PASS, np.where(near, Grade.IMPRECISE, Grade.WRONG))
