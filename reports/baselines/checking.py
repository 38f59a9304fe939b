"""Checks a run against a baseline: the failures that a backend is known to have."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from onnx_conformance.ids import Query
from onnx_conformance.reports.analysis.findings import top_lines
from onnx_conformance.reports.analysis.gate import Comparison, Expected, count_of
from onnx_conformance.reports.analysis.scores import narrowings
from onnx_conformance.reports.analysis.shared_causes import Cases
from onnx_conformance.reports.analysis.tables import (
    IndexedRun,
    Rows,
    Table,
    members,
    rows_from,
    union,
)
from onnx_conformance.reports.baselines.cases_file import CasesFile
from onnx_conformance.reports.baselines.exploring import expected_of_graphs, is_explored
from onnx_conformance.reports.baselines.file import (
    STORED,
    UNSTABLE,
    BaselineFile,
    Entry,
    ListedFinding,
)
from onnx_conformance.reports.baselines.known import case_digest
from onnx_conformance.reports.text import one_line, plural
from onnx_conformance.results.result import KINDS
from onnx_conformance.results.runs import Run

LISTED = 20


def kind_of(entry: Entry) -> str:
    return "valid" if entry.section == STORED else entry.section


def tally(by_verdict: dict[str, Cases]) -> str:
    counts = {name: sum(map(int.bit_count, cases.values())) for name, cases in by_verdict.items()}
    return ", ".join(f"{count:,} {name}" for name, count in sorted(counts.items()) if count)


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
        """Only those of which the entry speaks: its kind's, with a verdict that a gate sees."""
        return {
            table: own
            for table, rows in self._selected(entry)
            if (own := rows & union(self._standings(table, entry).values()))
        }

    def by_verdict(self, entries: Sequence[Entry]) -> dict[str, Cases]:
        """The cases of these entries, by the verdict that they have now."""
        found: defaultdict[str, Cases] = defaultdict(lambda: defaultdict(int))
        for entry in entries:
            for table, rows in self.cases(entry).items():
                for verdict, own in self._standings(table, entry).items():
                    if own & rows:
                        found[verdict][table] |= own & rows
        return dict(found)

    def unchanged(self, entries: Sequence[Entry]) -> Cases:
        """Their cases that have a failure that they name."""
        found: Cases = defaultdict(int)
        for entry in entries:
            for verdict, cases in self.by_verdict([entry]).items():
                for table, rows in cases.items() if verdict in entry.failures else ():
                    found[table] |= rows
        return dict(found)

    def change_in(self, entries: Sequence[Entry]) -> tuple[bool, str]:
        """Whether no case needs these entries, and in words what has become of their cases."""
        if all(map(self.is_obsolete, entries)):
            return True, "it matches no case"
        if entries[0].section == UNSTABLE:
            return False, ""
        each = [(entry, self.by_verdict([entry]).keys()) for entry in entries]
        is_stale = all(
            now.isdisjoint(entry.verdicts) if now else self.is_obsolete(entry)
            for entry, now in each
        )
        is_improved = any("pass" in now and "pass" not in entry.verdicts for entry, now in each)
        return is_stale, f"now {tally(self.by_verdict(entries))}" if is_stale or is_improved else ""

    def _standings(self, table: Table, entry: Entry) -> dict[str, Rows]:
        if entry.section == UNSTABLE:
            return {UNSTABLE: table.unstable}
        standings = self.standings[table, kind_of(entry)]
        if "not-run" in entry.verdicts:
            return standings | {"not-run": table.having(["not-run"], kind_of(entry))}
        return standings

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
class Check(Comparison):
    fixed: int
    improved: list[str]  # entries of which some cases now pass
    stale: list[str]  # entries that no case needs
    warning: str

    @property
    def headline(self) -> str:
        return (
            f"Against the baseline: {plural(count_of(self.regressions), 'regression')},"
            f" {self.fixed:,} fixed, {self.added:,} new."
        )

    @property
    def sides(self) -> list[str]:
        return [self.warning] if self.warning else []

    def lines(self) -> list[str]:
        sections = {heading: top_lines(findings, LISTED) for heading, findings in self.sections}
        sections["Entries that are partly fixed"] = _some(self.improved)
        sections["Stale entries"] = _some(self.stale)
        lines = [self.headline]
        for heading, listed in sections.items():
            lines += [f"{heading}:", *listed] if listed else []
        return [*lines, *self.sides]


def _some(lines: list[str]) -> list[str]:
    more = [f"  and {len(lines) - LISTED:,} more"] if len(lines) > LISTED else []
    return [f"  {one_line(line, 400)}" for line in lines[:LISTED]] + more


