"""Constants that broadcast the data wider, or that make a node look as if it did nothing."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from onnx_conformance.ir.values import Array, Shape
from onnx_conformance.variations.draft import Draft, require
from onnx_conformance.variations.neighbours import ANY_NODE, put_after

# Too near for a careless comparison, and far enough to show in float32.
_A_LITTLE = 2.0**-17


def _but_for_the_last(usual: int) -> Callable[[Array], Array]:
    def fill(tensor: Array) -> Array:
        require(tensor.size > 1, "there is one element")
        filled = np.full(tensor.shape, usual)
        filled.flat[-1] = usual + 2
        return filled

    return fill


CONTENTS: dict[str, Callable[[Array], Array]] = {
    "same": lambda tensor: tensor,
    "zeros": lambda tensor: np.zeros(tensor.shape),
    "ones": lambda tensor: np.ones(tensor.shape),
    "near_zero": lambda tensor: np.full(tensor.shape, _A_LITTLE),
    "near_one": lambda tensor: np.full(tensor.shape, 1 + _A_LITTLE),
    "zeros_but_last": _but_for_the_last(0),
    "ones_but_last": _but_for_the_last(1),
    "negated": lambda tensor: -tensor.astype(np.float64),
}
# From the constant's shape, padded with ones to the rank of the widest tensor in the graph.
SHAPES: dict[str, Callable[[Shape], Shape]] = {
    "full_rank": lambda shape: shape,
    "higher_rank": lambda shape: (1, *shape),
    "wider": lambda shape: (2, *shape),
}


def constants(draft: Draft, *, operand: str, contents: str, shaped: str) -> None:
    tensor = draft.tensor(operand)
    require(draft.operands[operand].is_parameter and tensor.size, f"{operand} is no constant")
    require(contents in CONTENTS and shaped in (*SHAPES, "same"), "there is no such constant")
    if shaped != "same":
        results = [it for it in draft.outputs.values() if isinstance(it, np.ndarray)]
        rank = max(it.ndim for it in (*results, *(it for _, it in draft.tensors())))
        padded = (1,) * (rank - tensor.ndim) + tensor.shape
        tensor = np.broadcast_to(tensor, SHAPES[shaped](padded))
    require(tensor.dtype != object, "strings are not broadcast")
    draft.set_value(operand, np.array(CONTENTS[contents](tensor)).astype(tensor.dtype))
    # An optimizer keeps a node that makes a graph's output.
    put_after(draft, ANY_NODE)
