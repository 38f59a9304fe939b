"""Leaves out of a cause what goes without saying beside the rest of it."""

from __future__ import annotations

from collections.abc import Sequence

from onnx_conformance.results.causes import GIVEN, OPTIMIZER, Term

# How most models are written.
_PLAIN_WRITING = ("fed", "static", "initializers", "raw")
# What only a constant can be.
_OF_CONSTANTS = ("external", "typed", "nodes")
_DEFAULTS_OMITTED = Term("", "attribute", "defaults", "omitted", "default attributes left out")


def is_about_the_node(term: Term) -> bool:
    """And not about its types, or how it is written."""
    is_written = term.kind in ("writing", "origin") or term.value in ("default", "left off")
    return not (term.kind == "type" or is_written or _is_omitted_default(term))


def without_the_implied(terms: Sequence[Term]) -> list[Term]:
    if len(omitted := list(filter(_is_omitted_default, terms))) > 1:
        terms = [*(it for it in terms if it not in omitted), _DEFAULTS_OMITTED]
    return [it for it in terms if not any(_implies(other, it) for other in terms if other != it)]


def _is_omitted_default(term: Term) -> bool:
    return term.kind == "attribute" and term.value == "omitted"


def _implies(term: Term, other: Term) -> bool:
    if other.value == GIVEN:  # to say what an input holds is to say that it is given
        return (term.op, term.subject) == (other.op, other.subject) and term.value != GIVEN
    if other.kind == "type":  # as the name `value_strings` says
        return term.kind == "attribute" and term.subject.rstrip("s").endswith(f"_{other.value}")
    if other.kind in ("writing", "origin") and other.value in _PLAIN_WRITING:
        # Nearly every rewrite needs these, if only because constants are folded before it.
        is_unusual = term.kind in ("writing", "origin") and term.value not in _PLAIN_WRITING
        return (
            is_unusual
            or term.kind == OPTIMIZER
            or (term.value, other.value) == ("raw", "initializers")
        )
    if other.value == "constant":
        return term.value == "external" or (term.value in _OF_CONSTANTS and not other.op)
    # Fewer axes, or none of length 1, also change how many elements there are.
    return term.value == "long" and other.kind == "shape" and other.value != "broadcast"
