"""One case's result: a line of `results.jsonl`."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from operator import attrgetter
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

from onnx_conformance.ir.json_lines import dumps, loads

# A fault in a generator or the reference. It is never the backend's, and it fails the run.
SUITE_FAULT = "suite-fault"
VERDICTS = (
    *("pass", "imprecise", "wrong", "error", "unsupported"),
    *("crash", "timeout", "not-run", SUITE_FAULT),
)
KINDS = ("valid", "invalid", "unspecified")
# The stage of a stored case whose files could not be read.
BROKEN_CASE_STAGE = "read-case"

# What a second look at a failure can show.
PASSES_ALONE = "passes in a fresh process, so it depends on earlier cases"
PASSES_UNOPTIMIZED = "passes with the optimizer off"
FAILS_UNOPTIMIZED = "fails with the optimizer off too"
UNSTABLE = "is unstable: it gives another result when it is run again"
# What `nightly` adds to the results that it remembers.
ONCE_UNSTABLE = "was unstable on an earlier night"
NOT_JUDGED_SINCE = "could not be judged on a later night"


@dataclass(slots=True)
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
    unstable: tuple[str, ...] = ()  # if running it again gave another result: the verdicts seen
    evidence: dict[str, Any] | None = None
    traceback: str = ""  # of an error in a Python backend

    @property
    def verdicts_seen(self) -> tuple[str, ...]:
        """Of an unstable case. Older runs have only the note."""
        return self.unstable or (("pass", self.verdict) if PASSES_ALONE in self.notes else ())

    def to_line(self) -> str:
        """JSON on one line, without the fields that are empty."""
        fields = zip(self.__slots__, _FIELDS_OF(self), strict=True)
        kept = {name: value for name, value in fields if value or value == 0}
        return dumps(kept).decode()

    @classmethod
    def from_line(cls, line: str | bytes) -> Result:
        """Raises ValueError for a line that is no result. Unknown fields are passed over."""
        try:
            stored = loads(line)
            if not _FIELD_NAMES.issuperset(stored.keys()):
                stored = {name: stored[name] for name in stored.keys() & _FIELD_NAMES}
            result = cls(**stored)
            result.notes, result.unstable = tuple(result.notes), tuple(result.unstable)
        except (TypeError, AttributeError, RecursionError) as error:
            raise ValueError(f"not a result: {error}") from None
        check_field_types(result)
        if result.verdict not in VERDICTS or result.kind not in KINDS:
            raise ValueError(f"unknown kind or verdict: {result.kind!r}, {result.verdict!r}")
        if not all(it in VERDICTS for it in result.unstable):
            raise ValueError(f"unknown verdict in {result.unstable!r:.60}")
        return result


_FIELD_NAMES = frozenset(Result.__slots__)
_FIELDS_OF = attrgetter(*Result.__slots__)


def check_field_types(record: Any) -> None:
    """Raises ValueError if a dataclass that was read from JSON holds a value of the wrong type."""
    record_class: Any = type(record)
    names, allowed, fields_of = _field_types(record_class)
    values = fields_of(record)
    if not all(map(isinstance, values, allowed)):
        position = list(map(isinstance, values, allowed)).index(False)
        raise ValueError(f"{names[position]} cannot be {values[position]!r:.60}")


@cache
def _field_types(record_class: Any) -> tuple[list[str], list[tuple[type, ...]], attrgetter[Any]]:
    """The fields' names, the classes that each allows, and a function that reads them all."""
    hints, allowed = get_type_hints(record_class), []
    for hint in hints.values():
        options = get_args(hint) if isinstance(hint, UnionType) else (hint,)
        classes = tuple(get_origin(option) or option for option in options)
        allowed.append((*classes, int) if float in classes else classes)
    return list(hints), allowed, attrgetter(*hints)
