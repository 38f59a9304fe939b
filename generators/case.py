"""A case: a template with its types and its form chosen."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from onnx import NodeProto

from onnx_conformance.generators.computation import Computation, Operand
from onnx_conformance.generators.forms import COMPANION_OPSET, FORM_AXES, Form
from onnx_conformance.generators.recipe import Draw, Lazy
from onnx_conformance.generators.stream import Stream
from onnx_conformance.generators.template import FINISHED, Slot, Template
from onnx_conformance.ids import format_id
from onnx_conformance.ir.protos import make_attribute
from onnx_conformance.ir.schemas import Formal
from onnx_conformance.ir.types import element_of
from onnx_conformance.ir.values import Value, type_of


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
        self.reason = template.reason  # why the case is invalid or unspecified
        self.id = format_id(op.name, op.version, generator, params)
        self.types = {param: params[param] for param in template.types}
        self.form = _form(*map(params.get, ("opset", *FORM_AXES)))
        # The same for cases that differ only in their form.
        self.data_key: Hashable = (template, *self.types.values())

    def __repr__(self) -> str:
        return self.id

    def draw(self) -> Data:
        template, types, random = self.template, self.types, Stream(self._seed())
        operands: list[Operand] = []
        drawn: dict[str, Value] = {}

        def draw_for(type_or_param: str) -> Draw:
            earlier = [drawn.get(name) for name in template.input_names]
            return Draw(types.get(type_or_param, type_or_param), types, random, earlier)

        for slot in template.slots:
            operands.append(_operand(slot, draw_for(slot.type)))
            drawn[slot.name] = operands[-1].value
        attributes = {
            name: source(draw_for(self.op.outputs[0].type))
            for name, source in sorted(template.attributes.items())
            if isinstance(source, Lazy)
        }
        wiring = template.recipe.wiring
        return Data(operands, attributes, wiring.nodes(types) if wiring else ())

    def computation(self, data: Data | None = None) -> Computation:
        """`data` spares drawing again what a case with the same `data_key` has drawn."""
        data = data or self.draw()
        if wiring := self.template.recipe.wiring:
            declared = wiring.output_types(self.types)
            return Computation(data.wired, data.operands, declared, {"": self.form.opset})

        outputs = {
            name: self._output_type(self.op.output_at(position))
            for position, name in enumerate(self.template.output_names)
            if name
        }
        opsets = {"": COMPANION_OPSET, self.op.domain: self.form.opset}
        nodes = [*self.template.recipe.earlier_nodes, self._node(data)]
        return Computation(nodes, data.operands, outputs, opsets)

    def _seed(self) -> str:
        """The id without its form, so that every form of a computation has the same data."""
        params = {
            name: value
            for name, value in self.params.items()
            if name not in FORM_AXES and name != "opset"
        }
        return format_id(self.op.name, self.op.version, self.generator, params)

    def _output_type(self, formal: Formal) -> str | None:
        if formal.homogeneous or self.kind != "valid":
            return self.types.get(formal.type, formal.type)
        return None

    def _node(self, data: Data) -> NodeProto:
        node = NodeProto(
            op_type=self.op.name,
            input=self._listed(self.template.input_names, self.op.inputs),
            output=self._listed(self.template.output_names, self.op.outputs),
        )
        if self.op.domain:
            node.domain = self.op.domain
        raw = self.form.encoding == "raw"
        for name, value in sorted((self.written_attributes() | data.attributes).items()):
            node.attribute.append(make_attribute(name, self.op.attributes[name], value, raw=raw))
        return node

    def _listed(self, names: list[str], formals: tuple[Formal, ...]) -> list[str]:
        if self.form.absent == "short":
            return names
        return names + ["" for formal in formals[len(names) :] if formal.optional]

    def written_attributes(self) -> dict[str, Any]:
        """The attributes that this form writes. Some may still be lazy."""
        attributes = dict(self.template.attributes)
        for name, default in self.template.defaults.items():
            if self.form.defaults == "written" or name in self.op.required_attributes:
                attributes[name] = default
            else:
                attributes.pop(name, None)
        return attributes


@cache
def _form(opset: str, *choices: str | None) -> Form:
    chosen = {axis: it for axis, it in zip(FORM_AXES, choices, strict=True) if it is not None}
    return Form(int(opset), **chosen)


def _operand(slot: Slot, draw: Draw) -> Operand:
    source = slot.source
    if isinstance(source, Lazy):
        value = source.make(draw)
        value = np.asarray(value) if isinstance(value, np.generic) else value
    elif isinstance(source, FINISHED):
        value = source
    else:
        value = np.array(source, element_of(draw.type).dtype)
    if type_of(value) != draw.type:
        raise TypeError(f"the operand {slot.name} is {type_of(value)}, not {draw.type}")

    symbols = source.symbols if isinstance(source, Lazy) else None
    if symbols is None and isinstance(value, np.ndarray) and slot.can_be_dynamic:
        symbols = _symbols(slot.name, value.ndim)
    return Operand(slot.name, value, slot.is_parameter, symbols)


@cache
def _symbols(name: str, rank: int) -> tuple[str, ...]:
    return tuple(f"{name}_{axis}" for axis in range(rank))
