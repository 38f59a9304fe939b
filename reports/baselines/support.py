"""The scope that a run shows: all that the backend did not refuse as unsupported."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import tomlkit

from onnx_conformance.errors import UsageError
from onnx_conformance.ir.messages import gist
from onnx_conformance.ir.types import ELEMENTS, commonest_first
from onnx_conformance.reports.analysis.levels import alone_in_graph
from onnx_conformance.reports.analysis.scores import backend_label
from onnx_conformance.reports.analysis.tables import PATTERN_DOMAIN, IndexedRun, Table, members
from onnx_conformance.reports.baselines.queries import queries_of
from onnx_conformance.reports.text import markdown_cell, one_line
from onnx_conformance.results.verdicts import ANSWERS
from onnx_conformance.scopes.reading import FORMAT


@dataclass(frozen=True)
class Support:
    """Of one operator. A pattern has only refusals."""

    op: str
    opsets: list[int]
    types: dict[str, list[str]]  # by type parameter
    refusals: dict[str, list[str]]  # queries for what it refuses within those, by its words


def supports_in(index: IndexedRun) -> list[Support]:
    if index.run.info.selection.get("cases"):
        raise UsageError(f"The run in {index.run.folder} is of stored cases, and shows no scope.")
    found = [it for table in index if (it := _support_of(index, table))]
    if not any(it.opsets for it in found):
        raise UsageError(f"The backend answered no operator's case in {index.run.folder}.")
    return found


def _support_of(index: IndexedRun, table: Table) -> Support | None:
    answered = table.having(ANSWERS) & alone_in_graph(table)
    if not answered:
        return None
    opsets = sorted(map(int, table.values("opset", answered)))
    types = {
        param: sorted(names, key=commonest_first)
        for param in table.type_columns
        if (names := [it for it in table.values(param, answered) if _is_type(it)])
    }
    refused = table.having(["unsupported"])
    for column, kept in (("opset", list(map(str, opsets))), *types.items()):
        for value, rows in table.columns[column].items():
            if value not in (*kept, "", "none"):
                refused &= ~rows

    refusals = defaultdict(list)
    for query in queries_of(table, refused, table.having(ANSWERS)):
        example = index.result(table, members(table.select(query) & refused)[0])
        refusals[one_line(gist(example.detail), 160)].append(str(query))
    if table.domain == PATTERN_DOMAIN:
        return Support(table.op, [], {}, dict(refusals))
    return Support(table.op, opsets, types, dict(refusals))


def _is_type(name: str) -> bool:
    return name.rpartition(".")[2] in ELEMENTS


def _spelled(opsets: Sequence[int]) -> str:
    """A range spans only numbers that were seen."""
    runs = groupby(enumerate(opsets), lambda pair: pair[1] - pair[0])
    listed = ([opset for _, opset in run] for _, run in runs)
    return ", ".join(f"{it[0]}-{it[-1]}" if len(it) > 1 else str(it[0]) for it in listed)


def _array(words: Iterable[str], *, one_a_line: bool = False) -> str:
    array = tomlkit.array()
    array.extend(words)
    return array.multiline(one_a_line).as_string()


def as_scope(index: IndexedRun, supports: Sequence[Support]) -> str:
    operators = [it for it in supports if it.opsets]
    lines = [
        f"# What {backend_label(index.run.info)} answered, rightly or not.",
        f"format = {FORMAT}",
        f"operators = {_array((it.op for it in operators), one_a_line=True)}",
    ]
    for support in supports:
        lines += _tables_of(support)
    return "\n".join(lines) + "\n"


def _tables_of(support: Support) -> Iterator[str]:
    if support.opsets:
        yield from ("", f"[limits.{support.op}]", f'opsets = "{_spelled(support.opsets)}"')
        yield from (f"types.{param} = {_array(names)}" for param, names in support.types.items())
    for reason, queries in support.refusals.items():
        yield from ("", "[[exclude]]", f"cases = {_array(queries, one_a_line=len(queries) > 1)}")
        yield f"reason = {tomlkit.string(reason).as_string()}"


def as_table(supports: Sequence[Support]) -> str:
    lines = ["| Operator | Opsets | Types | Refuses |", "|---|---|---|---|"]
    for it in (it for it in supports if it.opsets):
        types = "<br>".join(f"{param}: {', '.join(names)}" for param, names in it.types.items())
        refusals = "<br>".join(map(markdown_cell, it.refusals))
        lines.append(f"| {it.op} | {_spelled(it.opsets)} | {types} | {refusals} |")
    return "\n".join(lines) + "\n"
