"""A run as JUnit XML. CI pages cannot show 100,000 cases, so a test is one operator version."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from onnx_conformance.reports.analysis.findings import Finding
from onnx_conformance.reports.analysis.tables import VERSION, Table
from onnx_conformance.reports.pages.summary import Summary, describe_counts, rerun_command
from onnx_conformance.reports.rendering import render
from onnx_conformance.results.result import SUITE_FAULT


@dataclass(frozen=True)
class _Test:
    op: str
    name: str
    status: str  # "passed", or JUnit's element: "failure", "error" or "skipped"
    message: str
    findings: list[Finding]
    seconds: float


def as_junit(summary: Summary) -> str:
    """Under a gate that compares, only what it objects to fails, and those tests come first."""
    changes = summary.changes if summary.gate else None
    if changes:
        failing = _by_version([*changes.regressions, *changes.lost])
    else:
        failing = _by_version(it for it in summary.findings if it.verdict != "unsupported")
    tests = [
        _test(summary, table, version, failing[table, version])
        for table in summary.index
        for version in sorted(table.columns[VERSION], key=int)
    ]
    if summary.gate:
        tests.sort(key=lambda it: it.status not in ("failure", "error"))
        status = "passed" if summary.gate.passed else "failure"
        tests.insert(0, _Test("gate", "gate", status, str(summary.gate), [], 0))
    totals = Counter(test.status for test in tests)
    return render("junit.xml", summary=summary, tests=tests, totals=totals, rerun=rerun_command)


def _by_version(findings: Iterable[Finding]) -> defaultdict[tuple[Table, str], list[Finding]]:
    found = defaultdict(list)
    for finding in findings:
        places = [
            (part.table, version)
            for part in finding.parts
            for version in part.table.values(VERSION, part.rows)
        ]
        for place in dict.fromkeys(places):
            found[place].append(finding)
    return found


def _test(summary: Summary, table: Table, version: str, findings: list[Finding]) -> _Test:
    rows = table.columns[VERSION][version]
    counts = table.counts(rows & table.having())
    if rows & table.having([SUITE_FAULT], kind=None):
        status = "error"
    elif findings:
        status = "failure"
    else:
        status = "passed" if counts["pass"] else "skipped"
    name, message = f"{table.op}/{version}", f"Valid cases: {describe_counts(counts)}"
    return _Test(table.op, name, status, message, findings, summary.info.times.get(name, 0))
