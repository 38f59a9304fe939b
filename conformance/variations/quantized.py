"""Sets the node between DequantizeLinear and QuantizeLinear, of which either may be missing."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from onnx_conformance.ir.values import Array, Value, type_of
from onnx_conformance.variations.draft import Draft, require
from onnx_conformance.variations.neighbours import ANY_NODE, put_after

# What stands before the node, and what after it.
LAYOUTS = {
    "DQ_node_Q": (["DequantizeLinear"], ["QuantizeLinear"]),
    "DQ_node": (["DequantizeLinear"], []),
    "node_Q": ([], ["QuantizeLinear"]),
    "DQ_node_Q_DQ": (["DequantizeLinear"], ["QuantizeLinear", "DequantizeLinear"]),
}
ZERO_POINTS = {"int8": -3, "uint8": 125}
# Of seven bits, so that a product which saturates in 16 bits is not every operator's finding.
_REACH = 60


def quantized(draft: Draft, *, nodes: str, levels: str, zero_point_given: str) -> None:
    require(nodes in LAYOUTS and levels in ZERO_POINTS, "there is no such quantization")
    require(zero_point_given in ("0", "1"), "a zero point is given or absent")
    before, after = LAYOUTS[nodes]
    zero = np.array(ZERO_POINTS[levels], levels) if zero_point_given == "1" else None
    floats = [
        (it.name, tensor)
        for it, tensor in draft.tensors()
        if _is_float32(tensor) and (it.name in draft.data or tensor.ndim > 1)
    ]
    outputs = {name: it for name, it in draft.outputs.items() if _is_float32(it)}
    require((floats or not before) and (outputs or not after), "there is nothing to quantize")

    scales = []
    for name, tensor in floats if before else ():
        scales.append(_scale_for(tensor))
        steps = np.rint(tensor / scales[-1]) + (0 if zero is None else int(zero))
        limits = np.iinfo(levels)
        source = draft.replace_operand(name, np.array(steps.clip(limits.min, limits.max), levels))
        draft.nodes.insert(0, draft.node(before[0], [source, *_grid(scales[-1], zero)], [name]))
    if not after:
        put_after(draft, ANY_NODE)
    for name, result in outputs.items() if after else ():
        scale = _scale_for(np.asarray(result))
        # On the data's own grid, an optimizer may drop both nodes. On any other, ties must be rare.
        grid = _grid(scale if scale in scales else scale * 1.0371, zero)
        del draft.outputs[name]
        for op_type in after:
            source, name = name, draft.fresh(f"{name}_{op_type[0].lower()}")
            draft.nodes.append(draft.node(op_type, [source, *grid], [name]))
        draft.outputs[name] = None


def _is_float32(value: Value | None) -> bool:
    return isinstance(value, np.ndarray) and type_of(value) == "float32" and value.size > 0


def _scale_for(tensor: Array) -> float:
    """A power of two, so that dequantizing is exact."""
    largest = float(np.abs(tensor).max())
    require(2**-24 < largest < 2**24, "the values are not ordinary ones")
    return math.ldexp(1, math.frexp(largest / _REACH)[1])


def _grid(scale: float, zero: Array | None) -> list[Any]:
    return [np.array(scale, np.float32), *([] if zero is None else [zero])]
