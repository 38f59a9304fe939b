"""Axes as the specification counts them."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache

import numpy as np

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


@lru_cache(maxsize=1024)
def broadcast_shape(*shapes: Shape) -> Shape:
    """ONNX's multidirectional broadcasting, which is NumPy's."""
    try:
        shape = np.broadcast_shapes(*shapes)
    except ValueError:
        listed = ", ".join(str(list(it)) for it in shapes)
        raise Invalid(f"the shapes {listed} do not broadcast") from None
    limit_size(shape)
    return shape
