"""Makes a baseline from a run: few queries, which cover its failures and none of its passes."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from onnx_conformance.ids import Query
from onnx_conformance.reports.baseline_file import (
    STORED,
    BaselineFile,
    Entry,
    read_known_cases,
    write_known_cases,
)
from onnx_conformance.reports.baselines import Baseline, Matcher, judged_digests, kind_of
from onnx_conformance.reports.gaps import LEAST_OPERATORS, Cases
from onnx_conformance.reports.results import KINDS
from onnx_conformance.reports.scores import narrowings
from onnx_conformance.reports.tables import (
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
from onnx_conformance.reports.verdicts import FAILURES, is_regression

_RETIRED = "# No longer needed: "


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
    added = list(_new_entries(index, matcher, kept))
    for entry in dropped:
        if (entry.above or entry.beside) and not _hand_down_notes(entry, added, matcher):
            file.closing += [*entry.above, _RETIRED + entry.to_toml()]
    file.entries = _without_twins([*kept, *added])

    known = {digest for table in index for _, digest in judged_digests(table)}
    info = index.run.info
    if narrowings(info) or info.selection.get("profile") == "smoke":
        known |= earlier.known or set()
    path.parent.mkdir(parents=True, exist_ok=True)
    write_known_cases(path.parent / file.cases, known)
    file.write(path)
    return file


def _still_holds(entry: Entry, matcher: Matcher) -> bool:
    """An entry whose cases the run did not reach is kept."""
    verdicts = matcher.verdicts(entry)
    if not verdicts:
        return not matcher.is_obsolete(entry)
    others = verdicts.keys() - set(entry.verdicts)
    too_wide = any(is_regression(it, expected) for it in others for expected in entry.verdicts)
    return len(others) < len(verdicts) and not too_wide


def _new_entries(index: IndexedRun, matcher: Matcher, kept: list[Entry]) -> Iterator[Entry]:
    covered: defaultdict[tuple[Table, str], Rows] = defaultdict(int)
    for entry in kept:
        for table, rows in matcher.cases(entry).items():
            for verdict in entry.verdicts:
                covered[table, verdict] |= rows
    for kind in KINDS:
        for verdict in FAILURES:
            left: Cases = {}
            barred: Cases = {}  # the cases whose regression such an entry would hide
            for table in index:
                standings = matcher.standings[table, kind]
                left[table] = standings.get(verdict, 0) & ~covered[table, verdict]
                barred[table] = union(
                    rows for other, rows in standings.items() if is_regression(other, verdict)
                )
            if index.run.info.selection.get("cases"):
                for table, rows in left.items():
                    ids = table.ids()
                    yield from (Entry(STORED, ids[row], (verdict,)) for row in members(rows))
                continue
            queries = list(_shared_queries(left, barred))
            for table, rows in left.items():
                queries += _queries_of(table, rows, barred[table])
            yield from (Entry(kind, str(query), (verdict,)) for query in queries)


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


def _queries_of(table: Table, failing: Rows, barred: Rows) -> list[Query]:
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
        heir.beside = f"{heir.beside} {old.beside}".strip()
    if heirs:
        min(heirs, key=lambda it: it.query).above += old.above
    return bool(heirs)


def _without_twins(entries: list[Entry]) -> list[Entry]:
    """TOML allows a key once in a table."""
    unique: dict[tuple[str, str], Entry] = {}
    for entry in entries:
        twin = unique.setdefault((entry.section, entry.query), entry)
        if twin is not entry:
            twin.verdicts = tuple(dict.fromkeys(twin.verdicts + entry.verdicts))
            twin.above += entry.above
            twin.beside = f"{twin.beside} {entry.beside}".strip()
    return list(unique.values())
