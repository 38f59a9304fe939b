"""Which generators serve which operator versions."""

from __future__ import annotations

import importlib
import pkgutil
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cache

from onnx_conformance.generators import ops
from onnx_conformance.generators.operator import Op
from onnx_conformance.generators.recipe import Recipe
from onnx_conformance.ir.schemas import OpVersion

Recipes = Callable[[Op], Iterable[Recipe]]


@dataclass(frozen=True, eq=False)
class Generator:
    name: str
    recipes: Recipes
    versions: Collection[int] | None


_REGISTERED: dict[str, list[Generator]] = defaultdict(list)


def generator(*names: str, versions: Collection[int] | None = None) -> Callable[[Recipes], Recipes]:
    """Register a function that yields recipes. Its name becomes part of each case's id.

    Put the plainest recipe first: it is the `smoke` case, and is run in every type.
    """

    def register(recipes: Recipes) -> Recipes:
        for name in names:
            _REGISTERED[name].append(Generator(recipes.__name__, recipes, versions))
        return recipes

    return register


@cache
def _load_families() -> None:
    for family in pkgutil.iter_modules(ops.__path__):
        importlib.import_module(f"{ops.__name__}.{family.name}")


def generators_for(op: OpVersion) -> list[Generator]:
    _load_families()
    return [it for it in _REGISTERED[op.name] if it.versions is None or op.version in it.versions]
