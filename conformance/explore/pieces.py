"""The suite's recipes as nodes that a graph can be built from, by the values that they take."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from random import Random

import numpy as np
from onnx import NodeProto

from onnx_conformance.cases.region import Region
from onnx_conformance.generators.planning.case import Case
from onnx_conformance.generators.planning.profiles import choices_of
from onnx_conformance.generators.planning.template import Template
from onnx_conformance.generators.recipes.covering import Space
from onnx_conformance.generators.recipes.registry import generators_for
from onnx_conformance.graphs.graph import Operand, subgraphs_of
from onnx_conformance.ir import schemas
from onnx_conformance.ir.schemas import COMMON_OPSET, OpVersion
from onnx_conformance.ir.values import Value, map_tensors, type_of
from onnx_conformance.reference.bounds.numerics import is_float

ML_DOMAIN, COMMON_ML_OPSET = "ai.onnx.ml", 3
LACKS = ("unsupported", "not-run")
_MOST_ELEMENTS = 600
# Of one generator, for float32 and for another type. Each costs a trial, so the seed picks some.
_MOST_RECIPES, _MOST_IN_OTHER_TYPES = 14, 3
_LEAST, _GREATEST = 2**-20, 1000


@dataclass(frozen=True, eq=False)
class Piece:
    case: Case
    node: NodeProto
    operands: Sequence[Operand]

    @property
    def op(self) -> OpVersion:
        return self.case.op

    @cached_property
    def types(self) -> tuple[object, ...]:
        """What a backend has one kernel for."""
        return self.op, *self.case.types.values()

    @cached_property
    def modes(self) -> tuple[bytes, ...]:
        """Its attributes that are words, each of which tends to choose a kernel."""
        return tuple(it.s for it in self.node.attribute if it.s)

    @cached_property
    def has_subgraphs(self) -> bool:
        return bool(subgraphs_of(self.node))

    @cached_property
    def outline(self) -> object:
        """All but the values of its data."""
        operands = [
            (it.name, it.value.shape, it.is_parameter and it.value.tobytes())
            if isinstance(it.value, np.ndarray) and it.value.dtype != object
            else self.case.id
            for it in self.operands
        ]
        return self.node.SerializeToString(), self.types, *operands

    @cached_property
    def steering(self) -> dict[str, str]:
        """The operands that hold shapes, axes or indices, with their inputs' names."""
        formals = {name: self.op.input_at(at) for at, name in enumerate(self.node.input) if name}
        return {
            name: formal.name
            for name, formal in formals.items()
            if set(self.op.type_params.get(formal.type, [formal.type])) <= {"int32", "int64"}
        }


@dataclass
class Sockets:
    """The inputs of one operator version that take one type."""

    every: list[tuple[Piece, Operand]] = field(default_factory=list)
    by_rank: dict[int, list[tuple[Piece, Operand]]] = field(
        default_factory=lambda: defaultdict(list)
    )


