"""Several backends side by side, and each one's scores over time."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from onnx_conformance.errors import UsageError
from onnx_conformance.ir.files import write
from onnx_conformance.reports.analysis.changes import compare_runs, lone_failures
from onnx_conformance.reports.analysis.findings import Finding
from onnx_conformance.reports.analysis.gate import NOTHING_SHARED, Gate
from onnx_conformance.reports.analysis.scores import Scores, backend_label, caveats, operator_scores
from onnx_conformance.reports.analysis.tables import PATTERN_DOMAIN, IndexedRun
from onnx_conformance.reports.pages.briefs import FINDINGS_IN_MARKDOWN
from onnx_conformance.reports.pages.page import link
from onnx_conformance.reports.pages.publish import publish, refuse_run_folder
from onnx_conformance.reports.pages.summary import Summary
from onnx_conformance.reports.rendering import PAGE, claim_folder, render
from onnx_conformance.results.result import check_field_types
from onnx_conformance.results.runs import Run
from onnx_conformance.scopes.levels import LEVELS

HISTORY_FILE = "history.json"
MARKDOWN_FILE = "summary.md"
HISTORY_FORMAT = 1
POINTS_SHOWN = 90


@dataclass(frozen=True)
class Point:
    """What the history keeps of a run."""

    series: str  # the backend with its options
    started: str
    backend_version: str
    suite_version: str
    score: float | None
    support: float | None
    correctness: float | None
    caveats: str

    @classmethod
    def of(cls, index: IndexedRun) -> Point:
        info, scores = index.run.info, operator_scores(index)
        return cls(
            backend_label(info, with_version=False),
            *(info.started, info.backend_version, info.suite_version),
            *(scores.score, scores.support, scores.correctness),
            "; ".join(caveats(info)),
        )


@dataclass(frozen=True)
class Entry:
    """One backend on the board."""

    folder: str
    summary: Summary  # of its latest run
    points: list[Point]
    alone: list[Finding]

    @property
    def worse(self) -> list[Finding]:
        changes = self.summary.changes
        return changes.regressions + changes.lost if changes else []

    @property
    def harm(self) -> str:
        return "; ".join(self.summary.changes.harms if self.summary.changes else ())

    @property
    def is_urgent(self) -> bool:
        gate = self.summary.gate
        return bool(self.worse or (gate and not gate.passed))

    @property
    def other_changes(self) -> list[tuple[str, list[Finding]]]:
        sections = self.summary.changes.sections if self.summary.changes else []
        return [(name, findings) for name, findings in sections if findings[0] not in self.worse]

    def scores_of(self, op: str) -> Scores | None:
        table = self.summary.index.tables.get(op)
        return None if table is None else Scores.of([table])


def folder_name(backend: str) -> str:
    return re.sub(r"[^a-z0-9_-]+", "-", backend.lower()).strip("-")[:80] or "backend"


@dataclass(frozen=True)
class Board:
    summaries: list[Summary]
    problems: Sequence[str]
    gate: Gate | None


def write_scoreboard(
    runs: Sequence[Run],
    out: Path,
    *,
    keep_history: bool = False,
    problems: Sequence[str] = (),
    held_to: Mapping[Path, Run | None] | None = None,
) -> Board:
    """Each backend's latest run gets a report below `out`, with its changes since the one before.

    `problems` say why some backends are missing. `held_to` makes the board a gate: it gives, by
    each new run's folder, the verdicts to compare with.
    """
    check_site(out)
    points = _read_history(out) if keep_history else []
    by_series = defaultdict(list)
    for run in sorted(runs, key=lambda it: it.info.started):
        by_series[backend_label(run.info, with_version=False)].append(run)

    summaries = []
    for series in by_series.values():
        recent: list[IndexedRun] = []  # no more than two runs of a backend are in memory
        for run in series:
            recent = [*recent[-1:], IndexedRun.read(run)]
            points.append(Point.of(recent[-1]))
        if held_to and recent[-1].run.folder in held_to:
            summaries.append(_gated(recent[-1], held_to[recent[-1].run.folder]))
        else:
            summaries.append(Summary(recent[-1], compare_runs(*recent) if recent[1:] else None))
    points = sorted(dict.fromkeys(points), key=lambda it: it.started)

    entries: list[Entry] = []
    alone = lone_failures([summary.index for summary in summaries])
    for name, summary, findings in zip(by_series, summaries, alone, strict=True):
        folder = folder_name(name)
        while any(entry.folder == folder for entry in entries):
            folder += "_"
        own = [point for point in points if point.series == name]
        entries.append(Entry(folder, summary, own[-POINTS_SHOWN:], findings))
        publish(summary, out / folder)
    entries.sort(key=lambda it: -(it.summary.score or 0))

    domains = {table.op: table.domain for summary in summaries for table in summary.index}
    names = sorted(domains, key=str.lower)
    ops = [it for it in names if domains[it] != PATTERN_DOMAIN]
    patterns = [it for it in names if domains[it] == PATTERN_DOMAIN]
    gate = None if held_to is None else _gate_of_all(summaries, problems)
    shown: dict[str, Any] = {"entries": entries, "problems": problems, "gate": gate}
    shown |= {"levels": LEVELS, "limit": FINDINGS_IN_MARKDOWN}
    write(out / PAGE, render("scoreboard.html", ops=ops, patterns=patterns, link=link, **shown))
    write(out / MARKDOWN_FILE, render("scoreboard.md", **shown))
    if keep_history:
        history = {"format": HISTORY_FORMAT, "runs": [asdict(point) for point in points]}
        write(out / HISTORY_FILE, json.dumps(history, indent=1) + "\n")
    return Board([entry.summary for entry in entries], problems, gate)


def _gated(index: IndexedRun, known: Run | None) -> Summary:
    changes = compare_runs(IndexedRun.read(known), index) if known else None
    if changes and changes.compared:
        return Summary.gated(index, changes, None)
    # This is the first night of these cases, and the next will compare with it.
    is_judged = any(table.judged for table in index)
    return Summary(index, changes, Gate([] if is_judged else [NOTHING_SHARED]))


def _gate_of_all(summaries: Sequence[Summary], problems: Sequence[str]) -> Gate:
    objections = [
        f"on {summary.info.backend}, {objection}"
        for summary in summaries
        for objection in (summary.gate.objections if summary.gate else ())
    ]
    return Gate(objections + ["not every backend could be tested"] * bool(problems))


def check_site(folder: Path) -> None:
    """Raises UsageError unless a scoreboard can be written there."""
    refuse_run_folder(folder)
    claim_folder(folder, (PAGE, MARKDOWN_FILE, HISTORY_FILE))
    _read_history(folder)


def _read_history(folder: Path) -> list[Point]:
    path = folder / HISTORY_FILE
    if not path.exists():
        return []
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] > HISTORY_FORMAT:
            raise ValueError("a newer release wrote it")
        points = [Point(**entry) for entry in stored["runs"]]
        for point in points:
            check_field_types(point)
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise UsageError(f"Cannot read {path}: {error}. Mend it, or move it away.") from None
    return points
