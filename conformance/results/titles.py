"""Says in one line what one or more like causes are."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from onnx_conformance.results.causes import OPTIMIZER, RUNNING, Cause, Term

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


def title_of(causes: Sequence[Cause]) -> str:
    """The first has the terms, and the others add to its lists. Those are cut before a term is."""
    count = len(causes[0].terms)
    attempts = [(4, count), (3, count), (2, count), *((1, it) for it in range(count, 0, -1))]
    for most, terms in attempts:
        if len(title := _title(causes, most, terms)) <= LONGEST_TITLE:
            return title
    return f"{title[: LONGEST_TITLE - 3]}..."


def _title(causes: Sequence[Cause], most: int, most_terms: int) -> str:
    subject = _listed(sorted(it.subject for it in causes), ", ", most)
    subject = subject[:1].upper() + subject[1:]
    if causes[0].opsets and all(it.opsets == causes[0].opsets for it in causes):
        subject += f" at {causes[0].opsets}"

    terms = sorted(causes[0].terms, key=lambda it: (*_ORDER, it.kind).index(it.kind))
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
    alike = [
        it
        for cause in causes
        for it in (*cause.terms, *cause.also)
        if it.kind == term.kind and it.key[1:] not in fixed
        if it.subject == term.subject or it.value == term.value
    ]
    if len({it.key[1:] for it in alike}) == 1:
        alike = [term]
    if term.kind == "attribute":  # one that takes in every value speaks for them all
        alike = [it for it in alike if it.value == "given"][:1] or alike
        term = alike[0]
    if any(it.wording != term.wording for it in alike):
        return _listed([it.words for it in alike], " or ", min(most, 2))
    values = sorted({it.value for it in alike}, key=_naturally)
    subjects = _listed([it.subject for it in alike], " or ", most)
    words = term._replace(subject=subjects, value=_listed(values, " or ", most)).words
    is_ambiguous = term.kind == "attribute" and len(causes[0].operators) > 1
    return words.replace(term.subject, f"{term.op}'s {term.subject}", 1) if is_ambiguous else words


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
