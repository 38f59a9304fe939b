"""Gives a dimension another length, and runs large cases on several threads.

A dimension is the axes that must change together. `A.1+B.0` is the inner one of a product, and
`A.0-B.1` is its two outer ones.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from onnx_conformance.ir.values import Value
from onnx_conformance.reference.bounds.numerics import is_float
from onnx_conformance.variations.draft import Draft, Inapplicable, require
from onnx_conformance.variations.filling import FILLINGS, refilled

Axis = tuple[str, int]  # of an operand
# A race does not show in every run.
_RUNS_WITH_THREADS = 4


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


def threads(draft: Draft, *, dimension: str, extent: str, filled: str) -> None:
    sizes(draft, dimension=dimension, extent=extent, filled=filled)
    draft.has_threads = True
    draft.further_runs = [{}] * (_RUNS_WITH_THREADS - 1)
