"""Writes everything that is made from one run into its folder."""

from __future__ import annotations

import html
from collections import Counter, defaultdict
from dataclasses import dataclass
from statistics import fmean

from onnx_conformance.reports.results import SUITE_FAULT
from onnx_conformance.reports.runs import Run

OWN_NAMES = ("index.html",)


@dataclass(frozen=True)
class Summary:
    score: float | None
    counts: Counter[str]

    def lines(self) -> list[str]:
        score = "Nothing was scored" if self.score is None else f"Score {self.score:.1f}%"
        return [score, ", ".join(f"{count:,} {name}" for name, count in self.counts.items())]


def write_report(run: Run) -> Summary:
    by_op: defaultdict[str, list[bool]] = defaultdict(list)
    counts: Counter[str] = Counter()
    for result in run.results():
        if result.kind == "valid":
            counts[result.verdict] += 1
            if result.verdict not in ("not-run", SUITE_FAULT):
                by_op[result.op].append(result.verdict == "pass")
    summary = Summary(100 * fmean(map(fmean, by_op.values())) if by_op else None, counts)
    page = "<!doctype html><pre>" + html.escape("\n".join(summary.lines())) + "</pre>"
    (run.folder / "index.html").write_text(page, encoding="utf-8")
    return summary
