"""Lists the failures that are likeliest to be the suite's own mistakes, for reading by cause."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from onnx_conformance.errors import UsageError, match_name
from onnx_conformance.ids import Query
from onnx_conformance.reports.analysis.agreement import answer_alike
from onnx_conformance.reports.analysis.findings import Finding, find
from onnx_conformance.reports.analysis.tables import IndexedRun, Table, members, rows_from
from onnx_conformance.reports.text import one_line, plural
from onnx_conformance.results.result import Result

# The verdicts of an answer that is not the reference's.
_UNLIKE = ("wrong", "imprecise")


@dataclass(frozen=True)
class _Answer:
    """Where one backend's result for a case is."""

    index: IndexedRun
    table: Table
    row: int

    def read(self) -> Result:
        return self.index.result(self.table, self.row)


@dataclass(frozen=True)
class Cause:
    finding: Finding
    ids: Sequence[str]
    answering: Counter[str]  # how many of these cases each backend answers so
    passing: Counter[str]

    def lines(self, every_id: bool) -> Iterator[str]:
        finding = self.finding
        yield f"{finding.verdict}: {one_line(finding.title, 300)}: {plural(len(self.ids), 'case')}"
        rows = [
            ("from", _tally(self.answering)),
            ("pass on", _tally(self.passing) or "no backend"),
            ("answer", finding.message),
            ("example", finding.example.id),
        ]
        if finding.parts[0].table.has_queries:
            rows.append(("query", str(common_query(self.ids))))
        if every_id:
            rows += [("case", case_id) for case_id in self.ids]
        for label, text in rows:
            yield f"  {label:<8}{one_line(text, 1000)}"


class Audit:
    """Runs of one backend count as one voice, whatever their options. The last one given speaks."""

    def __init__(self, runs: Sequence[IndexedRun]) -> None:
        self.backends = list(dict.fromkeys(it.run.info.backend for it in runs))
        self._unlike: dict[str, dict[str, _Answer]] = {name: {} for name in self.backends}
        self._passed: dict[str, set[str]] = {name: set() for name in self.backends}
        for index in runs:
            for table in index:
                self._add(index, table)

    def _add(self, index: IndexedRun, table: Table) -> None:
        backend, ids = index.run.info.backend, table.ids()
        unlike, passed = self._unlike[backend], self._passed[backend]
        for case_id in ids:
            unlike.pop(case_id, None)
        passed.difference_update(ids)
        unlike |= {ids[row]: _Answer(index, table, row) for row in members(table.having(_UNLIKE))}
        passed.update(ids[row] for row in members(table.having(["pass"])))

    def agreements(self) -> list[Cause]:
        """The valid cases that two or more backends answer alike, and unlike the reference."""
        voices = Counter(case_id for answers in self._unlike.values() for case_id in answers)
        agreeing = {
            case_id: backends
            for case_id, count in voices.items()
            if count > 1 and (backends := self._agreeing(case_id))
        }
        return self._causes(agreeing)

    def wrong_on(self, typed_name: str) -> list[Cause]:
        backend = match_name(typed_name, self.backends, "backend of these runs")
        causes = self._causes({case_id: [backend] for case_id in self._unlike[backend]})
        return [cause for cause in causes if cause.finding.verdict == "wrong"]

    def _agreeing(self, case_id: str) -> list[str]:
        """The backends whose answer another one shares."""
        results = {
            backend: answers[case_id].read()
            for backend, answers in self._unlike.items()
            if case_id in answers
        }
        return [
            backend
            for backend, result in results.items()
            if any(answer_alike(result, results[it]) for it in results if it != backend)
        ]

    def _causes(self, cases: Mapping[str, Sequence[str]]) -> list[Cause]:
        """Groups each case as the report of the first of its backends does."""
        focus: dict[IndexedRun, dict[Table, list[int]]] = defaultdict(lambda: defaultdict(list))
        for case_id, backends in cases.items():
            answer = self._unlike[backends[0]][case_id]
            focus[answer.index][answer.table].append(answer.row)
        causes = []
        for index, tables in focus.items():
            for finding in find(index, {table: rows_from(rows) for table, rows in tables.items()}):
                ids = sorted(_ids_of(finding))
                answering = Counter(backend for case_id in ids for backend in cases[case_id])
                passing = {name: len(own.intersection(ids)) for name, own in self._passed.items()}
                causes.append(Cause(finding, ids, answering, +Counter(passing)))
        return sorted(causes, key=lambda it: (_UNLIKE.index(it.finding.verdict), it.ids[0]))


def _ids_of(finding: Finding) -> Iterator[str]:
    for part in finding.parts:
        ids = part.table.ids()
        yield from (ids[row] for row in members(part.rows))


def common_query(ids: Sequence[str]) -> Query:
    """The narrowest query that selects all of these cases. It may select others too."""
    first, *others = map(Query.parse, ids)
    return Query(
        first.op if all(it.op == first.op for it in others) else None,
        first.version if all(it.version == first.version for it in others) else None,
        first.generator if all(it.generator == first.generator for it in others) else None,
        {
            name: value
            for name, value in first.params.items()
            if all(it.params.get(name) == value for it in others)
        },
    )


def _tally(counts: Counter[str]) -> str:
    return ", ".join(f"{name} ({count:,})" for name, count in counts.most_common())


def audit_lines(runs: Sequence[IndexedRun], wrong_on: Sequence[str], every_id: bool) -> list[str]:
    audit = Audit(runs)
    sections = {f"Wrong on {one_line(name)}": audit.wrong_on(name) for name in wrong_on}
    if len(audit.backends) > 1:
        sections = {"Answered alike, and unlike the reference": audit.agreements(), **sections}
    if not sections:
        raise UsageError(
            f"Agreement takes two backends, and every run is of {one_line(audit.backends[0])}."
            " Add a run of another, or use --wrong-on."
        )
    lines = []
    for heading, causes in sections.items():
        cases = sum(len(cause.ids) for cause in causes)
        lines += ["", f"{heading}: {plural(cases, 'case')}, {plural(len(causes), 'cause')}"]
        for cause in causes:
            lines += ["", *cause.lines(every_id)]
    return lines[1:]
