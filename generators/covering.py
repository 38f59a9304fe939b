"""Small sets of rows that hold every pair, or every triple, of values."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, islice, product
from typing import Any

Choice = tuple[str, Hashable]
Row = dict[str, Any]


@dataclass(frozen=True)
class Space:
    """Axes with their values, and the pairs of choices that cannot share a row."""

    axes: Mapping[str, Sequence[Hashable]]
    conflicts: Sequence[tuple[Choice, Choice]] = ()

    def allows(self, row: Row) -> bool:
        return not any(
            row.get(first) == first_value and row.get(second) == second_value
            for (first, first_value), (second, second_value) in self.conflicts
        )

    def product(self, base: Row, varied: Sequence[str]) -> Iterator[Row]:
        """Every allowed row that differs from `base` only on the `varied` axes."""
        for values in product(*(self.axes[axis] for axis in varied)):
            row = base | dict(zip(varied, values, strict=True))
            if self.allows(row):
                yield row

    def rows_for_unmet(self, varied: Sequence[str], met: set[Choice]) -> Iterator[Row]:
        """Few rows that hold each value of the `varied` axes which is not yet in `met`.

        The other axes keep their first value where they can. Each row is added to `met`.
        """
        for axis in (it for it in varied if it in self.axes):
            for value in self.axes[axis]:
                if (axis, value) in met:
                    continue
                axes = {**self.axes, axis: [value]}
                for other in axes.keys() & varied:
                    unmet = [it for it in axes[other] if (other, it) not in met]
                    axes[other] = [*unmet, *(it for it in axes[other] if it not in unmet)]
                for row in islice(Space(axes, self.conflicts).product({}, list(axes)), 1):
                    met.update(row.items())
                    yield row


@dataclass(frozen=True)
class _BitSpace:
    """A space in which each choice is one bit, and a set of choices is an int."""

    fixed: list[int]  # the choices of the axes that have only one
    axes: list[list[int]]  # the others, longest first
    excluded: dict[int, int]  # for each choice, those that cannot share its row


class Cover:
    """Remembers which combinations rows have held, and greedily makes rows for the rest."""

    def __init__(self, strength: int) -> None:
        self._strength = strength
        self._bits: dict[Choice, int] = {}
        self._choices: dict[int, Choice] = {}
        # For each set of strength - 1 choices, all the choices that it has shared a row with.
        self._met: dict[int, int] = defaultdict(int)
        self._rows = 0

    def add(self, row: Row) -> None:
        self._record([self._bit(choice) for choice in row.items()])

    def best_row(self, space: Space) -> Row | None:
        """One row of `space`, with as many new combinations as a greedy choice finds."""
        return self._grow(self._as_bits(space), [])

    def complete(self, spaces: Sequence[Space]) -> Iterator[tuple[int, Row]]:
        """Rows for all that is missing, each with its space's index. Spaces take turns."""
        turns = deque((index, self._missing_rows(space)) for index, space in enumerate(spaces))
        while turns:
            index, rows = turns.popleft()
            if (row := next(rows, None)) is not None:
                yield index, row
                turns.append((index, rows))

    def _bit(self, choice: Choice) -> int:
        if choice not in self._bits:
            self._bits[choice] = 1 << len(self._bits)
            self._choices[self._bits[choice]] = choice
        return self._bits[choice]

    def _as_bits(self, space: Space) -> _BitSpace:
        axes = [[self._bit((axis, it)) for it in values] for axis, values in space.axes.items()]
        axes.sort(key=lambda axis: (len(axis) > 1, -len(axis)))
        excluded = {}
        for axis in axes:
            excluded.update(dict.fromkeys(axis, sum(axis)))
        for pair in space.conflicts:
            first, second = map(self._bit, pair)
            if first in excluded and second in excluded:
                excluded[first] |= second
                excluded[second] |= first
        fixed = [axis[0] for axis in axes if len(axis) == 1]
        return _BitSpace(fixed, [axis for axis in axes if len(axis) != 1], excluded)

    def _record(self, row: list[int]) -> None:
        self._rows += 1
        whole = sum(row)
        for group in combinations(row, self._strength - 1):
            self._met[sum(group)] |= whole

    def _missing_rows(self, space: Space) -> Iterator[Row]:
        bits = self._as_bits(space)
        choices = list(bits.excluded)
        everything = sum(choices)
        for group in combinations(choices, self._strength - 1):
            partners = everything
            for choice in group:
                # A group that holds two choices which exclude each other has no partners.
                partners = partners & ~bits.excluded[choice] if choice & partners else 0
            while missing := partners & ~self._met[sum(group)]:
                partner = next(choice for choice in choices if choice & missing)
                partners &= ~partner
                if (row := self._grow(bits, [*group, partner])) is not None:
                    yield row

    def _grow(self, space: _BitSpace, seed: list[int]) -> Row | None:
        excluded, seeded, row = 0, sum(seed), list(seed)
        for choice in seed:
            excluded |= space.excluded[choice]
        for choice in space.fixed:
            if not choice & seeded:
                if choice & excluded:
                    return None
                row.append(choice)
                excluded |= space.excluded[choice]
        open_axes = [axis for axis in space.axes if not sum(axis) & seeded]
        filled = self._fill(space, row, open_axes, excluded)
        if filled is None:
            return None
        self._record(filled)
        return dict(map(self._choices.__getitem__, filled))

    def _fill(
        self, space: _BitSpace, row: list[int], open_axes: list[list[int]], excluded: int
    ) -> list[int] | None:
        if not open_axes:
            return row
        candidates = [choice for choice in open_axes[0] if not choice & excluded]
        for choice in self._best_first(candidates, row):
            further = excluded | space.excluded[choice]
            if filled := self._fill(space, [*row, choice], open_axes[1:], further):
                return filled
        return None

    def _best_first(self, candidates: list[int], row: list[int]) -> list[int]:
        if len(candidates) < 2:
            return candidates
        whole, met = sum(row), self._met
        turn = self._rows % len(candidates)  # so that ties do not always go the same way
        in_turn = candidates[turn:] + candidates[:turn]
        if self._strength == 2:  # the same as below, for the case that every run plans
            return sorted(in_turn, key=lambda choice: (whole & met[choice]).bit_count())
        gains = dict.fromkeys(in_turn, 0)
        for group in map(sum, combinations(row, self._strength - 2)):
            for choice in candidates:
                gains[choice] += (whole & ~met[group | choice]).bit_count()
        return sorted(gains, key=gains.__getitem__, reverse=True)
