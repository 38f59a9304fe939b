"""Raises a count that an attribute or a parameter gives, or the number of axes."""

from __future__ import annotations

import numpy as np
from onnx import AttributeProto

from onnx_conformance.variations.draft import Draft, require
from onnx_conformance.variations.filling import refilled
from onnx_conformance.variations.sizes import axes_in, whole_number

_MOST_AXES = 12


def counts(draft: Draft, *, counted: str, amount: str) -> None:
    """`counted` is one element of an operand or of an attribute, such as `repeats.1`."""
    name, position = axes_in(counted)[0]
    if name in draft.operands:
        tensor = draft.tensor(name).copy()
        require(position < tensor.size and tensor.dtype.kind in "if", "there is no such number")
        tensor.flat[position] = whole_number(amount)
        draft.set_value(name, tensor)
        return
    attribute = {it.name: it for it in draft.nodes[-1].attribute}.get(name, AttributeProto())
    if attribute.type == AttributeProto.INT and not position:
        attribute.i = whole_number(amount)
    else:
        require(position < len(attribute.ints), "there is no such number")
        attribute.ints[position] = whole_number(amount)


def ranks(draft: Draft, *, data_rank: str) -> None:
    """The data operands of the highest rank get the same further axes in front."""
    data = {it.name: tensor for it, tensor in draft.tensors() if it.name in draft.data}
    require(data, "no data is a tensor")
    usual = max(tensor.ndim for tensor in data.values())
    require(usual < whole_number(data_rank) <= _MOST_AXES, "the rank is not higher")
    front = np.resize([2, 1, 2], int(data_rank) - usual).tolist()
    for name, tensor in data.items():
        if tensor.ndim == usual:
            draft.set_value(name, refilled(tensor, (*front, *tensor.shape), "alike", draft.random))
