"""The operator version as a generator sees it."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, TypeVar

from onnx_conformance.generators.recipes.covering import Cover, Row, Space
from onnx_conformance.ir.schemas import NEGATIVE_AXES_SINCE, OpVersion

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Op:
    spec: OpVersion
    full: bool  # whether the `full` profile is being planned; it may add recipes, never change one

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def version(self) -> int:
        return self.spec.version

    def has(self, name: str) -> bool:
        """Whether this version has an attribute or an input of that name."""
        return name in self.spec.attributes or any(it.name == name for it in self.spec.inputs)

    def choices(self, name: str, *values: _Value) -> Sequence[_Value | None]:
        """`values` if this version has the attribute or input, or else only None."""
        return values if self.has(name) else (None,)

    def types(self, param: str = "T") -> tuple[str, ...]:
        return self.spec.type_params[param]

    def axes(self, rank: int) -> range:
        """Every axis of a tensor, negative ones too from version 11."""
        return range(-rank if self.version >= NEGATIVE_AXES_SINCE else 0, rank)

    def combine(
        self,
        crossed: Mapping[str, Iterable[Hashable]] | None = None,
        /,
        *,
        never: Iterable[Mapping[str, Any]] = (),
        **paired: Iterable[Hashable],
    ) -> list[Row]:
        """Rows with every combination of the `crossed` axes and every pair among all axes.

        `full` adds every triple. Each entry of `never` names two choices that exclude each other.
        """
        crossed = crossed or {}
        free = {axis: tuple(values) for axis, values in paired.items()}
        conflicts = [(first, second) for first, second in (pair.items() for pair in never)]
        spaces = []
        for values in product(*crossed.values()):
            fixed = {axis: (value,) for axis, value in zip(crossed, values, strict=True)}
            spaces.append(Space(fixed | free, conflicts))

        pairs = Cover(2)
        rows = [row for space in spaces if (row := pairs.best_row(space)) is not None]
        rows += [row for _, row in pairs.complete(spaces)]
        if len(free) == 1 and not crossed:  # one axis has no pairs
            rows = list(spaces[0].product({}, list(free)))
        if self.full:
            triples = Cover(3)
            for row in rows:
                triples.add(row)
            rows += [row for _, row in triples.complete(spaces)]
        return rows
