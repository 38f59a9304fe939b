"""Joins the causes that experiments have found, where several are one seen from several sides."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

from onnx_conformance.ir import schemas
from onnx_conformance.reports.analysis.shared_causes import LEAST_OPERATORS, Cases
from onnx_conformance.reports.analysis.tables import MAIN_TYPE, VERSION, IndexedRun, union
from onnx_conformance.results.causes import GIVEN, OPTIMIZER, Cause, Term

Group = list[Cause]

# Of the cases of its versions and types, a cause with no condition must fail this share before it
# is taken to explain those that have one. Otherwise it has a condition that no experiment changes.
_WIDESPREAD = 0.3
# A message this long names its cause, whichever operator it comes from.
_TELLING_WORDS = 6
# Such as `classlabels_int64s` and `classlabels_strings`, which are one attribute in two types.
_TYPE_IN_A_NAME = re.compile(r"_?(int64|int|string|float)s?_?")
_IMPRECISE = Term("", "accuracy", "answer", "imprecise", "")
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
    """Those that a title lists: all but the narrower sides of the first."""
    first = group[0]
    return [
        it
        for it in group
        if len(it.terms) == len(first.terms)
        or (_loses_digits(it) and _loses_digits(first) and not _explains([first], [it]))
    ]


def for_title(group: Sequence[Cause]) -> Group:
    """The same, without a weak term that some cause of the same operators does without."""
    first, *others = leading(group)
    kin = [it for it in group if it.operators == first.operators]
    shared = (it for it in first.terms if not it.is_weak or all(_has_like(it, own) for own in kin))
    if any(it.needs_digits for it in first.terms):
        others = list(map(_without_other_values, others))
    return [replace(first, terms=tuple(_widest(it, others) for it in shared)), *others]


def _without_other_values(cause: Cause) -> Cause:
    """Ties and signs only help a lack of digits to show."""
    terms = (it for it in cause.terms if it.kind != "values" or it.needs_digits)
    return replace(cause, terms=tuple(terms))


def _widest(term: Term, causes: Sequence[Cause]) -> Term:
    """One that takes in every value of an attribute speaks for them all."""
    given = (it for cause in causes for it in cause.terms if it.value == GIVEN)
    return next((it for it in given if it.kind == "attribute" and _covers(it, term)), term)


def _has_like(term: Term, cause: Cause) -> bool:
    return any(
        it.kind == term.kind and (it.subject == term.subject == "rank" or it.value == term.value)
        for it in cause.terms
    )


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

    groups = _joined([[it] for it in _told_apart(causes)], lambda cause: [cause.id])
    groups = _absorbed(groups, lambda group: is_widespread(cases_of(group)))
    groups = _joined(groups, _but_for_one_term)
    groups = _joined(groups, _by_the_same_means)
    groups = _joined(groups, _in_any_operator, least=LEAST_OPERATORS)
    groups = _joined(groups, _in_like_operators)
    return [(group, cases_of(group)) for group in groups]


def _told_apart(causes: Sequence[Cause]) -> Iterator[Cause]:
    """An attribute that is ignored here and applied imprecisely there has two faults."""
    ignoring = {it.id for it in causes if it.ignored}
    for cause in causes:
        is_another = cause.verdict == "imprecise" and cause.id in ignoring and not cause.ignored
        yield replace(cause, terms=(*cause.terms, _IMPRECISE)) if is_another else cause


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


def _absorbed(groups: list[Group], fails_widely: Callable[[Group], bool]) -> list[Group]:
    """A cause takes in those that have all its conditions and more, as some data needs more."""
    kept: list[Group] = []
    for group in sorted(groups, key=lambda it: _narrowness(it[0])):
        hosts = (it for it in kept if _explains(it, group))
        host = next((it for it in hosts if _has_a_condition(it[0]) or fails_widely(it)), None)
        if host is None:
            kept.append(group)
        else:
            host += group
    # An error may have fewer conditions only because no valid model lacks the ignored attribute.
    for host in [it for it in kept if it[0].ignored]:
        for group in [it for it in kept if it[0].verdict == "error" and _explains(host, it)]:
            kept.remove(group)
            host += [_with_terms_of(host[0], it) for it in group]
    return kept


def _with_terms_of(host: Cause, cause: Cause) -> Cause:
    terms = tuple(dict.fromkeys((*cause.terms, *(it for it in host.terms if it in cause.untested))))
    return replace(cause, terms=terms, former_ids=(*cause.former_ids, cause.id))


def _has_a_condition(cause: Cause) -> bool:
    """That several operators meet is one."""
    return not cause.is_bare or len(cause.operators) > 1


def _narrowness(cause: Cause) -> tuple[int, ...]:
    weak, values = sum(it.is_weak for it in cause.terms), {it.value for it in cause.terms}
    return len(cause.terms), len(cause.untested), weak, len(values)


def _loses_digits(cause: Cause) -> bool:
    """Of its data. Slice's `ends` may need 64 bits too, but that is another fault."""
    types = {it.value for it in cause.terms if it.kind == "type"}
    needs_digits = any(it.needs_digits and (types or _is_of_first_input(it)) for it in cause.terms)
    needs_range = "float64" in types and any(it.is_far_from_1 for it in cause.terms)
    return cause.manner == "answer" and (cause.loses_digits or needs_digits or needs_range)


def _is_of_first_input(term: Term) -> bool:
    versions = schemas.operators().get(term.op, ())
    return any(it.name == term.subject for op in versions for it in op.inputs[:1])


