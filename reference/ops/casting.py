"""Cast, CastLike and BitCast."""

from __future__ import annotations

import re
from collections.abc import Sequence
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np
from onnx import TensorProto

from onnx_conformance.ir.schemas import OpVersion
from onnx_conformance.ir.types import BY_CODE, BY_DTYPE, Element
from onnx_conformance.ir.values import Array
from onnx_conformance.reference import implements, require, unanswerable_if, unspecified_if
from onnx_conformance.reference.bounds.answers import Bounded, Either, Judged
from onnx_conformance.reference.bounds.numerics import is_float, is_whole, ulp, widen, widen_exactly
from onnx_conformance.reference.parts.conversion import convert

# Before this version, the table saturates an infinity to NaN in the FNUZ types, while the examples
# that onnx published for the same versions give the greatest number. Both are right.
FNUZ_SATURATES_INFINITY_SINCE = 24
RULES_SINCE = 13
# The round_mode and saturate of each column in the table for float8e8m0.
_E8M0_TABLE = (("up", 1), ("nearest", 0))
# Plain or scientific, or one of the text's four words in any letter case.
_SPELLING = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,4})?|[+-]?inf|nan", re.ASCII | re.I)

Result = Array | Bounded | Either | Judged


def _target(to: int, op: OpVersion) -> Element:
    allowed = to in BY_CODE and BY_CODE[to].name in op.type_params["T2"]
    require(allowed, f"{op} has no target type {to}")
    return BY_CODE[to]


@implements("Cast", versions=[1])
def cast_by_name(x: Array, *, to: str, op: OpVersion) -> Result:
    codes = dict(TensorProto.DataType.items())
    require(to in codes, f"there is no type {to}")
    return cast(x, to=codes[to], op=op)


@implements("CastLike", versions=[15, 19, 21, 23, 24, 25])
def cast_like(x: Array, target_type: Array, *, op: OpVersion, **modes: Any) -> Result:
    return cast(x, to=BY_DTYPE[target_type.dtype].code, op=op, **modes)


@implements("Cast", versions=[6, 9, 13, 19, 21, 23, 24, 25, 28])
def cast(x: Array, *, to: int, saturate: int = 1, round_mode: str = "up", op: OpVersion) -> Result:
    target = _target(to, op)
    require(round_mode in ("up", "down", "nearest"), f"there is no round_mode {round_mode}")
    is_float8 = target.family == "float" and target.bits == 8
    unspecified_if(
        (not saturate and not is_float8) or (round_mode != "up" and target.name != "float8e8m0"),
        "The text does not say if an attribute for other types is ignored or refused.",
    )
    unspecified_if(
        {BY_DTYPE[x.dtype].name, target.name} == {"bool", "string"},
        "The text gives no spelling for a truth value.",
    )
    if target.family == "string":
        return x if x.dtype == object else _spelled(x)
    if x.dtype == object:
        x = _parsed(x, target)
        if target.is_integer:
            return convert(x, target)
    _note_what_does_not_fit(x, target, op.version)
    if target.name == "float8e8m0":
        _note_powers_of_two(widen(x), target, is_in_table=(round_mode, saturate) in _E8M0_TABLE)
    if target.is_integer and is_float(x):
        # Out of range, the result is undefined. onnx's own vectors hold whatever NumPy makes of
        # it, which changes with the release of ml_dtypes.
        whole, (least, greatest) = np.trunc(widen(x)), target.limits
        fits = (whole >= least) & (whole < greatest + 1)
        undefined = whole.astype(np.float32).astype(target.dtype)
        return np.where(fits, convert(whole, target), undefined)
    value = convert(x, target, saturate=bool(saturate), round_mode=round_mode)
    if target.name.endswith("fnuz") and op.version < FNUZ_SATURATES_INFINITY_SINCE:
        by_table = np.where(np.isinf(widen(x)), np.nan, widen(value)).astype(target.dtype)
        return Either([by_table, value])
    if target.family != "float" or target.bits == 8:
        return value
    # Only the 8-bit types are given a rounding rule. For the others, the farther neighbour of a
    # number that they cannot hold is imprecise.
    exact, rounded = widen(x), widen(value)
    slack = np.where(widen_exactly(x) == value.astype(np.float64), 0, ulp(exact, target.dtype))
    return Bounded(value, rounded, 0.0, slack, signed_zero=True)


