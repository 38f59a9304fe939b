"""Whether two backends that miss the reference's answer give the same other answer.

Results keep only a run of elements around the worst one, so that is what is compared.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from onnx_conformance.results.result import Result

Preview = Mapping[str, Any]
Place = tuple[str, int]  # an output's name and a flat index

# Two numbers are alike if they are this many times nearer to each other than to the reference's.
_NEARER = 4


def answer_alike(first: Result, second: Result) -> bool:
    if first.aspect != second.aspect or not (first.evidence and second.evidence):
        return False
    try:
        mine, theirs = first.evidence["actual"], second.evidence["actual"]
        if first.aspect != "value":
            return _layout(mine) == _layout(theirs)
        marked, also_marked = _differing(mine), _differing(theirs)
        if not (marked and also_marked):
            # A rule on the whole output, or a sequence: only the words say what is amiss.
            return first.detail == second.detail
        expected, one, other = map(_elements, (first.evidence["expected"], mine, theirs))
        return bool(marked & also_marked) and all(
            _numbers_alike(one[place], other[place], expected[place])
            for place in marked | also_marked
            if place in one and place in other
        )
    except (LookupError, TypeError, AttributeError):
        return False  # evidence that another program wrote, in some other form


def _flattened(previews: Sequence[Preview]) -> Iterator[Preview]:
    for shown in previews:
        yield shown
        yield from _flattened(shown.get("items", ()))


def _layout(previews: Sequence[Preview]) -> list[tuple[Any, Any]]:
    return [(shown["type"], shown.get("shape")) for shown in _flattened(previews)]


def _differing(previews: Sequence[Preview]) -> set[Place]:
    return {(shown["name"], index) for shown in previews for index in shown.get("differing", ())}


def _elements(previews: Sequence[Preview]) -> dict[Place, str]:
    return {
        (shown["name"], index): value
        for shown in previews
        for index, value in enumerate(shown.get("values", ()), shown.get("start", 0))
    }


def _numbers_alike(one: str, other: str, expected: str) -> bool:
    if one == other:
        return True
    try:
        apart, off = abs(float(one) - float(other)), abs(float(one) - float(expected))
    except ValueError:
        return False
    # Beside an infinity all numbers are near each other, and large integers merge as floats.
    return 0 < _NEARER * apart < off < float("inf")
