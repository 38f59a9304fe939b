"""What a reference function returns where more than one result is right.

A plain array is exact: every element must match.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from onnx_conformance.ir.values import Array, Opt, Seq, Value


@dataclass(slots=True, eq=False)
class Bounded:
    """Each element may be up to `bound` from `exact`. An infinite bound allows anything."""

    value: Array  # `exact`, rounded once to the output's type
    exact: Array  # in the wide type; for an integer output, the same as `value`
    bound: Array | float
    # An absolute error that makes an element `imprecise` and not `wrong`.
    slack: Array | float = 0.0
    # Whether the sign of a zero is fixed.
    signed_zero: bool = False

    def rearranged(self, move: Callable[[Array], Array]) -> Bounded:
        """The same elements and bounds after a reshape, transpose or other data movement."""
        shape = self.value.shape
        return replace(
            self,
            value=move(self.value),
            exact=move(self.exact),
            bound=move(np.broadcast_to(self.bound, shape)),
            slack=move(np.broadcast_to(self.slack, shape)),
        )

    def reshape(self, shape: Sequence[int]) -> Bounded:
        return self.rearranged(lambda array: array.reshape(shape))


@dataclass(slots=True, eq=False)
class Either:
    """Each element may come from any of `right`. One from `imprecise` is right but for accuracy.

    Where the specification leaves the shape open, the entries of `right` may differ in it.
    """

    right: Sequence[Array | Bounded]
    imprecise: Sequence[Array | Bounded] = ()


@dataclass(frozen=True, eq=False)
class Judged:
    """A result with the type and shape of `example`, whose values a rule judges.

    `fault(actual, outputs)` gets this output and all the model's. It says what is wrong, or None.
    """

    example: Array
    rule: str  # a few words for the report, such as "uniform on [0, 1)"
    fault: Callable[[Array, Sequence[Any]], str | None]
    is_random: bool = False


Answer: TypeAlias = Value | Bounded | Either | Judged

# Ends the fault of draws whose source may well pass the next time.
NEAR_CHANCE = "; chance can hide this in another run"
# The surprise at twice the deviation that is allowed.
_DECISIVE_SURPRISE = 4


def fault_of_counts(fault: str, surprise: float) -> str:
    """`surprise` is the logarithm of the counts' probability over that of the least allowed."""
    return fault if surprise >= _DECISIVE_SURPRISE else fault + NEAR_CHANCE


def only_where(is_fixed: Array, result: Array) -> Bounded:
    """`result` exactly where `is_fixed`, and anything elsewhere."""
    return Bounded(result, result, np.where(is_fixed, 0.0, np.inf))


def value_of(answer: Answer) -> Value:
    """One right result."""
    if isinstance(answer, np.ndarray):
        return answer
    if isinstance(answer, Bounded):
        return answer.value
    if isinstance(answer, Either):
        return value_of(answer.right[0])
    if isinstance(answer, Judged):
        return answer.example
    if isinstance(answer, Seq):
        return Seq(answer.item_type, tuple(map(value_of, answer.items)))
    if isinstance(answer, Opt) and answer.item is not None:
        return Opt(answer.item_type, value_of(answer.item))
    return answer


def is_exact(answer: Answer) -> bool:
    """Whether one result is right, but for the signs of its zeros."""
    if isinstance(answer, np.ndarray):
        return True
    if isinstance(answer, Bounded):
        return not np.count_nonzero(answer.bound)
    if isinstance(answer, Seq):
        return all(map(is_exact, answer.items))
    return not isinstance(answer, Either | Judged)


def stacked(answers: Sequence[Array | Bounded]) -> Array | Bounded:
    """Along a new first axis."""
    value = np.stack([np.asarray(value_of(it)) for it in answers])
    if all(isinstance(it, np.ndarray) for it in answers):
        return value
    each = [it if isinstance(it, Bounded) else Bounded(it, it, 0.0) for it in answers]
    bounds = [np.broadcast_to(it.bound, it.value.shape) for it in each]
    return Bounded(value, np.stack([it.exact for it in each]), np.stack(bounds))
