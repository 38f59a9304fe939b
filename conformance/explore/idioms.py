"""What exporters and quantizers put around a node: shape arithmetic, and quantized values."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from onnx import helper

from onnx_conformance.explore.growth import Growth
from onnx_conformance.graphs.graph import Operand
from onnx_conformance.ir.values import Array, type_of


class Unfit(Exception):
    """The reference, the scope or the backend does not allow a node of the idiom."""


class Idioms:
    def __init__(self, growth: Growth, has: Callable[[str, str], bool]) -> None:
        """`has` says whether an operator may be used on a type."""
        self._growth = growth
        self._has = has

    def _node(self, op_type: str, inputs: Sequence[str | Array], **attributes: Any) -> str:
        """An array becomes a constant. Raises Unfit."""
        growth = self._growth
        constants = {
            at: Operand(growth.fresh("c"), it, is_parameter=True)
            for at, it in enumerate(inputs)
            if not isinstance(it, str)
        }
        names = [it if isinstance(it, str) else constants[at].name for at, it in enumerate(inputs)]
        first = constants[0].value if 0 in constants else growth.value(names[0])
        output = growth.fresh(op_type.lower())
        node = helper.make_node(op_type, names, [output], **attributes)
        if not (self._has(op_type, type_of(first)) and growth.add(node, list(constants.values()))):
            raise Unfit
        return output

    def from_shape_of(self, name: str, numbers: Array) -> str:
        """The same numbers, with each that is a length of that tensor read from its shape."""
        lengths = np.shape(self._growth.value(name))  # type: ignore[arg-type]
        if set(lengths).isdisjoint(numbers.tolist()):
            raise Unfit
        shape = self._node("Shape", [name])
        if tuple(numbers.tolist()) == lengths:
            return shape
        parts = [
            self._node("Gather", [shape, np.array([lengths.index(it)])])
            if it in lengths
            else np.array([it])
            for it in numbers.tolist()
        ]
        return self._node("Concat", parts, axis=0)

    def requantized(self, name: str, dtype: type[np.integer[Any]]) -> str:
        """On a grid of its own, which spans its values."""
        scale, zero_point = _grid(np.asarray(self._growth.value(name)), dtype)
        levels = self._node("QuantizeLinear", [name, scale, zero_point])
        return self._node("DequantizeLinear", [levels, scale, zero_point])

    def dequantized(self, weights: Array, dtype: type[np.integer[Any]]) -> str:
        """Nearly the same constant, stored as levels."""
        scale, zero_point = _grid(weights, dtype)
        limits = np.iinfo(dtype)
        levels = np.clip(np.rint(weights / scale) + zero_point, limits.min, limits.max)
        return self._node("DequantizeLinear", [np.asarray(levels).astype(dtype), scale, zero_point])


def _grid(values: Array, dtype: type[np.integer[Any]]) -> tuple[Array, Array]:
    low, high = min(float(values.min()), 0), max(float(values.max()), 0)
    if dtype is np.int8:
        return np.array(max(-low, high, 0.01) / 127, np.float32), np.array(0, dtype)
    scale = max(high - low, 0.01) / 255
    return np.array(scale, np.float32), np.array(round(-low / scale), dtype)
