"""Checks a run against a baseline: the failures that a backend is known to have."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from onnx_conformance.ids import Query
from onnx_conformance.reports.baseline_file import (
    STORED,
    BaselineFile,
    Entry,
    case_digest,
    read_known_cases,
)
from onnx_conformance.reports.findings import Finding, find, top_lines
from onnx_conformance.reports.gaps import Cases
from onnx_conformance.reports.results import KINDS
from onnx_conformance.reports.runs import Run
from onnx_conformance.reports.scores import narrowings
from onnx_conformance.reports.tables import IndexedRun, Rows, Table, members, rows_from, union
from onnx_conformance.reports.text import one_line, plural
from onnx_conformance.reports.verdicts import FAILURES, is_regression

LISTED = 20


def kind_of(entry: Entry) -> str:
    return "valid" if entry.section == STORED else entry.section


class Matcher:
    """Finds the cases of a run that entries cover."""

    def __init__(self, index: IndexedRun) -> None:
        self._index = index
        self._by_name = {table.op.lower(): table for table in index if table.has_queries}
        self._stored = {
            case_id: (table, row)
            for table in index
            if not table.has_queries
            for row, case_id in enumerate(table.ids())
        }
        self.standings = {
            (table, kind): table.by_standing(kind) for table in index for kind in KINDS
        }

    def cases(self, entry: Entry) -> Cases:
        """Only those that were judged."""
        return {
            table: judged
            for table, rows in self._selected(entry)
            if (judged := rows & union(self.standings[table, kind_of(entry)].values()))
        }

    def verdicts(self, entry: Entry) -> dict[str, int]:
        counts: defaultdict[str, int] = defaultdict(int)
        for table, rows in self.cases(entry).items():
            for verdict, own in self.standings[table, kind_of(entry)].items():
                if own & rows:
                    counts[verdict] += (own & rows).bit_count()
        return dict(counts)

    def is_obsolete(self, entry: Entry) -> bool:
        """Whether a run that would hold any case of the entry holds none."""
        info = self._index.run.info
        if narrowings(info) or info.selection.get("profile") == "smoke" or entry.section == STORED:
            return False
        return not any(rows for _, rows in self._selected(entry))

    def _selected(self, entry: Entry) -> Iterator[tuple[Table, Rows]]:
        if entry.section == STORED:
            if found := self._stored.get(entry.query):
                yield found[0], 1 << found[1]
            return
        query = Query.parse(entry.query)
        for name in self._by_name if query.op is None else [query.op.lower()]:
            if name in self._by_name:
                yield self._by_name[name], self._by_name[name].select(query)


@dataclass(frozen=True)
class Check:
    regressions: list[Finding]
    new_failures: list[Finding]  # of cases that the baseline never saw
    new_cases: int
    fixed: int
    improved: list[str]  # entries of which some cases now pass
    stale: list[str]  # entries that no case needs
    warning: str = ""

    def lines(self) -> list[str]:
        regressed = sum(finding.count for finding in self.regressions)
        lines = [
            f"Against the baseline: {plural(regressed, 'regression')}, {self.fixed:,} fixed,"
            f" {self.new_cases:,} new."
        ]
        sections = {
            "Regressions": top_lines(self.regressions, LISTED),
            "New cases that fail": top_lines(self.new_failures, LISTED),
            "Entries that are partly fixed": _some(self.improved),
            "Stale entries": _some(self.stale),
        }
        for heading, listed in sections.items():
            lines += [f"{heading}:", *listed] if listed else []
        return [*lines, self.warning] if self.warning else lines


def _some(lines: list[str]) -> list[str]:
    more = [f"  and {len(lines) - LISTED:,} more"] if len(lines) > LISTED else []
    return [f"  {one_line(line, 400)}" for line in lines[:LISTED]] + more


@dataclass(frozen=True)
class Baseline:
    file: BaselineFile
    known: set[int] | None  # the digests of the cases that it was made from

    @classmethod
    def load(cls, path: Path) -> Baseline:
        """Raises UsageError, which names the line of a mistake."""
        file = BaselineFile.read(path)
        return cls(file, read_known_cases(path.parent / file.cases) if file.cases else None)

    def check(self, run: Run | IndexedRun) -> Check:
        index = IndexedRun.read(run) if isinstance(run, Run) else run
        matcher = Matcher(index)
        excused: Cases = defaultdict(int)
        fixed: Cases = defaultdict(int)
        improved, stale = [], []
        for entry in self.file.entries:
            for table, rows in matcher.cases(entry).items():
                for verdict, own in matcher.standings[table, kind_of(entry)].items():
                    if not all(is_regression(it, verdict) for it in entry.verdicts):
                        excused[table] |= rows & own
                    if verdict == "pass" and "pass" not in entry.verdicts:
                        fixed[table] |= rows & own
            counts = matcher.verdicts(entry)
            place = f"line {entry.line}, {entry.query}"
            now = ", ".join(f"{count:,} {verdict}" for verdict, count in sorted(counts.items()))
            if matcher.is_obsolete(entry):
                stale.append(f"{place}: it matches no case")
            elif counts and not counts.keys() & entry.verdicts:
                stale.append(f"{place}: now {now}")
            elif "pass" in counts and "pass" not in entry.verdicts:
                improved.append(f"{place}: now {now}")

        new = {table: self._unknown(table) for table in index}
        failing = {table: table.having(FAILURES, kind=None) & ~excused[table] for table in index}
        is_list_lost = self.file.cases and self.known is None
        return Check(
            regressions=find(index, {table: rows & ~new[table] for table, rows in failing.items()}),
            new_failures=find(index, {table: rows & new[table] for table, rows in failing.items()}),
            new_cases=sum(rows.bit_count() for rows in new.values()),
            fixed=sum((rows & ~new[table]).bit_count() for table, rows in fixed.items()),
            improved=improved,
            stale=stale,
            warning=f"The file {one_line(self.file.cases)} is missing, so no case counts as new."
            if is_list_lost
            else "",
        )

    def _unknown(self, table: Table) -> Rows:
        if self.known is None:
            return 0
        return rows_from([row for row, it in judged_digests(table) if it not in self.known])


def judged_digests(table: Table) -> Iterator[tuple[int, int]]:
    """The row and digest of each case that a gate can judge."""
    ids = table.ids()
    for kind in KINDS:
        for row in members(union(table.by_standing(kind).values())):
            yield row, case_digest(kind, ids[row])
