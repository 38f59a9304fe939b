"""A run's figure for each level, and what stands between the backend and it."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from statistics import fmean

from onnx_conformance.ids import VARIATIONS_OF_DATA
from onnx_conformance.reports.analysis.tables import (
    GENERATOR,
    PATTERN_DOMAIN,
    IndexedRun,
    Rows,
    Table,
    union,
)
from onnx_conformance.results.verdicts import FAILURES
from onnx_conformance.scopes.levels import LEVELS, level
from onnx_conformance.scopes.scope import Scope, has_type


@dataclass(frozen=True)
class Obstacle:
    op: str
    counts: dict[str, int]  # of its failures inside the level, by verdict
    cases: int


@dataclass(frozen=True)
class LevelScore:
    name: str
    score: float | None  # as the run's, over the cases inside the level
    operators: int  # that the run has such cases of
    obstacles: list[Obstacle]  # the worst first

    @property
    def passing_operators(self) -> int:
        return self.operators - len(self.obstacles)


def level_scores(index: IndexedRun) -> list[LevelScore]:
    """Stored cases have no ids to place them by."""
    if index.run.info.selection.get("cases"):
        return []
    return [_score(level(name), index) for name in LEVELS]


def _score(scope: Scope, index: IndexedRun) -> LevelScore:
    shares, obstacles = [], []
    for table in (it for it in index if it.domain != PATTERN_DOMAIN):
        counts: Counter[str] = table.counts(inside(scope, table))
        failures = {verdict: counts[verdict] for verdict in FAILURES if counts[verdict]}
        if scored := counts["pass"] + sum(failures.values()):
            shares.append(counts["pass"] / scored)
        if failures:
            obstacles.append(Obstacle(table.op, failures, scored))
    obstacles.sort(key=lambda it: -sum(it.counts.values()) / it.cases)
    return LevelScore(scope.name, 100 * fmean(shares) if shares else None, len(shares), obstacles)


def alone_in_graph(table: Table) -> Rows:
    """The valid cases without other nodes, for which the backend may be blamed or refuse them."""
    generators = table.columns.get(GENERATOR, {})
    alone = (
        rows for it, rows in generators.items() if it.partition(".")[2] in {"", *VARIATIONS_OF_DATA}
    )
    return union(alone) & table.having()


def inside(scope: Scope, table: Table) -> Rows:
    """A level has only operators, opsets and types, all of which an id shows."""
    if not scope.has_operator(table.op):
        return 0
    opsets = table.columns["opset"].items()
    rows = union(own for it, own in opsets if it.isdecimal() and int(it) in (scope.opsets or ()))
    for param in table.type_columns:
        for name, own in table.columns[param].items():
            if name not in ("", "none") and not has_type(scope.types, name):
                rows &= ~own
    return rows & alone_in_graph(table)
