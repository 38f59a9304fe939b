"""What a generator yields: one use of an operator, before types and forms are chosen."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Concatenate, ParamSpec, Protocol

import numpy as np
from onnx import NodeProto

from onnx_conformance.generators.recipes.stream import Stream
from onnx_conformance.graphs.graph import Kind
from onnx_conformance.ir.schemas import OpVersion
from onnx_conformance.ir.types import Element, element_of
from onnx_conformance.ir.values import Array

_Arguments = ParamSpec("_Arguments")
WIDEST = ("int64", "float64")
# Where long sums and steep functions lose most.
COARSEST = ("bfloat16",)


@dataclass(slots=True)
class Draw:
    """What a lazy value may depend on."""

    type: str  # of this operand; for an attribute, of the first output
    types: Mapping[str, str]  # each type parameter's type in this case
    random: Stream
    inputs: Sequence[Any]  # the inputs before this one; for an attribute, all of them

    @property
    def element(self) -> Element:
        return element_of(self.type)

    def of(self, type_name: str) -> Draw:
        return Draw(type_name, self.types, self.random, self.inputs)

    def array(self, numbers: Any) -> Array:
        """`numbers` in this operand's element type."""
        return np.asarray(numbers).astype(self.element.dtype)


@dataclass(slots=True, eq=False)
class Fill:
    """An input or attribute that is made once the case's types and seed are known."""

    make: Callable[[Draw], Any]
    suits: Collection[str] | None = None  # the types it can be made in; None for all
    type: str | None = None
    symbols: tuple[str | None, ...] | None = None
    # The types in which these values say most. Each of them meets every form.
    telling: Sequence[str] = ()

    def __call__(self, draw: Draw) -> Any:
        if self.type is not None:
            draw = draw.of(draw.types.get(self.type, self.type))
        return self.make(draw)

    def of(self, type_or_param: str) -> Fill:
        """The same values in a given type, where the schema does not tie the operand to one."""
        return Fill(self.make, self.suits, type_or_param, self.symbols, self.telling)

    def wide(self) -> Fill:
        """The same values, marked as made to show a detour through a narrower type."""
        return replace(self, telling=WIDEST)

    def named(self, *symbols: str | None) -> Fill:
        """Name the dimensions for the dynamic forms. None keeps a dimension static."""
        return Fill(self.make, self.suits, self.type, symbols, self.telling)


def lazy(
    suits: Collection[str] | None = None, *, telling: Sequence[str] = ()
) -> Callable[[Callable[Concatenate[Draw, _Arguments], Any]], Callable[_Arguments, Fill]]:
    """Turn `make(draw, *args)` into `make(*args)`, which returns a Fill.

    A recipe that uses it as an input is limited to the types in `suits`.
    """

    def decorate(make: Callable[Concatenate[Draw, _Arguments], Any]) -> Callable[_Arguments, Fill]:
        def defer(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> Fill:
            return Fill(lambda draw: make(draw, *args, **kwargs), suits, telling=telling)

        return defer

    return decorate


class Wiring(Protocol):
    """The nodes of a pattern, for a choice of types."""

    def nodes(self, types: Mapping[str, str]) -> list[NodeProto]: ...

    def fits(self, opset: int) -> bool: ...

    def output_types(self, types: Mapping[str, str]) -> dict[str, str]: ...


@dataclass(slots=True)
class Recipe:
    # Each a Fill, a list or number (which takes the operand's type), a finished value, or None.
    inputs: Sequence[Any] = ()
    # By name; None leaves one out. Where this version takes the name as an input, it goes there.
    # Numbers and words become parameters of the id, unless a tag has the same name.
    attributes: Mapping[str, Any] = field(default_factory=dict)
    # Further parameters of the id. Each value is paired with every type and form, so name a
    # class ("empty", "past_end") and not a detail.
    tags: Mapping[str, Any] = field(default_factory=dict)
    # Narrows a type parameter. A recipe that is left with no type does not apply to this version.
    types: Mapping[str, Collection[str]] = field(default_factory=dict)
    # How many outputs, or which. By default those that are required.
    outputs: int | Sequence[bool] | None = None
    # The data operands, by position or captured name. The others are parameters, which some forms
    # make constant.
    data: Collection[int | str] = (0,)
    # Values of the enclosing graph that a subgraph reads, by name. A Fill needs `.of(type)`.
    captured: Mapping[str, Any] = field(default_factory=dict)
    # Nodes that stand before the operator's own, and read its inputs or the captured values.
    earlier_nodes: Sequence[NodeProto] = ()
    # For a pattern: the nodes that stand in place of the operator's. They read the captured values.
    wiring: Wiring | None = None
    # Narrows a form axis, where the specification forbids the other forms.
    forms: Mapping[str, Collection[str]] = field(default_factory=dict)
    every_type: bool = False  # the whole product of types, not only pairs
    every_form: bool = False  # the whole product of forms, not only pairs
    # What the reference makes of it. Planning depends on this, and a test holds the two equal.
    kind: Kind = "valid"

    def with_input(self, position: int, source: Any) -> Recipe:
        """The same recipe with one of its inputs replaced."""
        inputs = list(self.inputs)
        inputs[position] = source
        return replace(self, inputs=inputs)

    def in_one_type(self, params: Collection[str], names: Sequence[str]) -> list[Recipe]:
        """A copy for each of `names`, in which all these type parameters have that type.

        Pairs seldom give two parameters the same type, yet that is all that most backends run.
        """
        names = [it for it in names if all(it in self.types.get(param, names) for param in params)]
        kept = names if self.kind == "valid" else names[:1]
        return [replace(self, types={**self.types, **dict.fromkeys(params, (it,))}) for it in kept]

    def forbidden(self, is_so: bool = True) -> Recipe:
        """The same recipe as an invalid case."""
        return replace(self, kind="invalid") if is_so else self

    def left_open(self, is_so: object = True) -> Recipe:
        """The same recipe as an unspecified case."""
        return replace(self, kind="unspecified") if is_so and self.kind == "valid" else self

    def kind_in(self, op: OpVersion) -> Kind:
        return "invalid" if op.deprecated else self.kind
