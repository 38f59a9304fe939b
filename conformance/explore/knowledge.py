"""What a lane has learned to keep out of its graphs: what the backend lacks, and what is known."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

from onnx import AttributeProto

from onnx_conformance.explore.coverage import Chain
from onnx_conformance.explore.growth import Growth
from onnx_conformance.explore.pieces import Piece
from onnx_conformance.results.causes import Cause

# The same operators may have a second fault, with other attributes. So they get a few chances.
_CHANCES = 2
_CHANCES_OF_AN_OPERATOR = 12
# What fits less often than once in so many tries is not worth the reference's time.
_MOST_MISFITS = 4


class Knowledge:
    def __init__(self) -> None:
        self._pieces: set[Piece] = set()
        self._strikes: Counter[object] = Counter()
        self._misfits: Counter[object] = Counter()
        self._attributes: defaultdict[str, list[list[AttributeProto]]] = defaultdict(list)

    def allows_piece(self, piece: Piece) -> bool:
        if piece in self._pieces or self._strikes.get(piece.types, 0) >= _CHANCES_OF_AN_OPERATOR:
            return False
        known = self._attributes.get(piece.op.name, ())
        return not any(all(it in piece.node.attribute for it in needed) for needed in known)

    def may_fit(self, attempt: object) -> bool:
        """`attempt` is a piece's input, and the rank of what it is given."""
        return self._misfits.get(attempt, 0) < _MOST_MISFITS

    def note_fit(self, attempt: object, has_fitted: bool) -> None:
        self._misfits[attempt] += -_MOST_MISFITS if has_fitted else 1

    def allows_chain(self, chain: Chain) -> bool:
        return all(self._strikes.get(it, 0) < _CHANCES for it in (chain[-2:], chain[-3:]))

    def learn_of_node(self, pieces: Sequence[Piece], cause: Cause) -> None:
        """One of these pieces fails alone, once it has been fitted to other shapes."""
        self._pieces.update(pieces)
        needed = {it.subject for it in cause.terms if it.kind == "attribute"}
        for piece in pieces:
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
