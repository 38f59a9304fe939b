"""Which function gives each operator version its meaning."""

from __future__ import annotations

import importlib
import inspect
import pkgutil
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Protocol, TypeVar

from onnx import GraphProto, NodeProto

from onnx_conformance.ir.places import declaring_line
from onnx_conformance.ir.schemas import OpVersion
from onnx_conformance.ir.values import Value
from onnx_conformance.reference.bounds.answers import Answer

_FAMILIES = "onnx_conformance.reference.ops"

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Subgraph(Protocol):
    """A graph attribute, which sees the values of the graphs around it."""

    @property
    def graph(self) -> GraphProto: ...

    def answers(self, *inputs: Value) -> list[Answer]:
        """Its outputs, with their bounds."""

    def __call__(self, *inputs: Value, carried: int) -> list[Any]:
        """Its outputs. The first `carried` go on to the next iteration, and so must be exact."""

    def rehearse(self, *inputs: Value) -> list[Value] | None:
        """For one that is not run, but must be well formed. None if it fails on these values."""


@dataclass(slots=True)
class Context:
    """Passed to a function that has a keyword-only parameter named `context`.

    One that needs only its version takes `op` in its place, and one that needs `wanted` takes that.
    Its answer then serves every form of a case.
    """

    op: OpVersion
    node: NodeProto
    opsets: Mapping[str, int]
    scope: Mapping[str, Answer]
    earlier_nodes: Sequence[NodeProto]

    @property
    def outputs(self) -> int:
        return len(self.node.output)

    @property
    def wanted(self) -> set[int]:
        """The positions of the outputs that have names."""
        return {position for position, name in enumerate(self.node.output[:]) if name}


@dataclass(frozen=True)
class Implementation:
    function: Callable[..., Any]
    place: str

    @cached_property
    def parameters(self) -> Mapping[str, inspect.Parameter]:
        return dict(inspect.signature(self.function).parameters)

    @cached_property
    def operand_names(self) -> list[str]:
        positional = inspect.Parameter.POSITIONAL_OR_KEYWORD
        return [name for name, it in self.parameters.items() if it.kind == positional]

    @cached_property
    def asks_for(self) -> list[str]:
        """The context, or parts of it."""
        return [name for name in ("op", "wanted", "context") if name in self.parameters]

    @cached_property
    def needed(self) -> frozenset[str]:
        return frozenset(name for name, it in self.parameters.items() if it.default is it.empty)


_REGISTERED: dict[tuple[str, int], Implementation] = {}


def implements(name: str, *, versions: Collection[int]) -> Callable[[_Function], _Function]:
    """Register an operator's meaning for the listed versions.

    Inputs are passed by position, an absent one as None or not at all. Attributes are passed by
    keyword, with the schema's defaults. An attribute that names a positional parameter is one that
    later became an input, and arrives as an array. Several outputs are returned as a tuple or list.
    """

    def register(function: _Function) -> _Function:
        implementation = Implementation(function, declaring_line())
        for version in versions:
            if (name, version) in _REGISTERED:
                raise ValueError(f"{name}/{version} is implemented twice")
            _REGISTERED[name, version] = implementation
        return function

    return register


@cache
def implementations() -> dict[tuple[str, int], Implementation]:
    for family in pkgutil.iter_modules(importlib.import_module(_FAMILIES).__path__):
        importlib.import_module(f"{_FAMILIES}.{family.name}")
    return _REGISTERED
