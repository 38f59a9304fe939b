"""A scope, and what lies in it. docs/scopes.md describes its file."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from onnx_conformance.graphs.reading import Declared, Node
from onnx_conformance.graphs.traits import attributes_of
from onnx_conformance.ids import Query

# A list of types may hold these words. Each admits such containers of the types beside it.
CONTAINERS = ("seq", "optional", "map")
# In `Limits.types` any type parameter, and in `Limits.ranks` the first input.
UNNAMED = ""

Types = Mapping[str, str]  # by type parameter


def has_type(listed: Collection[str] | None, name: str) -> bool:
    return listed is None or name in listed or all(it in listed for it in name.split("."))


@dataclass(frozen=True)
class Limits:
    """On one operator, within what the whole scope allows."""

    opsets: Collection[int] | None = None
    types: Mapping[str, Collection[str]] = field(default_factory=dict)
    attributes: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    ranks: Mapping[str, Collection[int]] = field(default_factory=dict)
    constant: Collection[str] = ()
    static_shapes: bool = False

    @property
    def need_the_node(self) -> bool:
        return bool(self.attributes or self.ranks or self.constant or self.static_shapes)

    def admit_types(self, types: Types) -> bool:
        return all(
            has_type(self.types.get(key), name)
            for param, name in types.items()
            for key in (UNNAMED, param)
        )

    def admit_node(self, node: Node) -> bool:
        assert node.op is not None
        values = attributes_of(node)
        for name, allowed in self.attributes.items():
            if values.get(name) is not None and not any(_same(values[name], it) for it in allowed):
                return False
        present = ((at, it) for at, it in enumerate(node.inputs) if it is not None)
        return all(self._admit_input(node.op.input_at(at).name, at, it) for at, it in present)

    def _admit_input(self, name: str, position: int, operand: Declared) -> bool:
        ranks = [self.ranks.get(name), None if position else self.ranks.get(UNNAMED)]
        rank = None if operand.dims is None else len(operand.dims)
        is_static = operand.dims is not None and all(isinstance(it, int) for it in operand.dims)
        return (
            all(it is None or rank in it for it in ranks)
            and (operand.is_constant or name not in self.constant)
            and (is_static or not self.static_shapes)
        )


def _same(value: Any, allowed: Any) -> bool:
    """A float attribute is stored in float32. One number stands for a list of only that number."""
    if isinstance(value, list):
        entries = allowed if isinstance(allowed, list) else [allowed] * len(value)
        return len(value) == len(entries) and all(map(_same, value, entries))
    if isinstance(value, float) and isinstance(allowed, int | float):
        return bool(np.float32(value) == np.float32(allowed))
    if isinstance(value, str) and isinstance(allowed, str):
        return value.casefold() == allowed.casefold()
    return bool(value == allowed)


@dataclass(frozen=True)
class Exclusion:
    """Leaves out what meets all its conditions."""

    operators: Collection[str] | None = None
    opsets: Collection[int] | None = None
    types: Collection[str] | None = None
    cases: Sequence[Query] | None = None

    def covers(self, name: str, opset: int, types: Types, case: Query | None) -> bool:
        return (
            (self.operators is None or name in self.operators)
            and (self.opsets is None or opset in self.opsets)
            and (self.types is None or any(map(self._names_type, types.values())))
            and (self.cases is None or (case is not None and self._selects(case)))
        )

    def _names_type(self, name: str) -> bool:
        return not {name, *name.split(".")}.isdisjoint(self.types or ())

    def _selects(self, case: Query) -> bool:
        path = case.op or "", case.version or 0, case.generator
        return any(it.reaches(*path) and it.admits(case.params) for it in self.cases or ())


_NO_LIMITS = Limits()


@dataclass(frozen=True)
class Scope:
    """None stands for all."""

    name: str
    text: str  # as it was written, which is how a run stores it
    operators: Collection[str] | None = field(default=None, compare=False)
    opsets: Collection[int] | None = field(default=None, compare=False)
    types: Collection[str] | None = field(default=None, compare=False)
    static_shapes: bool = field(default=False, compare=False)
    limits: Mapping[str, Limits] = field(default_factory=dict, compare=False)
    exclusions: Sequence[Exclusion] = field(default=(), compare=False)

    @property
    def admits_every_node(self) -> bool:
        """Of whatever operator and type, at an opset that it has."""
        return (self.operators, self.types) == (None, None) and not (self.limits or self.exclusions)

    def limits_of(self, name: str) -> Limits:
        return self.limits.get(name, _NO_LIMITS)

    def has_operator(self, name: str) -> bool:
        return self.operators is None or name in self.operators

    def admits_use(self, name: str, opset: int, types: Types, case: Query | None = None) -> bool:
        """All that an id tells, but for whether the operator is listed: a pattern never is."""
        limits = self.limits_of(name)
        return (
            all(it is None or opset in it for it in (self.opsets, limits.opsets))
            and all(has_type(self.types, it) for it in types.values())
            and limits.admit_types(types)
            and not any(it.covers(name, opset, types, case) for it in self.exclusions)
        )

    def admits_node(self, node: Node) -> bool:
        if node.op is None or node.opset is None or not self.has_operator(node.op.name):
            return False
        typed = [(it.type, name) for it, name in node.typed_formals()]
        uses = [{param: name} for param, name in typed if name and param in node.op.type_params]
        name = node.op.name
        return all(self.admits_use(name, node.opset, it) for it in uses or [{}]) and (
            self.limits_of(name).admit_node(node)
        )
