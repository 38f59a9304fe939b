"""The rules for `counts`, `ranks` and `broadcasts`."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations, cycle, islice, product

import numpy as np

from onnx_conformance.generators.planning.case import Case
from onnx_conformance.variations.draft import original_of
from onnx_conformance.variations.sifting import measures
from onnx_conformance.variations.sifting.sieve import Sieve
from onnx_conformance.variations.varied import Varied

_AMOUNTS = (17, 64, 257, 33, 1031)


def choose_counts(sieve: Sieve) -> None:
    amounts, met = cycle(_AMOUNTS), set()
    for original in sieve.originals:
        for name, position in _numbers_in(original):
            counted = f"{name}.{position}"
            if name not in met and _is_a_count(sieve, original, counted):
                met.add(name)
                for amount in islice(amounts, 3):
                    sieve.offer(original, "counts", counted=counted, amount=amount)


def _numbers_in(case: Case) -> Iterator[tuple[str, int]]:
    """Of a list, the last."""
    graph = original_of(case).graph
    for attribute in graph.nodes[-1].attribute:
        if attribute.ints or attribute.HasField("i"):
            yield attribute.name, max(len(attribute.ints) - 1, 0)
    for operand in graph.operands:
        if isinstance(value := operand.value, np.ndarray) and value.ndim < 2 and value.size:
            yield operand.name, value.size - 1


def _is_a_count(sieve: Sieve, original: Case, counted: str) -> bool:
    """The results grow with it."""
    sizes = []
    for amount in ("17", "33"):
        trial = sieve.tried(Varied(original, "counts", {"counted": counted, "amount": amount}))
        if trial is None:
            return False
        sizes.append(sum(it.size for it in measures.tensors_in(trial.expected or ())))
    return sizes[0] < sizes[1]


def choose_ranks(sieve: Sieve) -> None:
    """Several backends keep shapes in arrays of 4, 6 or 8."""
    sieve.on_next("ranks", data_rank=5)
    sieve.on_next("ranks", data_rank=7)
    sieve.on_plainest("ranks", data_rank=9)


def choose_broadcasts(sieve: Sieve) -> None:
    """Each operand that broadcasts, and each pair, meets the attributes of many recipes."""
    turn = 0
    for original in sieve.originals[:12]:
        rank = next((it.ndim for it in measures.tensors_in(original_of(original).results)), 0)
        names = _broadcast_operands(sieve, original, rank)
        marks = ["".join(it) for axes in range(rank + 1) for it in product("10", repeat=axes)]
        for group in (*combinations(names, 1), *combinations(names, 2)):
            # A prime step, so that the shapes of a pair's two operands do not go together.
            turn += 1
            spanning = "+".join(
                f"{name}.{marks[turn * (7, 11)[at] % len(marks)]}" for at, name in enumerate(group)
            )
            sieve.offer(original, "broadcasts", spanning=spanning)


def _broadcast_operands(sieve: Sieve, original: Case, rank: int) -> list[str]:
    """Those that may have the result's shape or one element, and leave the result its shape."""
    shapes = [it.shape for it in measures.tensors_in(original_of(original).results)]

    def keeps_shapes(spanning: str) -> bool:
        trial = sieve.tried(Varied(original, "broadcasts", {"spanning": spanning}))
        results = measures.tensors_in((trial and trial.expected) or ())
        return shapes == [it.shape for it in results]

    names = [it.name for it in original_of(original).graph.operands][:5] if rank > 1 else []
    return [it for it in names if all(keeps_shapes(f"{it}.{mark * rank}") for mark in "10")]
