"""Gives a dimension another length.

A dimension is the axes that must change together. `A.1+B.0` is the inner one of a product, and
`A.0-B.1` is its two outer ones.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import cycle, islice

from onnx_conformance.generators.data.shapes import with_size
from onnx_conformance.ir.values import Array, Opt, Seq, Value, map_tensors
from onnx_conformance.reference.bounds.numerics import is_float
from onnx_conformance.variations.draft import Draft, Inapplicable, require
from onnx_conformance.variations.filling import FILLINGS, refilled, shifted

Axis = tuple[str, int]  # of an operand
_MOST_ITEMS = 10_000


def spell_dimensions(dimensions: Iterable[Sequence[Axis]]) -> str:
    return "-".join("+".join(f"{name}.{axis}" for name, axis in axes) for axes in dimensions)


def axes_in(dimension: str) -> list[Axis]:
    found = [re.fullmatch(r"(\w+)\.([0-9]{1,2})", it) for it in re.split(r"[+-]", dimension)]
    require(all(found), f"{dimension} names no axes")
    return [(it[1], int(it[2])) for it in found if it]


def whole_number(text: str) -> int:
    if not re.fullmatch(r"0|[1-9][0-9]{0,5}", text):
        raise Inapplicable(f"{text} is no length")
    return int(text)


def resized(draft: Draft, dimension: str, length: int, filled: str) -> dict[str, Value]:
    """The operands that change. An axis that was a multiple of the shortest stays that multiple."""
    require(filled in FILLINGS, f"there is no filling {filled}")
    shapes = {operand.name: list(tensor.shape) for operand, tensor in draft.tensors()}
    for axes in map(axes_in, dimension.split("-")):
        require(all(at < draft.tensor(name).ndim for name, at in axes), "there is no such axis")
        usual = min(draft.tensor(name).shape[at] for name, at in axes)
        require(usual, "the dimension is empty")
        for name, at in axes:
            shapes[name][at] = shapes[name][at] // usual * length

    changed: dict[str, Value] = {}
    for operand, tensor in draft.tensors():
        shape = tuple(shapes[operand.name])
        # A sum is exact only if all its factors are whole.
        is_factor = (
            filled in ("whole", "sparse") and any(operand.symbols or ()) and is_float(tensor)
        )
        if shape != tensor.shape or is_factor:
            changed[operand.name] = refilled(tensor, shape, filled, draft.random)
    return changed


def sizes(draft: Draft, *, dimension: str, extent: str, filled: str) -> None:
    for name, value in resized(draft, dimension, whole_number(extent), filled).items():
        draft.set_value(name, value)


def items(draft: Draft, *, resized_axis: str, extent: str) -> None:
    """The tensors in sequences and optionals get another first or last axis, or are repeated."""
    require(resized_axis in ("first", "last", "sequence"), f"there is no axis {resized_axis}")
    length, axis = whole_number(extent), -(resized_axis == "last")

    def resize(tensor: Array) -> Array:
        shape = with_size(tensor.shape, axis, length) if tensor.ndim else ()
        return refilled(tensor, shape, "alike", draft.random)

    def lengthen(value: Value) -> Value:
        if not isinstance(value, Seq) or not value.items:
            return value
        turns = enumerate(islice(cycle(value.items), length))
        return Seq(
            value.item_type, tuple(map_tensors(partial(shifted, places=at), it) for at, it in turns)
        )

    containers = [it for it in draft.operands.values() if isinstance(it.value, Seq | Opt)]
    require(containers and length <= _MOST_ITEMS, "there are no such items")
    for it in containers:
        is_lengthened = resized_axis == "sequence"
        draft.set_value(
            it.name, lengthen(it.value) if is_lengthened else map_tensors(resize, it.value)
        )
