"""A page's findings and changes, in groups, with what its filters need to know of each."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from onnx_conformance.reports.analysis.finding import Finding
from onnx_conformance.reports.analysis.gate import Comparison

REGRESSIONS = "regressions"


@dataclass(frozen=True)
class Item:
    finding: Finding
    operators: list[int]  # by their places in the run

    @property
    def verdicts(self) -> list[str]:
        parts = self.finding.parts
        return sorted({verdict for part in parts for verdict in part.table.counts(part.rows)})

    @property
    def shrunk(self) -> dict[str, Any]:
        """The evidence has the model in its more readable text. A headline may hold the detail."""
        finding = self.finding
        detail = "" if finding.detail == finding.message else finding.detail
        return {"model": finding.model, **finding.evidence, "detail": detail}


@dataclass(frozen=True)
class Group:
    key: str  # in the page's address
    heading: str
    items: list[Item]


def items_of(findings: Iterable[Finding], numbers: Mapping[str, int]) -> list[Item]:
    return [
        Item(finding, sorted({numbers[part.table.op] for part in finding.parts}))
        for finding in findings
    ]


def finding_groups(items: list[Item]) -> list[Group]:
    groups = [
        Group("to-fix", "To fix", [it for it in items if not it.finding.disputed]),
        Group("disputed", "Disputed", [it for it in items if it.finding.disputed]),
    ]
    return [group for group in groups if group.items]


def change_groups(changes: Comparison | None, numbers: Mapping[str, int]) -> list[Group]:
    """Cases that can no longer be judged fail a gate, and so are filtered with the regressions."""
    if changes is None:
        return []
    groups = []
    for heading, findings in changes.sections:
        is_worse = findings is changes.regressions or findings is changes.lost
        key = REGRESSIONS if is_worse else short_heading(heading).replace(" ", "-")
        groups.append(Group(key, heading, items_of(findings, numbers)))
    return groups


def short_heading(heading: str) -> str:
    return re.split(r",| \(", heading)[0].lower()
