"""Axes as the specification counts them."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import zip_longest

from onnx_conformance.ir.values import Shape
from onnx_conformance.reference.engine.validity import Invalid, limit_size, require, unanswerable_if


def normal_axis(axis: int, rank: int) -> int:
    """An axis in [-rank, rank - 1], counted from the front."""
    require(-rank <= axis < rank, f"axis {axis} is outside [{-rank}, {rank - 1}]")
    return int(axis) % rank


def normal_axes(axes: Iterable[int], rank: int) -> list[int]:
    normal = [normal_axis(int(axis), rank) for axis in axes]
    unanswerable_if(len(set(normal)) < len(normal), "The text gives a repeated axis no meaning.")
    return normal


def broadcast_shape(*shapes: Shape) -> Shape:
    """ONNX's multidirectional broadcasting."""
    sizes = [set(column) - {1} for column in zip_longest(*map(reversed, shapes), fillvalue=1)]
    if any(len(it) > 1 for it in sizes):
        raise Invalid(f"the shapes {', '.join(str(list(it)) for it in shapes)} do not broadcast")
    shape = tuple(max(it, default=1) for it in reversed(sizes))
    limit_size(shape)
    return shape
