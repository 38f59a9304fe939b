"""The heat maps: operators by opset and by type."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from onnx_conformance.reports.analysis.lacking import Support, never_run_alike
from onnx_conformance.reports.analysis.tables import ABSENT, IndexedRun, Rows, Table
from onnx_conformance.results.verdicts import FAILURES, FATAL

_FAMILIES = ("float", "bfloat", "int", "uint", "bool", "string", "complex")


@dataclass(frozen=True)
class Cell:
    passed: int
    scored: int
    worst: str  # the most urgent verdict among its cases
    # Why its refusals say nothing against the operator: "no-opset" or "untold".
    excuse: str = ""

    @property
    def is_refused(self) -> bool:
        return self.worst == "unsupported" and not self.passed

    @property
    def style(self) -> str:
        if self.excuse:
            return self.excuse
        return "partial" if self.worst == "unsupported" and self.passed else self.worst

    @property
    def text(self) -> str:
        """Says what the colour says."""
        if self.excuse:
            return "\N{MIDDLE DOT}"
        if self.worst == "pass":
            return "\N{CHECK MARK}"
        if self.is_refused:
            return "\N{EN DASH}"
        marks = {"wrong": "!", "error": "?", "imprecise": "~"}
        mark = "\N{DAGGER}" if self.worst in FATAL else marks.get(self.worst, "")
        return f"{100 * self.passed // self.scored}{mark}"


@dataclass(frozen=True)
class Matrix:
    columns: list[str]
    rows: dict[str, dict[str, Cell]]


def rows_by_type(table: Table) -> dict[str, Rows]:
    """The cases that have each type, in any type parameter. Containers count by their kind."""
    found: defaultdict[str, Rows] = defaultdict(int)
    for name in table.type_columns:
        for value, rows in table.columns[name].items():
            if value not in (ABSENT, "none"):
                found[value.partition(".")[0]] |= rows
    return found


def by_opset(index: IndexedRun, support: Support) -> Matrix:
    matrix = _matrix(index, lambda table: table.columns["opset"], lambda it: (len(it), it))
    for table in index:
        cells = matrix.rows[table.op]
        excuses = {"no-opset": support.in_lacking_opsets(table), "untold": never_run_alike(table)}
        for opset in (it for it in cells if cells[it].is_refused):
            refused = table.columns["opset"][opset] & table.having(["unsupported"])
            excuse = next((it for it, rows in excuses.items() if not refused & ~rows), "")
            cells[opset] = replace(cells[opset], excuse=excuse)
    return matrix


def by_type(index: IndexedRun) -> Matrix:
    return _matrix(index, rows_by_type, _type_order)


def _type_order(name: str) -> tuple[int, int, str]:
    family, bits = re.findall(r"([^0-9]*)([0-9]{0,3})", name)[0]
    if family not in _FAMILIES:
        return len(_FAMILIES), 0, name
    return _FAMILIES.index(family.replace("bfloat", "float")), -int(bits or 0), name


def _matrix(
    index: IndexedRun, split: Callable[[Table], Mapping[str, Rows]], order: Callable[[str], Any]
) -> Matrix:
    rows: dict[str, dict[str, Cell]] = {}
    for table in index:
        by_verdict = table.by_standing("valid")
        scored = table.having(("pass", *FAILURES))
        rows[table.op] = {
            column: Cell(
                (own & by_verdict.get("pass", 0)).bit_count(),
                (own & scored).bit_count(),
                next((it for it in FAILURES if own & by_verdict.get(it, 0)), "pass"),
            )
            for column, own in split(table).items()
            if own & scored
        }
    return Matrix(sorted({column for cells in rows.values() for column in cells}, key=order), rows)
