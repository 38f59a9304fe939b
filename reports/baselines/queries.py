"""Finds few queries that select some cases of a run, and none of some others."""

from __future__ import annotations

import math
from collections.abc import Iterator

from onnx_conformance.ids import Query
from onnx_conformance.reports.analysis.shared_causes import LEAST_OPERATORS, Cases
from onnx_conformance.reports.analysis.tables import (
    ABSENT,
    GENERATOR,
    MAIN_TYPE,
    VERSION,
    Rows,
    Table,
)


def shared_queries(left: Cases, barred: Cases) -> Iterator[Query]:
    """Opsets and types that fail in every operator. Their cases are taken out of `left`."""
    pairs = {
        (name, value)
        for table, rows in left.items()
        for name in ("opset", *table.type_columns)
        for value in table.values(name, rows)
        if value != ABSENT
    }
    for name, value in sorted(pairs, key=lambda pair: (pair[0] != "opset", pair)):
        query = Query(params={name: value})
        selected = {table: table.select(query) for table in left}
        if any(rows & barred[table] for table, rows in selected.items()):
            continue
        if sum(bool(rows & left[table]) for table, rows in selected.items()) >= LEAST_OPERATORS:
            for table, rows in selected.items():
                left[table] &= ~rows
            yield query


def queries_of(table: Table, failing: Rows, barred: Rows) -> list[Query]:
    """Few queries, which select all the `failing` cases and none that is `barred`."""
    found: list[tuple[Query, Rows]] = []
    left = failing
    while left:
        query = _widest_query(table, left, barred)
        found.append((query, table.select(query)))
        left &= ~found[-1][1]
    # Drop each query that the others have made needless.
    later = [0]
    for _, rows in reversed(found):
        later.append(later[-1] | rows)
    kept, covered = [], 0
    for (query, rows), after in zip(found, later[-2::-1], strict=True):
        if rows & failing & ~(covered | after):
            kept.append(query)
            covered |= rows
    return kept


def _widest_query(table: Table, failing: Rows, barred: Rows) -> Query:
    terms: dict[str, str] = {}
    rows = table.everything
    while rows & barred:
        # Terms that separate nothing yet are taken too: at worst they end in a whole id.
        wanted, unwanted = failing & rows, barred & rows
        before = wanted.bit_count() / (wanted.bit_count() + unwanted.bit_count())
        steps = [
            (hits * math.log(hits / (hits + (own & unwanted).bit_count()) / before), name, value)
            for name, column in table.columns.items()
            if name != MAIN_TYPE and name not in terms
            for value, own in column.items()
            if value != ABSENT and (hits := (own & wanted).bit_count())
        ]
        if not steps:
            break  # the same id has two verdicts
        _, name, terms[name] = max(steps, key=lambda step: step[0])
        rows &= table.columns[name][terms[name]]
    for name in list(terms):
        fewer = {other: value for other, value in terms.items() if other != name}
        if not table.select(_query(table, fewer)) & barred:
            terms = fewer
    return _query(table, terms)


def _query(table: Table, terms: dict[str, str]) -> Query:
    params = {name: value for name, value in terms.items() if name not in (VERSION, GENERATOR)}
    version = int(terms[VERSION]) if VERSION in terms else None
    return Query(table.op, version, terms.get(GENERATOR), params)
