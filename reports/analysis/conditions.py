"""Finds the smallest conditions that separate failing cases from those that they are set against.

A condition grows a term at a time, by the information gain of rule learners such as FOIL. It is
then widened to take in all the failures that it can, and loses each term that it does not need.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from onnx_conformance.reports.analysis.tables import (
    ABSENT,
    GENERATOR,
    MAIN_TYPE,
    PATTERN_DOMAIN,
    VERSION,
    Rows,
    Table,
    union,
)
from onnx_conformance.reports.text import listing, ranges

Terms = Mapping[str, frozenset[str]]

MOST_TERMS = 5
MOST_CONDITIONS = 5
# If the best exact condition explains less than this share, the failures depend on the data.
LEAST_SHARE = 0.2
FORMS = ("operands", "dims", "encoding", "defaults", "absent", "opset")
_ORDERED = (VERSION, "opset")
_VARIATION = "/variation"
# Where two terms explain as much, the likelier cause wins.
_WEIGHTS = {VERSION: 1.01, GENERATOR: 0.99, _VARIATION: 0.99}
_WEIGHTS |= {**dict.fromkeys(FORMS, 0.98), "opset": 0.9}
# That a case lacks a parameter says less than the name of its generator.
_ABSENT_WEIGHT = 0.9
_PHRASES = {
    ("operands", "constant"): "all inputs constant",
    ("operands", "inputs"): "no input constant",
    ("operands", "nodes"): "parameters from Constant nodes",
    ("operands", "initializers"): "parameters as initializers",
    ("operands", "initializers nodes"): "constant parameters with other inputs fed",
    ("operands", "constant initializers nodes"): "constant parameters",
    ("operands", "initializers inputs nodes"): "not all inputs constant",
    ("dims", "static"): "static dimensions",
    ("dims", "symbolic unknown"): "dynamic dimensions",
}


@dataclass(frozen=True)
class Condition:
    terms: Terms  # the values that each parameter may have
    rows: Rows  # the cases that meet it, whatever their verdict
    subject: str  # the operator and its versions
    words: Mapping[str, str]  # for each of the other terms

    @property
    def wording(self) -> str:
        return ", ".join(self.words.values())

    @property
    def text(self) -> str:
        return f"{self.subject}, {self.wording}" if self.wording else self.subject


def explain(table: Table, failing: Rows, contrast: Rows, scope: Rows) -> list[Condition]:
    """Conditions that hold every failing row between them, the widest first.

    Rows of `scope` that are neither failing nor in `contrast` fail for some other reason, which
    hides whether they would fail for this one.
    """
    search = _Search(table, failing, contrast or scope & ~failing, scope)
    found: list[Condition] = []
    left = failing
    while left:
        terms = search.grow(left, keep_all=False)
        share = (search.region(terms) & left).bit_count() / left.bit_count()
        if share < LEAST_SHARE or len(found) == MOST_CONDITIONS - 1:
            terms = search.grow(left, keep_all=True)
        found.append(search.condition(terms))
        left &= ~found[-1].rows
    # A late, wide condition can make an early one needless.
    for condition in found[::-1]:
        if not failing & ~union(it.rows for it in found if it is not condition):
            found.remove(condition)
    return found


def _with_variations_apart(table: Table) -> dict[str, dict[str, Rows]]:
    """A generator's fault shows in all its variations, and a variation's in any generator."""
    generators: dict[str, Rows] = defaultdict(int)
    variations: dict[str, Rows] = defaultdict(int)
    for name, rows in table.columns.get(GENERATOR, {}).items():
        generator, _, variation = name.partition(".")
        generators[generator] |= rows
        variations[variation] |= rows
    return table.columns | {GENERATOR: generators, _VARIATION: variations}


class _Search:
    def __init__(self, table: Table, failing: Rows, contrast: Rows, scope: Rows) -> None:
        self._table = table
        self._failing = failing
        self._contrast = contrast
        self._scope = scope
        self._columns = {
            name: {value: rows for value, rows in column.items() if rows & scope}
            for name, column in _with_variations_apart(table).items()
            if name != MAIN_TYPE or not table.has_queries
        }

    def region(self, terms: Terms, without: str | None = None) -> Rows:
        rows = self._scope
        for name, values in terms.items():
            if name != without:
                rows &= union(self._columns[name][value] for value in values)
        return rows

    def grow(self, failing: Rows, keep_all: bool) -> Terms:
        terms: dict[str, frozenset[str]] = {}
        while (rows := self.region(terms)) & self._contrast and len(terms) < MOST_TERMS:
            steps = self._steps(failing & rows, self._contrast & rows, keep_all)
            gain, name, values = max(steps, key=lambda step: step[0], default=(0, "", []))
            if gain <= 0:
                break
            terms[name] = frozenset(values)
        self._prune(terms)
        self._widen(terms)
        self._prune(terms)
        return terms

    def _steps(
        self, failing: Rows, contrast: Rows, keep_all: bool
    ) -> Iterator[tuple[float, str, list[str]]]:
        """Each term worth adding, with its gain in bits."""
        all_failed, all_passed = failing.bit_count(), contrast.bit_count()
        before = math.log2(all_failed / (all_failed + all_passed))
        for name, column in self._columns.items():
            tallies = [
                (value, own.bit_count(), (rows & contrast).bit_count())
                for value, rows in column.items()
                if (own := rows & failing)
            ]
            tallies.sort(key=lambda it: (it[2] / it[1], -it[1]))
            failed = passed = 0
            for count, (_, more_failed, more_passed) in enumerate(tallies, 1):
                failed, passed = failed + more_failed, passed + more_passed
                if passed == all_passed or (keep_all and failed < all_failed):
                    continue
                gain = failed * (math.log2(failed / (failed + passed)) - before)
                # A long list of values fits any data by chance, so each must earn its place.
                listed = min(count, len(column) - count)
                gain -= (listed - 1) * math.log2(len(column)) / 2
                values = [it[0] for it in tallies[:count]]
                weight = _ABSENT_WEIGHT if {ABSENT, "none"} & set(values) else 1
                yield gain * weight * _WEIGHTS.get(name, 1), name, values

    def _prune(self, terms: dict[str, frozenset[str]]) -> None:
        admitted = self.region(terms) & self._contrast
        for name in sorted(terms, key=lambda it: (_WEIGHTS.get(it, 1), -len(terms[it]))):
            if self.region(terms, without=name) & self._contrast == admitted:
                del terms[name]

    def _widen(self, terms: dict[str, frozenset[str]]) -> None:
        for name in terms:
            others = self.region(terms, without=name)
            harmless = {
                value: rows & others
                for value, rows in self._columns[name].items()
                if not rows & others & self._contrast
            }
            terms[name] |= {value for value, rows in harmless.items() if rows & self._failing}
            if name in _ORDERED and (numbers := _numbers(terms[name])):
                # A gap in a range, where no case says otherwise, is only a gap in the sample.
                terms[name] |= {
                    str(it) for it in _numbers(harmless) if numbers[0] < it < numbers[-1]
                }

    def condition(self, found: Terms) -> Condition:
        terms = dict(found)
        words = {name: self._spell(terms, name) for name in found if name != VERSION}
        rows = self.region(terms)
        words |= dict(list(self._implied(terms, rows))[:2])
        order = sorted(words, key=lambda name: (-_WEIGHTS.get(name, 1), name))
        subject = name_versions(self._table, rows)
        return Condition(terms, rows, subject, {name: words[name] for name in order})

    def _spell(self, terms: dict[str, frozenset[str]], name: str) -> str:
        """The term as a list of the values in it or, if that is shorter, of those outside."""
        column, values = self._columns[name], sorted(terms[name])
        if name == "opset":
            return f"opset {ranges(_numbers(terms[name]), _numbers(column))}"
        if phrase := _PHRASES.get((name, " ".join(values))):
            return phrase
        others = self.region(terms, without=name)
        outside = [it for it, rows in column.items() if rows & others and it not in values]
        label = name.removeprefix("/")
        # Naming what fails is clearer, so the other list must be shorter by some way.
        is_shorter = len(outside) + (ABSENT not in values) < len(values)
        if outside and ABSENT not in outside and is_shorter:
            terms[name] = frozenset(column) - set(outside)
            return f"{label} not {listing(outside, 8, ' nor ')}"
        return f"{label}={listing([it or 'none' for it in values], 8, ' or ')}"

    def _implied(self, terms: Terms, rows: Rows) -> Iterator[tuple[str, str]]:
        """Unusual values that every case of the condition has: no term needs them, a reader may."""
        for name, column in self._columns.items():
            if not terms or name in terms or name in _WEIGHTS or name in self._table.type_columns:
                continue
            shared = [value for value, own in column.items() if own & rows]
            stated = [value for value in column if value != ABSENT]
            if len(shared) == 1 and shared[0] not in (ABSENT, "none") and rows.bit_count() > 1:
                commonest = max(stated, key=lambda it: (column[it] & self._scope).bit_count())
                if shared[0] != commonest:
                    yield name, f"{name}={shared[0]}"


def name_versions(table: Table, rows: Rows) -> str:
    """The operator, and the versions of these rows unless they are all of several."""
    versions, known = _numbers(table.values(VERSION, rows)), _numbers(table.columns[VERSION])
    is_all = versions == known and (len(known) > 1 or table.domain == PATTERN_DOMAIN)
    return table.op if is_all else f"{table.op} {ranges(versions, known)}"


def _numbers(values: Iterable[str]) -> list[int]:
    return sorted(int(value) for value in values if value.isdecimal())
