"""Drops nodes from a set for as long as it shows a fault."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cache

Nodes = frozenset[int]


def reduced(
    nodes: Iterable[int], shows: Callable[[Nodes], bool], guesses: Sequence[Nodes] = ()
) -> Nodes:
    """A set that shows it, and no longer does if any one node is dropped. `nodes` must show it.

    The shrinker of `experiments` needs the reference's bound for each graph that it tries, and a
    deep graph has none. So this comes first.
    """
    shows = cache(shows)
    kept = next(filter(shows, guesses), frozenset(nodes))
    length = len(kept) // 2
    while length:
        before, ordered = kept, sorted(kept)
        for start in reversed(range(0, len(ordered), length)):
            rest = kept.difference(ordered[start : start + length])
            if rest and shows(rest):
                kept = rest
        if length > 1 or kept == before:
            length //= 2
        length = min(length, len(kept) // 2)
    return kept
