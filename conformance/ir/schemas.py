"""The inventory of operator versions, read from onnx's schemas."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from onnx import defs

from onnx_conformance.errors import match_name
from onnx_conformance.ir import types
from onnx_conformance.ir.protos import read_attribute

_Option = defs.OpSchema.FormalParameterOption
# The domain of the suite's own graphs of several nodes, which are listed and scored like operators.
PATTERN_DOMAIN = "pattern"
# The newest opset of each domain that the suite covers. Ids follow from the opsets that a version
# has, so these are never read from the installed onnx.
NEWEST_OPSETS = {"": 29, "ai.onnx.ml": 5, "ai.onnx.preview": 1, "ai.onnx.preview.training": 1}
# One that nearly every backend reads, and that has all of control flow.
COMMON_OPSET = 17
# An opset-1 hint about in-place memory, with no effect on the result and no declared default.
LEGACY_ATTRIBUTE = "consumed_inputs"
# Before this version, an axis attribute's text does not allow counting from the back.
NEGATIVE_AXES_SINCE = 11


@dataclass(frozen=True)
class Formal:
    """One of an operator's declared inputs or outputs."""

    name: str
    type: str  # a type parameter such as "T", or a type's name
    optional: bool
    variadic: bool
    homogeneous: bool


@dataclass(frozen=True, eq=False)
class OpVersion:
    name: str
    version: int
    domain: str
    opsets: range  # the opsets of its domain that select this version
    schema: defs.OpSchema

    def __repr__(self) -> str:
        return f"{self.name}/{self.version}"

    @cached_property
    def deprecated(self) -> bool:
        return self.schema.deprecated

    @cached_property
    def inputs(self) -> tuple[Formal, ...]:
        return tuple(_formal(declared) for declared in self.schema.inputs)

    @cached_property
    def outputs(self) -> tuple[Formal, ...]:
        return tuple(_formal(declared) for declared in self.schema.outputs)

    @cached_property
    def input_counts(self) -> range:
        return range(self.schema.min_input, self.schema.max_input + 1)

    @cached_property
    def output_counts(self) -> range:
        return range(self.schema.min_output, self.schema.max_output + 1)

    def input_at(self, position: int) -> Formal:
        return self.inputs[position if position < len(self.inputs) else -1]

    def output_at(self, position: int) -> Formal:
        return self.outputs[position if position < len(self.outputs) else -1]

    @cached_property
    def type_params(self) -> dict[str, tuple[str, ...]]:
        """The types that each parameter allows, commonest first."""
        used = {formal.type for formal in (*self.inputs, *self.outputs)}
        allowed = {}
        for constraint in self.schema.type_constraints:
            if constraint.type_param_str in used:
                known = set(filter(None, map(types.from_schema, constraint.allowed_type_strs)))
                allowed[constraint.type_param_str] = tuple(sorted(known, key=types.commonest_first))
        return allowed

    @cached_property
    def attributes(self) -> dict[str, int]:
        """Each attribute's `AttributeProto` type."""
        declared: dict[str, Any] = self.schema.attributes
        return {name: int(attribute.type) for name, attribute in declared.items()}

    @cached_property
    def required_attributes(self) -> frozenset[str]:
        return frozenset(name for name, it in self.schema.attributes.items() if it.required)

    @cached_property
    def defaults(self) -> dict[str, Any]:
        """The defaults that the schema declares. Some others stand only in its text."""
        return {
            name: read_attribute(declared.default_value)
            for name, declared in sorted(self.schema.attributes.items())
            if declared.default_value.type
        }


def _formal(declared: defs.OpSchema.FormalParameter) -> Formal:
    return Formal(
        name=declared.name,
        type=types.from_schema(declared.type_str) or declared.type_str,
        optional=declared.option == _Option.Optional,
        variadic=declared.option == _Option.Variadic,
        homogeneous=declared.is_homogeneous,
    )


def _histories(newest: Mapping[str, int]) -> dict[str, tuple[OpVersion, ...]]:
    by_name: dict[str, list[defs.OpSchema]] = defaultdict(list)
    for schema in sorted(_schemas(), key=lambda it: it.since_version):
        if schema.since_version <= newest.get(schema.domain, 0):
            by_name[schema.name].append(schema)
    found = {}
    for name, history in sorted(by_name.items()):
        ends = [schema.since_version for schema in history[1:]] + [newest[history[-1].domain] + 1]
        found[name] = tuple(
            OpVersion(name, it.since_version, it.domain, range(it.since_version, end), it)
            for it, end in zip(history, ends, strict=True)
        )
    return found


@cache
def _schemas() -> Sequence[defs.OpSchema]:
    return defs.get_all_schemas_with_history()


@cache
def operators() -> dict[str, tuple[OpVersion, ...]]:
    """Every operator's versions, oldest first. No two domains share an operator's name."""
    return _histories(NEWEST_OPSETS)


@cache
def installed_operators() -> dict[str, tuple[OpVersion, ...]]:
    """The same for all that the installed onnx has, which may be more than the suite covers."""
    newest = dict(NEWEST_OPSETS)
    for schema in _schemas():
        newest[schema.domain] = max(newest.get(schema.domain, 0), schema.since_version)
    return operators() if newest == NEWEST_OPSETS else _histories(newest)


@cache
def newer_versions() -> list[OpVersion]:
    """Those of the installed onnx that lie past the opsets that the suite covers."""
    return [
        op
        for history in installed_operators().values()
        for op in history
        if op.version > NEWEST_OPSETS.get(op.domain, 0)
    ]


def all_versions() -> list[OpVersion]:
    return [op for history in operators().values() for op in history]


def versions_of(name: str) -> tuple[OpVersion, ...]:
    """The versions of the operator that a user named, in any letter case."""
    return operators()[match_name(name, operators(), "operator")]


@cache
def at_opset(name: str, opset: int) -> OpVersion:
    """The version that an opset selects."""
    history = [*operators().get(name, ()), *(op for op in newer_versions() if op.name == name)]
    older = [op for op in history if op.version <= opset]
    if not older:
        raise LookupError(f"opset {opset} has no operator {name}")
    return older[-1]
