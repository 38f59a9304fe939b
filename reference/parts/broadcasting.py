"""How two operands of an elementwise operator line up."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import TypeVar

from onnx_conformance.ir.values import Array
from onnx_conformance.reference.bounds.answers import Answer
from onnx_conformance.reference.engine.registry import implements
from onnx_conformance.reference.engine.validity import require
from onnx_conformance.reference.parts.axes import broadcast_shape

_Binary = TypeVar("_Binary", bound=Callable[..., Answer])


def binary(name: str, *, versions: Collection[int]) -> Callable[[_Binary], _Binary]:
    """Register a function of two operands, which it gets in shapes that NumPy broadcasts."""

    def register(function: _Binary) -> _Binary:
        @implements(name, versions=versions)
        def lined_up(
            a: Array,
            b: Array,
            *,
            broadcast: int | None = None,
            axis: int | None = None,
            **rest: object,
        ) -> Answer:
            if broadcast is None:
                broadcast_shape(a.shape, b.shape)
            else:
                b = _limited_broadcast(a, b, broadcast, axis)
            return function(a, b, **rest)

        return function

    return register


def _limited_broadcast(a: Array, b: Array, broadcast: int, axis: int | None) -> Array:
    """Before opset 7, B holds one element or has a run of A's dimensions, starting at `axis`."""
    if not broadcast:
        require(a.shape == b.shape, "without `broadcast`, the shapes must be equal")
        return b
    require(b.ndim <= a.ndim, "B has a higher rank than A")
    if b.size == 1:
        return b
    start = a.ndim - b.ndim if axis is None else axis
    require(start >= 0, "the axis is negative")
    require(a.shape[start : start + b.ndim] == b.shape, "B's shape is not a run of A's")
    return b.reshape(b.shape + (1,) * (a.ndim - start - b.ndim))
