"""Builds a pattern's graph for one opset, and finds the types in which it is valid.

    x = g.input((2, 3))
    return g.Relu(g.Add(x, values.moderate((3,))) * 0.5)

A number, list or Fill where a tensor belongs becomes a parameter operand of the type due there.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from onnx import NodeProto

from onnx_conformance.generators.data import values
from onnx_conformance.generators.recipes.recipe import Fill
from onnx_conformance.ir import schemas
from onnx_conformance.ir.protos import make_attribute
from onnx_conformance.ir.schemas import OpVersion
from onnx_conformance.ir.types import ELEMENTS
from onnx_conformance.ir.values import Shape, type_of


class Inapplicable(Exception):
    """This variant of a family does not exist, or not in this opset."""


@dataclass(slots=True, eq=False)
class Tensor:
    graph: Builder
    name: str
    type: str  # one of the family's type parameters, or a type's name

    def __add__(self, other: Any) -> Tensor:
        return self.graph.node("Add", self, other)

    def __sub__(self, other: Any) -> Tensor:
        return self.graph.node("Sub", self, other)

    def __mul__(self, other: Any) -> Tensor:
        return self.graph.node("Mul", self, other)

    def __truediv__(self, other: Any) -> Tensor:
        return self.graph.node("Div", self, other)

    def __matmul__(self, other: Any) -> Tensor:
        return self.graph.node("MatMul", self, other)


@dataclass(frozen=True)
class _Step:
    op: OpVersion
    inputs: Sequence[Tensor | None]
    outputs: Sequence[Tensor]
    attributes: Mapping[str, Any]

    def node(self, types: Mapping[str, str]) -> NodeProto:
        node = NodeProto(
            op_type=self.op.name,
            input=[it.name if it else "" for it in self.inputs],
            output=[it.name for it in self.outputs],
        )
        for name, value in sorted(self.attributes.items()):
            if name == "to":
                value = ELEMENTS[types.get(value, value)].code
            node.attribute.append(make_attribute(name, self.op.attributes[name], value))
        return node


@dataclass
class Builder:
    opset: int
    types: dict[str, tuple[str, ...]]  # what each type parameter can still be
    operands: dict[str, Fill] = field(default_factory=dict)
    data: list[str] = field(default_factory=list)
    outputs: list[Tensor] = field(default_factory=list)
    _steps: list[_Step] = field(default_factory=list)
    _names: set[str] = field(default_factory=set)

    def require(self, condition: object) -> None:
        if not condition:
            raise Inapplicable

    def input(self, source: Shape | Fill, type: str = "T") -> Tensor:
        """A data operand. A shape stands for moderate values."""
        tensor = self.parameter(
            source if isinstance(source, Fill) else values.moderate(source), type, "x"
        )
        self.data.append(tensor.name)
        return tensor

    def parameter(self, source: Any, type: str = "T", name: str = "c") -> Tensor:
        """An operand that most forms make constant."""
        if not isinstance(source, Fill):
            source = values.given(source).named(*[None] * np.ndim(source))
        tensor = self._tensor(name, type)
        self.operands[tensor.name] = source.of(type)
        return tensor

    def __getattr__(self, op_type: str) -> Callable[..., Tensor]:
        if op_type not in schemas.operators():
            raise AttributeError(op_type)
        return partial(self.node, op_type)

    def node(self, op_type: str, /, *inputs: Any, **attributes: Any) -> Tensor:
        """An attribute that this opset takes as an input goes there. None leaves one out."""
        return self.node_with_outputs(1, op_type, *inputs, **attributes)[0]

    def binary(self, op_type: str, first: Any, second: Any, *, swapped: bool) -> Tensor:
        return self.node(op_type, *((second, first) if swapped else (first, second)))

    def node_with_outputs(
        self, count: int, op_type: str, /, *inputs: Any, **attributes: Any
    ) -> list[Tensor]:
        self.require(schemas.operators()[op_type][0].version <= self.opset)
        op = schemas.at_opset(op_type, self.opset)
        sources, attributes = self._placed(op, inputs, attributes)
        # The operator's own type parameters, as its operands and `to` fix them.
        bound = {op.input_at(at).type: it.type for at, it in _tensors_among(sources)}
        if "to" in attributes:
            bound[op.outputs[0].type] = attributes["to"]
        elif op_type == "ConstantOfShape":
            bound[op.outputs[0].type] = type_of(attributes["value"])

        def type_due(formal: str) -> str:
            allowed = op.type_params.get(formal, (formal,))
            if formal in bound:
                return bound[formal]
            is_free = len(allowed) > 1 and "float32" in allowed
            return next(iter(bound.values()), "T") if is_free else allowed[0]

        for position, source in enumerate(sources):
            if source is not None and not isinstance(source, Tensor):
                formal = op.input_at(position)
                sources[position] = self.parameter(source, type_due(formal.type), formal.name)
        outputs = [self._tensor(op_type, type_due(op.output_at(at).type)) for at in range(count)]
        for formal_at, tensors in ((op.input_at, sources), (op.output_at, outputs)):
            for position, tensor in _tensors_among(tensors):
                due = formal_at(position).type
                self._narrow(tensor.type, op.type_params.get(due, (due,)))
        self._steps.append(_Step(op, sources, outputs, attributes))
        return outputs

    def intermediates(self) -> list[Tensor]:
        """The values that one node makes and another reads, and that are not outputs."""
        read = {tensor for step in self._steps for tensor in step.inputs}
        made = [tensor for step in self._steps for tensor in step.outputs]
        return [tensor for tensor in made if tensor in read and tensor not in self.outputs]

    def nodes(self, types: Mapping[str, str]) -> list[NodeProto]:
        return [step.node(types) for step in self._steps]

    def fits(self, opset: int) -> bool:
        """Whether a later opset still has the attributes that the nodes were written with."""
        return all(
            step.attributes.keys() <= schemas.at_opset(step.op.name, opset).attributes.keys()
            for step in self._steps
            if step.attributes
        )

    def output_types(self, types: Mapping[str, str]) -> dict[str, str]:
        return {it.name: types.get(it.type, it.type) for it in self.outputs}

    def _placed(
        self, op: OpVersion, inputs: Sequence[Any], named: Mapping[str, Any]
    ) -> tuple[list[Any], dict[str, Any]]:
        sources, attributes = list(inputs), {}
        input_names = [formal.name for formal in op.inputs]
        for name, value in named.items():
            if value is None:
                continue
            if name in op.attributes:
                attributes[name] = value
            elif name in input_names:
                sources += [None] * (len(input_names) - len(sources))
                sources[input_names.index(name)] = value
            else:
                newest = schemas.operators()[op.name][-1]
                if name in newest.attributes or any(it.name == name for it in newest.inputs):
                    raise Inapplicable
                raise ValueError(f"{op} has no attribute or input {name}")
        while sources and sources[-1] is None:
            sources.pop()
        return sources, attributes

    def _narrow(self, type_or_param: str, allowed: Collection[str]) -> None:
        left = tuple(it for it in self.types.get(type_or_param, [type_or_param]) if it in allowed)
        self.require(left)
        if type_or_param in self.types:
            self.types[type_or_param] = left

    def _tensor(self, stem: str, type: str) -> Tensor:
        name, number = stem.lower(), 1
        while name in self._names:
            number += 1
            name = f"{stem.lower()}{number}"
        self._names.add(name)
        return Tensor(self, name, type)


def _tensors_among(sources: Sequence[Any]) -> list[tuple[int, Tensor]]:
    return [(position, it) for position, it in enumerate(sources) if isinstance(it, Tensor)]