class Catalog:
    """Nothing in it depends on the order in which it is asked, so all lanes can share one."""

    def __init__(self, region: Region, seed: int, verdict_alone: Callable[[Piece], str]) -> None:
        self._region, self._seed = region, seed
        self._verdict_alone = verdict_alone
        self._verdicts: dict[str, str] = {}
        self._sockets: dict[tuple[OpVersion, str], Sockets] = {}

    def _verdict(self, piece: Piece) -> str:
        if piece.case.id not in self._verdicts:
            self._verdicts[piece.case.id] = self._verdict_alone(piece)
        return self._verdicts[piece.case.id]

    def is_sound(self, piece: Piece) -> bool:
        """Whether the backend passes it alone. One that it does not would spoil any graph."""
        return self._verdict(piece) == "pass"

    def sockets(self, op: OpVersion, type_name: str) -> Sockets:
        """Empty if the scope or the backend lacks the operator in this type."""
        if (op, type_name) not in self._sockets:
            found = self._sockets[op, type_name] = Sockets()
            pieces = list(self._pieces(op, type_name))
            kernels = defaultdict(list)
            for piece in pieces:
                kernels[piece.types].append(piece)
            lacking = {
                types
                for types, alike in kernels.items()
                if all(self._verdict(it) in LACKS for it in (alike[0], alike[-1]))
            }
            for piece in (it for it in pieces if it.types not in lacking):
                for operand in piece.operands:
                    if type_of(operand.value) == type_name and operand.name in piece.node.input:
                        found.every.append((piece, operand))
                        found.by_rank[getattr(operand.value, "ndim", -1)].append((piece, operand))
        return self._sockets[op, type_name]

    def _pieces(self, op: OpVersion, type_name: str) -> Iterator[Piece]:
        """Of those that differ only in their values, one."""
        # It is tried alone at the opset that most backends read.
        opsets = sorted(self._region.opsets_of(op), key=lambda it: abs(it - COMMON_OPSET))
        seen = set()
        for generator, choices in _recipes(op) if opsets and takes(op, type_name) else ():
            fitting = [it for it in choices if _has_slot_for(it[0], type_name)]
            most = _MOST_RECIPES if type_name == "float32" else _MOST_IN_OTHER_TYPES
            random = Random(f"{self._seed} {op} {generator} {type_name}")
            for template, space in random.sample(fitting, min(most, len(fitting))):
                row = {axis: str(values[0]) for axis, values in space.axes.items()}
                row |= dict.fromkeys(_params_for(template, type_name), type_name)
                case = Case(template, generator, row | {"opset": str(opsets[0])})
                if not (space.allows(row) and self._region.admits(case)):
                    continue
                graph = case.graph()
                if len(graph.nodes) == 1 and all(is_ordinary(it.value) for it in graph.operands):
                    piece = Piece(case, graph.nodes[0], graph.operands)
                    if piece.outline not in seen:
                        seen.add(piece.outline)
                        yield piece


@cache
def _recipes(op: OpVersion) -> list[tuple[str, list[tuple[Template, Space]]]]:
    generators = (it for it in generators_for(op) if it.planning == "paired")
    return [
        (
            it.name,
            [choice for choice in choices_of(op, it, full=False) if choice[0].kind == "valid"],
        )
        for it in generators
    ]


def _has_slot_for(template: Template, type_name: str) -> bool:
    return any(type_name in template.types.get(it.type, [it.type]) for it in template.slots)


def _params_for(template: Template, type_name: str) -> list[str]:
    """Those that can have the type, as most backends run only like types together."""
    is_cast = template.op.name in ("Cast", "CastLike")
    params = [param for param, names in template.types.items() if type_name in names]
    return params[:1] if is_cast else params


@cache
def input_types(op: OpVersion) -> frozenset[str]:
    return frozenset(name for it in op.inputs for name in op.type_params.get(it.type, [it.type]))


def takes(op: OpVersion, type_name: str) -> bool:
    return type_name in input_types(op)


@cache
def version_at(name: str, opset: int, ml_opset: int = COMMON_ML_OPSET) -> OpVersion | None:
    """Any other domain has only one opset."""
    opsets = {"": opset, ML_DOMAIN: ml_opset}
    live = (it for it in schemas.operators()[name] if not it.deprecated and generators_for(it))
    return next((it for it in live if opsets.get(it.domain, it.version) in it.opsets), None)


def is_ordinary(value: Value) -> bool:
    """Hard values and edge shapes have their own cases. In a graph they would blur its bound."""
    verdicts: list[bool] = []

    def judge(tensor: np.ndarray) -> np.ndarray:
        verdicts.append(0 < tensor.size <= _MOST_ELEMENTS)
        if verdicts[-1] and is_float(tensor):
            with np.errstate(invalid="ignore"):
                sizes = np.abs(tensor.astype(np.float64))
            verdicts.append(bool(((sizes == 0) | ((sizes > _LEAST) & (sizes < _GREATEST))).all()))
        return tensor

    map_tensors(judge, value)
    return all(verdicts)
