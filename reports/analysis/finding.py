"""A finding: failures that have one cause."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from onnx_conformance.ir.messages import gist
from onnx_conformance.reports.analysis.tables import (
    MAIN_TYPE,
    IndexedRun,
    Rows,
    Table,
    members,
    union,
)
from onnx_conformance.reports.text import one_line
from onnx_conformance.results.causes import Cause, lasting_id
from onnx_conformance.results.result import FAILS_UNOPTIMIZED, PASSES_UNOPTIMIZED, Result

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
    # What experiments have shown. The first speaks for all.
    causes: Sequence[Cause] = ()
    # Whether it is about an opset, a type or operators that the backend lacks altogether.
    is_wholesale: bool = False
    # If it was not diagnosed: what its cases' ids share, in their words. Its id comes from this.
    shared: str = ""

    @cached_property
    def ids(self) -> list[str]:
        """Each leads here. A cause keeps its own, whichever others a run finds beside it."""
        if self.causes:
            former = [name for it in self.causes for name in it.former_ids]
            return list(dict.fromkeys([*(it.id for it in self.causes), *former]))
        # A count of operators in a title is no part of what it names.
        name = self.title.partition(", in ")[0] if self.is_wholesale else self.shared or self.title
        return [lasting_id(self.kind, self.verdict, name, self.likeness)]

    @property
    def id(self) -> str:
        return self.ids[0]

    @property
    def is_diagnosed(self) -> bool:
        return bool(self.causes)

    @property
    def disputed(self) -> str:
        return self.causes[0].disputed if self.causes else ""

    @property
    def evidence(self) -> dict[str, Any]:
        return (self.causes[0].evidence if self.causes else self.example.evidence) or {}

    @property
    def model(self) -> str:
        return self.causes[0].model if self.causes else str(self.evidence.get("model", ""))

    @property
    def detail(self) -> str:
        return self.causes[0].detail if self.causes else self.example.detail

    @cached_property
    def count(self) -> int:
        return sum(part.rows.bit_count() for part in self.parts)

    @property
    def out_of(self) -> int:
        return self.count + sum(part.passing for part in self.parts)

    @property
    def tally(self) -> str:
        if self.causes and not self.parts[0].table.has_queries:  # no id says which others are alike
            return f"{self.count:,} {'fails' if self.count == 1 else 'fail'}"
        kind = "" if self.kind == "valid" else f" {self.kind} cases"
        return f"{self.count:,} of {self.out_of:,}{kind} fail"

    @cached_property
    def smallest(self) -> tuple[Table, int]:
        shrunk = self.causes[0].cases[0] if self.causes else None
        for part in self.parts if shrunk else ():
            ids = part.table.ids()
            if shrunk in ids and part.rows >> ids.index(shrunk) & 1:
                return part.table, ids.index(shrunk)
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
        return one_line(gist(self.detail), 240)

    @cached_property
    def notes(self) -> list[str]:
        """What the cases that were run again agree on."""
        counts: Counter[str] = Counter()
        for part in self.parts:
            for outcome, rows in part.table.outcomes.items():
                for note in outcome.notes if rows & part.rows else ():
                    counts[note] += (rows & part.rows).bit_count()
        if self.causes:  # its title says so
            del counts[PASSES_UNOPTIMIZED]
        if PASSES_UNOPTIMIZED in counts and FAILS_UNOPTIMIZED in counts:
            del counts[FAILS_UNOPTIMIZED]
        ignored = self.causes[0].ignored if self.causes else ""
        return [f"the answer is the one without {ignored}"] * bool(ignored) + [
            one_line(note if count == self.count else f"{note} ({count:,} of {self.count:,})")
            for note, count in counts.most_common(3)
        ]

    def lines(self) -> list[str]:
        return [
            f"  {self.verdict:<11} {one_line(self.title, 300)}: {self.tally}",
            *(
                f"{'':14}> {one_line(it, 140)}"
                for it in (self.message, *self.notes, self.disputed)
                if it
            ),
        ]
