"""The failures of a run that no entry excuses yet, and the entries that would."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from onnx_conformance.ids import Query
from onnx_conformance.reports.analysis.shared_causes import LEAST_OPERATORS, Cases
from onnx_conformance.reports.analysis.tables import IndexedRun, Rows, Table, members, union
from onnx_conformance.reports.baselines.checking import Matcher
from onnx_conformance.reports.baselines.file import FOUND_UNSTABLE, STORED, UNSTABLE, Entry
from onnx_conformance.reports.baselines.queries import queries_of, shared_queries
from onnx_conformance.results.result import KINDS
from onnx_conformance.results.verdicts import FAILURES


@dataclass(frozen=True)
class Need:
    """Cases of one kind that fail in one way."""

    kind: str
    verdicts: tuple[str, ...]  # several for cases that proved unstable
    cases: Cases
    seen: Cases  # all of which such an entry would speak

    def entries_for(self, chosen: Cases) -> Iterator[Entry]:
        """They select none but the chosen among these cases, so each can be deleted alone."""
        left = {
            table: own for table, rows in chosen.items() if (own := rows & self.cases.get(table, 0))
        }
        if not left:
            return
        beside = FOUND_UNSTABLE if self.verdicts[1:] else ""
        if not next(iter(left)).has_queries:
            for table, rows in left.items():
                ids = table.ids()
                yield from (
                    Entry(STORED, ids[it], self.verdicts, beside=beside) for it in members(rows)
                )
            return
        barred = {table: rows & ~left.get(table, 0) for table, rows in self.seen.items()}
        queries: list[Query] = []
        if len(left) >= LEAST_OPERATORS:
            left = dict.fromkeys(barred, 0) | left
            queries += shared_queries(left, barred)
        for table, rows in left.items():
            queries += queries_of(table, rows, barred[table])
        yield from (Entry(self.kind, str(it), self.verdicts, beside=beside) for it in queries)


def needs_of(index: IndexedRun, matcher: Matcher, kept: Iterable[Entry]) -> Iterator[Need]:
    covered: defaultdict[tuple[Table, str], Rows] = defaultdict(int)
    for entry in (it for it in kept if it.section != UNSTABLE):
        for table, rows in matcher.cases(entry).items():
            for verdict in entry.verdicts:
                covered[table, verdict] |= rows
    for kind in KINDS:
        flapping = {table: table.flapping(kind) for table in index}
        listed = {table: union(flapping[table].values()) for table in index}
        for verdict in (*FAILURES, "not-run") if kind == "valid" else FAILURES:
            need = Need(kind, (verdict,), {}, {})
            for table in index:
                standings = matcher.standings[table, kind]
                own = standings.get(verdict, 0) | table.having([verdict], kind) & ~table.judged
                need.seen[table] = own | union(standings.values())
                need.cases[table] = own & ~covered[table, verdict] & ~listed[table]
            if any(need.cases.values()):
                yield need
        for table, groups in flapping.items():
            for verdicts, rows in groups.items():
                unnamed = union(~covered[table, it] for it in verdicts if it != "pass")
                judged = table.having(kind=kind) & table.judged
                yield Need(kind, verdicts, {table: rows & unnamed}, {table: judged})
