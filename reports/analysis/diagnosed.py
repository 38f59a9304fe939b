"""Joins the causes that experiments have found, where several are one seen from several sides."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

from onnx_conformance.reports.analysis.shared_causes import LEAST_OPERATORS, Cases
from onnx_conformance.reports.analysis.tables import MAIN_TYPE, VERSION, IndexedRun, union
from onnx_conformance.results.causes import OPTIMIZER, Cause, Term

Group = list[Cause]

# Of the cases of its versions and types, a cause with no condition must fail this share before it
# is taken to explain those that have one. Otherwise it has a condition that no experiment changes.
_WIDESPREAD = 0.3
# A message this long names its cause, whichever operator it comes from.
_TELLING_WORDS = 6
_KNOWN: WeakKeyDictionary[IndexedRun, list[tuple[Group, Cases]]] = WeakKeyDictionary()


def take_diagnosed(index: IndexedRun, left: Cases) -> Iterator[tuple[Group, Cases]]:
    """The groups of causes that have cases in `left`, from which those are taken out."""
    if index not in _KNOWN:
        _KNOWN[index] = _grouped(index)
    for group, cases in _KNOWN[index]:
        own = {table: shared for table, rows in cases.items() if (shared := rows & left[table])}
        for table, rows in own.items():
            left[table] &= ~rows
        if own:
            yield group, own


def leading(group: Sequence[Cause]) -> Group:
    """Those that a title lists: all but the ones with more terms than the first."""
    return [it for it in group if len(it.terms) == len(group[0].terms)]


def for_title(group: Sequence[Cause]) -> Group:
    """The same, without a weak term that some cause of the same operators does without."""
    first, *others = leading(group)
    kin = [it for it in group if it.operators == first.operators]
    shared = (
        it for it in first.terms if not _is_weak(it) or all(_has_like(it, own) for own in kin)
    )
    return [replace(first, terms=tuple(shared)), *others]


def _has_like(term: Term, cause: Cause) -> bool:
    return any(
        it.kind == term.kind and (it.subject == term.subject == "rank" or it.value == term.value)
        for it in cause.terms
    )


def _is_weak(term: Term) -> bool:
    """One that the data of many a fault needs, if that is to show at all."""
    if term.kind == "values":
        return term.value in ("negative", "zero", "particular") and "ax" not in term.subject
    return term.kind == "shape" and term.value not in ("empty", "long")


def _grouped(index: IndexedRun) -> list[tuple[Group, Cases]]:
    causes = index.diagnoses.causes if index.diagnoses else []
    wanted = {case_id for cause in causes for case_id in cause.cases}
    places = {
        case_id: (table, row)
        for table in (index if causes else ())
        for row, case_id in enumerate(table.ids())
        if case_id in wanted
    }

    def cases_of(group: Group) -> Cases:
        found: Cases = defaultdict(int)
        for table, row in (places[it] for cause in group for it in cause.cases if it in places):
            found[table] |= 1 << row
        return dict(found)

    groups = _joined([[it] for it in causes], lambda cause: [cause.id])
    groups = _absorbed(groups, lambda group: _is_widespread(cases_of(group)))
    groups = _joined(groups, _but_for_one_term)
    groups = _joined(groups, _in_like_operators)
    groups = _joined(groups, _in_any_operator, least=LEAST_OPERATORS)
    return [(group, cases_of(group)) for group in groups]


def _joined(
    groups: list[Group], likenesses: Callable[[Cause], Iterable[Hashable]], least: int = 2
) -> list[Group]:
    """Groups become one where at least so many of them share a likeness."""
    sharing = defaultdict(set)
    for number, group in enumerate(groups):
        for cause in leading(group):
            for likeness in likenesses(cause):
                sharing[likeness].add(number)
    homes = list(range(len(groups)))
    for numbers in (it for it in sharing.values() if len(it) >= least):
        merged = {homes[it] for it in numbers}
        homes = [min(merged) if it in merged else it for it in homes]
    joined: defaultdict[int, Group] = defaultdict(list)
    for home, group in zip(homes, groups, strict=True):
        joined[home] += group
    return [_in_order(it) for it in joined.values()]


def _in_order(group: Group) -> Group:
    """The one with the fewest conditions first, in an order that no count changes."""
    return sorted(group, key=lambda it: (_narrowness(it), it.verdict != "wrong", it.subject, it.id))


def _absorbed(groups: list[Group], is_widespread: Callable[[Group], bool]) -> list[Group]:
    """A cause takes in those that have all its conditions and more, as some data needs more."""
    kept: list[Group] = []
    for group in sorted(groups, key=lambda it: _narrowness(it[0])):
        hosts = (it for it in kept if _explains(it, group))
        host = next((it for it in hosts if _has_a_condition(it[0]) or is_widespread(it)), None)
        if host is None:
            kept.append(group)
        else:
            host += group
    return kept


def _has_a_condition(cause: Cause) -> bool:
    """That several operators meet is one."""
    return not cause.is_bare or len(cause.operators) > 1


def _narrowness(cause: Cause) -> tuple[int, int]:
    return len(cause.terms) + len(cause.untested), len(cause.untested)


def _explains(host: Group, group: Group) -> bool:
    wide, narrow = host[0], group[0]
    if wide.operators != narrow.operators:
        return False
    if (wide.needs_optimizer, wide.disputed) != (narrow.needs_optimizer, narrow.disputed):
        return False
    others = (*narrow.terms, *narrow.untested)
    if not all(any(_covers(it, other) for other in others) for it in wide.terms):
        return False
    # With another symptom, a type of its own is the sign of a fault of its own.
    has_own_type = any(it.kind == "type" and it not in wide.terms for it in narrow.terms)
    beside = None if has_own_type else wide
    symptoms = {_symptom(it, beside) for it in host} & {_symptom(it, beside) for it in group}
    return bool(symptoms) or (wide.verdict, narrow.verdict) == ("wrong", "imprecise")


def _covers(term: Term, other: Term) -> bool:
    values = term.value, other.value
    is_any_value = "given" in values and {"omitted", "implied"}.isdisjoint(values)
    return term.key == other.key or (term.key[:2] == other.key[:2] and is_any_value)


def _symptom(cause: Cause, beside: Cause | None = None) -> tuple[str, str]:
    """An attribute or input that is mishandled gives an error here, and a wrong answer there."""
    terms = beside.terms if beside else ()
    is_mishandled = any(it.kind in ("attribute", "input") and it.op for it in terms)
    if cause.verdict == "imprecise":  # a lack of accuracy is a fault of its own
        return cause.verdict, ""
    if cause.manner == "answer" or (is_mishandled and cause.manner == "error"):
        return "answer", ""
    return cause.manner, cause.symptom


def _is_widespread(cases: Cases) -> bool:
    failing = passing = 0
    for table, rows in cases.items():
        alike = table.having(["pass"])
        for name in (VERSION, MAIN_TYPE):
            alike &= union(own for own in table.columns[name].values() if own & rows)
        failing, passing = failing + rows.bit_count(), passing + alike.bit_count()
    return failing >= _WIDESPREAD * (failing + passing)


def _but_for_one_term(cause: Cause) -> Iterator[Hashable]:
    """Another value in the same place, or the same kind of value in another input."""
    if untyped := frozenset(it.key for it in cause.terms if it.kind != "type"):
        yield cause.operators, _symptom(cause), cause.disputed, untyped
    strong = [it for it in cause.terms if not _is_weak(it)]
    if any(it.kind not in ("type", OPTIMIZER) for it in strong):
        yield cause.operators, _symptom(cause), cause.disputed, frozenset(it.key for it in strong)
    for term in cause.terms:
        others = frozenset(it.key for it in strong if it != term)
        rest = cause.operators, _symptom(cause, cause), cause.disputed, others, term.kind
        if term.kind in ("attribute", "type", "values") or term.subject == "rank":
            yield *rest, "subject", term.subject
        if term.kind in ("values", "shape", "type"):
            yield *rest, "value", term.value


def _without_operator(term: Term) -> tuple[str, ...]:
    """Like operators give their inputs different names."""
    is_named = term.kind in ("attribute", "input", "output") or not term.op
    return term.subject if is_named else term.kind, term.value


def _in_like_operators(cause: Cause) -> Iterator[Hashable]:
    likeness = frozenset(map(_without_operator, cause.terms)), _symptom(cause), cause.disputed
    # Two chains that share no more than a type are two rewrites.
    if cause.terms and not (cause.is_bare and len(cause.operators) > 1):
        yield *likeness, cause.family
    # A rewrite that mishandles one node, whichever other it is fused with.
    if len(cause.operators) > 1 and any(it.kind in ("attribute", "input") for it in cause.terms):
        yield frozenset(it.key for it in cause.terms if not _is_weak(it)), _symptom(cause)
    # Where onnx infers another shape for a node, any node after it may be refused.
    if len(cause.operators) > 1 and cause.disputed:
        yield cause.disputed, cause.operators[0]
    if len(cause.symptom.split()) >= _TELLING_WORDS:
        yield likeness


def _in_any_operator(cause: Cause) -> Iterator[Hashable]:
    """Where nothing about the node matters, but only how the model is written or run."""
    if all(not it.op for it in cause.terms) and any(it.kind != OPTIMIZER for it in cause.terms):
        yield frozenset(it.key for it in cause.terms), _symptom(cause)
