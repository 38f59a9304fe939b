"""A run's HTML page, and the data files that it loads on demand."""

from __future__ import annotations

import base64
import gzip
import itertools
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from onnx_conformance.ir.files import write
from onnx_conformance.reports.analysis import matrices
from onnx_conformance.reports.analysis.finding import Finding
from onnx_conformance.reports.analysis.lacking import Support
from onnx_conformance.reports.analysis.scores import Scores
from onnx_conformance.reports.analysis.tables import (
    PATTERN_DOMAIN,
    VERSION,
    IndexedRun,
    Rows,
    Table,
    members,
    rows_from,
)
from onnx_conformance.reports.pages.listings import (
    REGRESSIONS,
    Group,
    Item,
    change_groups,
    finding_groups,
    items_of,
    short_heading,
)
from onnx_conformance.reports.pages.specification import specification_url
from onnx_conformance.reports.pages.summary import (
    Summary,
    backend_arguments,
    finding_command,
    rerun_arguments,
    timeout_arguments,
)
from onnx_conformance.reports.rendering import PAGE, render
from onnx_conformance.results.result import VERDICTS
from onnx_conformance.results.runs import RESULTS_FILE
from onnx_conformance.results.verdicts import UNSCORED
from onnx_conformance.systems.shells import IS_WINDOWS, join_command

DATA_FOLDER = "report-data"
FINDINGS_ON_FIRST_PAGE = 60
RESULTS_IN_A_FILE = 500
_DATA_FILE = re.compile(r"(findings|apart|(operator|results)-[0-9]+)\.js")


@dataclass(frozen=True)
class Aside:
    """Cases that are not scored, of one operator and for one reason."""

    op: str
    reason: str
    counts: Counter[str]


def link(**state: object) -> str:
    """The part of the page's address that shows a view."""
    return "#" + urlencode(state, safe="/:,", errors="backslashreplace")


def write_page(summary: Summary, folder: Path) -> None:
    index = summary.index
    numbers = {op: number for number, op in enumerate(index.tables)}
    patterns = [table.op for table in index if table.domain == PATTERN_DOMAIN]
    findings = items_of(summary.findings, numbers)
    changes = change_groups(summary.changes, numbers)
    support = Support(index)
    shared = {"link": link, "numbers": numbers, "pattern_names": patterns}
    page = render(
        "report.html",
        summary=summary,
        groups=finding_groups(findings[:FINDINGS_ON_FIRST_PAGE]),
        previewed=min(len(findings), FINDINGS_ON_FIRST_PAGE),
        changes=changes,
        lacking=support.by_level(),
        lacking_opsets=support.lacking_opsets,
        operator_names=[op for op in numbers if op not in patterns],
        operators={table.op: Scores.of([table]) for table in index},
        by_opset=matrices.by_opset(index, support),
        by_type=matrices.by_type(index),
        verdicts=VERDICTS,
        settings=_settings(summary, findings, changes) | {"patterns": patterns},
        **shared,
    )
    write(folder / PAGE, page)

    listed = {"groups": finding_groups(findings), "command": partial(finding_command, index.run)}
    views = {
        "findings": render("findings.html", is_preview=False, **listed, **shared).encode(),
        "apart": render("apart.html", asides=_asides(index), **shared).encode(),
    }
    _write_data(folder, itertools.chain(views.items(), _case_files(summary, changes)))


def _settings(summary: Summary, findings: list[Item], changes: list[Group]) -> dict[str, Any]:
    """What the page's scripts are told."""
    info = summary.info
    choices = {"changes": {REGRESSIONS: REGRESSIONS}}
    for group in changes:
        choices["changes"].setdefault(group.key, short_heading(group.heading))
    if any(it.finding.disputed for it in findings):
        choices["findings"] = {it.key: short_heading(it.heading) for it in finding_groups(findings)}
    return {
        "operators": list(summary.index.tables),
        "findings": [{"ids": list(it.finding.ids), "operators": it.operators} for it in findings],
        "groups": {view: list(own.items()) for view, own in choices.items()},
        "folder": DATA_FOLDER,
        "resultsInFile": RESULTS_IN_A_FILE,
        "stored": info.selection.get("cases"),
        "windows": IS_WINDOWS,
        "rerun": join_command(rerun_arguments(info)),
        "repro": join_command([*backend_arguments(info), *timeout_arguments(info)]),
    }


