"""What changed between two runs, and what one backend alone fails."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from onnx_conformance.reports.analysis.findings import Finding, find
from onnx_conformance.reports.analysis.gate import Comparison, Expected, count_of
from onnx_conformance.reports.analysis.scores import backend_label, caveats, operator_scores
from onnx_conformance.reports.analysis.shared_causes import Cases
from onnx_conformance.reports.analysis.tables import (
    IndexedRun,
    Rows,
    Table,
    members,
    rows_from,
    union,
)
from onnx_conformance.reports.text import one_line, percent, plural
from onnx_conformance.results.result import KINDS, NOT_JUDGED_SINCE
from onnx_conformance.results.verdicts import is_regression


@dataclass(frozen=True)
class Changes(Comparison):
    old: IndexedRun
    new: IndexedRun
    fixes: list[Finding]  # as they were in the old run
    milder: list[Finding]  # still failing, in a less harmful way
    dropped: int

    @property
    def sections(self) -> list[tuple[str, list[Finding]]]:
        better = {
            "Fixed (shown as they failed before)": self.fixes,
            "Still failing, less badly": self.milder,
        }
        return super().sections + [(name, found) for name, found in better.items() if found]

    @property
    def headline(self) -> str:
        regressed, fixed = count_of(self.regressions), count_of(self.fixes)
        text = (
            f"{plural(self.compared, 'case')} compared: {regressed:,} regressed, {fixed:,} fixed."
        )
        if self.added or self.dropped:
            text += f" Not compared: {self.added:,} new, {self.dropped:,} only in the old run."
        return text

    @property
    def sides(self) -> list[str]:
        """Each run with its score, and whatever limits that."""
        return [
            "; ".join(
                [
                    f"{name}: {backend_label(index.run.info)}, {one_line(index.run.info.started)},"
                    f" score {percent(operator_scores(index).score)}",
                    *caveats(index.run.info),
                ]
            )
            for name, index in (("Old", self.old), ("New", self.new))
        ]

    def lines(self) -> list[str]:
        lines = [*self.sides, self.headline]
        for name, findings in self.sections:
            lines += ["", f"{name}:"]
            for finding in findings:
                lines += [*finding.lines(), f"{'':14}case {one_line(finding.example.id, 1000)}"]
        return lines


def _standings(table: Table | None) -> dict[tuple[str, str], tuple[str, int]]:
    """The verdict and row of each judged case. A case that changes its kind is another case."""
    if table is None:
        return {}
    ids = table.ids()
    return {
        (kind, ids[row]): (verdict, row)
        for kind in KINDS
        for verdict, rows in table.by_standing(kind).items()
        for row in members(rows)
    }


def compare_runs(old: IndexedRun, new: IndexedRun) -> Changes:
    expected: dict[Table, Expected] = {}
    fixed: Cases = {}
    unfixed: Cases = {}
    milder: Cases = {}
    dropped = sum(table.judged.bit_count() for table in old)
    for table in new:
        earlier = old.tables.get(table.op)
        if earlier is None:
            continue
        pairing = _Pairing(earlier, table)
        expected[table] = _expected(earlier, table, pairing)
        dropped -= expected[table].known.bit_count()
        fixed[earlier] = unfixed[earlier] = milder[table] = 0
        for kind in KINDS:
            now = table.by_standing(kind)
            for before, rows in earlier.by_standing(kind).items():
                if before == "pass":
                    continue
                later = pairing.forward(rows & ~earlier.unstable)
                fixed[earlier] |= pairing.back(later & now.get("pass", 0))
                unfixed[earlier] |= pairing.back(later & now.get(before, 0))
                milder[table] |= later & union(
                    own for it, own in now.items() if it != "pass" and _is_milder(it, before)
                )
    return Changes(
        **vars(Comparison.of(new, expected, [old.run])),
        old=old,
        new=new,
        fixes=find(old, fixed, rivals=unfixed),
        milder=find(new, milder),
        dropped=dropped,
    )


def _is_milder(now: str, before: str) -> bool:
    return is_regression(now, before) and not is_regression(before, now)


class _Pairing:
    """The rows that one operator's cases have in two runs. Another kind makes another case."""

    def __init__(self, old: Table, new: Table) -> None:
        later = {case: row for row, case in _cases(new)}
        self._forward = {row: later[case] for row, case in _cases(old) if case in later}
        self._back = {row: old_row for old_row, row in self._forward.items()}

    def forward(self, rows: Rows) -> Rows:
        return rows_from([self._forward[it] for it in members(rows) if it in self._forward])

    def back(self, rows: Rows) -> Rows:
        return rows_from([self._back[it] for it in members(rows)])


def _cases(table: Table) -> Iterator[tuple[int, tuple[str, str]]]:
    ids = table.ids()
    for kind in KINDS:
        yield from ((row, (kind, ids[row])) for row in members(table.having(kind=kind)))


def _expected(old: Table, new: Table, pairing: _Pairing) -> Expected:
    expected = Expected(known=pairing.forward(old.judged))
    for kind in KINDS:
        flapping = old.flapping(kind)
        for verdicts, rows in flapping.items():
            expected.expect(pairing.forward(rows), verdicts)
        for verdict, rows in old.by_standing(kind).items():
            expected.expect(pairing.forward(rows & ~union(flapping.values())), verdict)
    expected.expect(pairing.forward(old.noted(NOT_JUDGED_SINCE)), "not-run")
    history = old.unstable_generators()
    for generator, rows in new.by_generator().items() if history else ():
        expected.expect_if_unstable(rows, history.get(generator, ()))
    return expected


def lone_failures(indexes: Sequence[IndexedRun]) -> list[list[Finding]]:
    """For each run, the valid cases that it alone fails, of the runs that support them."""
    alone: list[Cases] = [{} for _ in indexes]
    for op in {op for index in indexes for op in index.tables}:
        passed: set[str] = set()
        failures = defaultdict(list)
        for position, index in enumerate(indexes):
            for (kind, case_id), (verdict, row) in _standings(index.tables.get(op)).items():
                if kind == "valid" and verdict == "pass":
                    passed.add(case_id)
                elif kind == "valid" and verdict != "unsupported":
                    failures[case_id].append((position, row))
        rows = defaultdict(list)
        for case_id, failed in failures.items():
            if len(failed) == 1 and case_id in passed:
                rows[failed[0][0]].append(failed[0][1])
        for position, own in rows.items():
            alone[position][indexes[position].tables[op]] = rows_from(own)
    return [find(index, cases) for index, cases in zip(indexes, alone, strict=True)]
