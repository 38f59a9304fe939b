"""Puts another operator before the node and after it, where an optimizer may merge the two."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from onnx_conformance.ir import schemas
from onnx_conformance.ir.types import BY_DTYPE
from onnx_conformance.ir.values import Array, Value, type_of
from onnx_conformance.reference.bounds.numerics import is_float
from onnx_conformance.variations.draft import Draft, require
from onnx_conformance.variations.filling import shifted


@dataclass
class Step:
    """One node. `source` is its first input, and `others` follow that."""

    source: Array
    others: Sequence[Array] = ()
    named: dict[str, Any] = field(default_factory=dict)


# Given a tensor, `before` makes that very tensor where it can, and `after` changes it.
Neighbour = Callable[[Array, bool], Step | None]


def _plain(tensor: Array, is_before: bool) -> Step:
    return Step(tensor)


def _neg(tensor: Array, is_before: bool) -> Step:
    return Step(np.asarray(-tensor))


def _not(tensor: Array, is_before: bool) -> Step:
    return Step(np.asarray(~tensor))


def _transpose(tensor: Array, is_before: bool) -> Step | None:
    """From channels last, and back to it."""
    if tensor.ndim < 2:
        return None
    to_last = [1, 0] if tensor.ndim == 2 else [0, *range(2, tensor.ndim), 1]
    perm = np.argsort(to_last).tolist() if is_before else to_last
    return Step(tensor.transpose(to_last).copy(), named={"perm": perm})


def _reshape(tensor: Array, is_before: bool) -> Step | None:
    shape = np.array(tensor.shape if is_before else [1, -1], np.int64)
    return Step(tensor.reshape(1, -1), named={"shape": shape}) if tensor.size else None


def _squeeze(tensor: Array, is_before: bool) -> Step | None:
    if not (is_before or 1 in tensor.shape):
        return None
    return Step(tensor[None], named={"axes": [0 if is_before else tensor.shape.index(1)]})


def _unsqueeze(tensor: Array, is_before: bool) -> Step | None:
    if not is_before:
        return Step(tensor, named={"axes": [min(1, tensor.ndim)]})
    if 1 not in tensor.shape:
        return None
    axis = tensor.shape.index(1)
    return Step(tensor.squeeze(axis), named={"axes": [axis]})


def _slice(tensor: Array, is_before: bool) -> Step | None:
    """A backend that slices without copying hands on a tensor with gaps in it."""
    if not tensor.ndim or tensor.shape[-1] < (1 if is_before else 2):
        return None
    wider = np.concatenate([shifted(tensor, 1)[..., :1], tensor], -1)
    return Step(wider, named={"starts": [1], "ends": [2**31 - 1], "axes": [tensor.ndim - 1]})


def _concat(tensor: Array, is_before: bool) -> Step | None:
    axis = min(1, tensor.ndim - 1)
    if not tensor.ndim or tensor.shape[axis] < (2 if is_before else 1):
        return None
    first, rest = np.split(tensor, [tensor.shape[axis] - 1], axis)
    return Step(first.copy(), [rest.copy()], {"axis": axis})


def _gather(tensor: Array, is_before: bool) -> Step | None:
    if not tensor.ndim or not tensor.size:
        return None
    return Step(tensor[::-1].copy(), [np.arange(len(tensor))[::-1].copy()])


def _expand(tensor: Array, is_before: bool) -> Step | None:
    if not is_before:
        return Step(tensor, [np.array([2] + [1] * tensor.ndim)])
    return Step(tensor[..., :1].copy(), [np.array(tensor.shape)]) if tensor.ndim else None


def _pad(tensor: Array, is_before: bool) -> Step | None:
    if not tensor.ndim or tensor.shape[-1] < 2:
        return None
    return Step(tensor[..., :-1].copy(), named={"pads": [0] * (2 * tensor.ndim - 1) + [1]})


_CAST_PARTNERS = {
    "float32": "float16",
    "float16": "float32",
    "int64": "int32",
    "int32": "int64",
    "bool": "int32",
}


def _cast(tensor: Array, is_before: bool) -> Step | None:
    if type_of(tensor) not in _CAST_PARTNERS:
        return None
    other = tensor.astype(_CAST_PARTNERS[type_of(tensor)])
    return Step(other, named={"to": BY_DTYPE[(tensor if is_before else other).dtype].code})


def _clip(tensor: Array, is_before: bool) -> Step | None:
    if not is_float(tensor) or not tensor.size:
        return None
    ordered = np.sort(tensor, None)
    is_zero = ordered == 0
    if not np.signbit(ordered[is_zero]).all():  # the order of 0 and -0 depends on the processor
        ordered[is_zero] = 0
    return Step(
        tensor, named={"min": ordered[tensor.size // 4], "max": ordered[-1 - tensor.size // 4]}
    )


def _for_each_channel(tensor: Array) -> Array:
    """2, 4, 2, ... along axis 1, shaped so that it broadcasts."""
    if tensor.ndim < 2:
        return np.array(2, tensor.dtype)
    return np.resize([2, 4], (tensor.shape[1], *[1] * (tensor.ndim - 2))).astype(tensor.dtype)


def _add(tensor: Array, is_before: bool) -> Step:
    term = _for_each_channel(tensor)
    return Step(np.asarray(tensor - term), [term])


def _mul(tensor: Array, is_before: bool) -> Step | None:
    factor = _for_each_channel(tensor)
    return Step(np.asarray(tensor / factor), [factor]) if is_float(tensor) else None


def _div(tensor: Array, is_before: bool) -> Step | None:
    return Step(np.asarray(tensor * 4), [np.array(4, tensor.dtype)]) if is_float(tensor) else None


NEIGHBOURS: dict[str, Neighbour] = {
    "Identity": _plain,
    "Neg": _neg,
    "Not": _not,
    "Transpose": _transpose,
    "Reshape": _reshape,
    "Squeeze": _squeeze,
    "Unsqueeze": _unsqueeze,
    "Slice": _slice,
    "Concat": _concat,
    "Gather": _gather,
    "Cast": _cast,
    "Add": _add,
    "Mul": _mul,
    "Div": _div,
    "Expand": _expand,
    "Pad": _pad,
    "Relu": _plain,
    "Clip": _clip,
}
# The first of these that takes a value's type stands for any node. Identity is last, as it is the
# first that an optimizer removes.
ANY_NODE = ("Neg", "Not", "Reshape", "Identity")


def _step(
    draft: Draft, op_types: Sequence[str], value: Value | None, is_before: bool
) -> tuple[str, Step] | None:
    """For the first of these operators that takes the value."""
    if not isinstance(value, np.ndarray):
        return None
    for op_type in op_types:
        if schemas.operators()[op_type][0].version > draft.opsets[""]:
            continue
        op = schemas.at_opset(op_type, draft.opsets[""])
        if type_of(value) in op.type_params[op.inputs[0].type]:
            with np.errstate(all="ignore"):
                if step := NEIGHBOURS[op_type](value, is_before):
                    return op_type, step
    return None


def put_before(draft: Draft, op_types: Sequence[str], operands: Collection[str]) -> None:
    """Each of these operands comes from a node, where one can make it."""
    for name in reversed(list(operands)):
        if found := _step(draft, op_types, draft.operands[name].value, is_before=True):
            op_type, step = found
            inputs = [draft.replace_operand(name, step.source), *step.others]
            draft.nodes.insert(0, draft.node(op_type, inputs, [name], **step.named))


def add_reader(draft: Draft, op_types: Sequence[str], name: str, value: Value | None) -> str:
    """The output of a new last node that reads this value, or else the value's own name."""
    found = _step(draft, op_types, value, is_before=False)
    if found is None:
        return name
    op_type, step = found
    output = draft.fresh(f"{name}_{op_type.lower()}")
    draft.nodes.append(draft.node(op_type, [name, *step.others], [output], **step.named))
    return output


def put_after(draft: Draft, op_types: Sequence[str]) -> None:
    """Each output goes through a node, where one takes it."""
    if not draft.original.is_ruled:
        draft.outputs = {add_reader(draft, op_types, *it): None for it in draft.outputs.items()}


def neighbours(draft: Draft, *, beside: str, computed: str) -> None:
    """`computed` names the operands that come from a neighbour."""
    require(beside in NEIGHBOURS, f"{beside} is no neighbour")
    parameters = [name for name in draft.operands if name not in draft.data]
    operands = {
        "data": draft.data,
        "parameters": parameters,
        "all": list(draft.operands),
        "none": [],
    }
    require(computed in operands, f"there are no operands {computed}")
    count = len(draft.nodes)
    put_before(draft, [beside], operands[computed])
    require(computed == "none" or len(draft.nodes) > count, f"{beside} can make none of them")
    if computed != "parameters":
        put_after(draft, [beside])
    require(len(draft.nodes) > count, f"{beside} takes none of the outputs")
