"""Groups failures by their cause."""

from __future__ import annotations

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from onnx_conformance.reports.analysis.conditions import Condition, explain, name_versions
from onnx_conformance.reports.analysis.diagnosed import for_title, is_widespread, take_diagnosed
from onnx_conformance.reports.analysis.finding import Finding, Part
from onnx_conformance.reports.analysis.harm import by_harm
from onnx_conformance.reports.analysis.plain_words import (
    SOME_CASES,
    operators_of,
    plain_conditions,
    subject_of,
)
from onnx_conformance.reports.analysis.shared_causes import LEAST_OPERATORS, Cases, take_gaps
from onnx_conformance.reports.analysis.tables import (
    GENERATOR,
    VERSION,
    IndexedRun,
    Rows,
    Table,
    union,
)
from onnx_conformance.reports.text import listing, plural
from onnx_conformance.results.causes import Cause
from onnx_conformance.results.result import KINDS
from onnx_conformance.results.titles import LONGEST_TITLE, title_of
from onnx_conformance.results.verdicts import ANSWERS, FAILURES, FATAL, UNSCORED

__all__ = ["Finding", "Part", "find", "suspects", "top_lines"]

# The backend's message names the cause of these. For the others, only the condition can.
_WORDED = ("error", "unsupported", *UNSCORED)
# For one operator and verdict. Rarer messages share a finding.
_MOST_MESSAGES = 8


def find(
    index: IndexedRun,
    focus: Cases | None = None,
    rivals: Cases | None = None,
    verdicts: Sequence[str] = FAILURES,
) -> list[Finding]:
    """The findings of a run, or of some of its cases, the most harmful first.

    Conditions also tell the focus from `rivals` that fail alike, such as the rest of a partial fix.
    """
    left = {table: table.having(verdicts, kind=None) for table in index}
    if focus is not None:
        left = {table: rows & focus.get(table, 0) for table, rows in left.items()}
    found = [_of_causes(index, causes, cases) for causes, cases in take_diagnosed(index, left)]
    for finding in _correlated(index, left, rivals or {}, verdicts):
        found.append(replace(finding, title=_short(finding.title), shared=_short(finding.shared)))
    return sorted(found, key=by_harm)


def _short(title: str) -> str:
    is_long = len(title) > LONGEST_TITLE
    return textwrap.shorten(title, LONGEST_TITLE, placeholder=" ...") if is_long else title


def suspects(index: IndexedRun) -> list[Finding]:
    """The findings as results alone suggest them, which is where experiments start."""
    return sorted(
        _correlated(index, {it: it.everything for it in index}, {}, FAILURES), key=by_harm
    )


def _of_causes(index: IndexedRun, causes: Sequence[Cause], cases: Cases) -> Finding:
    verdict = min((it.verdict for it in causes), key=FAILURES.index)
    parts = []
    for table, rows in cases.items():
        working = _working(table, "valid", verdict) & ~rows
        conditions = explain(table, rows, working, table.having())
        passing = (union(it.rows for it in conditions) & working).bit_count()
        parts.append(Part(table, rows, passing, tuple(it.text for it in conditions)))
    title, first = title_of(for_title(causes)), causes[0]
    # Its condition is one that no experiment changes.
    is_unexplained = (
        not first.terms and first.subject in first.operators and not is_widespread(cases)
    )
    if is_unexplained and len(title) + len(SOME_CASES) < LONGEST_TITLE:
        title += f" {SOME_CASES}"
    return Finding(index, "valid", verdict, title, parts, causes=causes)


def _correlated(
    index: IndexedRun, cases: Cases, rivals: Cases, verdicts: Sequence[str]
) -> Iterator[Finding]:
    for kind in KINDS:
        for verdict in (it for it in verdicts if kind == "valid" or it in FATAL):
            left = {table: rows & table.having([verdict], kind) for table, rows in cases.items()}
            if not any(left.values()):
                continue
            if kind != "valid" and verdict in FATAL:
                yield from _by_reason(index, left, kind, verdict)
                continue
            if verdict in FAILURES:
                yield from _shared(index, left, verdict)
            own = [
                finding
                for table, rows in left.items()
                if rows
                for finding in _of_operator(index, table, rows, rivals.get(table, 0), kind, verdict)
            ]
            yield from _joined(own)


def _by_reason(index: IndexedRun, left: Cases, kind: str, verdict: str) -> Iterator[Finding]:
    """What makes a model invalid, or leaves its answer open, is what the backend trips over."""
    symptom = "crashes" if verdict == "crash" else "hangs"
    where = "on an invalid model" if kind == "invalid" else "where the answer is open"
    for table, failing in left.items():
        for reason in dict.fromkeys(
            it.reason for it, rows in table.outcomes.items() if rows & failing
        ):
            alike = union(rows for it, rows in table.outcomes.items() if it.reason == reason)
            rows, passing = alike & failing, alike & _working(table, kind, verdict)
            part = Part(table, rows, passing.bit_count(), (name_versions(table, rows),))
            words = f": {symptom} {where}. {reason[:1].upper()}{reason[1:]}".strip()
            title = subject_of(index, table, rows) + words
            yield Finding(index, kind, verdict, title, [part], shared=table.op + words)


