"""Brings a baseline's findings up to date with a run, and hands on what people wrote of them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from onnx_conformance.reports.analysis.findings import find
from onnx_conformance.reports.analysis.shared_causes import Cases
from onnx_conformance.reports.analysis.tables import IndexedRun
from onnx_conformance.reports.baselines.checking import Matcher, tally
from onnx_conformance.reports.baselines.file import Entry, ListedFinding
from onnx_conformance.reports.baselines.needs import Need
from onnx_conformance.reports.text import one_line
from onnx_conformance.results.titles import LONGEST_TITLE
from onnx_conformance.results.verdicts import FAILURES


@dataclass
class Earlier:
    """A finding of the file as it was, or a query of it that no longer holds."""

    listed: ListedFinding
    cases: Cases  # those that still fail as they did
    causes: Sequence[str] = ()  # if it was diagnosed
    entries: Sequence[Entry] = ()
    kept: Sequence[Entry] = ()  # of those, the ones that stay as they are


@dataclass
class Draft:
    listed: ListedFinding
    causes: Sequence[str] = ()
    entries: list[Entry] = field(default_factory=list)
    cases: Cases = field(default_factory=dict)  # those that it has been given in this run


def drafts_of(
    index: IndexedRun, needs: Sequence[Need], earlier: Sequence[Earlier], *, is_partial: bool
) -> list[Draft]:
    """Each case that needs an entry goes to the first finding that has a claim to it."""
    drafts = {
        it.listed.id: Draft(ListedFinding(it.listed.id, it.listed.title), it.causes, list(it.kept))
        for it in earlier
        if it.kept
    }
    left: Cases = defaultdict(int)
    for need in needs:
        for table, rows in need.cases.items():
            left[table] |= rows
    for claim in _claims(index, earlier, is_partial):
        own = {
            table: shared for table, rows in claim.cases.items() if (shared := rows & left[table])
        }
        if own:
            draft = drafts.setdefault(claim.listed.id, Draft(claim.listed, claim.causes))
            if not (is_partial or draft.cases):
                draft.listed, draft.causes = claim.listed, claim.causes
            for table, rows in own.items():
                draft.cases[table] = draft.cases.get(table, 0) | rows
                left[table] &= ~rows
    # No finding has a case that failed only when it was run again.
    if any(left.values()):
        rest = ListedFinding("0" * 8, "Other failures")
        drafts.setdefault(rest.id, Draft(rest)).cases |= left
    for draft in drafts.values():
        draft.entries += [entry for need in needs for entry in need.entries_for(draft.cases)]
    return list(drafts.values())


def _claims(index: IndexedRun, earlier: Sequence[Earlier], is_partial: bool) -> Iterator[Draft]:
    """A cause that experiments once showed outranks a guess, so a hasty run loses none.

    A partial run sees too little to rename anything.
    """
    found = []
    for finding in [*find(index), *find(index, verdicts=["not-run"])]:
        cases: Cases = defaultdict(int)
        for part in finding.parts:
            cases[part.table] |= part.rows
        listed = ListedFinding(finding.id, one_line(finding.title, LONGEST_TITLE))
        found.append(Draft(listed, finding.ids if finding.is_diagnosed else (), cases=cases))
    standing = [
        Draft(ListedFinding(it.listed.id, it.listed.title), it.causes, cases=it.cases)
        for it in earlier
        if it.entries and (it.causes or is_partial)
    ]
    yield from standing if is_partial else ()
    yield from (it for it in found if it.causes)
    by_id = {name: it for it in found for name in it.causes}
    for draft in standing:  # it may have joined another
        home = next((by_id[it] for it in draft.causes if it in by_id), draft)
        yield Draft(home.listed, home.causes, cases=draft.cases)
    yield from found


def count_cases(
    drafts: Sequence[Draft], earlier: Sequence[Earlier], matcher: Matcher, *, is_partial: bool
) -> None:
    before = {it.listed.id: it for it in earlier if it.entries}
    for draft in drafts:
        old = before.get(draft.listed.id)
        is_untouched = is_partial or not draft.cases
        if old and is_untouched and list(old.entries) == draft.entries:
            draft.listed.cases = old.listed.cases
            continue
        own, now = matcher.unchanged(draft.entries), matcher.by_verdict(draft.entries)
        failing = {
            verdict: {table: rows & own.get(table, 0) for table, rows in now[verdict].items()}
            for verdict in (*FAILURES, "not-run")
            if verdict in now
        }
        draft.listed.cases = tally(failing) or "none"
        if is_partial and old:
            draft.listed.cases += " in a partial run"


def hand_on_notes(earlier: Sequence[Earlier], drafts: Sequence[Draft]) -> Iterator[Earlier]:
    """To the findings that have an earlier one's id or cases. Yields those with no such heir."""
    ids_before = {name for it in earlier for name in _ids_of(it)}
    ids_now = {it.listed.id for it in drafts}
    # A finding's own notes come first.
    for old in sorted(earlier, key=lambda it: it.listed.id not in ids_now):
        if not old.listed.has_notes:
            continue
        by_id = [it for it in drafts if _ids_of(it) & _ids_of(old)]
        by_cases = [
            it
            for it in drafts
            if any(rows & old.cases.get(table, 0) for table, rows in it.cases.items())
            # A case that moves between two findings that both go on takes no note with it.
            if not (by_id and _ids_of(it) & ids_before)
        ]
        for heir in (*by_id, *by_cases):
            heir.listed.take_notes(old.listed)
        if not (by_id or by_cases):
            yield old


def _ids_of(finding: Earlier | Draft) -> set[str]:
    return {finding.listed.id, *finding.causes}
