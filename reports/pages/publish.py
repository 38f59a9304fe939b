"""Writes everything that is made from one run."""

from __future__ import annotations

from pathlib import Path

from onnx_conformance.errors import UsageError
from onnx_conformance.ir.files import write
from onnx_conformance.reports.analysis.tables import IndexedRun
from onnx_conformance.reports.pages import briefs
from onnx_conformance.reports.pages.junit import as_junit
from onnx_conformance.reports.pages.page import DATA_FOLDER, write_page
from onnx_conformance.reports.pages.summary import Summary
from onnx_conformance.reports.rendering import PAGE, claim_folder
from onnx_conformance.results.runs import RUN_FILE, Run

__all__ = ["OWN_NAMES", "Summary", "publish", "write_report"]

_DIGESTS = {
    "summary.json": briefs.as_json,
    "summary.md": briefs.as_markdown,
    "junit.xml": as_junit,
    "badge.svg": briefs.as_badge,
}
OWN_NAMES = (PAGE, DATA_FOLDER, *_DIGESTS)


def write_report(run: Run) -> Summary:
    """Write a run's report into its own folder."""
    summary = Summary.as_stored(IndexedRun.read(run))
    publish(summary, run.folder)
    return summary


def publish(summary: Summary, folder: Path) -> None:
    if folder.resolve() != summary.index.run.folder.resolve():
        refuse_run_folder(folder)
        claim_folder(folder, OWN_NAMES)
    write_page(summary, folder)
    for name, digest in _DIGESTS.items():
        write(folder / name, digest(summary))


def refuse_run_folder(folder: Path) -> None:
    if (folder / RUN_FILE).exists():
        raise UsageError(f"{folder} holds a run and its own report. Choose another --out.")