def _explains(host: Group, group: Group) -> bool:
    wide, narrow = host[0], group[0]
    if wide.operators != narrow.operators:
        return False
    if (wide.needs_optimizer, wide.disputed) != (narrow.needs_optimizer, narrow.disputed):
        return False
    # That an attribute could not be dropped says nothing of its value. Any may explain an error.
    others = [it for it in narrow.untested if it.value != GIVEN or narrow.verdict == "error"]
    others += narrow.terms
    # An error is no reason to blame, for a wrong answer, what nothing has shown to matter to that.
    assumed = () if wide.verdict == "error" != narrow.verdict else narrow.untested
    unmet = [
        it
        for it in wide.terms
        if it not in assumed and not any(_covers(it, other) for other in others)
    ]
    ignored = {wide.ignored} & {narrow.ignored} - {""}  # whatever its value
    if any(it.subject not in ignored or narrow.verdict == "imprecise" for it in unmet):
        return False
    if wide.ignored and not ignored and narrow.verdict == "imprecise":
        return False
    if wide.is_a_rewrite and not _conditions_of_rewrite(wide) and _conditions_of_rewrite(narrow):
        return wide.symptom == narrow.symptom
    # With another symptom, a type of its own is the sign of a fault of its own.
    has_own_type = any(it.kind == "type" and it not in wide.terms for it in narrow.terms)
    beside = None if has_own_type else wide
    symptoms = {_symptom(it, beside) for it in host} & {_symptom(it, beside) for it in group}
    return bool(symptoms) or (wide.verdict, narrow.verdict) == ("wrong", "imprecise")


def _covers(term: Term, other: Term) -> bool:
    values = term.value, other.value
    is_any_value = GIVEN in values and {"omitted", "implied"}.isdisjoint(values)
    if values == ("default", "default"):  # whichever is written out
        return term.op == other.op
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


def is_widespread(cases: Cases) -> bool:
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
        # An attribute that chooses a type goes wrong differently with each.
        beside = cause if any(it.subject.endswith("dtype") for it in cause.terms) else None
        yield cause.operators, _symptom(cause, beside), cause.disputed, untyped
    strong = [it for it in cause.terms if not it.is_weak]
    if any(it.kind not in ("type", OPTIMIZER) for it in strong):
        yield cause.operators, _symptom(cause), cause.disputed, frozenset(it.key for it in strong)
    for term in cause.terms:
        others = frozenset(it.key for it in strong if it != term)
        rest = cause.operators, _symptom(cause, cause), cause.disputed, others, term.kind
        has_others = term.kind in ("attribute", "type", "values") or term.subject == "rank"
        if has_others and term.value != "particular":
            yield *rest, "subject", term.subject
        if term.kind in ("values", "shape", "type") or term.value in ("default", "omitted"):
            yield *rest, "value", term.value
        if term.kind == "attribute":
            yield *rest, _TYPE_IN_A_NAME.sub("", term.subject), term.value


def _by_the_same_means(cause: Cause) -> Iterator[Hashable]:
    """A type that is too narrow, or a rewrite, fails on many kinds of data."""
    alike = cause.operators, cause.manner, cause.disputed, cause.needs_optimizer
    if _loses_digits(cause):
        yield *alike, "digits"
    if cause.is_a_rewrite:
        yield *alike, cause.verdict, cause.symptom, _conditions_of_rewrite(cause)


def _conditions_of_rewrite(cause: Cause) -> frozenset[Hashable]:
    """Without what it needs to take place, and what its fault needs to show."""
    return frozenset(
        it.key
        for it in cause.terms
        if it.kind not in ("type", "wiring", OPTIMIZER) and it.value != "a large value"
        if not (it.is_weak or it.is_sought_by_rewrites or (it.kind, it.value) == ("input", GIVEN))
    )


def _without_operator(term: Term) -> tuple[str, ...]:
    """Like operators give their inputs different names."""
    is_named = term.kind in ("attribute", "input", "output") or not term.op
    return term.subject if is_named else term.kind, term.value


def _in_like_operators(cause: Cause) -> Iterator[Hashable]:
    terms = (it for it in cause.terms if it != _IMPRECISE)
    likeness = frozenset(map(_without_operator, terms)), _symptom(cause), cause.disputed
    # Two chains that share no more than a type are two rewrites.
    is_bare = not _conditions_of_rewrite(cause) if cause.is_a_rewrite else cause.is_bare
    if cause.terms and not (is_bare and len(cause.operators) > 1):
        yield *likeness, cause.family
    # A rewrite that mishandles one node, whichever other it is fused with.
    if len(cause.operators) > 1 and any(it.kind in ("attribute", "input") for it in cause.terms):
        yield frozenset(it.key for it in cause.terms if not it.is_weak), _symptom(cause)
    # Where onnx infers another shape for a node, any node after it may be refused.
    if len(cause.operators) > 1 and cause.disputed:
        yield cause.disputed, cause.operators[0]
    if len(cause.symptom.split()) >= _TELLING_WORDS:
        yield likeness


def _in_any_operator(cause: Cause) -> Iterator[Hashable]:
    """Where nothing about the node matters, but only how the model is written or run."""
    if all(not it.op for it in cause.terms) and any(it.kind != OPTIMIZER for it in cause.terms):
        yield frozenset(it.key for it in cause.terms), _symptom(cause)
