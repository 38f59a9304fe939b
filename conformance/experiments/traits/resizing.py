"""Gives operands other lengths and ranks.

Nothing here knows which axes or numbers belong together. It offers each likely grouping, and the
reference says which one is valid.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from onnx import AttributeProto, NodeProto

from onnx_conformance.experiments.specimen import Specimen
from onnx_conformance.experiments.traits.plain_data import plain_data
from onnx_conformance.experiments.traits.trait import TYPE_ATTRIBUTES, all_inputs, first_valid
from onnx_conformance.graphs.graph import subgraphs_of
from onnx_conformance.ir.values import Array
from onnx_conformance.reference.bounds.answers import value_of

# Given an attribute's or input's name and its numbers, the numbers that it is to have.
_Renumbering = Callable[[str, list[int]], list[int]]
_AXES = ("axis", "axes", "perm")
_LONGEST_LIST = 32


def resized(
    specimen: Specimen, name: str, axis: int, new: int, *, from_end: bool = False
) -> list[Specimen]:
    """With one axis, and whatever must follow it, at a new length. Empty if that cannot be."""
    tensors = _data(specimen)
    if name not in tensors:
        return []
    old, behind = tensors[name].shape[axis], tensors[name].ndim - axis
    equal = [
        (n, at) for n, it in tensors.items() for at, length in enumerate(it.shape) if length == old
    ]
    groupings = [
        [(n, at) for n, at in equal if tensors[n].ndim - at == behind],
        [(name, axis)],
        [(n, at) for n, at in equal if at == axis],
        *([(name, axis), it] for it in equal[:8] if it[0] != name),
        equal,
    ]
    renumberings = [None, partial(_with_length, old, new), partial(_within, new)]

    def changes() -> Iterator[Specimen]:
        for renumber in renumberings:
            for grouping in dict.fromkeys(map(tuple, groupings)):
                changed = specimen
                for member, at in grouping:
                    changed = changed.with_tensors(
                        [member], partial(_cut, member, at, old, new, from_end)
                    )
                yield _renumbered(changed, specimen, renumber) if renumber else changed

    return first_valid(changes())


def _data(specimen: Specimen) -> dict[str, Array]:
    """The operands but for short lists of numbers, whose length is a rank or a count."""
    lists = _lists(specimen)
    tensors = {name: specimen.tensor(name) for name in specimen.operands if name not in lists}
    return {name: it for name, it in tensors.items() if it is not None}


def _lists(specimen: Specimen) -> dict[str, str]:
    """Each operand that is such a list, with the name of the input that it is."""
    return {
        it.name: it.formal.name
        for it in all_inputs(specimen)
        if (it.steers or it.formal.name in ("scales", "roi"))
        if (tensor := specimen.tensor(it.name)) is not None
        if tensor.ndim <= 1 and tensor.size <= _LONGEST_LIST
        if it.formal.name.lower() not in ("indices", "target", "sequence_lens", "labels")
    }


def _cut(name: str, axis: int, old: int, new: int, from_end: bool, tensor: Array) -> Array:
    if axis >= tensor.ndim or tensor.shape[axis] != old:  # in another run
        return tensor
    shape = (*tensor.shape[:axis], new, *tensor.shape[axis + 1 :])
    if not old:
        is_index = tensor.dtype in (np.int64, np.int32)
        return np.zeros(shape, tensor.dtype) if is_index else plain_data(name, shape, tensor.dtype)
    return tensor.take((np.arange(new) + (old - new) * from_end) % old, axis)


def _with_length(old: int, new: int, name: str, numbers: list[int]) -> list[int]:
    return numbers if name in _AXES else [new if it == old else it for it in numbers]


def _within(length: int, name: str, numbers: list[int]) -> list[int]:
    if name.lower() not in ("indices", "k", "target", "labels", "sequence_lens"):
        return numbers
    greatest = length if name.lower() in ("k", "sequence_lens") else length - 1
    return [max(min(it, greatest), -length) for it in numbers]


def _renumbered(changed: Specimen, original: Specimen, renumber: _Renumbering) -> Specimen:
    def in_node(node: NodeProto) -> None:
        for attribute in node.attribute:
            if attribute.type == AttributeProto.INTS:
                attribute.ints[:] = renumber(attribute.name, attribute.ints[:])
            elif attribute.type == AttributeProto.INT and attribute.name not in TYPE_ATTRIBUTES:
                is_size = attribute.name == "axis" or attribute.i > 1
                numbers = renumber(attribute.name, [attribute.i]) if is_size else []
                attribute.i = numbers[0] if len(numbers) == 1 else attribute.i
        for graph in subgraphs_of(node):
            for declared in (*graph.input, *graph.output):
                for dim in declared.type.tensor_type.shape.dim:
                    dim.Clear()

    def in_tensor(role: str, tensor: Array) -> Array:
        numbers = np.array(renumber(role, tensor.ravel().tolist())).astype(tensor.dtype)
        if numbers.size == tensor.size:
            return numbers.reshape(tensor.shape)
        return numbers if tensor.ndim == 1 else tensor

    steering = {it.name: it.formal.name for it in all_inputs(original) if it.steers}
    for name, role in (steering | _lists(original)).items():
        if name in changed.operands:
            changed = changed.with_tensors([name], partial(in_tensor, role))
    return changed.edited(in_node)


def with_an_axis_less(specimen: Specimen, rank: int) -> Iterator[Specimen]:
    """The operands of this rank each lose the same axis, as do those that broadcast to them."""
    tensors = _data(specimen)
    widest = [name for name, it in tensors.items() if it.ndim == rank]
    for axis in range(rank) if widest else ():
        aligned = [name for name, it in tensors.items() if it.ndim >= rank - axis]
        if any(not tensors[name].shape[axis - rank] for name in aligned):
            continue
        take = partial(_first_slice, axis - rank)
        groupings = dict.fromkeys(map(tuple, (aligned, widest, widest[:1])))
        lowered = (specimen.with_tensors(it, take) for it in groupings)
        renumber = partial(_without_axis, axis, rank)
        yield from first_valid(_renumbered(it, specimen, renumber) for it in lowered)


def _first_slice(axis: int, tensor: Array) -> Array:
    has_one = tensor.ndim >= -axis and tensor.shape[axis]
    return tensor.take([0], axis).squeeze(axis) if has_one else tensor


def _without_axis(axis: int, rank: int, name: str, numbers: list[int]) -> list[int]:
    if name in _AXES:
        others = [it for it in numbers if it % rank != axis] or numbers
        return [it - (it > axis) if it >= 0 else it + (it + rank < axis) for it in others]
    # A list has an entry, or two, for each axis or for each spatial axis.
    spatial = name in ("kernel_shape", "strides", "dilations", "output_padding", "output_shape")
    is_spatial = spatial or (name == "pads" and len(numbers) != 2 * rank)
    count, place = (rank - 2, axis - 2) if is_spatial else (rank, axis)
    if place < 0 or count < 1 or len(numbers) not in (count, 2 * count):
        return numbers
    return [it for at, it in enumerate(numbers) if at % count != place]


def with_an_axis_more(specimen: Specimen, rank: int) -> Sequence[Specimen]:
    """A first axis of length 1."""

    def shifted(name: str, numbers: list[int]) -> list[int]:
        moved = [it + (it >= 0) for it in numbers] if name in _AXES else numbers
        return [0, *moved] if name == "perm" else moved

    widest = [name for name, it in _data(specimen).items() if it.ndim == rank]
    groupings = dict.fromkeys(map(tuple, (widest, widest[:1])) if widest else ())
    raised = (specimen.with_tensors(it, lambda tensor: tensor[np.newaxis]) for it in groupings)
    valid = first_valid(_renumbered(it, specimen, shifted) for it in raised)
    return [it for it in valid if not rank or _sizes(it) == _sizes(specimen)]


def _sizes(specimen: Specimen) -> list[int]:
    """Of the outputs. Others would show that an axis has come to mean something else."""
    expected = (specimen.trial and specimen.trial.expected) or ()
    return [getattr(value_of(it), "size", 0) for it in expected]
