"""Says in one line what one or more like causes are."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from onnx_conformance.results.causes import GIVEN, OPTIMIZER, RUNNING, Cause, Term

LONGEST_TITLE = 140
_WRONG = {
    "shape": "gives the wrong shape",
    "type": "gives the wrong type",
    "count": "gives the wrong number of outputs",
    "value": "gives wrong values",
}
_SYMPTOMS = {
    "wrong": "gives a wrong result",
    "crash": "crashes",
    "timeout": "hangs",
    "error": "raises an error",
    "imprecise": "gives imprecise values",
    "unsupported": "is refused",
}
# What the node is, then what it is given, then how the model is written.
_ORDER = ("attribute", "input", "output", "type", "values", "shape", "wiring", "writing", "origin")
_CONSTANTS = Term("", "parameters", "parameters", "constant", "constant parameters")
# Where room is short.
_TERSE = {
    " = ": "=",
    " -> ": "->",
    " and later": "+",
    "constants from Constant nodes": "Constant nodes",
    "written with its default value": "written as its default",
    "left off the list": "left off",
    "gives wrong values": "is wrong",
    "gives imprecise values": "is imprecise",
    "with the optimizer on": "when optimized",
}


def title_of(causes: Sequence[Cause]) -> str:
    """The first has the terms, and the others add to its lists."""
    for title in _shorter_and_shorter(causes):
        if len(title) <= LONGEST_TITLE:
            return title
    return f"{title[: LONGEST_TITLE - 3]}..."


def _shorter_and_shorter(causes: Sequence[Cause]) -> Iterator[str]:
    """Words and lists are cut before a term is."""
    terms = sorted(causes[0].terms, key=lambda it: (*_ORDER, it.kind).index(it.kind))
    if sum(it.value == "constant" for it in terms) > 2:
        terms = [_CONSTANTS if it.value == "constant" else it for it in terms]
    yield _title(causes, terms, 4)
    if causes[0].is_a_rewrite:
        terms = [it for it in terms if not it.is_sought_by_rewrites]
    for most in (4, 3, 2, 1):
        yield (title := _title(causes, terms, most))
        yield _terse(title)
    terms = [it for it in terms if not it.is_weak]
    for count in range(len(terms), -1, -1):
        yield _terse(_title(causes, terms, 1, count))


def _terse(title: str) -> str:
    for long, short in _TERSE.items():
        title = title.replace(long, short)
    return title


def _title(causes: Sequence[Cause], terms: Sequence[Term], most: int, most_terms: int = 99) -> str:
    subject = _listed(sorted(it.subject for it in causes), ", ", most)
    subject = subject[:1].upper() + subject[1:]
    # An operator that passes at no other opset may only lack the type there.
    opsets = [it.opsets for it in causes if it.opsets]
    if len(set(opsets)) == 1 and len(opsets) > len(causes) / 2:
        subject += f" at {opsets[0]}"

    phrases = [(it.kind, _phrase(it, causes, most)) for it in terms if it.wording]
    inside = [*dict.fromkeys(it for kind, it in phrases if kind not in (OPTIMIZER, RUNNING))]
    manner = [it for kind, it in phrases if kind in (OPTIMIZER, RUNNING)]
    if len(inside) > most_terms:
        inside[most_terms:] = [f"{len(inside) - most_terms} more"]
    condition = inside[:1]
    if inside[1:]:
        condition += ["with", " and ".join(filter(None, [", ".join(inside[1:-1]), inside[-1]]))]
    return f"{subject}: {' '.join([*condition, _symptom(causes), *manner])}"


def _phrase(term: Term, causes: Sequence[Cause], most: int) -> str:
    """With whatever the other causes have in the term's place."""
    fixed = {it.key[1:] for it in causes[0].terms} - {term.key[1:]}
    typed = {it.subject for it in causes[0].terms if it.kind == term.kind == "type"} - {
        term.subject
    }
    alike = []
    for cause in causes:
        own = [it for it in cause.terms if it.kind == term.kind and it.key[1:] not in fixed]
        same = [it for it in own if _gist(it) == _gist(term) and it.subject not in typed]
        alike += same or [it for it in own if it.subject == term.subject]
        alike += [it for it in cause.also if (it.kind, it.subject) == (term.kind, term.subject)]
    # The main type has no subject, and takes in that of any input.
    if len({it.key[1:] if term.subject else it.value for it in alike}) <= 1:
        alike = [term]
    if (term.kind, term.value) == ("attribute", GIVEN):  # which takes in every value
        alike = [it for it in alike if it.wording == term.wording]
    if any(it.wording != term.wording for it in alike):
        if all(it.needs_digits for it in alike):
            subjects = _listed([it.subject for it in alike], " or ", most)
            return f"{subjects} too fine or large for float32"
        return _listed([it.words for it in alike], " or ", min(most, 2))
    values = sorted({it.value for it in alike}, key=_naturally)
    if sum(it.startswith("float8") for it in values) > 2:
        values = list(dict.fromkeys("float8" if it.startswith("float8") else it for it in values))
    subjects = _listed([it.subject for it in alike], " or ", most)
    words = term._replace(subject=subjects, value=_listed(values, " or ", most)).words
    is_ambiguous = term.kind == "attribute" and len(causes[0].operators) > 1
    return words.replace(term.subject, f"{term.op}'s {term.subject}", 1) if is_ambiguous else words


def _gist(term: Term) -> str:
    return "digits" if term.needs_digits else term.value


def _naturally(text: str) -> list[str]:
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", text)]


def _listed(names: Iterable[str], joiner: str, most: int) -> str:
    unique = list(dict.fromkeys(names))
    if len(unique) <= most:
        return joiner.join(unique)
    shown = unique[: max(most - 1, 1)]
    return f"{joiner.join(shown)} {joiner.strip(', ') or 'and'} {len(unique) - len(shown)} more"


def _symptom(causes: Sequence[Cause]) -> str:
    """The worst."""
    worst = min(causes, key=lambda it: (*_SYMPTOMS, it.verdict).index(it.verdict))
    if worst.symptom.startswith("the rewritten model"):
        return "is rewritten to a broken model"
    general = _SYMPTOMS.get(worst.verdict, "fails")
    return _WRONG.get(worst.symptom, general) if worst.verdict == "wrong" else general