def _note_what_does_not_fit(x: Array, target: Element, version: int) -> None:
    numbers, (least, greatest) = widen(x), target.limits
    is_inside = (numbers >= least) & (numbers <= greatest)
    if target.is_integer and is_float(x):
        is_inside &= numbers < greatest + 1  # float64 rounds the greatest up to that
        unspecified_if(not is_inside.all(), "A float outside an integer type's range is undefined.")
        unspecified_if(
            target.bits < 8 and not is_whole(x),
            "The text does not say how a 2- or 4-bit integer is rounded.",
        )
    elif target.family == "float" and target.bits < 8:
        unspecified_if(
            not is_inside.all(), "The text gives infinity or NaN, which the type does not have."
        )
    # Version 9 says that an integer's bits are truncated, and that 36 is true.
    if version < RULES_SINCE and not (version == 9 and target.is_integer):
        is_finite = np.isfinite(numbers)
        is_held = is_finite if target.family == "bool" else is_inside | ~is_finite
        unspecified_if(
            not is_held.all(), "Only version 13 gives rules for a value that the type cannot hold."
        )


def _note_powers_of_two(numbers: Array, target: Element, *, is_in_table: bool) -> None:
    unspecified_if(
        np.any(np.signbit(numbers) & ~np.isnan(numbers)),
        "Casting a negative value to float8e8m0 is undefined.",
    )
    is_inside = (numbers >= target.limits[0]) & (numbers <= target.limits[1])
    unspecified_if(not (is_in_table or is_inside.all()), "The text's table lacks these modes.")


def _number(text: str) -> Decimal | None:
    try:
        number = Decimal(text)
    except InvalidOperation:
        return None
    return None if number.is_snan() else number


def _parsed(texts: Array, target: Element) -> Array:
    unanswerable_if(
        not all(map(_SPELLING.fullmatch, texts.flat)),
        "Converting a string that is not a number is undefined.",
    )
    numbers = [Decimal(text) for text in texts.flat]
    if target.is_integer:
        least, greatest = target.limits
        unspecified_if(
            not all(it.is_finite() and least <= it <= greatest and not it % 1 for it in numbers),
            "Converting a string to an integer type that does not hold it is undefined.",
        )
        low_bits = [int(it) % 2**64 if it.is_finite() else 0 for it in numbers]
        return np.array(low_bits, np.uint64).reshape(texts.shape)
    return np.array([float(it) for it in numbers], np.float64).reshape(texts.shape)


def _spelled(x: Array) -> Judged:
    """The text fixes no format, so any spelling that reads back as the number is right."""
    source = BY_DTYPE[x.dtype]
    if is_float(x):
        digits = x if source.bits >= 32 else x.astype(np.float32)
        texts = [np.format_float_positional(it, trim="-") for it in digits.flat]
        unspecified_if(
            any(float(f"{it:.6g}") != it for it in widen(x[np.isfinite(digits)]).tolist()),
            "The text does not say how many digits are written.",
        )
    else:
        texts = [str(int(it)) for it in x.flat]

    def reads_back(text: str, expected: Any) -> bool:
        number = _number(text)
        if number is None:
            return False
        if not is_float(x):
            return number == int(expected)
        found = convert(np.array(float(number)), source, saturate=False, round_mode="nearest")
        return bool(np.array_equal(widen(found), float(expected), equal_nan=True))

    def fault(actual: Array, _outputs: Sequence[Any]) -> str | None:
        for position, (text, expected) in enumerate(zip(actual.flat, x.flat, strict=True)):
            if not reads_back(text, expected):
                return f"element {position} is {text!r}, which does not read as {texts[position]}"
        return None

    return Judged(np.array(texts, object).reshape(x.shape), "reads back as the input", fault)


@implements("BitCast", versions=[26])
def bit_cast(x: Array, *, to: int, op: OpVersion) -> Array:
    target = _target(to, op)
    require(target.bits == BY_DTYPE[x.dtype].bits, "the types must have the same bit width")
    unspecified_if(
        target.family == "bool" and np.any(x.copy().view(np.uint8) > 1),
        "The text gives no truth value to a byte other than 0 and 1.",
    )
    return x.copy().view(target.dtype)
