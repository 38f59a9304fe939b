"""The types and forms that a template can take."""

from __future__ import annotations

from collections.abc import Iterator

from onnx_conformance.generators.planning.template import Slot, Template
from onnx_conformance.generators.recipes.covering import Choice, Space
from onnx_conformance.graphs.forms import (
    COMPANION_OPSET,
    FORM_AXES,
    OLDEST_COMMON_OPSET,
    constant_node_types,
)
from onnx_conformance.ir.schemas import LEGACY_ATTRIBUTE, PATTERN_DOMAIN, OpVersion
from onnx_conformance.ir.types import is_tensor

# Pairs are taken over two classes of opset. The planner then cycles through the other opsets.
PLAIN_OPSET, OTHER_OPSET = "plain", "other"


def plain_opset(op: OpVersion) -> int:
    too_old = not op.domain and op.version < OLDEST_COMMON_OPSET
    return OLDEST_COMMON_OPSET if too_old and OLDEST_COMMON_OPSET in op.opsets else op.version


def space_of(template: Template, params: dict[str, str]) -> Space:
    axes: dict[str, tuple[str, ...]] = {name: (value,) for name, value in params.items()}
    axes |= template.types
    for axis, values in _forms(template).items():
        kept = template.recipe.forms.get(axis)
        axes[axis] = values if kept is None else tuple(it for it in values if it in kept)
        if not axes[axis]:
            raise ValueError(f"{template.op}: the recipe leaves no value for the form {axis}")
    axes["opset"] = (PLAIN_OPSET, OTHER_OPSET)[: len(template.op.opsets)]
    return Space(axes, list(_conflicts(template)))


def allowed_opsets(template: Template, row: dict[str, str]) -> list[int]:
    """The opsets in which a row can be written: old Constant nodes hold few types."""
    op = template.op
    if row["operands"] != "nodes":
        return list(op.opsets)
    held = {row.get(slot.type, slot.type) for slot in template.slots if slot.is_parameter}
    tensors = set(filter(is_tensor, held))
    return [opset for opset in op.opsets if tensors <= _constant_types(op, opset)]


def _constant_types(op: OpVersion, opset: int) -> frozenset[str]:
    return constant_node_types(opset if op.domain in ("", PATTERN_DOMAIN) else COMPANION_OPSET)


def _types_of(template: Template, slot: Slot) -> tuple[str, ...]:
    return template.types.get(slot.type, (slot.type,))


def _forms(template: Template) -> dict[str, tuple[str, ...]]:
    """The form axes that the operator has, each with the values that make a difference here."""
    op = template.op
    tensors = [slot for slot in template.slots if any(map(is_tensor, _types_of(template, slot)))]
    operands = {"inputs"}
    if any(slot.is_parameter for slot in tensors):
        operands |= {"initializers", "nodes"}
    if any(not slot.is_parameter for slot in tensors):
        operands.add("constant")

    varies = {
        "dims": any(slot.can_be_dynamic for slot in tensors),
        "encoding": bool(tensors) or template.has_tensor_attribute,
    }
    if op.defaults or LEGACY_ATTRIBUTE in op.attributes:
        varies["defaults"] = bool(template.defaults.keys() - op.required_attributes)
    if any(formal.optional for formal in (*op.inputs, *op.outputs)):
        varies["absent"] = template.omits_trailing_optionals
    forms = {axis: FORM_AXES[axis][: None if wide else 1] for axis, wide in varies.items()}
    return {"operands": tuple(it for it in FORM_AXES["operands"] if it in operands), **forms}


def _conflicts(template: Template) -> Iterator[tuple[Choice, Choice]]:
    op = template.op
    nodes, constant = ("operands", "nodes"), ("operands", "constant")
    yield constant, ("dims", "symbolic")
    yield constant, ("dims", "unknown")
    if not template.has_tensor_attribute:
        yield ("operands", "inputs"), ("encoding", "typed")

    in_plain, in_newest = _constant_types(op, plain_opset(op)), _constant_types(op, op.opsets[-1])
    for slot in template.slots:
        for name in _types_of(template, slot):
            choice = (slot.type, name)
            if not is_tensor(name):
                if not slot.is_parameter:
                    yield constant, choice
            elif slot.is_parameter and name not in in_newest:
                if slot.type in template.types:
                    yield nodes, choice
                else:
                    yield nodes, ("opset", PLAIN_OPSET)
                    yield nodes, ("opset", OTHER_OPSET)
            elif slot.is_parameter and name not in in_plain:
                yield nodes, ("opset", PLAIN_OPSET)
