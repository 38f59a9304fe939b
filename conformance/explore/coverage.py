"""Which chains of two or three operators have been judged, and which to try next."""

from __future__ import annotations

import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from random import Random

from onnx_conformance.explore.growth import Growth, Step

Chain = tuple[str, ...]

# After this many graphs in which a chain could not be built, it is taken not to exist.
_MOST_TRIES = 24
_LOOKED_AHEAD = 12


class Coverage:
    """One lane's. It aims only at its own share of the chains, and counts all that it meets."""

    def __init__(self, lane: int, lanes: int) -> None:
        self.judged: set[Chain] = set()
        self._share = lane, lanes
        self._tries: Counter[Chain] = Counter()
        self._wanted: dict[tuple[Chain, Sequence[str]], list[str]] = {}

    def _wanted_after(self, chain: Chain, operators: Sequence[str]) -> list[str]:
        """Those that made an open chain of this lane's, when this one was last extended."""
        if (chain, operators) not in self._wanted:
            lane, lanes = self._share
            start = sum(_number(it) * (at + 2) for at, it in enumerate(chain))
            own = [it for it in operators if (start + _number(it)) % lanes == lane]
            self._wanted[chain, operators] = own
        return self._wanted[chain, operators]

    def _is_open(self, chain: Chain) -> bool:
        return chain not in self.judged and self._tries.get(chain, 0) < _MOST_TRIES

    def next_after(self, behind: Chain, operators: Sequence[str], random: Random) -> Iterator[str]:
        """The operators that would complete a pair, then a triple, and then lead to the most."""
        for chain in dict.fromkeys([behind[-1:], behind[-2:]]):
            wanted = self._wanted_after(chain, operators)
            wanted[:] = [it for it in wanted if self._is_open((*chain, it))]
            for name in random.sample(wanted, len(wanted)):
                self._tries[*chain, name] += 1
                yield name
        others = random.choices(operators, k=_LOOKED_AHEAD)
        yield from sorted(
            others, key=lambda it: -len(self._wanted_after((behind[-1], it), operators))
        )


@cache
def _number(name: str) -> int:
    return zlib.crc32(name.encode())


def chains_in(growth: Growth, outputs: Collection[str], walls: Collection[str] = ()) -> set[Chain]:
    """Those that a backend could fuse, and whose error would reach an output.

    `walls` are values that cross into or out of a subgraph or function.
    """
    readers: defaultdict[str, list[Step]] = defaultdict(list)
    for step in growth.steps:
        for name in step.sources:
            readers[name].append(step)
    seen = set(outputs)
    for step in growth.steps[::-1]:
        if not seen.isdisjoint(step.node.output):
            seen.update(name for name, shows in step.sources.items() if shows)

    def before(step: Step) -> list[Step]:
        private = (it for it in step.sources if len(readers[it]) == 1 and it not in outputs)
        return [growth.makers[it] for it in private if it not in walls]

    chains: set[Chain] = set()
    for last in (it for it in growth.steps if not seen.isdisjoint(it.node.output)):
        for middle in before(last):
            pair = middle.node.op_type, last.node.op_type
            chains.update([pair], ((first.node.op_type, *pair) for first in before(middle)))
    return chains
