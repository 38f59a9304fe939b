"""What a lane has learned to keep out of its graphs: what the backend lacks, and what is known."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

from onnx import AttributeProto

from onnx_conformance.explore.coverage import Chain
from onnx_conformance.explore.growth import Growth, Step
from onnx_conformance.explore.pieces import Piece
from onnx_conformance.ir.values import Value
from onnx_conformance.results.causes import Cause

# The same operators may have a second fault, with other attributes. So they get a few chances.
_CHANCES = 2
_CHANCES_OF_AN_OPERATOR = 12
# What fits less often than once in so many tries is not worth the reference's time.
_MOST_MISFITS = 4
# An operator's input that has never taken a rank is offered it ever more seldom after these tries.
_TRIES_OF_A_RANK = 3

Situation = tuple[object, ...]


def situations_of(piece: Piece, opset: int, first_input: Value | None) -> list[Situation]:
    """What a backend's support goes by, and a piece that is tried alone does not show."""
    name, rank = piece.op.name, getattr(first_input, "ndim", None)
    return [(opset,), (name, opset), (name, piece.modes, rank)]


class Knowledge:
    def __init__(self) -> None:
        self._pieces: set[Piece] = set()
        self._strikes: Counter[object] = Counter()
        self._misfits: Counter[object] = Counter()
        self._fitted: set[object] = set()
        self._passed: set[Situation] = set()
        self._failed: Counter[Situation] = Counter()
        self._attributes: defaultdict[str, list[list[AttributeProto]]] = defaultdict(list)

    def allows_piece(self, piece: Piece) -> bool:
        if piece in self._pieces or self._strikes.get(piece.types, 0) >= _CHANCES_OF_AN_OPERATOR:
            return False
        known = self._attributes.get(piece.op.name, ())
        return not any(all(it in piece.node.attribute for it in needed) for needed in known)

    def allows_situation(self, situation: Situation) -> bool:
        return self._failed.get(situation, 0) < _CHANCES or situation in self._passed

    def may_fit(self, piece: Piece, socket: str, rank: int, chance: float) -> bool:
        """Whether that input is worth a value of this rank. `chance` is drawn from 0 to 1."""
        of_operator = piece.op.name, socket, rank
        return self._misfits.get((piece, socket, rank), 0) < _MOST_MISFITS and (
            of_operator in self._fitted or chance * self._misfits[of_operator] < _TRIES_OF_A_RANK
        )

    def note_fit(self, piece: Piece, socket: str, rank: int, *, has_fitted: bool) -> None:
        self._misfits[piece, socket, rank] += -_MOST_MISFITS if has_fitted else 1
        if has_fitted:
            self._fitted.add((piece.op.name, socket, rank))
        else:
            self._misfits[piece.op.name, socket, rank] += 1

    def allows_chain(self, chain: Chain) -> bool:
        return all(self._strikes.get(it, 0) < _CHANCES for it in (chain[-2:], chain[-3:]))

    def learn_of_pass(self, growth: Growth) -> None:
        for step in growth.steps:
            self._passed.update(_situations_in(growth, step))

    def learn_of_node(self, steps: Sequence[Step], cause: Cause, growth: Growth) -> None:
        """One of these fails alone, though its piece passed before it was fitted to the graph."""
        needed = {it.subject for it in cause.terms if it.kind == "attribute"}
        is_for_the_rank = {it.subject for it in cause.terms} == {"rank"}
        for step in steps:
            if not isinstance(piece := step.origin, Piece):
                continue
            *by_opset, by_rank = _situations_in(growth, step)
            self._failed.update(by_opset if cause.verdict == "unsupported" else ())
            self._failed[by_rank] += _CHANCES if is_for_the_rank else 1
            self._pieces.add(piece)
            if written := [it for it in piece.node.attribute if it.name in needed]:
                self._attributes[piece.op.name].append(written)
            else:
                self._strikes[piece.types] += 1

    def learn_of_chain(self, operators: Sequence[str], cause: Cause, growth: Growth) -> None:
        """These fail together. The last three that read each other stand for them."""
        for step in growth.steps[::-1]:
            chain: Chain = (step.node.op_type,)
            while len(chain) < min(len(operators), 3):
                makers = (growth.makers[it] for it in step.sources)
                earlier = next((it for it in makers if it.node.op_type in operators), None)
                if earlier is None:
                    break
                step, chain = earlier, (earlier.node.op_type, *chain)
            if len(chain) > 1 and chain[-1] == operators[-1]:
                has_conditions = any(it.kind in ("attribute", "input") for it in cause.terms)
                self._strikes[chain] += 1 if has_conditions else _CHANCES
                return


def _situations_in(growth: Growth, step: Step) -> list[Situation]:
    if not isinstance(step.origin, Piece):
        return []
    first = next(filter(None, step.node.input))
    return situations_of(step.origin, growth.opsets[""], growth.value(first))
