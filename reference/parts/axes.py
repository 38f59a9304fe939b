"""Axes as the specification counts them."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from onnx_conformance.ir.values import Shape
from onnx_conformance.reference.engine.registry import Invalid, require


def normal_axis(axis: int, rank: int) -> int:
    """An axis in [-rank, rank - 1], counted from the front."""
    require(-rank <= axis < rank, f"axis {axis} is outside [{-rank}, {rank - 1}]")
    return int(axis) % rank


def normal_axes(axes: Iterable[int], rank: int) -> list[int]:
    normal = [normal_axis(int(axis), rank) for axis in axes]
    require(len(set(normal)) == len(normal), "an axis is repeated")
    return normal


@lru_cache(maxsize=1024)
def broadcast_shape(*shapes: Shape) -> Shape:
    """ONNX's multidirectional broadcasting, which is NumPy's."""
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise Invalid(f"the shapes {shapes} do not broadcast") from None
