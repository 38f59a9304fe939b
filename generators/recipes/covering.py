"""Small sets of rows that hold every pair, or every triple, of values."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, islice, product
from typing import Any, NamedTuple

Choice = tuple[str, Hashable]
Row = dict[str, Any]


@dataclass(frozen=True)
class Space:
    """Axes with their values, and the pairs of choices that cannot share a row."""

    axes: Mapping[str, Sequence[Hashable]]
    conflicts: Sequence[tuple[Choice, Choice]] = ()

    def allows(self, row: Row) -> bool:
        for (first, first_value), (second, second_value) in self.conflicts:
            if row.get(first) == first_value and row.get(second) == second_value:
                return False
        return True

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


class _BitAxis(NamedTuple):
    choices: list[int]
    whole: int
    rivals: dict[int, int]  # for each choice, all the axis's choices


class _BitSpace(NamedTuple):
    """A space in which each choice is one bit, and a set of choices is an int."""

    fixed: list[int]  # the choices of the axes that have only one
    axes: list[_BitAxis]  # the others, longest first
    excluded: dict[int, int]  # for each choice, those that cannot share its row


class _Bits(dict[Choice, int]):
    """Gives each choice a bit when it is first asked for."""

    def __init__(self) -> None:
        self.choices: dict[int, Choice] = {}

    def __missing__(self, choice: Choice) -> int:
        self[choice] = bit = 1 << len(self)
        self.choices[bit] = choice
        return bit


class Cover:
    """Remembers which combinations rows have held, and greedily makes rows for the rest."""

    def __init__(self, strength: int) -> None:
        self._strength = strength
        self._bits = _Bits()
        self._axes: dict[Hashable, _BitAxis] = {}  # most are the same in every space
        # For each set of strength - 1 choices, all the choices that it has shared a row with.
        self._met: dict[int, int] = defaultdict(int)
        self._rows = 0

    def add(self, row: Row) -> None:
        self._record([self._bits[choice] for choice in row.items()])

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

    def _as_bits(self, space: Space) -> _BitSpace:
        fixed, axes, excluded = [], [], {}
        for name, values in space.axes.items():
            if len(values) == 1:
                fixed.append(bit := self._bits[name, values[0]])
                excluded[bit] = bit
            else:
                axes.append(self._axis(name, tuple(values)))
        axes.sort(key=lambda axis: (bool(axis.choices), -len(axis.choices)))
        for axis in axes:
            excluded.update(axis.rivals)
        for one, other in space.conflicts:
            first, second = self._bits[one], self._bits[other]
            if first in excluded and second in excluded:
                excluded[first] |= second
                excluded[second] |= first
        return _BitSpace(fixed, axes, excluded)

    def _axis(self, name: str, values: tuple[Hashable, ...]) -> _BitAxis:
        if (axis := self._axes.get((name, values))) is None:
            bits = [self._bits[name, value] for value in values]
            axis = _BitAxis(bits, sum(bits), dict.fromkeys(bits, sum(bits)))
            self._axes[name, values] = axis
        return axis

    def _groups(self, choices: Iterable[int]) -> Iterable[int]:
        """Every set of strength - 1 choices."""
        if self._strength == 2:
            return choices
        return map(sum, combinations(choices, self._strength - 1))

    def _record(self, row: list[int]) -> None:
        self._rows += 1
        whole, met = sum(row), self._met
        for group in self._groups(row):
            met[group] |= whole

    def _missing_rows(self, space: Space) -> Iterator[Row]:
        bits = self._as_bits(space)
        choices = list(bits.excluded)
        everything, met = sum(choices), self._met
        groups = combinations(choices, self._strength - 1)
        for group, together in zip(groups, self._groups(choices), strict=True):
            if not everything & ~met[together] & ~bits.excluded[group[0]]:
                continue  # as most are, after the first few rows
            partners = everything
            for choice in group:
                # A group that holds two choices which exclude each other has no partners.
                partners = partners & ~bits.excluded[choice] if choice & partners else 0
            while missing := partners & ~met[together]:
                partner = next(filter(missing.__and__, choices))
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
        open_axes = [axis for axis in space.axes if not axis.whole & seeded]
        if open_axes and not self._fill(space, row, open_axes, excluded):
            return None
        self._record(row)
        return dict(map(self._bits.choices.__getitem__, row))

    def _fill(
        self, space: _BitSpace, row: list[int], open_axes: list[_BitAxis], excluded: int
    ) -> bool:
        """Add a choice from each open axis to `row`, or else leave it as it was."""
        axis, *later = open_axes
        candidates = axis.choices
        if axis.whole & excluded:
            candidates = [choice for choice in candidates if not choice & excluded]
        for choice in self._best_first(candidates, row) if len(candidates) > 1 else candidates:
            row.append(choice)
            if not later or self._fill(space, row, later, excluded | space.excluded[choice]):
                return True
            row.pop()
        return False

    def _best_first(self, candidates: list[int], row: list[int]) -> list[int]:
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
