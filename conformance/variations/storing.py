"""Ways to store the same graph: its names, its initializers, and what its nodes leave unsaid."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from onnx_conformance.graphs.edits import names_in, renamed
from onnx_conformance.graphs.graph import all_nodes
from onnx_conformance.ir import schemas
from onnx_conformance.ir.protos import make_attribute
from onnx_conformance.variations.draft import Draft, Inapplicable, require
from onnx_conformance.variations.filling import shifted
from onnx_conformance.variations.wiring import among_nodes

_PUNCTUATION = "._/:- "


def _colliding(number: int) -> str:
    """All are `a_b_c` once punctuation is cleaned, or letter case folded."""
    rest, first = divmod(number, len(_PUNCTUATION))
    rest, second = divmod(rest, len(_PUNCTUATION))
    name = f"a{_PUNCTUATION[first]}b{_PUNCTUATION[second]}c" + "_" * rest
    return name.upper() if number % 4 == 3 else name


# Each gives a name for each number.
NAMES: dict[str, Callable[[int], str]] = {
    "path_names": lambda number: f"/model/layers.{number}/onnx::Node_output:0",
    "spaced_names": lambda number: f"the value ({number}), 'as' \"given\"",
    "non_ascii_names": lambda number: f"größe_值{chr(0x3B1 + number)}",
    "long_names": lambda number: f"{'long_' * 250}{number}",
    "numeric_names": str,
    "colliding_names": _colliding,
}


def _named(name_for: Callable[[int], str], draft: Draft) -> None:
    """Nodes and values have name spaces of their own, so a node takes a value's name."""
    with suppress(Inapplicable):
        among_nodes(draft)
    old_names = dict.fromkeys([*draft.operands, *names_in(draft.nodes)])
    # Against their order, which sorting by name would restore.
    new = {old: name_for(number) for number, old in enumerate(reversed(old_names))}
    draft.nodes = renamed(draft.nodes, new)
    for number, node in enumerate(all_nodes(draft.nodes)):
        node.name = name_for(number)
    draft.operands = {new[old]: replace(it, name=new[old]) for old, it in draft.operands.items()}
    draft.outputs = {new[old]: it for old, it in draft.outputs.items()}


def _overridable(draft: Draft) -> None:
    """Each initializer is also an input. Those come last, for a backend that feeds by position."""
    constants = [(it, tensor) for it, tensor in draft.tensors() if it.is_parameter]
    require(constants, "there is no constant")
    for operand, tensor in constants:
        del draft.operands[operand.name]
        draft.operands[operand.name] = replace(operand, default=tensor)


def _overridden(draft: Draft) -> None:
    """The first run and the last feed each of them. The second leaves them to the initializers."""
    _overridable(draft)
    constants = [(it, tensor) for it, tensor in draft.tensors() if it.default is not None]
    for operand, tensor in constants:
        # Zeros and ones are what an optimizer removes a node for.
        other = shifted(tensor, 1) if tensor.dtype.kind != "f" else np.ones_like(tensor)
        draft.operands[operand.name] = replace(operand, default=other.copy())
    draft.further_runs = [{it.name: None for it, _ in constants}, {}]


def _external(draft: Draft) -> None:
    stored = [
        it
        for it, tensor in draft.tensors()
        if it.is_parameter and tensor.size and tensor.dtype != object
    ]
    require(stored, "there is no initializer to store")
    draft.form = replace(draft.form, operands="initializers", encoding="raw")
    draft.has_external_data = True


def _empty_names(draft: Draft) -> None:
    """Each optional input that a node leaves off is given an empty name."""
    count = sum(len(node.input) for node in draft.nodes)
    for node in draft.nodes:
        op = schemas.at_opset(node.op_type, draft.opsets[node.domain])
        node.input.extend("" for formal in op.inputs[len(node.input) :] if formal.optional)
    require(sum(len(node.input) for node in draft.nodes) > count, "no input is left off")


def _defaults_written(draft: Draft) -> None:
    count = sum(len(node.attribute) for node in draft.nodes)
    for node in draft.nodes:
        op = schemas.at_opset(node.op_type, draft.opsets[node.domain])
        for name in sorted(op.defaults.keys() - {it.name for it in node.attribute}):
            node.attribute.append(make_attribute(name, op.attributes[name], op.defaults[name]))
    require(sum(len(node.attribute) for node in draft.nodes) > count, "no default is left out")


STORAGES: dict[str, Callable[[Draft], None]] = {
    **{name: partial(_named, name_for) for name, name_for in NAMES.items()},
    "overridable": _overridable,
    "overridden": _overridden,
    "external_data": _external,
    "empty_names": _empty_names,
    "defaults_written": _defaults_written,
}


def storage(draft: Draft, *, stored: str) -> None:
    require(stored in STORAGES, f"there is no storage {stored}")
    STORAGES[stored](draft)
