"""Groups failures by their cause."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from onnx_conformance.ir.messages import gist
from onnx_conformance.reports.analysis.conditions import Condition, explain, name_versions
from onnx_conformance.reports.analysis.shared_causes import LEAST_OPERATORS, Cases, take_gaps
from onnx_conformance.reports.analysis.tables import (
    GENERATOR,
    MAIN_TYPE,
    VERSION,
    IndexedRun,
    Rows,
    Table,
    members,
    union,
)
from onnx_conformance.reports.text import listing, one_line, plural
from onnx_conformance.results.result import FAILS_UNOPTIMIZED, KINDS, PASSES_UNOPTIMIZED, Result
from onnx_conformance.results.verdicts import ANSWERS, FAILURES, FATAL, UNSCORED

# The backend's message names the cause of these. For the others, only the condition can.
_WORDED = ("error", "unsupported", *UNSCORED)
# There a refusal is a broken claim.
_IN_A_SCOPE = ("wrong", *FATAL, "error", "unsupported", "imprecise")
# For one operator and verdict. Rarer messages share a finding.
_MOST_MESSAGES = 8
# An example has as many of these as it can, so that what is left of it is the cause.
_PLAIN = (
    *((MAIN_TYPE, "float32"), ("dims", "static"), ("encoding", "raw")),
    *(("defaults", "omitted"), ("absent", "short")),
)


@dataclass(frozen=True)
class Part:
    """One operator's share of a finding."""

    table: Table
    rows: Rows
    passing: int  # the cases that meet the conditions and do not fail
    conditions: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Finding:
    index: IndexedRun
    kind: str
    verdict: str
    title: str
    parts: Sequence[Part]
    # What other operators' findings have too if the cause is the same: a message or a condition.
    likeness: str = ""

    @cached_property
    def count(self) -> int:
        return sum(part.rows.bit_count() for part in self.parts)

    @property
    def out_of(self) -> int:
        return self.count + sum(part.passing for part in self.parts)

    @property
    def tally(self) -> str:
        kind = "" if self.kind == "valid" else f" {self.kind} cases"
        return f"{self.count:,} of {self.out_of:,}{kind} fail"

    @cached_property
    def smallest(self) -> tuple[Table, int]:
        part = max(self.parts, key=lambda it: it.rows.bit_count())
        table, rows = part.table, part.rows
        # Many tools cannot read the oldest opsets, and the reader may want to compare.
        old = union(table.columns["opset"].get(str(opset), 0) for opset in range(1, 7))
        plain = [table.columns.get(name, {}).get(value, 0) for name, value in _PLAIN]
        for preferred in (~table.unstable, ~old, *plain):
            rows = rows & preferred or rows
        return table, min(members(rows), key=lambda row: table.sizes[row])

    @cached_property
    def example(self) -> Result:
        return self.index.result(*self.smallest)

    @property
    def message(self) -> str:
        return one_line(gist(self.example.detail), 240)

    @cached_property
    def notes(self) -> list[str]:
        """What the cases that were run again agree on."""
        counts: Counter[str] = Counter()
        for part in self.parts:
            for outcome, rows in part.table.outcomes.items():
                for note in outcome.notes if rows & part.rows else ():
                    counts[note] += (rows & part.rows).bit_count()
        if PASSES_UNOPTIMIZED in counts and FAILS_UNOPTIMIZED in counts:
            del counts[FAILS_UNOPTIMIZED]
        return [
            one_line(note if count == self.count else f"{note} ({count:,} of {self.count:,})")
            for note, count in counts.most_common(3)
        ]

    def lines(self) -> list[str]:
        return [
            f"  {self.verdict:<11} {one_line(self.title, 300)}: {self.tally}",
            *(f"{'':14}> {one_line(it, 140)}" for it in (self.message, *self.notes) if it),
        ]


def find(
    index: IndexedRun,
    focus: Cases | None = None,
    rivals: Cases | None = None,
    verdicts: Sequence[str] = FAILURES,
) -> list[Finding]:
    """The findings of a run, or of some of its cases, the most urgent first.

    Conditions also tell the focus from `rivals` that fail alike, such as the rest of a partial fix.
    """
    found: list[Finding] = []
    for kind in KINDS:
        for verdict in (it for it in verdicts if kind == "valid" or it in FATAL):
            left = {table: table.having([verdict], kind) for table in index}
            if focus is not None:
                left = {table: rows & focus.get(table, 0) for table, rows in left.items()}
            if not any(left.values()):
                continue
            if kind == "valid" and verdict in FAILURES:
                found += _shared(index, left, verdict)
            own = [
                finding
                for table, rows in left.items()
                if rows
                for finding in _of_operator(
                    index, table, rows, (rivals or {}).get(table, 0), kind, verdict
                )
            ]
            found += _joined(own)
    return sorted(found, key=_urgency)


