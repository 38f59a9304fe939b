"""Which cases a command is about."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

from onnx_conformance.errors import UsageError, match_name
from onnx_conformance.generators.planning.case import Case
from onnx_conformance.generators.planning.profiles import PROFILES, plan, rebuild
from onnx_conformance.generators.recipes.registry import (
    Generator,
    all_patterns,
    generators_for,
    history_of,
)
from onnx_conformance.ids import Query, listed, type_name
from onnx_conformance.ir import schemas, types
from onnx_conformance.ir.schemas import PATTERN_DOMAIN, OpVersion
from onnx_conformance.reference.engine.registry import implementations
from onnx_conformance.variations.listing import listed_variations, rebuild_varied
from onnx_conformance.variations.varied import VARIATIONS, Varied


def is_claimed(op: OpVersion) -> bool:
    """Whether the suite knows this version. A newer onnx may have some that it does not."""
    needs_reference = not op.deprecated and op.domain != PATTERN_DOMAIN
    known = not needs_reference or (op.name, op.version) in implementations()
    return known and bool(generators_for(op))


@dataclass(frozen=True)
class Selection:
    """Cases that match any query, and every filter that is given."""

    queries: tuple[str, ...] = ()
    ops: tuple[str, ...] = ()
    opsets: tuple[tuple[int, int], ...] = ()  # each range's first and last
    dtypes: tuple[str, ...] = ()
    profile: str = "standard"
    has_variations: bool = True

    @classmethod
    def parse(
        cls,
        queries: Sequence[str] = (),
        ops: Sequence[str] = (),
        opsets: Sequence[str] = (),
        dtypes: Sequence[str] = (),
        profile: str = "standard",
    ) -> Selection:
        """From what a user typed. Raises UsageError, with the nearest match, for a wrong name."""
        return cls(
            tuple(str(_checked(Query.parse(text))) for text in queries),
            tuple(history_of(name)[0].name for name in _items("--op", ops)),
            tuple(sorted({_opset_range(text) for text in _items("--opset", opsets)})),
            tuple(_element_name(name) for name in _items("--dtype", dtypes)),
            match_name(profile, PROFILES, "profile"),
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "queries": list(self.queries),
            "ops": list(self.ops),
            "opsets": [end for ends in self.opsets for end in ends] or None,
            "dtypes": list(self.dtypes),
            "profile": self.profile,
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Selection:
        ends = stored["opsets"] or []
        opsets = tuple(zip(ends[::2], ends[1::2], strict=True))
        queries, ops, dtypes = (tuple(stored[key]) for key in ("queries", "ops", "dtypes"))
        return cls(queries, ops, opsets, dtypes, stored["profile"])

    @cached_property
    def _queries(self) -> list[Query]:
        return [Query.parse(text) for text in self.queries] or [Query()]

    def op_versions(self) -> list[OpVersion]:
        """The operators' versions, and then the patterns'."""
        patterns = [op for history in all_patterns().values() for op in history]
        return [
            op
            for op in (*schemas.all_versions(), *patterns)
            if (not self.ops or op.name in self.ops)
            and any(query.reaches(op.name, op.version) for query in self._queries)
            and any(map(self._has_opset, op.opsets))
            and is_claimed(op)
        ]

    def cases_of(self, op: OpVersion) -> list[Case]:
        return list(self._cases_of(op))

    def cases(self) -> Iterator[Case]:
        for op in self.op_versions():
            yield from self._cases_of(op)

    def _cases_of(self, op: OpVersion) -> Iterator[Case]:
        """A generator is planned only when it is reached."""
        matching = chain(
            chain.from_iterable(self._matching(op, it) for it in generators_for(op)),
            self._matching_variations(op) if self.has_variations else (),
        )
        return (it for it in matching if self._has_opset(it.form.opset) and self._has_dtype(it))

    def require_cases(self) -> None:
        """Raises UsageError if the selection is empty, or if one of its queries selects nothing."""
        if len(self.queries) > 1:
            for text in self.queries:
                Selection((text,), profile=self.profile).require_cases()
        if next(self.cases(), None) is None:
            if len(self.queries) == 1:
                _check_params(self._queries[0])
            what = self.queries[0] if self == Selection(self.queries[:1]) else "the selection"
            raise UsageError(f"No case of the {self.profile} profile matches {what}.")

    def _matching(self, op: OpVersion, generator: Generator) -> list[Case]:
        found: dict[str, Case] = {}
        partial = []
        for query in self._queries:
            if query.reaches(op.name, op.version, generator.name):
                # A whole id names its case even if the profile does not hold it.
                is_id = query.generator and "opset" in query.params
                if is_id and (case := rebuild(op, generator, query.params)):
                    found[case.id] = case
                elif query.generator or generator.planning != "retired":
                    partial.append(query)
        takes_all = any(not query.params for query in partial)
        for case in plan(op, generator, self.profile) if partial else ():
            if takes_all or any(query.admits(case.params) for query in partial):
                found[case.id] = case
        return list(found.values())

    def _matching_variations(self, op: OpVersion) -> Iterator[Case]:
        """Those with threads come last, as they run in a process of their own."""
        found: dict[str, Varied] = {}
        partial = []
        for query in (it for it in self._queries if it.reaches(op.name, op.version)):
            name, _, variation = (query.generator or "").partition(".")
            named = [it for it in generators_for(op) if it.name == name and "opset" in query.params]
            if named and (case := rebuild_varied(op, named[0], variation, query.params)):
                found[case.id] = case
            elif self.profile != "smoke" and (variation or not name):
                partial.append(query)
        for generator in generators_for(op) if partial else ():
            for case in listed_variations(op, generator):
                reaching = (it for it in partial if it.reaches(op.name, op.version, case.generator))
                if any(query.admits(case.params) for query in reaching):
                    found[case.id] = case
        yield from sorted(found.values(), key=lambda it: it.variation == "threads")

    def _has_opset(self, opset: int) -> bool:
        return not self.opsets or any(first <= opset <= last for first, last in self.opsets)

    def _has_dtype(self, case: Case) -> bool:
        if not self.dtypes:
            return True
        return any(name.rpartition(".")[2] in self.dtypes for name in case.types.values())


def find_case(case_id: str) -> Case:
    """The one case that an id, or a narrow enough query, names."""
    selection = Selection.parse([case_id])
    cases = list(selection.cases())
    if not cases:
        selection.require_cases()
    if len(cases) > 1:
        raise UsageError(f"{case_id!r} matches {len(cases)} cases. The first is {cases[0].id}")
    return cases[0]


def _checked(query: Query) -> Query:
    generator, dot, variation = (query.generator or "*").partition(".")
    if dot:
        dot += match_name(variation, VARIATIONS, "variation")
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
