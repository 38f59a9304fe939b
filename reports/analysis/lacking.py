"""What a backend lacks: whole opsets, operators, and versions of operators."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from onnx_conformance.reports.analysis.levels import alone_in_graph, inside
from onnx_conformance.reports.analysis.shared_causes import LEAST_OPERATORS
from onnx_conformance.reports.analysis.tables import (
    PATTERN_DOMAIN,
    VERSION,
    IndexedRun,
    Rows,
    Table,
    union,
)
from onnx_conformance.reports.text import ranges
from onnx_conformance.results.verdicts import ANSWERS, FAILURES, FATAL
from onnx_conformance.scopes.levels import LEVELS, level

_SCORED = ("pass", *FAILURES)


@dataclass
class Lacks:
    """The operators that a backend lacks inside one level. Each is in one list at most."""

    level: str  # empty for stored cases, which have no ids to place them by
    tried: int = 0
    absent: list[str] = field(default_factory=list)  # every case is unsupported
    failing: list[str] = field(default_factory=list)  # none runs, and some end in an error
    elsewhere: list[str] = field(default_factory=list)  # it runs, but only outside the level
    versions: dict[str, list[str]] = field(default_factory=dict)  # it runs, but these never do

    @property
    def count(self) -> int:
        return len(self.absent) + len(self.failing) + len(self.elsewhere)


class Support:
    """Tells the refusals that show a missing operator from those with another cause."""

    def __init__(self, index: IndexedRun) -> None:
        self._index = index
        tried: defaultdict[str, defaultdict[str, int]] = defaultdict(lambda: defaultdict(int))
        self._working_opsets: defaultdict[str, set[str]] = defaultdict(set)
        for table in index:
            self._working_opsets[_domain(table)].update(table.values("opset", _running(table)))
            for opset in table.values("opset", table.having(_SCORED)):
                tried[_domain(table)][opset] += 1
        self._lacking_opsets = {
            domain: [
                opset
                for opset, operators in counts.items()
                if operators >= LEAST_OPERATORS and opset not in self._working_opsets[domain]
            ]
            for domain, counts in tried.items()
            if self._working_opsets[domain]
        }

    @property
    def lacking_opsets(self) -> list[str]:
        """In words, for each domain that runs at other opsets."""
        found = []
        for domain, opsets in sorted(self._lacking_opsets.items()):
            if opsets:
                span = ranges(_numbers(opsets), _numbers(self._working_opsets[domain]))
                found.append(f"{domain} opset {span}".strip())
        return found

    def in_lacking_opsets(self, table: Table) -> Rows:
        opsets = self._lacking_opsets.get(_domain(table), ())
        return union(table.columns["opset"].get(opset, 0) for opset in opsets)

    def by_level(self) -> list[Lacks]:
        operators = [table for table in self._index if table.domain != PATTERN_DOMAIN]
        if self._index.run.info.selection.get("cases"):
            return [self._lacks("", {table: table.everything for table in operators})]
        return [
            self._lacks(name, {table: inside(level(name), table) for table in operators})
            for name in LEVELS
        ]

    def _lacks(self, name: str, cases: dict[Table, Rows]) -> Lacks:
        lacks = Lacks(name)
        for table, own in cases.items():
            # Beside other nodes, an operator may be optimized away, or not be the cause.
            alone = alone_in_graph(table) if table.has_queries else table.everything
            rows, running = own & table.having(_SCORED), alone & _running(table)
            if not rows:
                continue
            lacks.tried += 1
            if rows & running:
                if versions := self._lacking_versions(table, rows, running):
                    lacks.versions[table.op] = versions
            elif running:
                lacks.elsewhere.append(table.op)
            elif alone & table.having(["error"]):
                lacks.failing.append(table.op)
            else:
                lacks.absent.append(table.op)
        return lacks

    def _lacking_versions(self, table: Table, rows: Rows, running: Rows) -> list[str]:
        tried = table.values(VERSION, rows & ~self.in_lacking_opsets(table))
        return sorted(set(tried) - set(table.values(VERSION, running)), key=int)


def never_run_alike(table: Table) -> Rows:
    """In the versions that run, the cases with types, or a parameter, that never do.

    Most opsets have only a few cases of an operator. If all are such, the opset is not to blame.
    """
    found, running = 0, _running(table)
    for version in table.columns[VERSION].values():
        if not version & running:
            continue
        typings = [version]
        for name in table.type_columns:
            column = table.columns[name].values()
            typings = [both for rows in typings for own in column if (both := rows & own)]
        parameters = [
            rows & version
            for name, column in table.columns.items()
            if name != "opset"
            for rows in column.values()
        ]
        found |= union(rows for rows in typings + parameters if not rows & running)
    return found


def _running(table: Table) -> Rows:
    """An operator that answers wrongly, or crashes, is there."""
    return table.having((*ANSWERS, *FATAL))


def _domain(table: Table) -> str:
    return "" if table.domain == PATTERN_DOMAIN else table.domain


def _numbers(opsets: Iterable[str]) -> list[int]:
    return [int(it) for it in opsets]
