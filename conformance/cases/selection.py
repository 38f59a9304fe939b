"""Which cases a command is about."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from typing import Any

from onnx_conformance.cases.placing import Placing
from onnx_conformance.cases.quick import quick_cases
from onnx_conformance.cases.region import Region
from onnx_conformance.errors import UsageError, match_name
from onnx_conformance.generators.planning.case import Case
from onnx_conformance.generators.planning.profiles import PROFILES, plan, rebuild
from onnx_conformance.generators.recipes.registry import (
    all_patterns,
    generators_for,
    history_of,
)
from onnx_conformance.ids import Query, listed, type_name
from onnx_conformance.ir import schemas, types
from onnx_conformance.ir.schemas import PATTERN_DOMAIN, OpVersion
from onnx_conformance.reference.engine.registry import implementations
from onnx_conformance.scopes.levels import find_scope
from onnx_conformance.scopes.reading import parse_scope
from onnx_conformance.scopes.scope import Scope
from onnx_conformance.variations.listing import listed_variations, rebuild_varied
from onnx_conformance.variations.varied import VARIATIONS


def is_claimed(op: OpVersion) -> bool:
    """Whether the suite knows this version. A newer onnx may have some that it does not."""
    needs_reference = not op.deprecated and op.domain != PATTERN_DOMAIN
    known = not needs_reference or (op.name, op.version) in implementations()
    return known and bool(generators_for(op))


@dataclass(frozen=True)
class Selection:
    """Cases that match any query and no excluded one, inside the scope and every filter."""

    queries: tuple[str, ...] = ()
    ops: tuple[str, ...] = ()
    opsets: tuple[tuple[int, int], ...] = ()  # each range's first and last
    dtypes: tuple[str, ...] = ()
    profile: str = "standard"
    scope: Scope | None = None
    excluded: tuple[str, ...] = ()
    # Further queries: whole ids from an earlier run, which are known to name cases.
    ids: tuple[str, ...] = ()
    # Whether cases are planned inside the scope and the filters, or these only cut the profile.
    is_replanned: bool = False
    has_variations: bool = True

    @classmethod
    def parse(
        cls,
        queries: Sequence[str] = (),
        ops: Sequence[str] = (),
        opsets: Sequence[str] = (),
        dtypes: Sequence[str] = (),
        profile: str = "standard",
        scope: str | None = None,
        excluded: Sequence[str] = (),
    ) -> Selection:
        """From what a user typed. Raises UsageError, with the nearest match, for a wrong name."""
        if scope is not None and not scope.strip():
            raise UsageError("--scope is given nothing.")
        return cls(
            tuple(str(checked(Query.parse(text))) for text in queries),
            tuple(history_of(name)[0].name for name in _items("--op", ops)),
            tuple(sorted({_opset_range(text) for text in _items("--opset", opsets)})),
            tuple(_element_name(name) for name in _items("--dtype", dtypes)),
            match_name(profile, PROFILES, "profile"),
            None if scope is None else find_scope(scope, checked),
            tuple(str(checked(Query.parse(text))) for text in excluded),
            is_replanned=bool(ops or opsets or dtypes or scope),
        )

    def to_json(self) -> dict[str, Any]:
        further = {
            "scope": self.scope and {"name": self.scope.name, "text": self.scope.text},
            "excluded": list(self.excluded),
            "ids": list(self.ids),
            "replanned": self.is_replanned,
        }
        return {
            "queries": list(self.queries),
            "ops": list(self.ops),
            "opsets": [end for ends in self.opsets for end in ends] or None,
            "dtypes": list(self.dtypes),
            "profile": self.profile,
            **{key: value for key, value in further.items() if value},
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Selection:
        ends, scope = stored["opsets"] or [], stored.get("scope")
        return cls(
            tuple(stored["queries"]),
            tuple(stored["ops"]),
            tuple(zip(ends[::2], ends[1::2], strict=True)),
            tuple(stored["dtypes"]),
            stored["profile"],
            scope and parse_scope(scope["text"], scope["name"]),
            tuple(stored.get("excluded", ())),
            tuple(stored.get("ids", ())),
            stored.get("replanned", False),
        )

    @cached_property
    def _region(self) -> Region:
        return Region(self.scope, self.opsets, self.dtypes)

    @cached_property
    def _queries_by_operator(self) -> dict[str | None, list[Query]]:
        found = defaultdict(list)
        for query in map(Query.parse, [*self.queries, *self.ids] or ["*"]):
            found[query.op].append(query)
        return found

    def _queries_of(self, op: OpVersion) -> list[Query]:
        by_operator = self._queries_by_operator
        queries = chain(by_operator.get(op.name, ()), by_operator.get(None, ()))
        return [it for it in queries if it.version in (None, op.version)]

    @cached_property
    def _excluded(self) -> list[Query]:
        return list(map(Query.parse, self.excluded))

    def op_versions(self) -> list[OpVersion]:
        """The operators' versions, and then the patterns'."""
        patterns = [op for history in all_patterns().values() for op in history]
        return [
            op
            for op in (*schemas.all_versions(), *patterns)
            if (not self.ops or op.name in self.ops)
            and self._queries_of(op)
            and self._region.opsets_of(op)
            and is_claimed(op)
        ]

    def cases_of(self, op: OpVersion) -> list[Case]:
        return list(self._cases_of(op))

    def cases(self) -> Iterator[Case]:
        for op in self.op_versions():
            yield from self._cases_of(op)

    def _cases_of(self, op: OpVersion) -> Iterator[Case]:
        """Those with threads come last, as they run in a process of their own."""
        named, others = [], []
        for query in self._queries_of(op):
            # A whole id names its case even if the profile does not hold it.
            if case := _case_named(op, query):
                named += [case] * self._region.admits(case)
            else:
                others.append(query)
        cases = {it.id: it for it in chain(named, self._planned(op, others) if others else ())}
        excluded = self._excluded
        kept = (it for it in cases.values() if not (excluded and _matches(excluded, it)))
        yield from sorted(kept, key=lambda it: it.generator.endswith(".threads"))

    def _planned(self, op: OpVersion, queries: Sequence[Query]) -> list[Case]:
        # `quick` is chosen from all that `standard` has, whatever the queries ask for.
        reaching = [Query()] if self.profile == "quick" else queries
        cases = list(self._of_profile(op, reaching))
        if not self.is_replanned:
            cases = cases if self._region == Region() else list(filter(self._region.admits, cases))
            return self._thinned(op, cases, queries)

        placing = Placing(op, self._region, partial(_matches, reaching))
        if self.has_variations and self.profile != "smoke":
            cases += placing.borrowed_variations()
        cases = self._thinned(op, placing.inside(cases), queries)
        is_thorough = self.profile in ("standard", "full")
        filled = placing.filled(
            cases,
            by_opset=is_thorough or self._region.names_opsets,
            by_type=is_thorough or self._region.names_types,
        )
        return [it for it in filled if _matches(queries, it)]

    def _thinned(self, op: OpVersion, cases: list[Case], queries: Sequence[Query]) -> list[Case]:
        chosen = quick_cases(op, cases) if self.profile == "quick" else cases
        return chosen if Query() in queries else [it for it in chosen if _matches(queries, it)]

    def _of_profile(self, op: OpVersion, queries: Sequence[Query]) -> Iterator[Case]:
        """A generator is planned only if a query reaches it, and a retired one only by name."""
        for generator in generators_for(op):
            reaching = (it for it in queries if it.names_generator(generator.name))
            if any(it.generator or generator.planning != "retired" for it in reaching):
                yield from plan(op, generator, self.profile)
        is_reached = any("." in (it.generator or ".") for it in queries)
        if is_reached and self.has_variations and self.profile != "smoke":
            for generator in generators_for(op):
                yield from listed_variations(op, generator)

    def require_cases(self) -> None:
        """Raises UsageError if the selection is empty, or if one of its queries selects nothing."""
        if len(self.queries) > 1:
            for text in self.queries:
                Selection((text,), profile=self.profile).require_cases()
        if next(self.cases(), None) is None:
            if len(self.queries) == 1:
                _check_params(Query.parse(self.queries[0]))
            what = self.queries[0] if self == Selection(self.queries[:1]) else "the selection"
            raise UsageError(f"No case of the {self.profile} profile matches {what}.")


def _matches(queries: Iterable[Query], case: Case) -> bool:
    op = case.op
    return any(
        it.reaches(op.name, op.version, case.generator) and it.admits(case.params) for it in queries
    )


def _case_named(op: OpVersion, query: Query) -> Case | None:
    name, _, variation = (query.generator or "").partition(".")
    for generator in generators_for(op) if "opset" in query.params else ():
        if generator.name == name:
            if variation:
                return rebuild_varied(op, generator, variation, query.params)
            return rebuild(op, generator, query.params)
    return None


def case_with_id(case_id: str) -> Case | None:
    """Quicker than `find_case`, for an id that a run has written."""
    query = Query.parse(case_id)
    ops = [op for op in history_of(query.op or "") if op.version == query.version]
    return _case_named(ops[0], query) if ops else None


def find_case(case_id: str) -> Case:
    """The one case that an id, or a narrow enough query, names."""
    selection = Selection.parse([case_id])
    cases = list(selection.cases())
    if not cases:
        selection.require_cases()
    if len(cases) > 1:
        raise UsageError(f"{case_id!r} matches {len(cases)} cases. The first is {cases[0].id}")
    return cases[0]


def checked(query: Query) -> Query:
    """With its names spelled properly. Raises UsageError, with the nearest match."""
    generator, dot, variation = (query.generator or "*").partition(".")
    if dot:
        dot += "*" if variation == "*" else match_name(variation, VARIATIONS, "variation")
    if query.op is None:
        return replace(query, generator=query.generator and generator + dot)
    history = history_of(query.op)
    name = history[0].name
    ops = [op for op in history if query.version in (None, op.version)]
    if not ops:
        versions = ", ".join(str(op.version) for op in history)
        raise UsageError(f"{name} has no version {query.version}. Its versions: {versions}.")
    if generator != "*":
        known = [it.name for op in ops for it in generators_for(op)]
        generator = match_name(generator, known, f"{name} generator")
    return replace(query, op=name, generator=query.generator and generator + dot)


def _check_params(query: Query) -> None:
    """Raises UsageError for a parameter or value that no case under the query's path has."""
    known: dict[str, set[str]] = defaultdict(set)
    for case in Selection((str(replace(query, params={})),)).cases() if query.params else ():
        for name, value in case.params.items():
            known[name].add(value)
    for typed, value in query.params.items():
        name = match_name(typed, sorted(known), "parameter")
        match_name(value, sorted(known[name]), f"value of {name}")


def _items(option: str, texts: Sequence[str]) -> list[str]:
    """An empty value, as from a shell's unset variable, must not select everything."""
    if not all(listed([text]) for text in texts):
        raise UsageError(f"{option} is given nothing.")
    return listed(texts)


def _opset_range(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([0-9]{1,9})(?: *- *([0-9]{1,9}))?", text.strip())
    if not found or int(found[1]) > int(found[2] or found[1]):
        raise UsageError(f"Bad opset {text!r}: expected a number such as 13, or a range, 7-21.")
    return int(found[1]), int(found[2] or found[1])


def _element_name(typed: str) -> str:
    return match_name(type_name(typed), types.ELEMENTS, "type")
