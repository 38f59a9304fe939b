"""Generators that run another generator's recipes on other data: empty, long, wide, or with NaN.

An operator's own edge recipes often suit few of its types and forms. A twin starts from recipes
that suit them all, and is planned thinly: it meets each type and each form once.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from onnx_conformance.generators import values
from onnx_conformance.generators.operator import Op
from onnx_conformance.generators.recipe import Draw, Lazy, Recipe
from onnx_conformance.generators.registry import Generator, generators_for, register
from onnx_conformance.generators.template import kind_and_reason
from onnx_conformance.ir.types import ELEMENTS
from onnx_conformance.ir.values import Array, map_tensors

# Odd, and more than a vector register holds.
LENGTH = 37
_WITH_NAN = frozenset(
    container + name
    for name, element in ELEMENTS.items()
    if element.has_nan
    for container in ("", "seq.", "optional.", "optional.seq.")
)

TensorChange = Callable[[Draw, Array], Array]


@dataclass(frozen=True)
class Change:
    name: str  # of the twin generator
    apply: Callable[[Recipe], Recipe]

    def named(self, name: str) -> Change:
        """For an operator's second twin with the same change."""
        return replace(self, name=name)


def twin(
    change: Change,
    *names: str,
    of: Collection[str] = (),
    where: Mapping[str, Any] | None = None,
    types: Mapping[str, Collection[str]] | None = None,
    versions: Collection[int] | None = None,
) -> None:
    """Give each named operator a generator that applies `change` to its valid recipes.

    They come from the generators in `of`, or else from the first. `where` keeps those that have
    these tags or attributes, and `types` narrows their type parameters.
    """

    def recipes(op: Op) -> Iterator[Recipe]:
        written = [it for it in generators_for(op.spec) if not it.is_twin]
        for source in [it for it in written if it.name in of] if of else written[:1]:
            for recipe in source.recipes(op):
                params = {**recipe.attributes, **recipe.tags}
                is_chosen = all(params.get(key) == it for key, it in (where or {}).items())
                kind, _ = kind_and_reason(op.spec, recipe)
                if is_chosen and _data_positions(recipe) and kind == "valid":
                    yield _narrowed(change.apply(recipe), types or {})

    for name in names:
        register(name, Generator(change.name, recipes, versions, is_twin=True))


def _narrowed(recipe: Recipe, types: Mapping[str, Collection[str]]) -> Recipe:
    left = {
        param: [it for it in names if it in recipe.types.get(param, names)]
        for param, names in types.items()
    }
    return replace(recipe, types={**recipe.types, **left})


def _with_changed(
    recipe: Recipe, position: int, change: TensorChange, suits: Collection[str] | None = None
) -> Recipe:
    given = recipe.inputs[position]
    source = given if isinstance(given, Lazy) else values.given(given)
    if suits is None or source.suits is None:
        suits = suits or source.suits
    else:
        suits = frozenset(suits).intersection(source.suits)

    def make(draw: Draw) -> Any:
        return map_tensors(lambda tensor: change(draw, np.asarray(tensor)), source.make(draw))

    return recipe.with_input(position, replace(source, make=make, suits=suits))


def _data_positions(recipe: Recipe) -> list[int]:
    return [at for at, it in enumerate(recipe.inputs) if at in recipe.data and it is not None]


def _in_first_data(name: str, change: TensorChange, suits: Collection[str] = _WITH_NAN) -> Change:
    return Change(name, lambda it: _with_changed(it, _data_positions(it)[0], change, suits))


def _special(draw: Draw, tensor: Array) -> Array:
    special = np.array(draw.random.spread(values.special_floats(draw.element), tensor.shape))
    special.flat[::3] = np.nan
    return special


def _nan_first(draw: Draw, tensor: Array) -> Array:
    changed = tensor.copy()
    changed[:1] = np.nan
    return changed


def _beyond_int32(draw: Draw, tensor: Array) -> Array:
    changed = tensor.copy()
    changed.flat[::2] = 2**32
    return changed


# For operators that only move their data.
SPECIAL_VALUES = _in_first_data("with_special_values", _special)
# A whole item of the batch, so that what it reaches does not depend on the order of the sums.
NAN_ITEM = _in_first_data("with_nan_item", _nan_first)
# A power of two: int32 reads it as 0, but an operator that may compute in float32 keeps it.
BEYOND_INT32 = _in_first_data("beyond_int32", _beyond_int32, ["int64"])


def emptied(axis: int = 0, operands: Collection[int] = ()) -> Change:
    """One axis has no entries, in these operands or else in all the data."""
    return _resized("emptied", 0, axis, operands)


def lengthened(axis: int = 0, operands: Collection[int] = ()) -> Change:
    """One axis is long, in these operands or else in all the data. Its entries repeat."""
    return _resized("lengthened", LENGTH, axis, operands)


def _resized(name: str, size: int, axis: int, operands: Collection[int]) -> Change:
    def resize(draw: Draw, tensor: Array) -> Array:
        return tensor.take(np.arange(size), axis, mode="wrap")

    def apply(recipe: Recipe) -> Recipe:
        for position in operands or _data_positions(recipe):
            recipe = _with_changed(recipe, position, resize)
        return recipe

    return Change(name, apply)
