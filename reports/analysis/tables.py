"""A run in memory: for each operator, which cases have each parameter value and each outcome.

A set of one operator's cases is an integer with a bit for each, so that the searches for
conditions and queries cost an `&` a step. Evidence stays in the file.
"""

from __future__ import annotations

import math
import re
import zlib
from array import array
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from operator import or_
from typing import NamedTuple

from onnx_conformance.ids import Query
from onnx_conformance.ir.messages import words_of
from onnx_conformance.results.causes import Diagnoses
from onnx_conformance.results.result import KINDS, ONCE_UNSTABLE, Result
from onnx_conformance.results.runs import RESULTS_FILE, Run
from onnx_conformance.results.verdicts import FAILURES, UNSCORED, standing, standings

Rows = int

# Columns beside the parameters of ids. No parameter's name holds a slash.
VERSION, GENERATOR, MAIN_TYPE = "/version", "/generator", "/type"
# The value of a parameter in the cases whose ids lack it.
ABSENT = ""
PATTERN_DOMAIN = "pattern"
# Of one operator. A backend that never repeats itself must not make the work quadratic.
_MOST_OUTCOMES = 300
_IDS_PACKED_AT = 2**15  # bytes

_TYPE = re.compile(r"((seq|optional|map)\..+)|bool|string|(u?int|b?float|complex)[0-9]\w*")


class Outcome(NamedTuple):
    kind: str
    verdict: str
    aspect: str
    words: str  # the backend's message, without what varies from case to case
    reason: str
    notes: tuple[str, ...]
    seen: tuple[str, ...]  # the verdicts of an unstable case


def union(sets: Iterable[Rows]) -> Rows:
    return reduce(or_, sets, 0)


def members(rows: Rows) -> list[int]:
    return [found.start() for found in re.finditer("1", bin(rows)[:1:-1])]


def rows_from(positions: Collection[int]) -> Rows:
    digits = bytearray(b"0" * (max(positions, default=0) + 1))
    for position in positions:
        digits[position] = 49  # "1"
    return int(digits[::-1], 2)


