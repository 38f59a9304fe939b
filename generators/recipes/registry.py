"""Which generators serve which operator versions."""

from __future__ import annotations

import importlib
import pkgutil
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Literal, get_args

from onnx_conformance.errors import UsageError, match_name
from onnx_conformance.generators.recipes.operator import Op
from onnx_conformance.generators.recipes.recipe import Recipe
from onnx_conformance.ir import schemas
from onnx_conformance.ir.places import declaring_line
from onnx_conformance.ir.schemas import COMMON_OPSET, PATTERN_DOMAIN, OpVersion

_FAMILIES = ("onnx_conformance.generators.ops", "onnx_conformance.generators.patterns")

Recipes = Callable[[Op], Iterable[Recipe]]
# With every type and form in pairs; in the plainest only; or in no profile, as ops/released.py.
Planning = Literal["paired", "plain", "retired"]
# Few backends still read an opset before this one.
_OLDEST_MAIN_OPSET = 13


@dataclass(frozen=True, eq=False)
class Generator:
    name: str
    recipes: Recipes
    versions: Collection[int] | None
    planning: Planning = "paired"
    place: str = field(default_factory=declaring_line)


_REGISTERED: dict[str, list[Generator]] = defaultdict(list)
_PATTERNS: dict[str, tuple[OpVersion, ...]] = {}


def register(name: str, generator: Generator) -> None:
    _REGISTERED[name].append(generator)
    _REGISTERED[name].sort(key=lambda it: get_args(Planning).index(it.planning))


def generator(
    *names: str, versions: Collection[int] | None = None, planning: Planning = "paired"
) -> Callable[[Recipes], Recipes]:
    """Register a function that yields recipes. Its name becomes part of each case's id.

    Put the plainest recipe first: it is the `smoke` case, and is run in every type. A generator
    that is planned `plain` serves only the main versions, and is not in `smoke`.
    """

    def decorate(recipes: Recipes) -> Recipes:
        for name in names:
            register(name, Generator(recipes.__name__, recipes, versions, planning))
        return recipes

    return decorate


def register_pattern(history: Sequence[OpVersion], recipes: Recipes) -> None:
    """Register a pattern's versions, and its one generator."""
    name = history[0].name
    if name in _PATTERNS or name in schemas.operators():
        raise ValueError(f"the name {name} is taken")
    _PATTERNS[name] = tuple(history)
    _REGISTERED[name].append(Generator("graph", recipes, None))


@cache
def _load_families() -> None:
    for name in _FAMILIES:
        for family in pkgutil.iter_modules(importlib.import_module(name).__path__):
            importlib.import_module(f"{name}.{family.name}")


def all_patterns() -> dict[str, tuple[OpVersion, ...]]:
    """Every pattern's versions, oldest first."""
    _load_families()
    return dict(sorted(_PATTERNS.items()))


def all_histories() -> dict[str, tuple[OpVersion, ...]]:
    """The versions of every operator and pattern, by its name."""
    return schemas.operators() | all_patterns()


def history_of(name: str) -> tuple[OpVersion, ...]:
    """The versions of the operator or pattern that a user named, in any letter case."""
    known = all_histories()
    for op in schemas.newer_versions():
        if op.name not in known and op.name.casefold() == name.casefold():
            raise UsageError(
                f"{op.name} is in the installed onnx, but the suite does not cover it."
            )
    return known[match_name(name, known, "operator")]


def generators_for(op: OpVersion) -> list[Generator]:
    _load_families()
    return [
        it
        for it in _REGISTERED[op.name]
        if (it.versions is None or op.version in it.versions)
        and (it.planning != "plain" or is_main_version(op))
    ]


@cache
def is_main_version(op: OpVersion) -> bool:
    """Versions with the same attributes and inputs mostly share a kernel. One stands for them."""
    live = [it for it in all_histories()[op.name] if not it.deprecated]
    if op.domain in ("", PATTERN_DOMAIN):
        live = [it for it in live if it.opsets[-1] >= _OLDEST_MAIN_OPSET] or live[-1:]
    return op in live and op is stand_in_for(op, live.__contains__)


def is_lead_version(op: OpVersion) -> bool:
    """Of an operator's main versions, the one that most backends have."""
    main = filter(is_main_version, all_histories()[op.name])
    return op is min(main, key=distance_from_common_opset, default=None)


def stand_in_for(op: OpVersion, is_eligible: Callable[[OpVersion], bool] = bool) -> OpVersion:
    """Of the versions that are like this one, the nearest to the common opset."""
    alike = [
        it
        for it in all_histories()[op.name]
        if not it.deprecated and is_eligible(it) and _signature(it) == _signature(op)
    ]
    return min(alike, key=distance_from_common_opset, default=op)


def repeats_its_stand_in(op: OpVersion) -> bool:
    """Whether the two have the same text and defaults, and so differ only in their types."""
    other = stand_in_for(op)
    has_the_same_text = str(op.schema.doc).split() == str(other.schema.doc).split()
    return other is not op and has_the_same_text and repr(op.defaults) == repr(other.defaults)


def _signature(op: OpVersion) -> set[str]:
    return {*op.attributes, *(formal.name for formal in op.inputs)}


def distance_from_common_opset(op: OpVersion) -> int:
    return min(abs(opset - COMMON_OPSET) for opset in op.opsets)
