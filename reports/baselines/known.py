"""Which cases a baseline has seen a verdict for, in about two bytes a case.

A case that was seen is always known. One that was not may be taken for known by chance, and then
its failure counts as a regression: the safe side.
"""

from __future__ import annotations

import base64
import hashlib
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from itertools import accumulate, pairwise

# The least odds against that chance.
_LEAST_ODDS = 2**14
ALL_DIGESTS = 2**32
ANY_OPERATOR = "*"


def case_digest(kind: str, case_id: str) -> int:
    text = f"{kind} {case_id}".encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(text, digest_size=4).digest())


@dataclass(frozen=True)
class Batch:
    """Cases of one operator, each as the remainder of its digest."""

    op: str
    modulus: int
    remainders: frozenset[int]

    @classmethod
    def of(cls, op: str, digests: Collection[int], odds: int) -> Batch:
        modulus = min(len(digests) * odds, ALL_DIGESTS)
        return cls(op, modulus, frozenset(it % modulus for it in digests))

    def to_line(self) -> str:
        """The gaps between the remainders, in Rice's code."""
        low_bits = max((self.modulus // len(self.remainders) // 2).bit_length() - 1, 1)
        gaps = (after - before for before, after in pairwise([0, *sorted(self.remainders)]))
        bits = "".join(
            f"{'1' * (gap >> low_bits)}0{gap % 2**low_bits:0{low_bits}b}" for gap in gaps
        )
        bits += "1" * (-len(bits) % 8)
        data = base64.b85encode(int(bits, 2).to_bytes(len(bits) // 8)).decode()
        return f"{self.op} {self.modulus} {low_bits} {data}"

    @classmethod
    def from_line(cls, line: str) -> Batch:
        """Raises ValueError."""
        op, modulus, width, text = line.split()
        low_bits, data = int(width), base64.b85decode(text)
        if not (0 < int(modulus) <= ALL_DIGESTS and 0 < low_bits <= 32):
            raise ValueError("a number is out of range")
        bits = f"{int.from_bytes(data):0{8 * len(data)}b}".rstrip("1") + "1" * low_bits
        codes = re.findall(f"(1*+)0([01]{{{low_bits}}})", bits)
        gaps = (len(high) << low_bits | int(low, 2) for high, low in codes)
        return cls(op, int(modulus), frozenset(accumulate(gaps)))


class KnownCases:
    def __init__(self, batches: Iterable[Batch] = ()) -> None:
        self._batches: defaultdict[str, list[Batch]] = defaultdict(list)
        for batch in batches:
            self._batches[batch.op].append(batch)

    def has(self, op: str, digest: int) -> bool:
        return any(
            digest % batch.modulus in batch.remainders
            for name in (_word(op), ANY_OPERATOR)
            for batch in self._batches.get(name, ())
        )

    def add(self, digests: Mapping[str, Collection[int]]) -> None:
        """By operator. Earlier batches stay as they are, as their digests cannot be had again."""
        # A small baseline meets more cases that it has not seen, and can afford more bits.
        odds = max(ALL_DIGESTS >> sum(map(len, digests.values())).bit_length(), _LEAST_ODDS)
        for op, own in digests.items():
            if unknown := {it for it in own if not self.has(op, it)}:
                self._batches[_word(op)].append(Batch.of(_word(op), unknown, odds))

    def to_lines(self) -> list[str]:
        return [batch.to_line() for op in sorted(self._batches) for batch in self._batches[op]]


def _word(op: str) -> str:
    """A stored case's operator may have any name."""
    return op if op.isascii() and op.isalnum() else "other"
