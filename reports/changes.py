"""What changed between two runs, and what one backend alone fails."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from onnx_conformance.reports.findings import Finding, find
from onnx_conformance.reports.gaps import Cases
from onnx_conformance.reports.results import KINDS
from onnx_conformance.reports.scores import backend_label, caveats, operator_scores
from onnx_conformance.reports.tables import IndexedRun, Table, members, rows_from
from onnx_conformance.reports.text import one_line, percent, plural
from onnx_conformance.reports.verdicts import is_regression


@dataclass(frozen=True)
class Changes:
    old: IndexedRun
    new: IndexedRun
    regressions: list[Finding]
    fixes: list[Finding]  # as they were in the old run
    milder: list[Finding]  # still failing, in a less harmful way
    new_failures: list[Finding]  # of cases that the old run did not judge
    compared: int
    added: int
    dropped: int

    @property
    def sections(self) -> list[tuple[str, list[Finding]]]:
        named = {
            "Regressions": self.regressions,
            "Fixed (shown as they failed before)": self.fixes,
            "Still failing, less badly": self.milder,
            "New cases that fail": self.new_failures,
        }
        return [(name, findings) for name, findings in named.items() if findings]

    @property
    def headline(self) -> str:
        regressed, fixed = (sum(it.count for it in side) for side in (self.regressions, self.fixes))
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
    moved: defaultdict[str, Cases] = defaultdict(dict)
    compared = added = dropped = 0
    for op in old.tables.keys() | new.tables.keys():
        earlier, later = _standings(old.tables.get(op)), _standings(new.tables.get(op))
        rows = defaultdict(list)
        for case, (now, row) in later.items():
            if case not in earlier:
                rows["new"].append(row)
                continue
            before, old_row = earlier[case]
            if is_regression(before, now):
                rows["regressed"].append(row)
            elif now != before and now == "pass":
                rows["fixed"].append(old_row)
            elif is_regression(now, before):
                rows["milder"].append(row)
            elif now != "pass":
                rows["unfixed"].append(old_row)
        shared = len(later.keys() & earlier.keys())
        compared += shared
        added += len(later) - shared
        dropped += len(earlier) - shared
        for change, positions in rows.items():
            side = old if change in ("fixed", "unfixed") else new
            moved[change][side.tables[op]] = rows_from(positions)
    return Changes(
        old,
        new,
        regressions=find(new, moved["regressed"]),
        fixes=find(old, moved["fixed"], rivals=moved["unfixed"]),
        milder=find(new, moved["milder"]),
        new_failures=find(new, moved["new"]),
        compared=compared,
        added=added,
        dropped=dropped,
    )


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
