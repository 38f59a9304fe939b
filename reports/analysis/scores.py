"""Scores, and what must be said beside them. docs/reports.md has the formulas."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

from onnx_conformance.reports.analysis.tables import PATTERN_DOMAIN, IndexedRun, Table
from onnx_conformance.reports.text import listing, one_line, plural
from onnx_conformance.results.runs import RunInfo
from onnx_conformance.results.verdicts import FAILURES, UNSCORED


@dataclass(frozen=True)
class Scores:
    """Percentages, or None where there is nothing to divide by."""

    score: float | None
    support: float | None
    correctness: float | None
    operators: int
    counts: dict[str, int]  # of valid cases, by verdict

    @classmethod
    def of(cls, tables: Iterable[Table]) -> Scores:
        """Each operator weighs the same, however many cases it has."""
        passing, supported, correct = [], [], []
        total: Counter[str] = Counter()
        for table in tables:
            counts = table.counts(table.having())
            total += counts
            scored = counts["pass"] + sum(counts[verdict] for verdict in FAILURES)
            attempted = scored - counts["unsupported"]
            if scored:
                passing.append(counts["pass"] / scored)
                supported.append(attempted / scored)
            if attempted:
                correct.append(counts["pass"] / attempted)
        ordered = {it: total[it] for it in ("pass", *FAILURES, *UNSCORED) if total[it]}
        return cls(_mean(passing), _mean(supported), _mean(correct), len(passing), ordered)


def _mean(shares: list[float]) -> float | None:
    return 100 * fmean(shares) if shares else None


def operator_scores(index: IndexedRun) -> Scores:
    return Scores.of(table for table in index if table.domain != PATTERN_DOMAIN)


def pattern_scores(index: IndexedRun) -> Scores | None:
    tables = [table for table in index if table.domain == PATTERN_DOMAIN]
    return Scores.of(tables) if tables else None


def narrowings(info: RunInfo) -> list[str]:
    """Each way in which the run holds fewer cases than its profile."""
    found = []
    if info.left_out:
        found.append(f"the time budget left out {plural(info.left_out, 'case')}")
    elif not info.complete:
        found.append("the run did not finish")
    if info.shard:
        found.append(f"shard {' of '.join(map(str, info.shard))}")
    selection = info.selection
    if isinstance(explore := selection.get("explore"), dict):
        return [*found, one_line(f"graphs drawn with the seed {explore.get('seed')}")]
    if selection.get("cases"):
        found.append(f"stored cases from {selection['cases']}")
    for key, noun in (("queries", "queries"), ("ops", "operators"), ("dtypes", "types")):
        if selection.get(key):
            found.append(f"only the {noun} {listing([str(it) for it in selection[key]])}")
    if isinstance(scope := selection.get("scope"), dict):
        found.append(f"only the scope {scope.get('name')}")
    if selection.get("ids"):
        found.append("only the cases that failed in another run")
    if selection.get("excluded"):
        found.append(f"without {listing([str(it) for it in selection['excluded']])}")
    if ends := selection.get("opsets"):
        pairs = zip(ends[::2], ends[1::2], strict=False)
        spelled = [" to ".join(map(str, dict.fromkeys(pair))) for pair in pairs]
        found.append(f"only opset {', '.join(spelled)}")
    return [one_line(it, 300) for it in found]


def is_sampled(info: RunInfo) -> bool:
    return info.selection.get("profile") in ("smoke", "quick")


def caveats(info: RunInfo) -> list[str]:
    """All that sets a score apart from one of the whole standard profile."""
    found = narrowings(info)
    if info.selection.get("profile", "standard") != "standard":
        found.append(f"{info.selection['profile']} profile")
    if info.widened:
        found.append(f"widened error bounds: {listing([str(it) for it in info.widened])}")
    if info.unclaimed:
        names = listing([str(it) for it in info.unclaimed], 4)
        found.append(f"no cases for {plural(len(info.unclaimed), 'operator version')}: {names}")
    return [one_line(it, 300) for it in found]


def badge_caveat(info: RunInfo) -> str:
    """The caveats in a word or two."""
    is_partial = narrowings(info) or info.unclaimed or is_sampled(info)
    return ", ".join(["partial"] * bool(is_partial) + ["widened"] * bool(info.widened))


def chosen_options(info: RunInfo) -> dict[str, str]:
    """Without those that the backend's name implies, which `--option` does not accept."""
    implied = "check" if info.backend == "onnx-shape-inference" else None
    if info.backend.startswith("module:"):
        implied = "module"
    return {key: value for key, value in sorted(info.options.items()) if key != implied}


def backend_label(info: RunInfo, *, with_version: bool = True) -> str:
    options = [f"{key}={value}" for key, value in chosen_options(info).items()]
    name = f"{info.backend} {info.backend_version}" if with_version else info.backend
    return one_line(f"{name} ({', '.join(options)})" if options else name)
