"""One case's result: a line of `results.jsonl`."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

# A fault in a generator or the reference. It is never the backend's, and it fails the run.
SUITE_FAULT = "suite-fault"
VERDICTS = (
    *("pass", "imprecise", "wrong", "error", "unsupported"),
    *("crash", "timeout", "not-run", SUITE_FAULT),
)
KINDS = ("valid", "invalid", "unspecified")


@dataclass(frozen=True, slots=True)
class Result:
    id: str
    op: str
    version: int
    opset: int
    kind: str
    verdict: str
    domain: str = ""
    dtype: str = ""
    reason: str = ""  # why the case is invalid or unspecified
    detail: str = ""
    aspect: str = ""  # what a wrong answer gets wrong: count, type, shape or value
    stage: str = ""  # where the backend failed: import, compile or run
    stderr: str = ""
    notes: tuple[str, ...] = ()  # what a second look showed, such as a pass in a fresh process
    evidence: dict[str, Any] | None = None

    def to_line(self) -> str:
        """JSON on one line, without the fields that are empty."""
        fields = {name: getattr(self, name) for name in self.__slots__}
        kept = {name: value for name, value in fields.items() if value or value == 0}
        return json.dumps(kept, separators=(",", ":"))

    @classmethod
    def from_line(cls, line: str | bytes) -> Result:
        """Raises ValueError for a line that is no result. Unknown fields are passed over."""
        try:
            stored = json.loads(line)
            known = {name: stored[name] for name in stored.keys() & cls.__slots__}
            result = cls(**{**known, "notes": tuple(stored.get("notes", ()))})
        except (TypeError, AttributeError, RecursionError) as error:
            raise ValueError(f"not a result: {error}") from None
        if result.verdict not in VERDICTS or result.kind not in KINDS:
            raise ValueError(f"unknown kind or verdict: {result.kind!r}, {result.verdict!r}")
        return result
