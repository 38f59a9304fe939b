"""A run's folder: `run.json` and `results.jsonl`."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from onnx_conformance.errors import UsageError
from onnx_conformance.reports.results import Result

FORMAT = 1
RUN_FILE = "run.json"
RESULTS_FILE = "results.jsonl"


@dataclass
class RunInfo:
    backend: str
    backend_version: str
    suite_version: str
    onnx_version: str
    started: str  # ISO 8601, in UTC
    # queries, ops, opsets, dtypes and profile; or `cases`, the folder that `--cases` named
    selection: dict[str, Any]
    options: dict[str, str] = field(default_factory=dict)
    python: str | None = None
    cpu: str = ""
    complete: bool = False  # whether every selected case has its result
    seconds: float = 0.0
    shard: list[int] | None = None  # [I, N]
    left_out: int = 0  # cases that a time budget did not reach
    unclaimed: list[str] = field(default_factory=list)  # onnx's versions that the suite lacks
    format: int = FORMAT

    def write(self, folder: Path) -> None:
        """All or nothing, so that a full disk leaves the old file whole."""
        draft = folder / f".{RUN_FILE}.new"
        draft.write_text(json.dumps(asdict(self), indent=2) + "\n", encoding="utf-8")
        os.replace(draft, folder / RUN_FILE)


@dataclass(frozen=True)
class Run:
    folder: Path
    info: RunInfo

    @classmethod
    def open(cls, folder: Path) -> Run:
        path = folder / RUN_FILE
        try:
            stored = json.loads(path.read_bytes())
            if stored["format"] > FORMAT:
                raise ValueError(
                    f"its format is version {stored['format']}, and this release reads up to"
                    f" {FORMAT}. Upgrade onnx-conformance"
                )
            known = {it.name for it in fields(RunInfo)}
            return cls(folder, RunInfo(**{name: stored[name] for name in stored.keys() & known}))
        except OSError as error:
            raise UsageError(f"{folder} holds no run: {path}: {error.strerror}.") from None
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            raise UsageError(f"Cannot read {path}: {error}.") from None

    def results(self) -> Iterator[Result]:
        """Each result, read as it is needed."""
        path = self.folder / RESULTS_FILE
        try:
            with path.open("rb") as lines:
                for number, line in enumerate(lines, 1):
                    if not line.endswith(b"\n") and not self.info.complete:
                        return  # the run was stopped in the middle of this line
                    try:
                        yield Result.from_line(line)
                    except ValueError as error:
                        raise UsageError(f"{path}, line {number}, is damaged: {error}") from None
        except OSError as error:
            raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
