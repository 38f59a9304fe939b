"""A run's HTML page, and the data files that it loads on demand."""

from __future__ import annotations

import base64
import gzip
import itertools
import json
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from onnx_conformance.ir.files import write
from onnx_conformance.reports.analysis import matrices
from onnx_conformance.reports.analysis.scores import Scores
from onnx_conformance.reports.analysis.tables import VERSION, Rows, Table
from onnx_conformance.reports.pages.specification import specification_url
from onnx_conformance.reports.pages.summary import (
    Summary,
    backend_arguments,
    finding_command,
    rerun_arguments,
)
from onnx_conformance.reports.rendering import PAGE, render
from onnx_conformance.results.result import VERDICTS
from onnx_conformance.results.runs import RESULTS_FILE
from onnx_conformance.results.verdicts import UNSCORED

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
    index, info = summary.index, summary.info
    settings = {
        "operators": list(index.tables),
        "folder": DATA_FOLDER,
        "resultsInFile": RESULTS_IN_A_FILE,
        "stored": info.selection.get("cases"),
        "rerun": shlex.join(rerun_arguments(info)),
        "backend": shlex.join(backend_arguments(info)),
    }
    page = render(
        "report.html",
        summary=summary,
        findings=summary.findings[:FINDINGS_ON_FIRST_PAGE],
        operators={table.op: Scores.of([table]) for table in index},
        by_opset=matrices.by_opset(index),
        by_type=matrices.by_type(index),
        verdicts=VERDICTS,
        settings=settings,
        link=link,
    )
    write(folder / PAGE, page)

    data = folder / DATA_FOLDER
    data.mkdir(exist_ok=True)
    for old in data.iterdir():
        if _DATA_FILE.fullmatch(old.name):
            old.unlink()
    for name, content in _data_files(summary):
        # A page opened from disk can load scripts, but not fetch data.
        packed = base64.b64encode(gzip.compress(content, compresslevel=1, mtime=0)).decode()
        write(data / f"{name}.js", f'deliver("{name}", "{packed}");\n')


def _data_files(summary: Summary) -> Iterator[tuple[str, bytes]]:
    index = summary.index
    shown = {"findings": summary.findings, "command": partial(finding_command, index.run)}
    yield "findings", render("findings.html", link=link, **shown).encode()
    yield "apart", render("apart.html", asides=_asides(index), link=link).encode()

    found_in: defaultdict[Table, dict[str, Rows]] = defaultdict(lambda: defaultdict(int))
    for number, finding in enumerate(summary.findings, 1):
        for part in finding.parts:
            found_in[part.table][str(number)] |= part.rows
    for number, table in enumerate(index):
        yield f"operator-{number}", json.dumps(_operator_data(table, found_in[table])).encode()

    with (index.run.folder / RESULTS_FILE).open("rb") as results:
        for number in itertools.count():
            if not (lines := b"".join(itertools.islice(results, RESULTS_IN_A_FILE))):
                break
            yield f"results-{number}", lines


def _operator_data(table: Table, findings: dict[str, Rows]) -> dict[str, Any]:
    """Each filter's values with their cases, as a hexadecimal set of rows."""
    filters: dict[str, dict[str, Rows]] = {
        "opset": table.columns["opset"],
        "type": matrices.rows_by_type(table),
        "finding": findings,
        **{name: defaultdict(int) for name in ("kind", "verdict", "reason")},
    }
    for outcome, rows in table.outcomes.items():
        for name in ("kind", "verdict", "reason"):
            filters[name][getattr(outcome, name)] |= rows
    return {
        "ids": table.ids(),
        "lines": table.lines.tolist(),
        "filters": {
            name: [[value, hex(rows)] for value, rows in column.items()]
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