def _urgency(finding: Finding) -> tuple[int, int, int, str]:
    is_claimed = finding.index.run.info.selection.get("scope")
    rank = (*(_IN_A_SCOPE if is_claimed else FAILURES), *UNSCORED).index(finding.verdict)
    return rank, KINDS.index(finding.kind), -finding.count, finding.title


def _working(table: Table, kind: str, verdict: str) -> Rows:
    """The cases that show that a cause is absent: those that got past where it strikes."""
    if kind != "valid":
        return table.by_standing(kind).get("pass", 0)
    if verdict in ("wrong", "imprecise"):
        return table.having({"pass", "imprecise"} - {verdict})
    return table.having(ANSWERS)


def _shared(index: IndexedRun, left: Cases, verdict: str) -> Iterator[Finding]:
    # A wrong value is not put down to its type without a look at its operator's other cases.
    eligible = {
        table: rows & union(own for it, own in table.outcomes.items() if it.aspect in ("", "type"))
        for table, rows in left.items()
    }
    working = {table: _working(table, "valid", verdict) for table in left}
    for gap in take_gaps(eligible, working, verdict):
        parts = []
        for table, rows in gap.failing.items():
            left[table] &= ~rows
            passing = (gap.region[table] & working[table]).bit_count()
            parts.append(Part(table, rows, passing, (name_versions(table, rows),)))
        yield Finding(index, "valid", verdict, gap.title, parts)


def _by_message(table: Table, failing: Rows) -> dict[str, Rows]:
    groups: defaultdict[str, Rows] = defaultdict(int)
    for outcome, rows in table.outcomes.items():
        if rows & failing:
            groups[outcome.words] |= rows & failing
    for words in sorted(groups, key=lambda it: -groups[it].bit_count())[_MOST_MESSAGES:]:
        rare = groups.pop(words)
        groups[""] |= rare
    return groups


def _of_operator(
    index: IndexedRun, table: Table, failing: Rows, rivals: Rows, kind: str, verdict: str
) -> Iterator[Finding]:
    working, scope = _working(table, kind, verdict), table.having(kind=kind)
    alike = _by_message(table, rivals & table.having([verdict], kind))
    # Messages that differ under the very same conditions have one cause.
    causes: dict[tuple[str, ...], tuple[str, Rows, Rows]] = {}
    for words, rows in _by_message(table, failing).items():
        conditions = explain(table, rows, working | alike.get(words, 0), scope)
        for group in [conditions] if verdict in _WORDED else _related(conditions):
            texts, region = tuple(it.text for it in group), union(it.rows for it in group)
            likeness = words if verdict in _WORDED else "; or ".join(it.wording for it in group)
            likeness, earlier, _ = causes.get(texts, (likeness, 0, 0))
            if rows & region:
                causes[texts] = likeness, earlier | rows & region, region
            rows &= ~region
    for texts, (likeness, rows, region) in causes.items():
        part = Part(table, rows, (region & working).bit_count(), texts)
        more = f"; or {plural(len(texts) - 2, 'more condition')}" if len(texts) > 2 else ""
        yield Finding(index, kind, verdict, "; or ".join(texts[:2]) + more, [part], likeness)


def _related(conditions: list[Condition]) -> list[list[Condition]]:
    """Conditions that share a term are taken for one cause, met by several generators.

    So is one that a single case meets, since any condition fits a single case.
    """
    groups: list[list[Condition]] = []
    for condition in conditions:
        terms = {it for it in condition.terms.items() if it[0] not in (VERSION, GENERATOR)}
        for group in groups:
            is_lone = condition.rows.bit_count() == 1
            if is_lone or any(terms & other.terms.items() for other in group):
                group.append(condition)
                break
        else:
            groups.append([condition])
    return groups


def _joined(findings: list[Finding]) -> Iterator[Finding]:
    """Findings of one kind and verdict, with those that many operators share made one."""
    by_likeness = defaultdict(list)
    for finding in findings:
        by_likeness[finding.likeness].append(finding)
    for likeness, alike in by_likeness.items():
        if len({it.parts[0].table for it in alike}) < LEAST_OPERATORS or not likeness:
            yield from alike
            continue
        parts = [part for finding in alike for part in finding.parts]
        count, names = plural(len(parts), "operator"), listing([it.table.op for it in parts])
        if alike[0].verdict in _WORDED:
            title = f"One message from {count}: {names}"
        else:
            title = f"{names}, each with {likeness}"
        yield replace(alike[0], title=title, parts=parts)


def top_lines(findings: Sequence[Finding], limit: int) -> list[str]:
    lines = [line for finding in findings[:limit] for line in finding.lines()]
    if len(findings) > limit:
        lines.append(f"  and {plural(len(findings) - limit, 'more finding')}")
    return lines
