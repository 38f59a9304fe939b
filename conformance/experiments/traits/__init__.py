"""The traits of a model, each with the changes that take it away."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from onnx_conformance.experiments.specimen import Specimen
from onnx_conformance.experiments.traits import (
    attributes,
    optionals,
    running,
    shapes,
    types,
    values,
    wiring,
    writing,
)
from onnx_conformance.experiments.traits.trait import Trait
from onnx_conformance.results.causes import Term

# What finds the traits of each kind. Those whose changes make later experiments cheaper or clearer
# come first.
BY_KIND = {
    "running": running.traits,
    "wiring": wiring.traits,
    "writing": writing.traits,
    "origin": writing.traits,
    "input": optionals.traits,
    "output": optionals.traits,
    "attribute": attributes.traits,
    "values": values.traits,
    "type": types.traits,
    "shape": shapes.traits,
}


def traits_of(specimen: Specimen, kind: str | None = None) -> Iterator[Trait]:
    """Those of one kind may come with others."""
    finders = [BY_KIND[kind]] if kind else dict.fromkeys(BY_KIND.values())
    counts: Counter[object] = Counter()
    for trait in (it for finder in finders for it in finder(specimen)):
        counts[trait.place] += 1
        yield replace(trait, site=counts[trait.place]) if counts[trait.place] > 1 else trait


def traits_like(term: Term, specimen: Specimen) -> list[Trait]:
    """Those of another model that have this term, however it is worded."""
    traits = traits_of(specimen, term.kind) if term.kind in BY_KIND else ()
    return [it for it in traits if it.term[:4] == term[:4]]
