"""Caps the variations that cost most and are most alike."""

from __future__ import annotations

import zlib
from collections import Counter
from collections.abc import Sequence

from onnx_conformance.ir.schemas import PATTERN_DOMAIN
from onnx_conformance.variations.varied import Varied

# A pattern's operators have all these on their own.
_OF_A_PATTERN = {"sizes": 9, "reruns": 3, "subgraph": 5, "function": 3, "neighbours": 4}
_OF_AN_OPERATOR = {"neighbours": 30}


def within_quotas(cases: Sequence[Varied]) -> list[Varied]:
    """Of one version. Repeats go first, and then by lot, so that other versions lose others."""
    met: Counter[tuple[str, ...]] = Counter()
    places = {}
    for case in cases:
        met[choice := (case.variation, *case.choice.values())] += 1
        places[case] = met[choice], zlib.crc32(case.id.encode())

    counts: Counter[str] = Counter()
    kept = set()
    for case in sorted(cases, key=places.__getitem__):
        quotas = _OF_A_PATTERN if case.op.domain == PATTERN_DOMAIN else _OF_AN_OPERATOR
        counts[case.variation] += 1
        if counts[case.variation] <= quotas.get(case.variation, len(cases)):
            kept.add(case)
    return [case for case in cases if case in kept]
