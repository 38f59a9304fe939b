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

from onnx_conformance.ir.schemas import OpVersion
from onnx_conformance.ir.values import Value

_FAMILIES = "onnx_conformance.reference.ops"

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Invalid(ValueError):
    """The specification forbids this use of the operator."""


def require(condition: object, rule: str) -> None:
    if not condition:
        raise Invalid(rule)


class Subgraph(Protocol):
    """A graph attribute, which sees the values of the graphs around it."""

    @property
    def graph(self) -> GraphProto: ...

    def __call__(self, *inputs: Value) -> list[Any]: ...


@dataclass(slots=True)
class Context:
    """Passed to a function that has a keyword-only parameter named `context`.

    One that needs only its version takes `op` in its place, and so serves every form at once.
    """

    op: OpVersion
    node: NodeProto
    opsets: Mapping[str, int]
    scope: Mapping[str, Value]
    earlier_nodes: Sequence[NodeProto]

    @property
    def outputs(self) -> int:
        return len(self.node.output)


@dataclass(frozen=True)
class Implementation:
    function: Callable[..., Any]

    @cached_property
    def parameters(self) -> Mapping[str, inspect.Parameter]:
        return dict(inspect.signature(self.function).parameters)

    @cached_property
    def operand_names(self) -> frozenset[str]:
        positional = inspect.Parameter.POSITIONAL_OR_KEYWORD
        return frozenset(name for name, it in self.parameters.items() if it.kind == positional)


_REGISTERED: dict[tuple[str, int], Implementation] = {}


def implements(name: str, *, versions: Collection[int]) -> Callable[[_Function], _Function]:
    """Register an operator's meaning for the listed versions.

    Inputs are passed by position, an absent one as None or not at all. Attributes are passed by
    keyword, with the schema's defaults. An attribute that names a positional parameter is one that
    later became an input, and arrives as an array. Several outputs are returned as a tuple or list.
    """

    def register(function: _Function) -> _Function:
        implementation = Implementation(function)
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
