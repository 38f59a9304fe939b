"""Resizes a piece's other operands, so that one of its inputs can be a value of another shape.

It only guesses which lengths belong together. The reference refuses a wrong guess.
"""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from onnx_conformance.explore.pieces import Piece
from onnx_conformance.graphs.graph import Operand
from onnx_conformance.ir.types import BY_DTYPE
from onnx_conformance.ir.values import Array, Opt, Seq, Shape, Value

_MOST_ELEMENTS = 2000
_COUNTS = ("shape", "split", "sizes", "ends")


def fitted(
    piece: Piece, socket: Operand, given: Value, random: np.random.Generator
) -> dict[str, Value] | None:
    """The values of the piece's other operands, by name. None if one would be empty or large."""
    others = {it.name: it.value for it in piece.operands if it is not socket}
    # A subgraph declares the shapes that it is given, inside a sequence or an optional too.
    if piece.has_subgraphs and not _shapes_in(given) <= _shapes_in(socket.value):
        return None
    old, shape = getattr(socket.value, "shape", None), getattr(given, "shape", None)
    if shape is None or old is None or shape == old:
        return others
    lengths = _lengths(old, shape)
    for name, value in others.items():
        if not isinstance(value, np.ndarray):
            continue
        role = piece.steering.get(name)
        if role is None or value.ndim > 1:
            following = _following(value.shape, old, shape, lengths)
            if not 0 < math.prod(following) <= _MOST_ELEMENTS:
                return None
            value = _redrawn(value, following, random)
        others[name] = value if role is None else _renumbered(role, value, old, shape, random)
    return others


def _shapes_in(value: Value | None) -> set[Shape]:
    if isinstance(value, Seq):
        return {shape for item in value.items for shape in _shapes_in(item)}
    if isinstance(value, Opt):
        return _shapes_in(value.item)
    return {value.shape} if isinstance(value, np.ndarray) else set()


def _following(own: Shape, old: Shape, new: Shape, lengths: Mapping[int, int]) -> Shape:
    """Each length that was the same as the old value's becomes the new one's."""
    if own == old:
        return new
    following = list(own)
    for axis in range(-1, -len(own) - 1, -1):
        is_aligned = -axis <= min(len(old), len(new))
        if is_aligned and own[axis] == old[axis] and (own[axis] > 1 or len(own) == len(old)):
            following[axis] = new[axis]
        elif len(old) == len(new):
            following[axis] = lengths.get(own[axis], own[axis])
    if len(own) == len(old) != len(new):  # it had the same rank, and so must have it still
        return (*new[: -len(own)], *following[-len(new) :])[: len(new)]
    return tuple(following)


def _renumbered(
    role: str, numbers: Array, old: Shape, new: Shape, random: np.random.Generator
) -> Array:
    if role.lower() in ("indices", "target", "labels"):
        return np.asarray(numbers % min(new, default=1), numbers.dtype)
    if role not in _COUNTS or numbers.ndim != 1:
        return numbers
    counts, lengths = numbers.tolist(), _lengths(old, new)
    if role == "split":  # of an axis that is not known here
        totals = [now for was, now in zip(old, new, strict=False) if was == sum(counts)] or [0]
        counts[-1] += random.choice(totals) - sum(counts)
    elif role == "shape" and random.random() < 0.5:
        counts = list(_following(tuple(counts), old, new, lengths))
    else:
        counts = [lengths.get(it, it) for it in counts]
        if role == "shape" and -1 not in counts:
            counts[random.integers(len(counts))] = -1
    return np.array(counts, numbers.dtype)


def _lengths(old: Shape, new: Shape) -> dict[int, int]:
    """Later axes win, as those are what broadcasting and matrix products tie together."""
    return {was: now for was, now in zip(old, new, strict=False) if was > 1}


def _redrawn(tensor: Array, shape: Shape, random: np.random.Generator) -> Array:
    """Other values in the same range."""
    if shape == tensor.shape:
        return tensor
    element = BY_DTYPE[tensor.dtype]
    if element.family != "float" or element.bits < 16:
        return np.asarray(tensor.ravel()[random.integers(tensor.size, size=shape)], tensor.dtype)
    return np.asarray(random.uniform(float(tensor.min()), float(tensor.max()), shape)).astype(
        tensor.dtype
    )
