"""Shares the node's values with the rest of a graph, and sets a second node beside it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import AttributeProto

from onnx_conformance.graphs.edits import renamed
from onnx_conformance.ir.protos import make_attribute, read_attribute
from onnx_conformance.ir.values import type_of
from onnx_conformance.reference.bounds.numerics import is_float
from onnx_conformance.variations.draft import Draft, Inapplicable, require
from onnx_conformance.variations.filling import shifted
from onnx_conformance.variations.neighbours import ANY_NODE, add_reader, put_after, put_before


def among_nodes(draft: Draft) -> None:
    """The node's data and outputs become inner values, whose memory the backend plans."""
    count = len(draft.nodes)
    put_before(draft, ANY_NODE, draft.data)
    put_after(draft, ANY_NODE)
    require(len(draft.nodes) > count, "no node takes these types")


def _one_value_twice(draft: Draft) -> None:
    """Each operand that can be is replaced by an earlier one of its type and shape."""
    first: dict[Any, str] = {}
    same: dict[str, str] = {}
    for operand, tensor in draft.tensors():
        earlier = first.setdefault((type_of(tensor), tensor.shape), operand.name)
        if earlier != operand.name and earlier not in same.values():
            same[operand.name] = earlier
            del draft.operands[operand.name]
    require(same, "no two operands are alike")
    draft.nodes = renamed(draft.nodes, same)


def _input_read_again(draft: Draft) -> None:
    """A kernel that works in place must leave these alone."""
    data = {name: draft.operands[name].value for name in draft.data}
    among_nodes(draft)
    inner = {name: value for name, value in data.items() if name not in draft.operands}
    require(inner, "no node makes the data")
    draft.outputs |= {add_reader(draft, ANY_NODE, *it): None for it in inner.items()}


def _output_read_again(draft: Draft) -> None:
    outputs = dict(draft.outputs)
    put_after(draft, ANY_NODE)
    require(outputs.keys() != draft.outputs.keys(), "no node takes the outputs")
    draft.outputs = outputs | draft.outputs


def _only_output(position: int) -> Callable[[Draft], None]:
    def keep(draft: Draft) -> None:
        require(len(draft.outputs) > 1, "there is one output")
        name = list(draft.outputs)[position]
        draft.outputs = {name: draft.outputs[name]}

    return keep


def _dead_copy(draft: Draft) -> None:
    _add_copy(draft)


def _inputs_are_outputs(draft: Draft) -> None:
    tensors = [it.name for it, _ in draft.tensors() if not it.is_parameter]
    require(tensors, "no tensor is fed")
    draft.outputs |= dict.fromkeys(tensors)


def _constants_are_outputs(draft: Draft) -> None:
    constants = [it.name for it, _ in draft.tensors() if it.is_parameter]
    require(constants, "there is no constant")
    draft.outputs |= dict.fromkeys(constants)


def _chained(draft: Draft) -> None:
    """A second copy takes the first's output as its data, and shares its parameters."""
    require(draft.data, "there is no data")
    first = next(iter(draft.outputs))
    results = list(draft.outputs.values())
    draft.outputs = dict(zip(_add_copy(draft, {draft.data[0]: first}), results, strict=True))


def _constants_shared(draft: Draft) -> None:
    """A second copy has other data. A backend that rewrites a constant for one spoils the other."""
    require(draft.data and len(draft.operands) > len(draft.fed()), "there is nothing to share")
    name = draft.data[0]
    other = draft.add_operand(name, shifted(draft.tensor(name), 1), is_constant=False)
    results = list(draft.outputs.values())
    draft.outputs |= dict(zip(_add_copy(draft, {name: other}), results, strict=True))


def _add_copy(draft: Draft, inputs: dict[str, str] | None = None) -> list[str]:
    """Returns the names of the copy's outputs."""
    made = {name: draft.fresh(name) for node in draft.nodes for name in node.output if name}
    draft.nodes += renamed(draft.nodes, made | (inputs or {}))
    return [made.get(name, name) for name in draft.outputs]


WIRINGS: dict[str, Callable[[Draft], None]] = {
    "one_value_twice": _one_value_twice,
    "input_read_again": _input_read_again,
    "output_read_again": _output_read_again,
    "first_output_only": _only_output(0),
    "last_output_only": _only_output(-1),
    "unused_copy": _dead_copy,
    "inputs_are_outputs": _inputs_are_outputs,
    "constants_are_outputs": _constants_are_outputs,
    "chained": _chained,
    "constants_shared": _constants_shared,
}


def wiring(draft: Draft, *, wired: str) -> None:
    require(wired in WIRINGS, f"there is no wiring {wired}")
    WIRINGS[wired](draft)


def twice(draft: Draft, *, differing: str, copy_has: str) -> None:
    """Two nodes read the same inputs. An optimizer may merge them only if they mean the same."""
    results = list(draft.outputs.values())
    draft.outputs |= dict(zip(_add_copy(draft), results, strict=True))
    if differing != "none":
        node, kinds = draft.nodes[-1], draft.original.case.op.attributes
        require(differing in kinds, f"there is no attribute {differing}")
        first = next((it for it in node.attribute if it.name == differing), None)
        value = _other_value(kinds[differing], first and read_attribute(first), copy_has)
        if first is not None:
            node.attribute.remove(first)
        if value is not None:
            node.attribute.append(make_attribute(differing, kinds[differing], value))
    put_after(draft, ANY_NODE)


_READERS: dict[int, Callable[[str], Any]] = {
    AttributeProto.INT: int,
    AttributeProto.FLOAT: float,
    AttributeProto.STRING: str,
    AttributeProto.INTS: lambda text: [int(it) for it in text.split("x")],
    AttributeProto.FLOATS: lambda text: [float(it) for it in text.split("x")],
}


def _other_value(kind: int, first: Any, spelled: str) -> Any:
    """What an id cannot spell is `changed` from the first node's value."""
    if spelled == "omitted":
        return None
    if spelled != "changed":
        try:
            return _READERS[kind](spelled)
        except (KeyError, ValueError):
            raise Inapplicable(f"the attribute cannot be {spelled}") from None
    if kind == AttributeProto.TENSOR and first is not None and is_float(first):
        return np.asarray(first + 1, first.dtype)
    require(isinstance(first, list) and len(first) > 1, "the value cannot be changed")
    return first[::-1]