def _working(table: Table, kind: str, verdict: str) -> Rows:
    """The cases that show that a cause is absent: those that got past where it strikes."""
    if kind != "valid":
        return table.by_standing(kind).get("pass", 0)
    if verdict in ("wrong", "imprecise"):
        return table.having({"pass", "imprecise"} - {verdict})
    return table.having(ANSWERS)


def _shared(index: IndexedRun, left: Cases, verdict: str) -> Iterator[Finding]:
    # A wrong value is not put down to its type without a look at its operator's other cases.
    eligible = {
        table: rows & union(own for it, own in table.outcomes.items() if it.aspect in ("", "type"))
        for table, rows in left.items()
    }
    working = {table: _working(table, "valid", verdict) for table in left}
    for gap in take_gaps(eligible, working, verdict):
        parts = []
        for table, rows in gap.failing.items():
            left[table] &= ~rows
            passing = (gap.region[table] & working[table]).bit_count()
            parts.append(Part(table, rows, passing, (name_versions(table, rows),)))
        yield Finding(index, "valid", verdict, gap.title, parts, is_wholesale=True)


def _by_message(table: Table, failing: Rows) -> dict[str, Rows]:
    groups: defaultdict[str, Rows] = defaultdict(int)
    for outcome, rows in table.outcomes.items():
        if rows & failing:
            groups[outcome.words] |= rows & failing
    for words in sorted(groups, key=lambda it: -groups[it].bit_count())[_MOST_MESSAGES:]:
        rare = groups.pop(words)
        groups[""] |= rare
    return groups


def _of_operator(
    index: IndexedRun, table: Table, failing: Rows, rivals: Rows, kind: str, verdict: str
) -> Iterator[tuple[Finding, str]]:
    """Each with its conditions in plain words, and without the operator."""
    working, scope = _working(table, kind, verdict), table.having(kind=kind)
    alike = _by_message(table, rivals & table.having([verdict], kind))
    # Messages that differ under the very same conditions have one cause.
    causes: dict[tuple[str, ...], tuple[str, Rows, list[Condition]]] = {}
    for words, rows in _by_message(table, failing).items():
        conditions = explain(table, rows, working | alike.get(words, 0), scope)
        for group in [conditions] if verdict in _WORDED else _related(conditions):
            texts, region = tuple(it.text for it in group), union(it.rows for it in group)
            likeness = words if verdict in _WORDED else "; or ".join(it.wording for it in group)
            likeness, earlier, _ = causes.get(texts, (likeness, 0, group))
            if rows & region:
                causes[texts] = likeness, earlier | rows & region, group
            rows &= ~region
    for texts, (likeness, rows, group) in causes.items():
        part = Part(table, rows, (union(it.rows for it in group) & working).bit_count(), texts)
        plain = plain_conditions(index, table, rows, group)
        title = _either([", ".join(filter(None, it)) for it in plain])
        finding = Finding(index, kind, verdict, title, [part], likeness, shared=_either(texts))
        yield finding, "; or ".join(wording for _, wording in plain)


def _either(texts: Sequence[str]) -> str:
    more = f"; or {plural(len(texts) - 2, 'more condition')}" if len(texts) > 2 else ""
    return "; or ".join(texts[:2]) + more


def _related(conditions: list[Condition]) -> list[list[Condition]]:
    """Conditions that share a term are taken for one cause, met by several generators.

    So is one that a single case meets, since any condition fits a single case.
    """
    groups: list[list[Condition]] = []
    for condition in conditions:
        terms = {it for it in condition.terms.items() if it[0] not in (VERSION, GENERATOR)}
        for group in groups:
            is_lone = condition.rows.bit_count() == 1
            if is_lone or any(terms & other.terms.items() for other in group):
                group.append(condition)
                break
        else:
            groups.append([condition])
    return groups


def _joined(findings: list[tuple[Finding, str]]) -> Iterator[Finding]:
    """Findings of one kind and verdict, with those that many operators share made one."""
    by_likeness, wordings = defaultdict(list), {}
    for finding, wording in findings:
        by_likeness[finding.likeness].append(finding)
        wordings[finding.likeness] = wording
    for likeness, alike in by_likeness.items():
        if len({it.parts[0].table for it in alike}) < LEAST_OPERATORS or not likeness:
            yield from alike
            continue
        first, parts = alike[0], [part for finding in alike for part in finding.parts]
        names = [name for it in parts for name in operators_of(first.index, it.table, it.rows)]
        title = _title_of_many(list(dict.fromkeys(names)), first.verdict, wordings[likeness])
        shared = _of_many([it.table.op for it in parts], first.verdict, likeness)
        yield replace(first, title=title, parts=parts, shared=shared)


def _title_of_many(operators: Sequence[str], verdict: str, wording: str) -> str:
    if verdict == "error":  # such as a failed check, which many faults can trip
        return f"{listing(operators)}: errors with like messages, perhaps of several causes"
    return _of_many(operators, verdict, wording)


def _of_many(operators: Sequence[str], verdict: str, wording: str) -> str:
    if verdict in _WORDED:
        return f"One message from {plural(len(operators), 'operator')}: {listing(operators)}"
    return f"{listing(operators)}, each with {wording}".replace("with in some", "in some")


def top_lines(findings: Sequence[Finding], limit: int) -> list[str]:
    lines = [line for finding in findings[:limit] for line in finding.lines()]
    if len(findings) > limit:
        lines.append(f"  and {plural(len(findings) - limit, 'more finding')}")
    return lines
