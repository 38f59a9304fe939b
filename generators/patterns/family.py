"""Turns a function that builds a graph into a pseudo-operator with versions and recipes."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any, TypeVar

from onnx import defs

from onnx_conformance.generators.patterns.builder import Builder, Inapplicable, Tensor
from onnx_conformance.generators.recipes.covering import Row
from onnx_conformance.generators.recipes.operator import Op
from onnx_conformance.generators.recipes.recipe import Recipe
from onnx_conformance.generators.recipes.registry import register_pattern
from onnx_conformance.graphs.forms import FORM_AXES
from onnx_conformance.ir.schemas import NEWEST_OPSETS, PATTERN_DOMAIN, OpVersion

_Build = TypeVar("_Build", bound=Callable[..., Tensor | Sequence[Tensor]])

# Attributes became inputs at these opsets, so between them a graph keeps its structure.
VERSIONS = (11, 13, 18)
FLOATS = ("float32", "float16", "float64")
FLOATS_AND_BFLOAT = (*FLOATS, "bfloat16")
FLOATS_AND_INTEGER = (*FLOATS, "int32")
MOVABLE = ("float32", "int64", "float16", "bool")

# What else becomes of an intermediate value. Either forbids a rewrite to drop or change it.
EXPOSURES = ("output", "shared")


@dataclass(frozen=True, eq=False, repr=False)
class _PatternVersion(OpVersion):
    types: Mapping[str, Sequence[str]]

    @cached_property
    def type_params(self) -> dict[str, tuple[str, ...]]:
        return {param: tuple(names) for param, names in self.types.items()}


def pattern(
    name: str,
    types: Sequence[str] | Mapping[str, Sequence[str]] = FLOATS,
    *,
    versions: Sequence[int] = VERSIONS,
    crossed: Sequence[str] = (),
    every_type: bool = False,
    **axes: Sequence[Hashable],
) -> Callable[[_Build], _Build]:
    """Register `build(graph, **choices)`, which returns the graph's outputs.

    Each axis's first value is the one that optimizers look for. One near miss is enough to stop a
    rewrite, so `standard` changes one axis at a time, but for the groups in `crossed`, each written
    "first second". With `every_type`, each variant runs in each type in the plain form.
    """
    params = types if isinstance(types, Mapping) else {"T": types}

    def register(build: _Build) -> _Build:
        ends = [*versions[1:], NEWEST_OPSETS[""] + 1]
        history = [
            _PatternVersion(
                name,
                version,
                PATTERN_DOMAIN,
                range(version, end),
                defs.OpSchema(name, PATTERN_DOMAIN, version, build.__doc__ or ""),
                params,
            )
            for version, end in zip(versions, ends, strict=True)
        ]
        main_version = min(version for version in versions if version >= VERSIONS[1])
        register_pattern(history, _Family(build, axes, crossed, every_type, main_version).recipes)
        return build

    return register


@dataclass(frozen=True)
class _Family:
    build: Callable[..., Tensor | Sequence[Tensor]]
    axes: Mapping[str, Sequence[Hashable]]
    crossed: Sequence[str]
    every_type: bool
    main_version: int  # the one in which `standard` pairs the variants with every type and form

    def recipes(self, op: Op) -> Iterator[Recipe]:
        is_deep = op.full or op.version == self.main_version
        for turn, (row, graph) in enumerate(self._variants(op)):
            recipe = _recipe(graph, {**row, "middle": "private"})
            if is_deep:
                yield replace(recipe, every_type=self.every_type)
            else:
                is_newer = op.version > self.main_version
                yield recipe if turn == 0 and is_newer else _plain_only(recipe)
                continue

            exposures = list(product(range(len(graph.intermediates())), EXPOSURES))
            if turn and exposures and not op.full:
                exposures = [exposures[turn % len(exposures)]]
            for place, exposure in exposures:
                exposed = self._exposed(op, row, place, exposure)
                yield exposed if turn == place == 0 else _plain_only(exposed)

    def _variants(self, op: Op) -> Iterator[tuple[Row, Builder]]:
        plain = {axis: values[0] for axis, values in self.axes.items()}
        groups = [*(group.split() for group in self.crossed), *([axis] for axis in self.axes)]
        rows = [
            plain | dict(zip(group, values, strict=True))
            for group in groups
            for values in product(*(self.axes[axis] for axis in group))
        ]
        if op.full:
            rows += Op(op.spec, full=False).combine(None, **self.axes)  # type: ignore[arg-type]
        for row in {tuple(row[axis] for axis in self.axes): row for row in rows}.values():
            try:
                yield row, self._graph(op, row)
            except Inapplicable:
                continue

    def _graph(self, op: Op, row: Row) -> Builder:
        graph = Builder(op.version, dict(op.spec.type_params))
        outputs = self.build(graph, **row)
        graph.outputs += [outputs] if isinstance(outputs, Tensor) else outputs
        return graph

    def _exposed(self, op: Op, row: Row, place: int, exposure: str) -> Recipe:
        graph = self._graph(op, row)
        middle = graph.intermediates()[place]
        # Flatten takes every type and rank and, unlike Identity, is not itself removed.
        graph.outputs.append(middle if exposure == "output" else graph.Flatten(middle, axis=0))
        return _recipe(graph, {**row, "middle": exposure, "place": place})


def _recipe(graph: Builder, tags: Mapping[str, Any]) -> Recipe:
    return Recipe(
        captured=graph.operands, data=graph.data, wiring=graph, types=graph.types, tags=tags
    )


def _plain_only(recipe: Recipe) -> Recipe:
    types = {param: list(names)[:1] for param, names in recipe.types.items()}
    forms = {axis: values[:1] for axis, values in FORM_AXES.items()}
    if len(recipe.data) == len(recipe.captured):  # there is no parameter to make constant
        forms["operands"] = ("inputs",)
    return replace(recipe, types=types, forms=forms)
