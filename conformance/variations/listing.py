"""Which variations `standard` has.

Only the reference can tell whether a variation of a case is valid. Asking it in every run would
double their cost, so `sifting` asks once and lists the ids here.
"""

from __future__ import annotations

import json
import lzma
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from onnx_conformance.generators.planning.profiles import rebuild
from onnx_conformance.generators.recipes.registry import Generator
from onnx_conformance.graphs.graph import Kind
from onnx_conformance.ir.schemas import OpVersion
from onnx_conformance.variations.draft import Inapplicable
from onnx_conformance.variations.varied import VARIATIONS, Varied, keywords_of

FILE = Path(__file__).with_name("standard.json.xz")
_KINDS: tuple[Kind, ...] = ("valid", "unspecified")

# By OPERATOR/VERSION/GENERATOR, then by the original's parameters: each VARIATION:PARAMETERS.
Listing = dict[str, dict[str, list[str]]]


@cache
def read_listing() -> Listing:
    return json.loads(lzma.decompress(FILE.read_bytes()))


def write_listing(listing: Listing) -> None:
    FILE.write_bytes(lzma.compress(json.dumps(dict(sorted(listing.items())), indent=0).encode()))


def listing_of(cases: Iterable[Varied]) -> Listing:
    listing: Listing = {}
    for case in cases:
        path, _, params = case.original.id.partition(":")
        choice = ",".join(f"{name}={value}" for name, value in case.choice.items())
        listing.setdefault(path, {}).setdefault(params, []).append(f"{case.variation}:{choice}")
    return listing


def listed_variations(op: OpVersion, generator: Generator) -> Iterator[Varied]:
    for params, entries in read_listing().get(f"{op}/{generator.name}", {}).items():
        original = rebuild(op, generator, _parsed(params))
        if original is None:
            raise ValueError(f"{FILE.name} lists {op}/{generator.name}:{params}, which is no case")
        for entry in entries:
            variation, _, choice = entry.partition(":")
            yield Varied(original, variation, _parsed(choice))


def _parsed(params: str) -> dict[str, str]:
    return dict(pair.split("=") for pair in params.split(",") if pair)


def rebuild_varied(
    op: OpVersion, generator: Generator, variation: str, params: Mapping[str, str]
) -> Varied | None:
    """The case that has exactly these parameters, listed or not. Only a valid one is listed."""
    if variation not in VARIATIONS or not params.keys() >= set(keywords_of(variation)):
        return None
    choice = {name: params[name] for name in keywords_of(variation)}
    original = rebuild(
        op, generator, {name: params[name] for name in params.keys() - choice.keys()}
    )
    if original is None:
        return None
    case = Varied(original, variation, choice)
    for kind in _KINDS:
        case.kind = kind
        with suppress(Inapplicable):
            case.trial()
            return case
    return None