@dataclass(frozen=True)
class Baseline:
    file: BaselineFile
    cases: CasesFile | None

    @classmethod
    def load(cls, path: Path) -> Baseline:
        """Raises UsageError, which names the line of a mistake."""
        file = BaselineFile.read(path)
        return cls(file, CasesFile.read(path.parent / file.cases) if file.cases else None)

    def entries_of(self, finding: ListedFinding) -> list[Entry]:
        return self.cases.entries.get(finding.id, []) if self.cases else []

    def check(self, run: Run | IndexedRun) -> Check:
        """A finding excuses the cases that it had when it was written. No diagnosis is read."""
        index = IndexedRun.read(run) if isinstance(run, Run) else run
        if is_explored(index):
            of_graphs = expected_of_graphs(index, self.file, self.cases or CasesFile())
            comparison = Comparison.of(index, of_graphs)
            return Check(
                **vars(comparison), fixed=0, improved=[], stale=[], warning=self._warning()
            )
        matcher = Matcher(index)
        expected = {table: Expected(known=self._known_in(table)) for table in index}
        if self.file.format < 2:  # later ones have entries for the cases that were not run
            self._drop_clashes(index, expected)
        fixed: Cases = defaultdict(int)
        improved: list[str] = []
        stale: list[str] = []
        for place, entries in self._listed():
            for entry in entries:
                self._expect(entry, matcher, expected, fixed)
            is_stale, change = matcher.change_in(entries)
            if change:
                (stale if is_stale else improved).append(f"{place}: {change}")
        for entry in self._deleted():  # which not even luck excuses
            for table, rows in matcher.cases(entry).items():
                for verdict in entry.failures:
                    expected[table].excused_if_unstable[verdict] &= ~rows

        return Check(
            **vars(Comparison.of(index, expected)),
            fixed=sum((rows & expected[table].known).bit_count() for table, rows in fixed.items()),
            improved=improved,
            stale=stale,
            warning=self._warning(),
        )

    def _listed(self) -> Iterator[tuple[str, list[Entry]]]:
        """Each finding and each query of the file: its place, and its entries."""
        for finding in self.file.findings if self.cases else ():
            yield f"line {finding.line}, {finding.title or finding.id}", self.entries_of(finding)
        for entry in self.file.entries:
            yield f"line {entry.line}, {entry.query}", [entry]

    def _deleted(self) -> Iterator[Entry]:
        """The entries of the findings that the user has taken out of the file."""
        listed = {it.id for it in self.file.findings}
        for name, entries in self.cases.entries.items() if self.cases else ():
            yield from () if name in listed else entries

    def _expect(
        self, entry: Entry, matcher: Matcher, expected: dict[Table, Expected], fixed: Cases
    ) -> None:
        for table, rows in matcher.cases(entry).items():
            if entry.section == UNSTABLE:
                expected[table].expect_if_unstable(rows, entry.verdicts)
                continue
            expected[table].expect(rows, entry.expected)
            if self.file.format < 2:  # it could not say which of its failures come and go
                expected[table].expect_if_unstable(_generators_of(table, rows), entry.verdicts)
            if "pass" not in entry.verdicts:
                fixed[table] |= rows & matcher.standings[table, kind_of(entry)].get("pass", 0)

    def _warning(self) -> str:
        if self.cases or not (self.file.cases or self.file.findings):
            return ""
        name = one_line(self.file.cases) or "of cases"
        also = ", and no finding is excused" if self.file.findings else ""
        return f"The file {name} is missing, so no case counts as new{also}."

    def _known_in(self, table: Table) -> Rows:
        if self.cases is None:
            # A file that was written with entries for them says which cases were not run.
            lists_unjudged = self.file.cases and self.file.format >= 2
            return table.everything if lists_unjudged else table.judged
        known, each = self.cases.known, digests(table, table.everything)
        return rows_from([row for row, digest in each if known.has(table.op, digest)])

    def _drop_clashes(self, index: IndexedRun, expected: dict[Table, Expected]) -> None:
        """A case that was never judged may have the digest of one that was, and only seem lost."""
        unjudged = {table: expected[table].known & ~table.judged for table in index}
        if self.cases is None or not any(unjudged.values()):
            return
        taken = {digest for table in index for _, digest in digests(table, table.judged)}
        for table, rows in unjudged.items():
            clashing = [row for row, digest in digests(table, rows) if digest in taken]
            expected[table].known &= ~rows_from(clashing)


def _generators_of(table: Table, rows: Rows) -> Rows:
    """The cases that share a generator with one of these, if any case proved unstable."""
    return union(it for it in table.by_generator().values() if it & rows) if table.unstable else 0


def digests(table: Table, rows: Rows) -> Iterator[tuple[int, int]]:
    """Each of these rows with its case's digest."""
    ids = table.ids()
    for kind in KINDS:
        for row in members(rows & table.having(kind=kind)):
            yield row, case_digest(kind, ids[row])
