"""A recipe fitted to one operator version's signature."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from onnx import AttributeProto

from onnx_conformance.generators.recipes.recipe import Fill, Recipe
from onnx_conformance.ids import WORD, spell
from onnx_conformance.ir.schemas import LEGACY_ATTRIBUTE, OpVersion
from onnx_conformance.ir.values import Map, Opt, Seq, type_of

# Inputs of these classes are used as they are.
FINISHED = (np.ndarray, Seq, Opt, Map)


@dataclass(slots=True)
class Slot:
    """A present operand: where its value comes from, and what gives it its type."""

    name: str
    source: Any
    type: str  # a type parameter, or a type's name
    is_parameter: bool
    position: int | None = None  # among the node's inputs; None for a captured value

    @property
    def can_be_dynamic(self) -> bool:
        """A parameter that is written out, such as a list of axes, keeps its static shape."""
        return isinstance(self.source, Fill) or not self.is_parameter


class Template:
    def __init__(self, op: OpVersion, recipe: Recipe) -> None:
        self.op = op
        self.recipe = recipe
        self.inputs = list(recipe.inputs)
        self.attributes: dict[str, Any] = {}
        for name, value in recipe.attributes.items():
            if value is not None:
                self._place(name, value)
        while self.inputs and self.inputs[-1] is None:
            self.inputs.pop()
        self.kind = recipe.kind_in(op)
        self.params = self._params()
        self.input_names = self._input_names()
        self.output_names = self._output_names()
        self.slots = self._slots()
        self.types = self._types()
        self.output_types = self._output_types()
        self.defaults = self._defaults()
        varying = [param for param in self.types if len(op.type_params[param]) > 1]
        self.main_type_param = next(iter([*varying, *self.types]), "")
        self.lazy_attributes = sorted(
            name for name, value in self.attributes.items() if isinstance(value, Fill)
        )
        self.has_tensor_attribute = AttributeProto.TENSOR in map(op.attributes.get, self.attributes)

    def _place(self, name: str, value: Any) -> None:
        if name in self.op.attributes:
            self.attributes[name] = value
            return
        names = [formal.name for formal in self.op.inputs]
        if name not in names:
            raise ValueError(f"{self.op} has no attribute or input {name}")
        self.inputs += [None] * (len(names) - len(self.inputs))
        self.inputs[names.index(name)] = value

    def _params(self) -> dict[str, str]:
        params = {}
        for name, value in self.recipe.attributes.items():
            if isinstance(value, int | float | str) and WORD.fullmatch(spell(value)):
                params[name] = spell(value)
        for name, value in self.recipe.tags.items():
            if value is None:
                continue
            params[name] = spell(value)
            if not WORD.fullmatch(name + params[name]):
                raise ValueError(f"{self.op}: the tag {name}={params[name]} would need quoting")
        return params

    def _input_names(self) -> list[str]:
        names = []
        for position, source in enumerate(self.inputs):
            formal = self.op.input_at(position)
            name = formal.name.strip(".") + (f"_{position}" if formal.variadic else "")
            names.append("" if source is None else name)
        return names

    def _output_names(self) -> list[str]:
        if self.recipe.wiring:
            return []
        wanted = self.recipe.outputs
        if wanted is None:
            wanted = max(1, sum(not formal.optional for formal in self.op.outputs))
        names = []
        for position, present in enumerate([True] * wanted if isinstance(wanted, int) else wanted):
            formal = self.op.output_at(position)
            name = formal.name.strip(".") + (f"_{position}" if formal.variadic else "")
            name += "_out" if name in self.input_names else ""
            names.append(name if present else "")
        while not names[-1]:
            names.pop()
        return names

    def _slots(self) -> list[Slot]:
        slots = []
        for position, source in enumerate(self.inputs):
            if source is not None:
                formal = self.op.input_at(position)
                typed_by = formal.type if formal.homogeneous else _own_type(source) or formal.type
                if isinstance(source, Fill) and source.type:
                    typed_by = source.type
                is_parameter = position not in self.recipe.data
                name = self.input_names[position]
                slots.append(Slot(name, source, typed_by, is_parameter, position))
        for name, source in self.recipe.captured.items():
            if (own_type := _own_type(source)) is None:
                raise ValueError(f"{self.op}: the captured value {name} has no type")
            slots.append(Slot(name, source, own_type, name not in self.recipe.data))
        return slots

    def _types(self) -> dict[str, tuple[str, ...]]:
        """The types left for each parameter that a present input or output uses."""
        used = {slot.type for slot in self.slots}
        used.update(self.op.output_at(at).type for at, it in enumerate(self.output_names) if it)
        used.update(self.recipe.types)
        limits = list(self.recipe.types.items())
        for slot in self.slots:
            if isinstance(slot.source, Fill) and slot.source.suits is not None:
                limits.append((slot.type, slot.source.suits))
            elif isinstance(slot.source, FINISHED):
                limits.append((slot.type, [type_of(slot.source)]))
        types = {param: it for param, it in self.op.type_params.items() if param in used}
        for param, limit in limits:
            if param in types:
                types[param] = tuple(name for name in types[param] if name in limit)
        return types

    def _defaults(self) -> Mapping[str, Any]:
        """The attributes that the `defaults` form omits or writes out."""
        defaults = dict(self.op.defaults)
        if LEGACY_ATTRIBUTE in self.op.attributes:
            defaults[LEGACY_ATTRIBUTE] = [0] * len(self.inputs)
        return {
            name: default
            for name, default in defaults.items()
            if name not in self.attributes or _same(self.attributes[name], default)
        }

    def _output_types(self) -> dict[str, str | None]:
        """Each output's type parameter or type, where the schema fixes it."""
        formals = {name: self.op.output_at(at) for at, name in enumerate(self.output_names) if name}
        return {
            name: formal.type if formal.homogeneous or self.kind != "valid" else None
            for name, formal in formals.items()
        }

    @cached_property
    def lower_case_params(self) -> set[tuple[str, str]]:
        return {(name.lower(), value.lower()) for name, value in self.params.items()}

    def fits(self, opset: int) -> bool:
        """An operator fits all its version's opsets. A pattern's nodes may not."""
        return self.recipe.wiring is None or self.recipe.wiring.fits(opset)

    def written_attributes(self, defaults: str) -> dict[str, Any]:
        """The attributes that a value of the `defaults` form writes. Some may still be lazy."""
        attributes = dict(self.attributes)
        for name, default in self.defaults.items():
            if defaults == "written" or name in self.op.required_attributes:
                attributes[name] = default
            else:
                attributes.pop(name, None)
        return attributes

    @property
    def omits_trailing_optionals(self) -> bool:
        unlisted = (*self.op.inputs[len(self.inputs) :], *self.op.outputs[len(self.output_names) :])
        return any(formal.optional for formal in unlisted)


def _own_type(source: Any) -> str | None:
    if isinstance(source, Fill):
        return source.type
    return type_of(source) if isinstance(source, FINISHED) else None


def _same(value: Any, default: Any) -> bool:
    if isinstance(value, Fill):
        return False
    if isinstance(default, float):
        return bool(np.float32(value).tobytes() == np.float32(default).tobytes())
    if isinstance(value, int | str):
        return bool(value == default)
    return bool(np.array_equal(value, default))
