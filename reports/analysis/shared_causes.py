"""Failures that many operators share, because the backend lacks an opset, operators or a type."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from onnx_conformance.reports.analysis.tables import (
    ABSENT,
    PATTERN_DOMAIN,
    VERSION,
    Rows,
    Table,
    union,
)
from onnx_conformance.reports.text import listing, plural, ranges
from onnx_conformance.results.verdicts import FAILURES

# With fewer operators than this, each one's own finding says more.
LEAST_OPERATORS = 3
# A type is at fault if it works this much less often than the operator's best type.
_TYPE_RATIO = 0.25
_LEAST_OVERLAP = 0.8

Cases = dict[Table, Rows]


@dataclass(frozen=True)
class Gap:
    title: str
    failing: Cases
    region: Cases  # the cases that the title describes


def take_gaps(left: Cases, working: Cases, verdict: str) -> Iterator[Gap]:
    """The gaps that explain failures with one verdict. Their cases are taken out of `left`."""
    yield from _opsets(left, working)
    if verdict == "unsupported":
        yield from _operators(left, working)
    yield from _types(left, working)


def _take(left: Cases, region: Cases) -> Cases:
    """Nothing, unless enough operators fail in the region."""
    failing = {table: rows & left[table] for table, rows in region.items() if rows & left[table]}
    if len(failing) < LEAST_OPERATORS:
        return {}
    for table, rows in failing.items():
        left[table] &= ~rows
    return failing


def _counted(cases: Cases, adjective: str = "") -> str:
    patterns = sum(table.domain == PATTERN_DOMAIN for table in cases)
    counts = {"operator": len(cases) - patterns, "pattern": patterns}
    return " and ".join(plural(count, adjective + noun) for noun, count in counts.items() if count)


def _opsets(left: Cases, working: Cases) -> Iterator[Gap]:
    by_domain = defaultdict(list)
    for table in left:
        by_domain["" if table.domain == PATTERN_DOMAIN else table.domain].append(table)
    for domain, tables in by_domain.items():
        alive = {opset for it in tables for opset in it.values("opset", working[it])}
        dead = {opset for it in tables for opset in it.values("opset", left[it])} - alive
        region = {it: union(it.columns["opset"].get(opset, 0) for opset in dead) for it in tables}
        if alive and (failing := _take(left, region)):
            span = ranges([int(it) for it in dead], [int(it) for it in alive])
            title = f"{domain} opset {span}" if domain else f"Opset {span}"
            yield Gap(f"{title}, in {_counted(failing)}", failing, region)


def _operators(left: Cases, working: Cases) -> Iterator[Gap]:
    # An operator that fails in other ways too is there, however badly.
    tried = {it: working[it] | it.having(set(FAILURES) - {"unsupported"}) for it in left}
    whole = {table: table.everything for table in left if not tried[table]}
    if failing := _take(left, whole):
        names = listing([table.op for table in failing])
        yield Gap(f"{_counted(failing, 'whole ')}: {names}", failing, whole)
    versions = {
        table: union(rows for rows in table.columns[VERSION].values() if not rows & working[table])
        for table in left
        if working[table]
    }
    if failing := _take(left, versions):
        names = listing([table.op for table in failing])
        title = f"Whole versions of {_counted(failing)}: {names}"
        yield Gap(title, failing, versions)


def _types(left: Cases, working: Cases) -> Iterator[Gap]:
    regions: defaultdict[str, Cases] = defaultdict(lambda: defaultdict(int))
    for table, failing in left.items():
        if not failing:
            continue
        alive = {it for name in table.type_columns for it in table.values(name, working[table])}
        containers = {it.partition(".")[0] for it in alive}
        for type_name, rows in _lacking_types(table, failing, working[table]):
            # What is lacking is the element, unless no sequence, say, works at all.
            outer, element = type_name.partition(".")[0], type_name.rpartition(".")[2]
            regions[element if outer in containers else outer][table] |= rows

    # Types that nearly the same operators lack, such as the float8 family, are one gap too.
    families: list[list[str]] = []
    for type_name in sorted(regions, key=lambda it: (-len(regions[it]), it)):
        own = regions[type_name].keys()
        for family in families:
            first = regions[family[0]].keys()
            if len(own & first) >= _LEAST_OVERLAP * len(own | first):
                family.append(type_name)
                break
        else:
            families.append([type_name])
    for names in map(sorted, families):
        region = {table: union(regions[name].get(table, 0) for name in names) for table in left}
        if taken := _take(left, region):
            title = f"{'Type' if len(names) == 1 else 'Types'} {listing(names, 8)}"
            yield Gap(f"{title}, in {_counted(taken)}", taken, region)


def _lacking_types(table: Table, failing: Rows, working: Rows) -> Iterator[tuple[str, Rows]]:
    for version in table.columns[VERSION].values():
        judged = version & (failing | working)
        for name in table.type_columns if version & failing else ():
            column = {
                value: rows & judged
                for value, rows in table.columns[name].items()
                if value != ABSENT and rows & judged
            }
            rates = {
                it: (rows & working).bit_count() / rows.bit_count() for it, rows in column.items()
            }
            best = max(rates.values(), default=0)
            for value, rate in rates.items():
                # Rare types have few cases, which may all have met some other cause.
                whole = table.columns[name][value]
                is_sure = column[value].bit_count() > 2 or not whole & working
                if rate < _TYPE_RATIO * best and is_sure:
                    yield value, column[value]
