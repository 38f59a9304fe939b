"""A run in brief, for programs and CI pages: JSON, JUnit XML, Markdown and a badge."""

from __future__ import annotations

import json
from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

from onnx_conformance.reports.changes import Changes
from onnx_conformance.reports.findings import Finding
from onnx_conformance.reports.rendering import render
from onnx_conformance.reports.results import SUITE_FAULT
from onnx_conformance.reports.scores import Scores, badge_caveat
from onnx_conformance.reports.specification import specification_url
from onnx_conformance.reports.summary import Summary, describe_counts, rerun_command
from onnx_conformance.reports.tables import VERSION, Table
from onnx_conformance.reports.text import percent

FORMAT = 1
FINDINGS_IN_MARKDOWN = 30


def finding_data(finding: Finding) -> dict[str, Any]:
    example = finding.example
    return {
        "verdict": finding.verdict,
        "kind": finding.kind,
        "title": finding.title,
        "failing": finding.count,
        "out_of": finding.out_of,
        "conditions": [text for part in finding.parts for text in part.conditions],
        "notes": finding.notes,
        "example": example.id,
        "detail": example.detail,
        "specification": specification_url(example.op, example.version, example.domain),
        "rerun": rerun_command(finding.index.run.info, example),
    }


def changes_data(changes: Changes) -> dict[str, Any]:
    sections = ("regressions", "fixes", "milder", "new_failures")
    return {
        "old": asdict(changes.old.run.info),
        "new": asdict(changes.new.run.info),
        **{name: getattr(changes, name) for name in ("compared", "added", "dropped")},
        **{name: [finding_data(it) for it in getattr(changes, name)] for name in sections},
    }


def as_json(summary: Summary) -> str:
    data = {
        "format": FORMAT,
        "run": asdict(summary.info),
        "caveats": summary.caveats,
        **asdict(summary.scores),
        "patterns": asdict(summary.patterns) if summary.patterns else None,
        "by_operator": {table.op: asdict(Scores.of([table])) for table in summary.index},
        "findings": [finding_data(finding) for finding in summary.findings],
        "changes": changes_data(summary.changes) if summary.changes else None,
    }
    return json.dumps(data, indent=1) + "\n"


def as_markdown(summary: Summary) -> str:
    return render("summary.md", summary=summary, limit=FINDINGS_IN_MARKDOWN, counts=describe_counts)


def changes_as_markdown(changes: Changes) -> str:
    return render("changes.md", changes=changes, limit=FINDINGS_IN_MARKDOWN)


@dataclass(frozen=True)
class _Test:
    """One operator version. CI pages cannot show a test for each of 100,000 cases."""

    op: str
    version: str
    status: str  # "passed", or JUnit's element: "failure", "error" or "skipped"
    message: str
    findings: list[Finding]


def _test(table: Table, version: str, findings: list[Finding]) -> _Test:
    rows = table.columns[VERSION][version]
    counts = table.counts(rows & table.having())
    own = [
        finding
        for finding in findings
        if finding.verdict != "unsupported"
        and any(part.table is table and part.rows & rows for part in finding.parts)
    ]
    if rows & table.having([SUITE_FAULT], kind=None):
        status = "error"
    elif own:
        status = "failure"
    else:
        status = "passed" if counts["pass"] else "skipped"
    return _Test(table.op, version, status, f"Valid cases: {describe_counts(counts)}", own)


def as_junit(summary: Summary) -> str:
    by_table: dict[Table, dict[Finding, None]] = {table: {} for table in summary.index}
    for finding in summary.findings:
        for part in finding.parts:
            by_table[part.table][finding] = None
    tests = [
        _test(table, version, list(findings))
        for table, findings in by_table.items()
        for version in sorted(table.columns[VERSION], key=int)
    ]
    totals = Counter(test.status for test in tests)
    return render("junit.xml", summary=summary, tests=tests, totals=totals, rerun=rerun_command)


def as_badge(summary: Summary) -> str:
    caveat = badge_caveat(summary.info)
    value = percent(summary.score) + (f" ({caveat})" if caveat else "")
    if summary.score is None or caveat:
        colour = "#5c6570"
    else:
        colour = (
            "#1a7f37" if summary.score >= 90 else "#9a6700" if summary.score >= 60 else "#c62828"
        )
    title = "; ".join([f"{summary.label}: {percent(summary.score)}", *summary.caveats])
    return render("badge.svg", label="ONNX conformance", value=value, colour=colour, title=title)
