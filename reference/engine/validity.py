"""How a reference function says that the specification forbids a use, or gives it no answer."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

# The reference's own limits. It gives no answer past them, and so accuses nobody.
MOST_ELEMENTS = 2**26
MOST_AXES = 16

_GAPS: ContextVar[list[str] | None] = ContextVar("gaps", default=None)
_MOST_ELEMENTS: ContextVar[int] = ContextVar("most elements", default=MOST_ELEMENTS)


class Invalid(ValueError):
    """The specification forbids this."""


class Malformed(Invalid):
    """It is forbidden whatever the inputs' shapes and values are, even in a branch not taken."""


class Unspecified(ValueError):
    """There is no answer, and not even a guess at one."""


def require(condition: object, rule: str) -> None:
    if not condition:
        raise Invalid(rule)


def unspecified_if(condition: object, reason: str) -> None:
    """Note a gap in the specification. The function goes on to its best guess.

    A model's outputs are declared with the types and ranks of that guess.
    """
    if condition and (gaps := _GAPS.get()) is not None:
        gaps.append(reason)


def unanswerable_if(condition: object, reason: str) -> None:
    """The same, where there is nothing to guess."""
    if condition:
        raise Unspecified(reason)


def limit_size(shape: Sequence[int]) -> None:
    """For a tensor whose size is set by numbers in the model, before it is made."""
    most = _MOST_ELEMENTS.get()
    if len(shape) > MOST_AXES or math.prod(max(int(it), 1) for it in shape) > most:
        raise Unspecified(
            f"The reference stops at tensors of {most:,} elements or {MOST_AXES} axes."
        )


@contextmanager
def sizes_limited_to(elements: int) -> Iterator[None]:
    """For a caller that tries nodes at random, and has no use for a large result."""
    token = _MOST_ELEMENTS.set(elements)
    try:
        yield
    finally:
        _MOST_ELEMENTS.reset(token)


class noting_gaps:
    """The reasons that `unspecified_if` is given inside, which do not reach an outer list."""

    def __enter__(self) -> list[str]:
        gaps: list[str] = []
        self._token = _GAPS.set(gaps)
        return gaps

    def __exit__(self, *_: object) -> None:
        _GAPS.reset(self._token)
