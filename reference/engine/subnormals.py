"""What a backend that reads subnormal inputs as zero would answer: `imprecise`, not `wrong`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TypeGuard

import numpy as np

from onnx_conformance.ir.types import BY_DTYPE
from onnx_conformance.ir.values import Array, Value
from onnx_conformance.reference.bounds.answers import Answer, Bounded, Either, value_of
from onnx_conformance.reference.bounds.numerics import widen
from onnx_conformance.reference.engine.validity import Invalid, Unspecified, noting_gaps

Evaluate = Callable[[Mapping[str, Value]], list[Answer]]


@np.errstate(invalid="ignore")  # a signalling NaN
def allowing_flush(
    answers: list[Answer], evaluate: Evaluate, inputs: Mapping[str, Value]
) -> list[Answer]:
    """The `answers` to `inputs`, with those to the flushed inputs as imprecise alternatives."""
    flushed = {name: zeroed for name, it in inputs.items() if (zeroed := _flushed(it)) is not None}
    if not flushed:
        return answers
    try:
        with noting_gaps():
            others = evaluate({**inputs, **flushed})
    except (Invalid, Unspecified):
        return answers
    return [_with_alternative(*pair) for pair in zip(answers, others, strict=True)]


def _flushed(value: Value) -> Array | None:
    """The tensor with its subnormals as zeros of the same sign, or None if it has none."""
    if not isinstance(value, np.ndarray):
        return None
    element = BY_DTYPE[value.dtype]
    # A type of 8 bits or fewer needs its subnormals, and no hardware flushes them.
    if element.family != "float" or element.bits < 16:
        return None
    is_small = np.abs(value) < element.finfo.smallest_normal
    if not (np.count_nonzero(is_small) and np.count_nonzero(value[is_small])):
        return None
    return np.where(is_small, np.copysign(np.zeros_like(value), value), value)


def _is_elementwise(answer: Answer) -> TypeGuard[Array | Bounded | Either]:
    return isinstance(answer, np.ndarray | Bounded | Either)


def _choices(answer: Array | Bounded | Either) -> tuple[Sequence[Array | Bounded], ...]:
    return (answer.right, answer.imprecise) if isinstance(answer, Either) else ([answer], [])


def _with_alternative(answer: Answer, other: Answer) -> Answer:
    if not (_is_elementwise(answer) and _is_elementwise(other)):
        return answer
    value, other_value = np.asarray(value_of(answer)), np.asarray(value_of(other))
    if value.shape != other_value.shape or value.tobytes() == other_value.tobytes():
        return answer
    right, imprecise = _choices(answer)
    flushed = [it for choices in _choices(other) for it in choices]
    return Either(right, [*imprecise, *flushed, *_unflushed_zeros(other_value)])


def _unflushed_zeros(value: Array) -> list[Bounded]:
    """Hardware that compares a subnormal as zero may still copy it to the output unchanged."""
    element = BY_DTYPE[value.dtype]
    if element.family != "float" or element.bits < 16:
        return []
    greatest_subnormal = element.finfo.smallest_normal - element.finfo.smallest_subnormal
    return [Bounded(value, widen(value), np.where(value == 0, float(greatest_subnormal), 0.0))]
