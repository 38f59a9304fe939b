"""The one rule of `--baseline`, `diff` and `nightly`. docs/nightly.md states it in words."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from onnx_conformance.reports.analysis.findings import Finding, find
from onnx_conformance.reports.analysis.shared_causes import Cases
from onnx_conformance.reports.analysis.tables import IndexedRun, Rows, Table, union
from onnx_conformance.reports.text import one_line, plural
from onnx_conformance.results.result import KINDS
from onnx_conformance.results.runs import Run
from onnx_conformance.results.verdicts import FAILURES, UNSCORED, is_regression

NOTHING_SHARED = "no case could be compared"


def excused_by(expected: str | Collection[str]) -> list[str]:
    """One verdict excuses itself and what is milder. A list excuses only what it names."""
    if not isinstance(expected, str):
        return [it for it in expected if it != "pass"]
    if expected in UNSCORED:
        return [expected]
    return [it for it in FAILURES if not is_regression(expected, it)]


@dataclass
class Expected:
    """What an earlier run or a baseline says of one operator's cases in a later run."""

    known: Rows = 0  # those that had a verdict
    excused: defaultdict[str, Rows] = field(default_factory=lambda: defaultdict(int))
    # A failure that luck may have hidden before: its generator's cases were unstable in that way.
    excused_if_unstable: defaultdict[str, Rows] = field(default_factory=lambda: defaultdict(int))

    def expect(self, rows: Rows, verdicts: str | Collection[str]) -> None:
        for verdict in excused_by(verdicts):
            self.excused[verdict] |= rows

    def expect_if_unstable(self, rows: Rows, verdicts: Collection[str]) -> None:
        for verdict in excused_by(verdicts):
            self.excused_if_unstable[verdict] |= rows


@dataclass(frozen=True)
class Comparison:
    """A run, held to what was expected of it."""

    regressions: list[Finding]
    lost: list[Finding]  # valid cases that had a verdict, and can no longer be judged
    unstable: list[Finding]  # would be regressions, but were known to come and go
    new_failures: list[Finding]  # of cases that had no verdict
    compared: int
    added: int
    runs: Sequence[Run]

    @classmethod
    def of(
        cls, index: IndexedRun, expected: Mapping[Table, Expected], earlier: Iterable[Run] = ()
    ) -> Comparison:
        regressed: Cases = {}
        lost: Cases = {}
        unstable: Cases = {}
        new: Cases = {}
        compared = added = 0
        for table in index:
            own = expected.get(table, Expected())
            failing = _unexcused(table, own.excused)
            by_luck = failing & table.unstable & ~_unexcused(table, own.excused_if_unstable)
            regressed[table] = failing & own.known & ~by_luck
            unstable[table] = own.known & by_luck
            new[table] = failing & ~own.known
            lost[table] = own.known & table.having(UNSCORED) & ~own.excused["not-run"]
            compared += (own.known & table.judged | lost[table]).bit_count()
            added += (table.judged & ~own.known).bit_count()
        return cls(
            regressions=find(index, regressed),
            lost=find(index, lost, verdicts=UNSCORED),
            unstable=find(index, unstable),
            new_failures=find(index, new),
            compared=compared,
            added=added,
            runs=[*earlier, index.run],
        )

    @property
    def harms(self) -> list[str]:
        found = []
        if self.regressions:
            found.append(f"{plural(count_of(self.regressions), 'case')} regressed")
        if self.lost:
            found.append(f"{plural(count_of(self.lost), 'case')} can no longer be judged")
        return found

    @property
    def objections(self) -> list[str]:
        """Each reason to fail the gate."""
        found = self.harms + unfinished(self.runs)
        return found if self.compared else [*found, NOTHING_SHARED]

    @property
    def sections(self) -> list[tuple[str, list[Finding]]]:
        named = {
            "Regressions": self.regressions,
            "No longer judged (these cases had a verdict)": self.lost,
            "Unstable, as before (no regression)": self.unstable,
            "New cases that fail": self.new_failures,
        }
        return [(name, findings) for name, findings in named.items() if findings]


def _unexcused(table: Table, excused: Mapping[str, Rows]) -> Rows:
    return union(
        rows & ~excused.get(verdict, 0)
        for kind in KINDS
        for verdict, rows in table.by_standing(kind).items()
        if verdict != "pass"
    )


def unfinished(runs: Iterable[Run]) -> list[str]:
    """The cases that a stopped run never reached could hide anything."""
    return [f"the run in {run.folder} did not finish" for run in runs if run.info.was_stopped]


def count_of(findings: Iterable[Finding]) -> int:
    return sum(finding.count for finding in findings)


@dataclass(frozen=True)
class Gate:
    """What a command that can fail a job has decided."""

    objections: Sequence[str]

    @property
    def passed(self) -> bool:
        return not self.objections

    def __str__(self) -> str:
        if self.passed:
            return "The gate passed."
        return f"The gate failed: {one_line('; '.join(self.objections), 1000)}."
