"""Selects cases again: those that failed in a run, or those that a file lists."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from onnx_conformance.cases.selection import Selection, checked
from onnx_conformance.errors import UsageError
from onnx_conformance.ids import Query
from onnx_conformance.ir.files import read_text
from onnx_conformance.reports.analysis.findings import Finding, find
from onnx_conformance.reports.analysis.tables import IndexedRun, Rows, Table, members
from onnx_conformance.results.runs import Run
from onnx_conformance.results.verdicts import FAILURES, FATAL

# A run stores its selection in a file of limited size.
MOST_IDS = 50_000
_LARGEST_LIST = 12 * 2**20


def queries_in(path: Path) -> list[str]:
    """One on each line. Blank lines and comments are passed over."""
    queries = []
    for number, line in enumerate(read_text(path, "list of ids", _LARGEST_LIST).splitlines(), 1):
        if text := line.partition("#")[0].strip().strip("'\""):
            try:
                queries.append(str(checked(Query.parse(text))))
            except UsageError as error:
                raise UsageError(f"{path}, line {number}: {error}") from None
        _check_count(len(queries), str(path))
    if not queries:
        raise UsageError(f"{path} lists no id.")
    return queries


def failed_in(run: Run, finding: str | None, selection: Selection) -> Selection:
    """The selection's queries narrow the failures."""
    if run.info.selection.get("cases"):
        raise UsageError(f"The run in {run.folder} is of stored cases, which have no ids.")
    index = IndexedRun.read(run)
    if finding is None:
        failures = {
            table: _failures(table, bool(run.info.selection.get("scope"))) for table in index
        }
    else:
        failures = {}
        for part in finding_named(finding, index).parts:
            failures[part.table] = failures.get(part.table, 0) | part.rows

    queries = list(map(Query.parse, selection.queries))
    ids: list[str] = []
    for table, rows in failures.items():
        listed = table.ids()
        failed = (listed[row] for row in members(rows))
        ids += [it for it in failed if not queries or any(query.matches(it) for query in queries)]
    if not ids:
        raise UsageError(f"No {'such ' * bool(queries)}case failed in {run.folder}.")
    _check_count(len(ids), f"The failures in {run.folder}")
    return replace(selection, queries=(), ids=tuple(ids))


def finding_named(typed: str, index: IndexedRun) -> Finding:
    """By its id, or by its place in the list."""
    findings, name = find(index), typed.strip().removeprefix("#").lower()
    if found := next((it for it in findings if name in it.ids), None):
        return found
    if not (name.isascii() and name.isdecimal() and len(name) < 8 and int(name)):
        raise UsageError(f"The run in {index.run.folder} has no finding {typed!r}.")
    if int(name) > len(findings):
        raise UsageError(f"The run in {index.run.folder} has only {len(findings)} findings.")
    return findings[int(name) - 1]


def _failures(table: Table, has_scope: bool) -> Rows:
    """A refusal is a failure only of a backend that has claimed the case."""
    verdicts = [it for it in FAILURES if has_scope or it != "unsupported"]
    return table.having(verdicts) | table.having(FATAL, kind=None)


def _check_count(count: int, source: str) -> None:
    if count > MOST_IDS:
        raise UsageError(f"{source}: there are more than {MOST_IDS:,} ids. Choose fewer.")
