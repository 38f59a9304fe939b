"""Inputs that send a kernel down another path: a lone operand, a large tensor, a rank above 8.

The operators' own families cover types and forms. These recipes run in few of either.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from onnx_conformance.generators import Draw, Fill, Op, Recipe, generator, lazy
from onnx_conformance.generators.data import shapes, values
from onnx_conformance.ir.types import INTEGERS
from onnx_conformance.ir.values import Array, Shape

_ARITHMETIC = ("Add", "Sub", "Mul", "Div")
_COMPARISONS = ("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual")
_EXTREMA = ("Max", "Min")
_BROADCASTING = range(8, 100)
_LONG = (shapes.LONG,)
_FEW_FORMS = {
    "operands": ["initializers", "inputs"],
    "dims": ["static"],
    "encoding": ["raw"],
    "defaults": ["omitted"],
    "absent": ["short"],
}


def _lone(name: str, many: Fill, one: Any, *types: str) -> Iterator[Recipe]:
    for side, inputs in (("right", [many, one]), ("left", [one, many])):
        tags, data = {"lone": f"{side}_{name}"}, (int(side == "left"),)
        yield Recipe(inputs, tags=tags, types={"T": types}, data=data, forms=_FEW_FORMS)


@lazy()
def _cycled(draw: Draw, numbers: list[float]) -> Array:
    return draw.array(np.resize(numbers, _LONG))


@lazy(INTEGERS)
def _beside_a_wide_integer(draw: Draw, offsets: Any) -> Array:
    """Neighbours that a float of the type's own width cannot tell apart."""
    return draw.array(2 ** (draw.element.bits - 2) + 1 + np.asarray(offsets))


@generator(*_ARITHMETIC, *_COMPARISONS, *_EXTREMA, versions=range(7, 100))
def lone_operand(op: Op) -> Iterator[Recipe]:
    """Special values must come out as they do between two tensors."""
    if op.name in _EXTREMA and op.version not in _BROADCASTING:
        return
    lone = {"infinity": np.inf, "minus_infinity": -np.inf, "zero": 0.0}
    many = [1.5, -4.0, 0.0, -0.0, np.inf, -np.inf]
    if op.name not in _EXTREMA:
        lone["nan"] = np.nan
        many.append(np.nan)
    for name, number in lone.items():
        yield from _lone(name, _cycled(many), number, "float32", "float16")
    if op.name not in _ARITHMETIC:
        neighbours = _beside_a_wide_integer(np.resize([-1, 0, 1], _LONG))
        yield from _lone("wide", neighbours, _beside_a_wide_integer(0), "int32", "int64")
    if op.name == "Div":  # a shift rounds a negative quotient the other way
        yield from _lone("power_of_two", _cycled([-9, -8, -3, -1, 1, 5, 8]), 4, "int32", "int64")


def _in_float32(name: str, *inputs: Any, **attributes: Any) -> Recipe:
    return Recipe(inputs, attributes, {"shape": name}, {"T": ["float32"]}, forms=_FEW_FORMS)


# Longer than the blocks in which kernels split their work, and than a GPU's group of threads.
_BEYOND_BLOCKS = 4099
_LANES: dict[str, tuple[Shape, int]] = {
    "large_rows": ((3, _BEYOND_BLOCKS), 1),
    "large_columns": ((_BEYOND_BLOCKS, 3), 0),
    "large_kept": ((5, _BEYOND_BLOCKS), 0),
    "large_middle": ((17, 67, 19), 1),
    # Several backends keep shapes in arrays of 8.
    "rank9": ((2, 1, 2, 1, 3, 2, 1, 2, 3), 4),
}
_REDUCTIONS = ("ReduceSum", "ReduceMean", "ReduceL1", "ReduceL2", "ReduceSumSquare")
_SELECTIONS = ("ReduceMax", "ReduceMin", "ArgMax", "ArgMin", "Hardmax", "TopK")


@generator(*_REDUCTIONS, *_SELECTIONS, "Softmax", "LogSoftmax", "CumSum", versions=range(11, 100))
def large_lanes(op: Op) -> Iterator[Recipe]:
    for name, (shape, axis) in _LANES.items():
        data = values.distinct(shape) if op.name in _SELECTIONS else values.whole(shape)
        if op.name == "TopK":
            recipe = _in_float32(name, data, [shape[axis] // 3], axis=axis)
        elif op.has("axes"):
            recipe = _in_float32(name, data, axes=[axis])
        else:
            recipe = _in_float32(name, data, axis=axis)
        yield recipe


@generator("MatMul", "Gemm", versions=range(11, 100))
def large_products(op: Op) -> Iterator[Recipe]:
    """Each dimension in turn takes several of the panels into which matrices are packed."""
    sizes = {"rows": (263, 19, 21), "terms": (19, 1031, 21), "columns": (19, 21, 521)}
    for name, (rows, terms, columns) in sizes.items():
        inputs = [values.whole((rows, terms)), values.whole((terms, columns))]
        bias = [values.whole((columns,))] if op.name == "Gemm" else []
        yield _in_float32(f"many_{name}", *inputs, *bias)


@generator(*_ARITHMETIC, *_COMPARISONS, *_EXTREMA, versions=_BROADCASTING)
def large_broadcasts(op: Op) -> Iterator[Recipe]:
    pairs = {
        "large": ((5, _BEYOND_BLOCKS), (_BEYOND_BLOCKS,)),
        "rank9": ((2, 1, 2, 1, 3, 1, 2, 1, 3), (2, 1, 2, 1, 2, 1, 2, 1)),
    }
    for name, (left, right) in pairs.items():
        yield _in_float32(name, values.whole(left, -9, 9), values.whole(right, 1, 9))


@generator("Transpose")
def large_transposes(op: Op) -> Iterator[Recipe]:
    layouts: dict[str, tuple[Shape, list[int]]] = {
        "large_matrix": ((67, 131), [1, 0]),
        "to_channels_last": ((2, 35, 9, 17), [0, 2, 3, 1]),
        "to_channels_first": ((2, 9, 17, 35), [0, 3, 1, 2]),
        "rank9": ((2, 3, 2, 2, 1, 2, 3, 2, 2), [8, 0, 6, 2, 4, 1, 7, 3, 5]),
    }
    for name, (shape, perm) in layouts.items():
        recipe = _in_float32(name, values.distinct(shape), perm=perm)
        yield replace(recipe, types={"T": ["float32", "uint8"]})  # a kernel for each width


@generator("Gather", "GatherElements")
def large_indices(op: Op) -> Iterator[Recipe]:
    """Indices that a detour through float16, or through 8 or 16 bits, would change."""
    indices = values.given([257, 2049, 32769, 65537, 0])
    yield _in_float32("large_axis", values.distinct((65539,)), indices)
