"""A run in brief, for programs and CI pages: JSON, Markdown and a badge."""

from __future__ import annotations

import json
from dataclasses import asdict
from typing import Any

from onnx_conformance.reports.analysis.changes import Changes
from onnx_conformance.reports.analysis.findings import Finding
from onnx_conformance.reports.analysis.gate import Comparison, Gate
from onnx_conformance.reports.analysis.levels import LevelScore
from onnx_conformance.reports.analysis.scores import Scores, badge_caveat
from onnx_conformance.reports.pages.specification import specification_url
from onnx_conformance.reports.pages.summary import Summary, describe_counts, rerun_command
from onnx_conformance.reports.rendering import render
from onnx_conformance.reports.text import percent
from onnx_conformance.results.runs import RunInfo

FORMAT = 1
FINDINGS_IN_MARKDOWN = 30


def finding_data(finding: Finding) -> dict[str, Any]:
    example = finding.example
    return {
        "id": finding.id,
        "ids": finding.ids,
        "verdict": finding.verdict,
        "kind": finding.kind,
        "title": finding.title,
        "failing": finding.count,
        "out_of": finding.out_of,
        "conditions": [text for part in finding.parts for text in part.conditions],
        "notes": finding.notes,
        "example": example.id,
        "detail": finding.detail,
        "model": finding.model,
        "diagnosed": finding.is_diagnosed,
        "traits": [it.words for it in finding.causes[0].terms if it.words]
        if finding.causes
        else [],
        "disputed": finding.disputed or None,
        "specification": specification_url(example.op, example.version, example.domain),
        "rerun": rerun_command(finding.index.run.info, example),
    }


def _run_data(info: RunInfo) -> dict[str, Any]:
    return {name: value for name, value in asdict(info).items() if name != "times"}


def _comparison_data(comparison: Comparison) -> dict[str, Any]:
    sections = ("regressions", "lost", "unstable", "new_failures")
    return {
        **{name: [finding_data(it) for it in getattr(comparison, name)] for name in sections},
        **{name: getattr(comparison, name) for name in ("compared", "added")},
    }


def gate_data(gate: Gate | None, comparison: Comparison | None = None) -> dict[str, Any] | None:
    if gate is None:
        return None
    decision = {"passed": gate.passed, "objections": list(gate.objections)}
    return decision | (_comparison_data(comparison) if comparison else {})


def changes_data(changes: Changes) -> dict[str, Any]:
    return {
        **_comparison_data(changes),
        "dropped": changes.dropped,
        "fixes": [finding_data(it) for it in changes.fixes],
        "milder": [finding_data(it) for it in changes.milder],
        "old": _run_data(changes.old.run.info),
        "new": _run_data(changes.new.run.info),
    }


def _level_data(level: LevelScore) -> dict[str, Any]:
    obstacles = {it.op: it.counts for it in level.obstacles}
    return {"score": level.score, "operators": level.operators, "failing": obstacles}


def as_json(summary: Summary) -> str:
    data = {
        "format": FORMAT,
        "gate": gate_data(summary.gate, summary.changes),
        "run": _run_data(summary.info),
        "caveats": summary.caveats,
        **asdict(summary.scores),
        "patterns": asdict(summary.patterns) if summary.patterns else None,
        "levels": {it.name: _level_data(it) for it in summary.levels},
        "broken_claims": summary.broken_claims,
        "by_operator": {table.op: asdict(Scores.of([table])) for table in summary.index},
        "findings": [finding_data(finding) for finding in summary.findings],
        "changes": changes_data(summary.changes) if isinstance(summary.changes, Changes) else None,
    }
    return json.dumps(data, indent=1) + "\n"


def as_markdown(summary: Summary) -> str:
    return render("summary.md", summary=summary, limit=FINDINGS_IN_MARKDOWN, counts=describe_counts)


def changes_as_markdown(changes: Changes, gate: Gate | None) -> str:
    return render("changes.md", changes=changes, gate=gate, limit=FINDINGS_IN_MARKDOWN)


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