def _write_data(folder: Path, files: Iterable[tuple[str, bytes]]) -> None:
    data = folder / DATA_FOLDER
    data.mkdir(exist_ok=True)
    for old in data.iterdir():
        if _DATA_FILE.fullmatch(old.name):
            old.unlink()
    for name, content in files:
        # A page opened from disk can load scripts, but not fetch data.
        packed = base64.b64encode(gzip.compress(content, compresslevel=1, mtime=0)).decode()
        write(data / f"{name}.js", f'deliver("{name}", "{packed}");\n')


def _case_files(summary: Summary, changes: list[Group]) -> Iterator[tuple[str, bytes]]:
    index = summary.index
    found = _rows_of(index, ((it.id, it) for it in summary.findings))
    numbered = (
        (f"{place}.{number}", item.finding)
        for place, group in enumerate(changes, 1)
        for number, item in enumerate(group.items, 1)
    )
    changed = _rows_of(index, numbered)
    for number, table in enumerate(index):
        data = _operator_data(table, found[table], changed[table])
        yield f"operator-{number}", json.dumps(data).encode()

    with (index.run.folder / RESULTS_FILE).open("rb") as results:
        for number in itertools.count():
            if not (lines := b"".join(itertools.islice(results, RESULTS_IN_A_FILE))):
                break
            yield f"results-{number}", lines


def _rows_of(
    index: IndexedRun, findings: Iterable[tuple[str, Finding]]
) -> dict[Table, dict[str, Rows]]:
    """Each operator's cases in these findings, by the names that they come with."""
    found: defaultdict[Table, dict[str, Rows]] = defaultdict(lambda: defaultdict(int))
    for name, finding in findings:
        for part in finding.parts:
            table, rows = index.tables[part.table.op], part.rows
            if table is not part.table:  # a fix, which is of the earlier run
                earlier = part.table.ids()
                fixed = {earlier[row] for row in members(rows)}
                rows = rows_from([row for row, it in enumerate(table.ids()) if it in fixed])
            found[table][name] |= rows
    return found


def _operator_data(
    table: Table, findings: dict[str, Rows], changes: dict[str, Rows]
) -> dict[str, Any]:
    """Each filter's values with their cases, as a hexadecimal set of rows."""
    filters: dict[str, dict[str, Rows]] = {
        "opset": table.columns["opset"],
        "type": matrices.rows_by_type(table),
        "finding": findings,
        "change": changes,
        **{name: defaultdict(int) for name in ("kind", "verdict", "reason")},
    }
    for outcome, rows in table.outcomes.items():
        for name in ("kind", "verdict", "reason"):
            filters[name][getattr(outcome, name)] |= rows
    return {
        "ids": table.ids(),
        "lines": table.lines.tolist(),
        "filters": {
            name: [[value, f"{rows:x}"] for value, rows in column.items()]
            for name, column in filters.items()
        },
        "specification": {
            version: specification_url(table.op, int(version), table.domain)
            for version in table.columns[VERSION]
        },
    }


def _asides(tables: Iterable[Table]) -> dict[str, list[Aside]]:
    asides: dict[str, list[Aside]] = {name: [] for name in ("invalid", "unspecified", *UNSCORED)}
    for table in tables:
        groups: defaultdict[tuple[str, str], Rows] = defaultdict(int)
        for outcome, rows in table.outcomes.items():
            if outcome.verdict in UNSCORED:
                groups[outcome.verdict, ""] |= rows
            elif outcome.kind != "valid":
                groups[outcome.kind, outcome.reason] |= rows
        for (section, reason), rows in groups.items():
            asides[section].append(Aside(table.op, reason, table.counts(rows)))
    asides["invalid"].sort(key=lambda it: it.counts.keys() == {"pass"})
    return asides
