"""A run's folder: `run.json` and `results.jsonl`."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from onnx_conformance.errors import UsageError
from onnx_conformance.ir.files import write
from onnx_conformance.results.result import Result, check_field_types

FORMAT = 1
RUN_FILE = "run.json"
RESULTS_FILE = "results.jsonl"
LARGEST_TEXT = 16 * 2**20  # of run.json, and of a line of results
_IDENTITY = (
    *("backend", "backend_version", "options", "suite_version", "onnx_version"),
    *("selection", "shard", "widened"),
)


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
    widened: list[str] = field(default_factory=list)  # error bounds that the user widened
    results: int | None = None  # how many lines were written
    # `baseline` and `fail_under` as they were asked for, and once it is decided, `objections`
    gate: dict[str, Any] | None = None
    times: dict[str, float] = field(default_factory=dict)  # seconds, by operator version
    explored: dict[str, int] | None = None  # what `explore` covered
    timeout: float | None = None  # these two are None where they were the default
    memory_mb: int | None = None
    format: int = FORMAT

    @property
    def was_stopped(self) -> bool:
        """A time budget ends a run as it was asked to, and so does not stop it."""
        return not self.complete and not self.left_out

    def write(self, folder: Path) -> None:
        write(folder / RUN_FILE, json.dumps(asdict(self), indent=2) + "\n")


@dataclass(frozen=True)
class Run:
    folder: Path
    info: RunInfo

    @classmethod
    def open(cls, folder: Path) -> Run:
        path = folder / RUN_FILE
        try:
            with path.open("rb") as file:
                return cls(folder, _parse_info(file.read(LARGEST_TEXT + 1)))
        except OSError as error:
            raise UsageError(f"{folder} holds no run: {path}: {error.strerror}.") from None
        except (ValueError, TypeError, RecursionError) as error:
            raise UsageError(f"Cannot read {path}: {error}.") from None

    def results(self, containing: str = "") -> Iterator[Result]:
        """Each result, or only those whose line holds some text, which is much quicker."""
        return (result for _, result in self.located_results(containing))

    def located_results(self, containing: str = "") -> Iterator[tuple[int, Result]]:
        """Each result with the offset of its line, read as it is needed."""
        path = self.folder / RESULTS_FILE
        wanted = containing.encode()
        offset = number = 0
        try:
            with path.open("rb") as file:
                while line := file.readline(LARGEST_TEXT + 1):
                    if len(line) > LARGEST_TEXT:
                        raise ValueError(f"it is longer than the limit of {LARGEST_TEXT >> 20} MB")
                    if not line.endswith(b"\n") and not self.info.complete:
                        return  # the run was stopped in the middle of this line
                    if wanted in line:
                        yield offset, Result.from_line(line)
                    offset, number = offset + len(line), number + 1
        except ValueError as error:
            raise UsageError(f"{path}, line {number + 1}, is damaged: {error}.") from None
        except OSError as error:
            raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
        if self.info.complete and self.info.results not in (None, number):
            raise UsageError(f"{path} is damaged: it has {number} of {self.info.results} results.")


def _parse_info(text: bytes) -> RunInfo:
    if len(text) > LARGEST_TEXT:
        raise ValueError(f"it is larger than the limit of {LARGEST_TEXT >> 20} MB")
    stored = json.loads(text)
    if not isinstance(stored, dict) or not isinstance(stored.get("format"), int):
        raise ValueError("it has no format version, so it is not from a run")
    if stored["format"] > FORMAT:
        raise ValueError(
            f"its format is version {stored['format']}, and this release reads up to {FORMAT}."
            " Upgrade onnx-conformance"
        )
    info = RunInfo(**{name: stored[name] for name in stored.keys() & RunInfo.__annotations__})
    check_field_types(info)
    if not all(isinstance(seconds, int | float) for seconds in info.times.values()):
        raise ValueError("times holds something other than numbers")
    if not all(isinstance(count, int) for count in (info.explored or {}).values()):
        raise ValueError("explored holds something other than counts")
    return info


def difference(first: RunInfo, second: RunInfo, ignoring: Collection[str] = ()) -> str | None:
    """Why two runs are not parts of the same one, if they are not."""
    for name in _IDENTITY:
        mine, other = getattr(first, name), getattr(second, name)
        if name not in ignoring and mine != other:
            return f"its {name} is {json.dumps(mine)}, not {json.dumps(other)}"
    return None