class Table:
    """One operator's results. Add them all before reading anything."""

    def __init__(self, op: str, domain: str, has_queries: bool) -> None:
        self.op = op
        self.domain = domain
        self.has_queries = has_queries  # the ids of stored cases are only names
        self.lines = array("I")  # of each case in the results file, from 0
        self.offsets = array("Q")
        self.sizes = array("f")
        # Ids are long and much alike. Unpacked, they would be most of a report's memory.
        self._packed_ids: list[bytes] = []
        self._ids = bytearray()  # the latest
        self._by_pair: defaultdict[str, array[int]] = defaultdict(partial(array, "I"))
        self._by_outcome: defaultdict[Outcome, array[int]] = defaultdict(partial(array, "I"))

    def add(self, result: Result, line: int, offset: int) -> None:
        row = len(self.lines)
        self.lines.append(line)
        self.offsets.append(offset)
        self.sizes.append(_size(result))
        self._ids += result.id.replace("\0", " ").encode(errors="surrogatepass") + b"\0"
        if len(self._ids) > _IDS_PACKED_AT:
            self._packed_ids.append(zlib.compress(self._ids, 1))
            self._ids.clear()

        pairs = [
            f"{VERSION}={result.version}",
            f"{MAIN_TYPE}={result.dtype}",
            f"opset={result.opset}",
        ]
        path, _, listed = result.id.partition(":")
        if self.has_queries and listed:
            pairs += [f"{GENERATOR}={path.rpartition('/')[2]}", *listed.split(",")]
        for pair in pairs:
            self._by_pair[pair].append(row)

        words = words_of(result.detail, self.op) if result.detail and not result.aspect else ""
        outcome = Outcome(
            *(result.kind, result.verdict, result.aspect, words),
            *(result.reason, result.notes, result.verdicts_seen),
        )
        if len(self._by_outcome) >= _MOST_OUTCOMES and outcome not in self._by_outcome:
            outcome = outcome._replace(words="")
        self._by_outcome[outcome].append(row)

    @property
    def everything(self) -> Rows:
        return (1 << len(self.lines)) - 1

    def ids(self) -> list[str]:
        joined = b"".join([*map(zlib.decompress, self._packed_ids), self._ids])
        return joined.decode(errors="surrogatepass").split("\0")[:-1]

    @cached_property
    def columns(self) -> dict[str, dict[str, Rows]]:
        """The rows that have each value of each parameter."""
        columns: dict[str, dict[str, Rows]] = {}
        for pair in sorted(self._by_pair):
            name, _, value = pair.partition("=")
            columns.setdefault(name, {})[value] = rows_from(self._by_pair.pop(pair))
        for column in columns.values():
            if lacking := self.everything & ~union(column.values()):
                column[ABSENT] = column.get(ABSENT, 0) | lacking
        return columns

    @cached_property
    def outcomes(self) -> dict[Outcome, Rows]:
        return {it: rows_from(self._by_outcome.pop(it)) for it in sorted(self._by_outcome)}

    @cached_property
    def type_columns(self) -> list[str]:
        """The type parameters. The schemas give them capitals, unlike attributes and tags."""
        if not self.has_queries:
            return [MAIN_TYPE]
        return [
            name
            for name, column in self.columns.items()
            if name[:1].isupper() or name.startswith("tensor")
            if any(map(_TYPE.fullmatch, column))
        ]

    def having(self, verdicts: Collection[str] = (), kind: str | None = "valid") -> Rows:
        """The rows of a kind, or of any, with one of these verdicts, or with any."""
        return union(
            rows
            for outcome, rows in self.outcomes.items()
            if kind in (None, outcome.kind) and (not verdicts or outcome.verdict in verdicts)
        )

    def by_standing(self, kind: str) -> dict[str, Rows]:
        found: defaultdict[str, Rows] = defaultdict(int)
        for outcome, rows in self.outcomes.items():
            if outcome.kind == kind and (verdict := standing(kind, outcome.verdict)):
                found[verdict] |= rows
        return dict(found)

    @cached_property
    def judged(self) -> Rows:
        return self.everything & ~self.having(UNSCORED, kind=None)

    @cached_property
    def unstable(self) -> Rows:
        return union(rows for outcome, rows in self.outcomes.items() if outcome.seen)

    def _unstable_by_standings(self, kind: str) -> dict[tuple[str, ...], Rows]:
        """The unstable cases, by all that a gate has seen of them."""
        found: defaultdict[tuple[str, ...], Rows] = defaultdict(int)
        for outcome, rows in self.outcomes.items():
            if outcome.kind == kind and outcome.seen:
                found[standings(kind, outcome.seen)] |= rows
        return dict(found)

    def noted(self, note: str) -> Rows:
        return union(rows for outcome, rows in self.outcomes.items() if note in outcome.notes)

    def flapping(self, kind: str) -> dict[tuple[str, ...], Rows]:
        """The cases that have had several verdicts in this run."""
        calmed = self.noted(ONCE_UNSTABLE)
        found = self._unstable_by_standings(kind).items()
        return {verdicts: rows & ~calmed for verdicts, rows in found if len(verdicts) > 1}

    def by_generator(self) -> dict[str, Rows]:
        """By the path of the ids, as in Add/14/typical. A stored case stands alone."""
        found = defaultdict(list)
        for row, case_id in enumerate(self.ids()):
            found[case_id.partition(":")[0] if self.has_queries else case_id].append(row)
        return {path: rows_from(rows) for path, rows in found.items()}

    def unstable_generators(self) -> dict[str, tuple[str, ...]]:
        """The failures that each generator's unstable cases have shown."""
        seen: dict[str, set[str]] = defaultdict(set)
        for path, own in self.by_generator().items() if self.unstable else ():
            for kind in KINDS:
                for verdicts, rows in self._unstable_by_standings(kind).items():
                    if rows & own:
                        seen[path].update(verdicts)
        failures = {path: tuple(it for it in FAILURES if it in seen[path]) for path in seen}
        return {path: verdicts for path, verdicts in failures.items() if verdicts}

    def counts(self, rows: Rows) -> Counter[str]:
        """How many of these rows have each verdict."""
        counts: Counter[str] = Counter()
        for outcome, own in self.outcomes.items():
            if shared := rows & own:
                counts[outcome.verdict] += shared.bit_count()
        return counts

    def values(self, name: str, rows: Rows) -> list[str]:
        return [value for value, own in self.columns.get(name, {}).items() if own & rows]

    def select(self, query: Query) -> Rows:
        if query.op is not None and query.op.lower() != self.op.lower():
            return 0
        wanted = {VERSION: query.version, **query.params}
        rows = self.everything
        if query.generator is not None:
            generators = self.columns.get(GENERATOR, {}).items()
            rows &= union(own for name, own in generators if query.names_generator(name))
        for name, value in wanted.items():
            if value is not None:
                rows &= self._folded.get(f"{name}={value}".lower(), 0)
        return rows

    @cached_property
    def _folded(self) -> dict[str, Rows]:
        folded: defaultdict[str, Rows] = defaultdict(int)
        for name, column in self.columns.items():
            for value, rows in column.items():
                folded[f"{name}={value}".lower()] |= rows
        return folded


def _size(result: Result) -> float:
    """Roughly how much a person must read to follow the case."""
    if not result.evidence:
        return 0
    try:
        shapes = [shown.get("shape", ()) for shown in result.evidence["inputs"]]
        # An empty tensor is small, but it would suggest that emptiness is the cause.
        return len(result.evidence["model"]) + sum(8.0 * (math.prod(it) or 500) for it in shapes)
    except (LookupError, TypeError, AttributeError, OverflowError):
        return math.inf


@dataclass(frozen=True, eq=False)
class IndexedRun:
    run: Run
    tables: dict[str, Table]  # by operator, in alphabetical order

    @classmethod
    def read(cls, run: Run) -> IndexedRun:
        has_queries = not run.info.selection.get("cases")
        tables: dict[str, Table] = {}
        for line, (offset, result) in enumerate(run.located_results()):
            if result.op not in tables:
                tables[result.op] = Table(result.op, result.domain, has_queries)
            tables[result.op].add(result, line, offset)
        return cls(run, {op: tables[op] for op in sorted(tables, key=str.lower)})

    @cached_property
    def diagnoses(self) -> Diagnoses | None:
        return Diagnoses.read(self.run.folder)

    def __iter__(self) -> Iterator[Table]:
        return iter(self.tables.values())

    def result(self, table: Table, row: int) -> Result:
        with (self.run.folder / RESULTS_FILE).open("rb") as file:
            file.seek(table.offsets[row])
            return Result.from_line(file.readline())
