"""A baseline for `explore`. Its graphs never come twice, so only a finding's id can excuse one."""

from __future__ import annotations

from collections.abc import Iterator

from onnx_conformance.reports.analysis.findings import Finding, find
from onnx_conformance.reports.analysis.gate import Expected, excused_by
from onnx_conformance.reports.analysis.tables import IndexedRun, Table, members
from onnx_conformance.reports.baselines.cases_file import CasesFile
from onnx_conformance.reports.baselines.file import STORED, BaselineFile, Entry, ListedFinding
from onnx_conformance.reports.text import one_line
from onnx_conformance.results.titles import LONGEST_TITLE
from onnx_conformance.results.verdicts import FAILURES


def is_explored(index: IndexedRun) -> bool:
    return "explore" in index.run.info.selection


def expected_of_graphs(
    index: IndexedRun, file: BaselineFile, cases: CasesFile
) -> dict[Table, Expected]:
    expected = {table: Expected(known=table.judged) for table in index}
    for finding in find(index):
        excused = _excused(finding, file, cases)
        for part in finding.parts:
            expected[part.table].expect(part.rows, excused)
    return expected


def add_findings(index: IndexedRun, file: BaselineFile, cases: CasesFile) -> None:
    """Nothing is removed, as the next exploration may meet what this one has missed."""
    for finding in find(index):
        excused = _excused(finding, file, cases)
        entries = [it for it in _examples(finding) if it.verdicts[0] not in excused]
        home = next(_listed_as(finding, file, cases), None)
        if home is None:
            home = ListedFinding(finding.id, one_line(finding.title, LONGEST_TITLE), "explored")
            file.findings.append(home)
            cases.entries.pop(home.id, None)  # of a finding that was deleted
        cases.entries.setdefault(home.id, []).extend(entries)
        if finding.is_diagnosed:
            cases.causes[home.id] = [*cases.causes.get(home.id, ()), *finding.ids]


def _listed_as(finding: Finding, file: BaselineFile, cases: CasesFile) -> Iterator[ListedFinding]:
    ids = set(finding.ids)
    return (it for it in file.findings if ids & {it.id, *cases.causes.get(it.id, ())})


def _excused(finding: Finding, file: BaselineFile, cases: CasesFile) -> set[str]:
    return {
        verdict
        for listed in _listed_as(finding, file, cases)
        for entry in cases.entries.get(listed.id, ())
        for verdict in excused_by(entry.expected)
    }


def _examples(finding: Finding) -> Iterator[Entry]:
    """One graph for each verdict."""
    for verdict in FAILURES:
        for part in finding.parts:
            if rows := part.rows & part.table.having([verdict], finding.kind):
                yield Entry(STORED, part.table.ids()[members(rows)[0]], (verdict,))
                break
