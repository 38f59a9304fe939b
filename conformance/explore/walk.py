"""Grows one graph: it takes the last value, and finds a wanted operator that can read it."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from random import Random
from typing import Any

import numpy as np
from onnx import NodeProto

from onnx_conformance.explore.coverage import Chain, Coverage
from onnx_conformance.explore.fitting import fitted
from onnx_conformance.explore.growth import Growth, Step
from onnx_conformance.explore.idioms import Idioms, Unfit
from onnx_conformance.explore.knowledge import Knowledge, situations_of
from onnx_conformance.explore.pieces import ML_DOMAIN, Catalog, Piece, version_at
from onnx_conformance.graphs.edits import names_in, renamed
from onnx_conformance.graphs.graph import Operand
from onnx_conformance.ir.schemas import OpVersion
from onnx_conformance.ir.values import Shape, Value, type_of

# How often each thing happens where it can.
_SHARED_VALUE, _BRANCHING, _SHAPE_ARITHMETIC = 0.25, 0.04, 0.15
_CONSTANT_PARAMETER, _CONSTANT_DATA, _OTHER_INPUT, _FOCUS = 0.9, 0.5, 0.25, 0.3
_PIECES_TRIED, _OPERATORS_TRIED = 3, 14
_HIGHEST_USUAL_RANK, _CRAMPED = 4, 0.7
_WIDE_FLOATS = ("float32", "float16", "float64", "bfloat16")
# Functions such as Log and Acos each need one of these.
_RANGES = ((-2.0, 2.0), (-2.0, 2.0), (0.1, 0.9), (1.1, 3.0))


@dataclass(frozen=True)
class Theme:
    """What is drawn once for a graph."""

    opset: int
    ml_opset: int
    type: str
    lead: str  # the operator to start with
    operators: Sequence[str]
    focus: Sequence[str]  # of which the graph is to have one
    nodes: int
    quantized: range  # the counts of nodes at which values are quantized
    levels: Any  # their type

    def version_of(self, name: str) -> OpVersion | None:
        return version_at(name, self.opset, self.ml_opset)


class Walk:
    def __init__(
        self,
        theme: Theme,
        catalog: Catalog,
        coverage: Coverage,
        knowledge: Knowledge,
        random: Random,
    ) -> None:
        self.growth = Growth({"": theme.opset})
        self.exposed: list[str] = []
        self._theme, self._catalog, self._coverage, self._knowledge = (
            theme,
            catalog,
            coverage,
            knowledge,
        )
        self._random = random
        self._numbers = np.random.default_rng(random.getrandbits(64))
        self._idioms = Idioms(self.growth, self.has)

    def has(self, name: str, type_name: str) -> bool:
        op = self._theme.version_of(name)
        return op is not None and bool(self._catalog.sockets(op, type_name).every)

    def run(self) -> None:
        growth, last = self.growth, None
        for _ in range(2 * self._theme.nodes):
            if len(growth.steps) >= self._theme.nodes:
                return
            if last and self._random.random() < _BRANCHING:
                last = self._random.choice(list(growth.makers))
            if last and not (growth.can_be_read(last) and self._has_room(last)):
                last = None
            if last and len(growth.steps) in self._theme.quantized:
                last = self._requantized(last)
            step = self._extended(last) if last else self._started()
            if step and last and not step.sources.get(last, True):
                self._expose_before(step, last)
            last = next(filter(None, step.node.output)) if step else None

    def _expose_before(self, step: Step, name: str) -> None:
        """The node hides errors, so all before it would go unjudged.

        An output ends a chain that a backend could fuse. So that of this node stays whole, unless
        it has been judged before.
        """
        makers = self.growth.makers
        chain = (*self._behind(name), step.node.op_type)
        names = [name]
        for _ in range(0 if chain in self._coverage.judged else 2):
            names = [it for own in names[:1] for it in makers[own].sources]
        self.exposed += [it for it in names[:1] if makers[it].sources]

    def _has_room(self, name: str) -> bool:
        """Few operators can follow a scalar or a vector, so a chain seldom goes on from one."""
        value = self.growth.value(name)
        is_cramped = isinstance(value, np.ndarray) and (value.ndim < 2 or value.size < 4)
        return not is_cramped or len(self._behind(name)) < 2 or self._random.random() < _CRAMPED

    def _requantized(self, name: str) -> str:
        count = len(self.growth.steps)
        if type_of(self.growth.value(name)) == "float32":
            with suppress(Unfit):
                return self._idioms.requantized(name, self._theme.levels)
        self.growth.undo_to(count)
        return name

    def _started(self) -> Step | None:
        """A node that reads no other's output, unless it happens to share one."""
        theme, random = self._theme, self._random
        lead = [theme.lead] * (0 if self.growth.steps else 3)
        for name in lead + random.choices(theme.operators, k=_OPERATORS_TRIED):
            op = theme.version_of(name)
            sockets = self._catalog.sockets(op, theme.type).every if op else []
            if not sockets:
                continue
            # Of two, the one of the higher rank, which more operators can follow.
            piece, socket = max(
                random.choices(sockets, k=3),
                key=lambda it: min(getattr(it[1].value, "ndim", 0), _HIGHEST_USUAL_RANK),
            )
            value = socket.value
            if theme.type in _WIDE_FLOATS and not socket.is_parameter:
                value = self._numbers.uniform(*random.choice(_RANGES), np.shape(value))  # type: ignore[arg-type]
                value = np.asarray(value).astype(socket.value.dtype)  # type: ignore[union-attr]
            values = {it.name: it.value for it in piece.operands} | {socket.name: value}
            if step := self._placed(piece, {}, values, fed=socket.name):
                return step
        return None

    def _behind(self, name: str) -> Chain:
        """The last one or two operators on the way to a value."""
        step = self.growth.makers[name]
        earlier = [
            self.growth.makers[it].node.op_type for it in step.sources if it not in self.exposed
        ]
        return (*earlier[:1], step.node.op_type)

    def _extended(self, name: str) -> Step | None:
        theme, random, behind = self._theme, self._random, self._behind(name)
        value = self.growth.value(name)
        type_name, shape = type_of(value), getattr(value, "shape", None)
        choices = self._coverage.next_after(behind, theme.operators, random)
        if theme.focus and random.random() < _FOCUS:
            choices = iter([random.choice(theme.focus), *random.choices(theme.operators, k=8)])
        tries = 0
        for choice in choices:
            op = theme.version_of(choice)
            if op is None or not self._knowledge.allows_chain((*behind, choice)):
                continue
            for piece, socket in self._candidates(op, type_name, shape):
                others = fitted(piece, socket, value, self._numbers)
                step = None if others is None else self._placed(piece, {socket.name: name}, others)
                self._knowledge.note_fit(
                    piece, socket.name, len(shape or ()), has_fitted=bool(step)
                )
                if step:
                    return step
                tries += 1
            if tries >= _OPERATORS_TRIED:
                break
        return None

    def _candidates(
        self, op: OpVersion, type_name: str, shape: Shape | None
    ) -> list[tuple[Piece, Operand]]:
        """Most often it is an operator's data that another node makes."""
        sockets, random = self._catalog.sockets(op, type_name), self._random
        alike = sockets.by_rank.get(-1 if shape is None else len(shape))
        # A recipe of another rank often fits, but a rank past those of real models seldom runs.
        pool = alike or (sockets.every if len(shape or ()) <= _HIGHEST_USUAL_RANK else [])
        drawn = random.choices(pool, k=5) if pool else []
        if random.random() > _OTHER_INPUT:
            drawn.sort(key=lambda it: it[1].is_parameter)
        rank, chance = len(shape or ()), random.random()
        allowed = (
            (piece, socket)
            for piece, socket in drawn
            if self._knowledge.may_fit(piece, socket.name, rank, chance) and self._allows(piece)
        )
        return list(islice(allowed, _PIECES_TRIED if alike else 1))

    def _allows(self, piece: Piece) -> bool:
        return self._knowledge.allows_piece(piece) and self._catalog.is_sound(piece)

    def _placed(
        self, piece: Piece, links: dict[str, str], values: dict[str, Value], fed: str = ""
    ) -> Step | None:
        """`links` are the piece's operands that the graph already has, and `values` the others."""
        growth, count = self.growth, len(self.growth.steps)
        first = next(filter(None, piece.node.input))
        situations = situations_of(
            piece,
            self._theme.opset,
            growth.value(links[first]) if first in links else values[first],
        )
        if not (all(map(self._knowledge.allows_situation, situations)) and self._allows(piece)):
            return None
        names, operands = dict(links), []
        for operand in (it for it in piece.operands if it.name in values):
            value = values[operand.name]
            chance = _CONSTANT_PARAMETER if operand.is_parameter else _CONSTANT_DATA
            is_constant = operand.name != fed and self._random.random() < chance
            made = (
                None if operand.name == fed else self._made_by_nodes(piece, operand, value, links)
            )
            names[operand.name] = made or growth.fresh("c" if is_constant else "x")
            if not made:
                operands.append(_operand(names[operand.name], value, is_constant, operand))
        if piece.op.domain:
            growth.opsets[piece.op.domain] = (
                self._theme.ml_opset if piece.op.domain == ML_DOMAIN else piece.op.version
            )
        step = growth.add(_renamed(piece, names, growth), operands, piece)
        if step is None:
            growth.undo_to(count)
        return step

    def _made_by_nodes(
        self, piece: Piece, operand: Operand, value: Value, links: dict[str, str]
    ) -> str | None:
        """A value of the graph that can take the operand's place, if chance wants one."""
        growth, random, count = self.growth, self._random, len(self.growth.steps)
        if not isinstance(value, np.ndarray):
            return None
        room = self._theme.nodes - count
        try:
            if operand.name in piece.steering:
                is_list = value.ndim == 1 and value.dtype == np.int64 and room > value.size + 2
                if links and is_list and random.random() < _SHAPE_ARITHMETIC:
                    return self._idioms.from_shape_of(next(iter(links.values())), value)
            elif count in self._theme.quantized and value.dtype == np.float32 and value.ndim > 1:
                return self._idioms.dequantized(value, self._theme.levels)
            elif random.random() < _SHARED_VALUE:
                return self._like(value)
        except Unfit:
            growth.undo_to(count)
        return None

    def _like(self, tensor: np.ndarray) -> str | None:
        growth = self.growth
        alike = [
            name
            for name in growth.answers
            if isinstance(value := growth.value(name), np.ndarray)
            if (value.shape, value.dtype) == (tensor.shape, tensor.dtype)
            and growth.can_be_read(name)
        ]
        return self._random.choice(alike) if alike else None


def _operand(name: str, value: Value, is_constant: bool, original: Operand) -> Operand:
    if not isinstance(value, np.ndarray):
        return Operand(name, value)
    can_be_open = original.symbols is not None and all(original.symbols)
    symbols = tuple(f"{name}_{axis}" for axis in range(value.ndim)) if can_be_open else None
    return Operand(name, value, is_constant, symbols)


def _renamed(piece: Piece, names: dict[str, str], growth: Growth) -> NodeProto:
    """Every name that is the piece's own becomes one that the graph does not have."""
    old, stem = piece.node, piece.op.name.lower()
    if piece.has_subgraphs:
        own = {it: growth.fresh(it) for it in names_in([old]) if it not in names}
        return renamed([old], own | names)[0]
    node = NodeProto()
    node.CopyFrom(old)
    node.input[:] = [it and names[it] for it in old.input]
    node.output[:] = [it and growth.fresh(stem) for it in old.output]
    return node
