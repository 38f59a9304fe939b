"""Operators on sequences and optionals."""

from __future__ import annotations

import numpy as np
from onnx import TensorProto, TypeProto

from onnx_conformance.ir.protos import read_type
from onnx_conformance.ir.values import Array, Opt, Seq, Value, type_of
from onnx_conformance.reference import Invalid, implements, require, unanswerable_if, unspecified_if
from onnx_conformance.reference.ops.slicing import concat, cut
from onnx_conformance.reference.parts.axes import normal_axis
from onnx_conformance.reference.parts.operands import element_coded, scalar, vector


def _index(position: Array, length: int, *, last: int) -> int:
    """A position in [-length, last], counted from the front."""
    index = scalar(position, "position")
    require(-length <= index <= last, f"position {index} is outside [{-length}, {last}]")
    return index + length if index < 0 else index


@implements("SequenceEmpty", versions=[11])
def sequence_empty(*, dtype: int = TensorProto.FLOAT) -> Seq:
    return Seq(element_coded(dtype).name, ())


@implements("SequenceConstruct", versions=[11])
def sequence_construct(*inputs: Array) -> Seq:
    require(len({it.dtype for it in inputs}) == 1, "the tensors must have one type")
    return Seq(type_of(inputs[0]), inputs)


@implements("SequenceLength", versions=[11])
def sequence_length(sequence: Seq) -> Array:
    return np.array(len(sequence.items), np.int64)


@implements("SequenceAt", versions=[11])
def sequence_at(sequence: Seq, position: Array) -> Array:
    length = len(sequence.items)
    return np.asarray(sequence.items[_index(position, length, last=length - 1)])


@implements("SequenceInsert", versions=[11])
def sequence_insert(sequence: Seq, tensor: Array, position: Array | None = None) -> Seq:
    require(type_of(tensor) == sequence.item_type, "the tensor must have the sequence's type")
    items = sequence.items
    index = len(items) if position is None else _index(position, len(items), last=len(items))
    return Seq(sequence.item_type, (*items[:index], tensor, *items[index:]))


@implements("SequenceErase", versions=[11])
def sequence_erase(sequence: Seq, position: Array | None = None) -> Seq:
    items = sequence.items
    index = _index(np.array(-1) if position is None else position, len(items), last=len(items) - 1)
    return Seq(sequence.item_type, items[:index] + items[index + 1 :])


@implements("ConcatFromSequence", versions=[11])
def concat_from_sequence(sequence: Seq, *, axis: int, new_axis: int) -> Array:
    unanswerable_if(not sequence.items, "An empty sequence gives the result no shape.")
    parts = list(sequence.items)
    if new_axis:
        parts = [np.expand_dims(part, normal_axis(axis, part.ndim + 1)) for part in parts]
    return concat(*parts, axis=axis)


@implements("SplitToSequence", versions=[11, 24])
def split_to_sequence(data: Array, split: Array | None = None, *, axis: int, keepdims: int) -> Seq:
    axis = normal_axis(axis, data.ndim)
    size = data.shape[axis]
    if split is not None and split.ndim:
        lengths = vector(split, "split")
        unspecified_if(
            0 in lengths,
            "The text asks for positive lengths in one place, and allows 0 in another.",
        )
    else:
        chunk = 1 if split is None else int(split)
        require(chunk > 0, "a scalar split must be positive")
        lengths = [min(chunk, size - start) for start in range(0, size, chunk)]
    unspecified_if(
        not (lengths or size), "The output has one or more tensors, but the axis has none to give."
    )
    parts = cut(data, axis, lengths) if lengths or size else []
    if split is None and not keepdims:
        parts = [part.squeeze(axis) for part in parts]
    return Seq(type_of(data), tuple(parts))


@implements("Optional", versions=[15, 28])
def optional(item: Value | None = None, *, type: TypeProto | None = None) -> Opt:
    if item is not None:
        return Opt(type_of(item), item)
    if type is None:
        raise Invalid("an empty optional needs the attribute type")
    try:
        return Opt(read_type(type), None)
    except (ValueError, KeyError):
        raise Invalid("the attribute type names no type") from None


@implements("OptionalHasElement", versions=[15, 18, 28])
def optional_has_element(value: Value | None = None) -> Array:
    item = value.item if isinstance(value, Opt) else value
    return np.array(item is not None)


@implements("OptionalGetElement", versions=[15, 18, 28])
def optional_get_element(value: Value) -> Value:
    item = value.item if isinstance(value, Opt) else value
    if item is None:
        raise Invalid("the optional has no element")
    return item
