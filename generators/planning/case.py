"""A case: a template with its types and its form chosen."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from onnx import NodeProto

from onnx_conformance.generators.planning.template import FINISHED, Slot, Template
from onnx_conformance.generators.recipes.recipe import Draw, Fill
from onnx_conformance.generators.recipes.stream import Stream
from onnx_conformance.graphs.forms import COMPANION_OPSET, FORM_AXES, Form
from onnx_conformance.graphs.graph import Graph, Operand
from onnx_conformance.ids import format_id
from onnx_conformance.ir.protos import make_attribute
from onnx_conformance.ir.schemas import Formal
from onnx_conformance.ir.types import element_of
from onnx_conformance.ir.values import Value, type_of

_FORM_PARAMS = ("opset", *FORM_AXES)


@dataclass(slots=True)
class Data:
    """A case's values, which are the same in every form."""

    operands: Sequence[Operand]
    attributes: dict[str, Any]  # those that the recipe leaves lazy
    wired: Sequence[NodeProto]  # a pattern's nodes


class Case:
    """Runs make these by the hundred thousand, so all that a run reads is worked out at once."""

    def __init__(self, template: Template, generator: str, params: Mapping[str, str]) -> None:
        self.template = template
        self.generator = generator
        self.params = params  # everything after the colon of the id
        self.op = op = template.op
        self.kind = template.kind
        self.id = format_id(op.name, op.version, generator, params)
        self.types = {param: params[param] for param in template.types}
        self.form = _form(*map(params.get, _FORM_PARAMS))
        # The same for cases that differ only in their form.
        self.data_key: Hashable = (template, *self.types.values())

    def __repr__(self) -> str:
        return self.id

    def draw(self, salt: str = "") -> Data:
        """With a `salt`, other values of the same kind."""
        template, types, random = self.template, self.types, Stream(self._seed() + salt)
        operands = []
        earlier: list[Value | None] = [None] * len(template.inputs)
        for slot in template.slots:
            draw = Draw(types.get(slot.type, slot.type), types, random, earlier.copy())
            operands.append(_operand(slot, draw))
            if slot.position is not None:
                earlier[slot.position] = operands[-1].value
        attributes = {}
        for name in template.lazy_attributes:
            typed_by = self.op.outputs[0].type
            draw = Draw(types.get(typed_by, typed_by), types, random, earlier)
            attributes[name] = template.attributes[name](draw)
        wiring = template.recipe.wiring
        return Data(operands, attributes, wiring.nodes(types) if wiring else ())

    def graph(self, data: Data | None = None) -> Graph:
        """`data` spares drawing again what a case with the same `data_key` has drawn."""
        data = data or self.draw()
        if wiring := self.template.recipe.wiring:
            declared = wiring.output_types(self.types)
            return Graph(data.wired, data.operands, declared, {"": self.form.opset})

        template, form = self.template, self.form
        outputs = {
            name: typed_by and self.types.get(typed_by, typed_by)
            for name, typed_by in template.output_types.items()
        }
        raw = form.encoding == "raw" or not template.has_tensor_attribute
        node = _node(template, form.defaults, form.absent, raw, data.attributes)
        # Always with the default domain, which some importers read whether or not a node uses it.
        opsets = {"": COMPANION_OPSET, self.op.domain: form.opset}
        return Graph([*template.recipe.earlier_nodes, node], data.operands, outputs, opsets)

    def written_attributes(self) -> dict[str, Any]:
        return self.template.written_attributes(self.form.defaults)

    def _seed(self) -> str:
        """The id without its form, so that every form of a computation has the same data."""
        params = dict(self.params)
        for name in _FORM_PARAMS:
            params.pop(name, None)
        return format_id(self.op.name, self.op.version, self.generator, params)


def _node(
    template: Template, defaults: str, absent: str, raw: bool, drawn: dict[str, Any]
) -> NodeProto:
    op = template.op
    node = NodeProto(
        op_type=op.name,
        input=_listed(template.input_names, op.inputs, absent),
        output=_listed(template.output_names, op.outputs, absent),
    )
    if op.domain:
        node.domain = op.domain
    for name, value in sorted((template.written_attributes(defaults) | drawn).items()):
        node.attribute.append(make_attribute(name, op.attributes[name], value, raw=raw))
    return node


def _listed(names: list[str], formals: tuple[Formal, ...], absent: str) -> list[str]:
    if absent == "short":
        return names
    return names + ["" for formal in formals[len(names) :] if formal.optional]


@cache
def _form(opset: str, *choices: str | None) -> Form:
    chosen = {axis: it for axis, it in zip(FORM_AXES, choices, strict=True) if it is not None}
    return Form(int(opset), **chosen)


def _operand(slot: Slot, draw: Draw) -> Operand:
    source = slot.source
    if isinstance(source, Fill):
        value = source.make(draw)
        value = np.asarray(value) if isinstance(value, np.generic) else value
    elif isinstance(source, FINISHED):
        value = source
    else:
        value = np.array(source, element_of(draw.type).dtype)
    if type_of(value) != draw.type:
        raise TypeError(f"the operand {slot.name} is {type_of(value)}, not {draw.type}")

    symbols = source.symbols if isinstance(source, Fill) else None
    if symbols is None and isinstance(value, np.ndarray) and slot.can_be_dynamic:
        symbols = _symbols(slot.name, value.ndim)
    return Operand(slot.name, value, slot.is_parameter, symbols)


@cache
def _symbols(name: str, rank: int) -> tuple[str, ...]:
    return tuple(f"{name}_{axis}" for axis in range(rank))
