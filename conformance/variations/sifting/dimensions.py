"""Finds which axes of a case must change together, by asking the reference."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations, islice

import numpy as np

from onnx_conformance.generators.planning.case import Case
from onnx_conformance.generators.recipes.stream import Stream
from onnx_conformance.reference.engine.ruling import ruling_on
from onnx_conformance.variations.draft import Draft, Inapplicable, original_of
from onnx_conformance.variations.sizes import Axis, sizes, spell_dimensions

_MOST_SUBSETS = 40


@lru_cache(maxsize=256)
def dimensions_of(case: Case) -> list[tuple[list[Axis], int]]:
    """Each with its usual length, the data's last axis first."""
    operands = sorted(original_of(case).graph.operands, key=lambda it: it.is_parameter)
    lengths = {
        (it.name, axis): it.value.shape[axis]
        for it in operands
        # A vector that is written out holds such things as axes, of which there is a fixed number.
        if isinstance(it.value, np.ndarray) and (any(it.symbols or ()) or it.value.ndim > 1)
        for axis in reversed(range(it.value.ndim))
        if it.value.size
    }
    found: list[tuple[list[Axis], int]] = []
    for seed, usual in lengths.items():
        if any(seed in axes for axes, _ in found):
            continue
        for axes in _candidates(seed, lengths):
            if _can_grow(case, axes, usual):
                found.append((axes, usual))
                break
    return found


def _candidates(seed: Axis, lengths: dict[Axis, int]) -> Iterator[list[Axis]]:
    """The fewest axes first. An axis of 1 is mostly one that broadcasts, and so comes alone."""
    yield [seed]
    usual = lengths[seed]
    equal = [it for it, length in lengths.items() if it != seed and length == usual]
    subsets = (it for count in range(1, len(equal)) for it in combinations(equal, count))
    for others in islice(subsets, _MOST_SUBSETS if usual > 1 else 0):
        yield [seed, *others]
    if equal:
        yield [seed, *equal]
    multiples = [it for it, length in lengths.items() if length > usual > 1 and not length % usual]
    if multiples:
        yield [seed, *equal, *multiples]


def _can_grow(case: Case, axes: Sequence[Axis], usual: int) -> bool:
    draft = Draft(original_of(case), Stream(case.id))
    try:
        sizes(draft, dimension=spell_dimensions([axes]), extent=str(3 * usual), filled="copied")
    except Inapplicable:
        return False
    return ruling_on(draft.graphs()[0]).kind == "valid"
