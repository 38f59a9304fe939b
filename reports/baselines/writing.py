"""Makes a baseline from a run: few queries, which cover its failures and none of its passes."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from onnx_conformance.ids import Query
from onnx_conformance.reports.analysis.scores import is_sampled, narrowings
from onnx_conformance.reports.analysis.shared_causes import LEAST_OPERATORS, Cases
from onnx_conformance.reports.analysis.tables import (
    ABSENT,
    GENERATOR,
    MAIN_TYPE,
    VERSION,
    IndexedRun,
    Rows,
    Table,
    members,
    union,
)
from onnx_conformance.reports.baselines.checking import Baseline, Matcher, digests, kind_of
from onnx_conformance.reports.baselines.file import (
    STORED,
    UNSTABLE,
    BaselineFile,
    Entry,
    read_known_cases,
    write_known_cases,
)
from onnx_conformance.results.result import KINDS
from onnx_conformance.results.verdicts import FAILURES, FATAL, is_regression

_RETIRED = "# No longer needed: "
# Beside a list that was written for what a run showed. The next run has its own say.
_FOUND_UNSTABLE = "# unstable"


def write_baseline(index: IndexedRun, path: Path) -> BaselineFile:
    """Write the baseline, or bring it up to date."""
    earlier = Baseline.load(path) if path.exists() else Baseline(BaselineFile(), None)
    file, matcher = earlier.file, Matcher(index)
    file.cases = file.cases or f"{path.stem}.cases"
    if file.cases == path.name:
        file.cases += ".known"
    read_known_cases(path.parent / file.cases)  # refuses a file of the user's

    dropped = [entry for entry in file.entries if not _still_holds(entry, matcher)]
    dropped_lines = {entry.line for entry in dropped}
    kept = [entry for entry in file.entries if entry.line not in dropped_lines]
    added = [*_new_entries(index, matcher, kept), *_unstable_generators(index)]
    for entry in dropped:
        has_notes = entry.above or entry.beside not in ("", _FOUND_UNSTABLE)
        if has_notes and not _hand_down_notes(entry, added, matcher):
            file.closing += [*entry.above, _RETIRED + entry.to_toml()]
    file.entries = _without_twins([*kept, *added])

    known = {digest for table in index for _, digest in digests(table, table.judged)}
    info = index.run.info
    if narrowings(info) or is_sampled(info):
        known |= earlier.known or set()
    path.parent.mkdir(parents=True, exist_ok=True)
    write_known_cases(path.parent / file.cases, known)
    file.write(path)
    return file


def _still_holds(entry: Entry, matcher: Matcher) -> bool:
    """An entry whose cases the run did not reach is kept."""
    verdicts = matcher.verdicts(entry)
    if not verdicts or entry.section == UNSTABLE:
        return not matcher.is_obsolete(entry)
    if entry.beside == _FOUND_UNSTABLE:
        return False
    others = verdicts.keys() - set(entry.verdicts)
    too_wide = any(is_regression(it, expected) for it in others for expected in entry.verdicts)
    return len(others) < len(verdicts) and not too_wide


def _new_entries(index: IndexedRun, matcher: Matcher, kept: list[Entry]) -> Iterator[Entry]:
    covered: defaultdict[tuple[Table, str], Rows] = defaultdict(int)
    for entry in (it for it in kept if it.section != UNSTABLE):
        for table, rows in matcher.cases(entry).items():
            for verdict in entry.verdicts:
                covered[table, verdict] |= rows
    for kind in KINDS:
        flapping = {table: table.flapping(kind) for table in index}
        listed = {table: union(flapping[table].values()) for table in index}
        for verdict in (*FAILURES, "not-run") if kind == "valid" else FAILURES:
            left: Cases = {}
            barred: Cases = {}  # the cases whose regression such an entry would hide
            for table in index:
                standings = matcher.standings[table, kind]
                own = standings.get(verdict, 0) | table.having([verdict], kind) & ~table.judged
                left[table] = own & ~covered[table, verdict] & ~listed[table]
                barred[table] = listed[table] | union(
                    rows for other, rows in standings.items() if is_regression(other, verdict)
                )
            yield from _entries(index, kind, (verdict,), left, barred)
        for table, groups in flapping.items():
            for verdicts, rows in groups.items():
                unnamed = union(~covered[table, it] for it in verdicts if it != "pass")
                others = table.having(kind=kind) & table.judged & ~rows
                for entry in _entries(
                    index, kind, verdicts, {table: rows & unnamed}, {table: others}
                ):
                    yield replace(entry, beside=_FOUND_UNSTABLE)


def _entries(
    index: IndexedRun, kind: str, verdicts: tuple[str, ...], left: Cases, barred: Cases
) -> Iterator[Entry]:
    if index.run.info.selection.get("cases"):
        for table, rows in left.items():
            ids = table.ids()
            yield from (Entry(STORED, ids[row], verdicts) for row in members(rows))
        return
    queries = list(_shared_queries(left, barred))
    for table, rows in left.items():
        queries += queries_of(table, rows, barred[table])
    yield from (Entry(kind, str(query), verdicts) for query in queries)


def _unstable_generators(index: IndexedRun) -> Iterator[Entry]:
    for table in index:
        for path, verdicts in table.unstable_generators().items() if table.has_queries else ():
            yield Entry(UNSTABLE, path, verdicts, is_list=True)


def _shared_queries(left: Cases, barred: Cases) -> Iterator[Query]:
    """Opsets and types that fail in every operator. Their cases are taken out of `left`."""
    pairs = {
        (name, value)
        for table, rows in left.items()
        for name in ("opset", *table.type_columns)
        for value in table.values(name, rows)
        if value != ABSENT
    }
    for name, value in sorted(pairs, key=lambda pair: (pair[0] != "opset", pair)):
        query = Query(params={name: value})
        selected = {table: table.select(query) for table in left}
        if any(rows & barred[table] for table, rows in selected.items()):
            continue
        if sum(bool(rows & left[table]) for table, rows in selected.items()) >= LEAST_OPERATORS:
            for table, rows in selected.items():
                left[table] &= ~rows
            yield query


def queries_of(table: Table, failing: Rows, barred: Rows) -> list[Query]:
    """Few queries, which select all the `failing` cases and none that is `barred`."""
    found: list[tuple[Query, Rows]] = []
    left = failing
    while left:
        query = _widest_query(table, left, barred)
        found.append((query, table.select(query)))
        left &= ~found[-1][1]
    # Drop each query that the others have made needless.
    later = [0]
    for _, rows in reversed(found):
        later.append(later[-1] | rows)
    kept, covered = [], 0
    for (query, rows), after in zip(found, later[-2::-1], strict=True):
        if rows & failing & ~(covered | after):
            kept.append(query)
            covered |= rows
    return kept


def _widest_query(table: Table, failing: Rows, barred: Rows) -> Query:
    terms: dict[str, str] = {}
    rows = table.everything
    while rows & barred:
        # Terms that separate nothing yet are taken too: at worst they end in a whole id.
        wanted, unwanted = failing & rows, barred & rows
        before = wanted.bit_count() / (wanted.bit_count() + unwanted.bit_count())
        steps = [
            (hits * math.log(hits / (hits + (own & unwanted).bit_count()) / before), name, value)
            for name, column in table.columns.items()
            if name != MAIN_TYPE and name not in terms
            for value, own in column.items()
            if value != ABSENT and (hits := (own & wanted).bit_count())
        ]
        if not steps:
            break  # the same id has two verdicts
        _, name, terms[name] = max(steps, key=lambda step: step[0])
        rows &= table.columns[name][terms[name]]
    for name in list(terms):
        fewer = {other: value for other, value in terms.items() if other != name}
        if not table.select(_query(table, fewer)) & barred:
            terms = fewer
    return _query(table, terms)


def _query(table: Table, terms: dict[str, str]) -> Query:
    params = {name: value for name, value in terms.items() if name not in (VERSION, GENERATOR)}
    version = int(terms[VERSION]) if VERSION in terms else None
    return Query(table.op, version, terms.get(GENERATOR), params)


def _hand_down_notes(old: Entry, entries: list[Entry], matcher: Matcher) -> bool:
    """Give an entry's notes to those that now cover its failures. False if there are none."""
    if old.section == UNSTABLE:
        return False
    cases = matcher.cases(old)
    heirs = [
        entry
        for entry in entries
        if entry.section == old.section
        and entry.verdicts[0] in old.verdicts
        and any(
            rows & cases.get(table, 0) & matcher.standings[table, kind_of(old)][entry.verdicts[0]]
            for table, rows in matcher.cases(entry).items()
            if entry.verdicts[0] in matcher.standings[table, kind_of(old)]
        )
    ]
    for heir in heirs:
        heir.beside = _joined(heir.beside, old.beside)
    if heirs:
        min(heirs, key=lambda it: it.query).above += old.above
    return bool(heirs)


def _without_twins(entries: list[Entry]) -> list[Entry]:
    """TOML allows a key once in a table."""
    unique: dict[tuple[str, str], Entry] = {}
    for entry in entries:
        twin = unique.setdefault((entry.section, entry.query), entry)
        if twin is not entry:
            # Alone, either of these excuses the other, and what is milder too.
            if not (twin.expected in FATAL and entry.expected in FATAL):
                twin.verdicts = tuple(dict.fromkeys(twin.verdicts + entry.verdicts))
            twin.above += entry.above
            twin.beside = _joined(twin.beside, entry.beside)
    return list(unique.values())


def _joined(first: str, second: str) -> str:
    return first if first == second else f"{first} {second}".strip()
