"""Reads a scope's TOML, and says on which line a mistake is."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from onnx_conformance.errors import UsageError, match_name
from onnx_conformance.ids import Query, listed, type_name
from onnx_conformance.ir import schemas
from onnx_conformance.ir.schemas import OpVersion
from onnx_conformance.ir.types import ELEMENTS
from onnx_conformance.scopes.scope import CONTAINERS, UNNAMED, Exclusion, Limits, Scope

FORMAT = 1
_LARGEST_NUMBER = 9999
_KEYS = ("format", "opsets", "types", "operators", "static_shapes", "limits", "exclude")
_LIMIT_KEYS = ("opsets", "types", "attributes", "ranks", "constant", "static_shapes", "reason")
_EXCLUSION_KEYS = ("operators", "opsets", "types", "cases", "reason")

_Read = TypeVar("_Read")


class _Mistake(Exception):
    """Its words are the keys and values that lead to the place in the file."""

    def __init__(self, message: str, words: list[str]) -> None:
        super().__init__(message)
        self.words = words


@contextmanager
def _at(*words: object) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise _Mistake(str(error), list(map(str, words))) from None
    except _Mistake as mistake:
        mistake.words[:0] = map(str, words)
        raise


def parse_scope(text: str, name: str, check_query: Callable[[Query], Query] | None = None) -> Scope:
    """Raises UsageError. `check_query` gives a query its proper spelling, or refuses it."""
    try:
        stored = tomllib.loads(text.replace("\N{NO-BREAK SPACE}", " "))
        return _scope(stored, name, text, check_query or (lambda query: query))
    except tomllib.TOMLDecodeError as error:
        cause, _, place = str(error).partition(" (at ")
        line = re.search("[0-9]+", place)
        number = line[0] if line else text.rstrip().count("\n") + 1
        raise UsageError(f"{name}, line {number}: {cause}.") from None
    except RecursionError:
        raise UsageError(f"{name} is nested too deeply.") from None
    except _Mistake as mistake:
        raise UsageError(f"{name}, line {_line_of(text, mistake.words)}: {mistake}") from None


def _line_of(text: str, words: list[str]) -> int:
    """tomllib keeps no positions, so each word is looked for after the one before."""
    code, start, end = re.sub(r"(?m)(^|\s)#.*", r"\1", text), 0, 0
    for word in words:
        if found := re.compile(rf"(?<!\w){re.escape(word)}(?!\w)").search(code, end):
            start, end = found.span()
    return code.count("\n", 0, start) + 1


@dataclass
class _Table:
    """Its keys may be typed in any letter case."""

    entries: dict[str, tuple[str, Any]]  # by proper key: the key as it was typed, and the value

    @classmethod
    def of(cls, stored: Any, keys: Collection[str], what: str = "key") -> _Table:
        if not isinstance(stored, dict):
            raise UsageError(f"Expected a table, and found {stored!r:.60}.")
        entries: dict[str, tuple[str, Any]] = {}
        for typed, value in stored.items():
            with _at(typed):
                key = typed if typed in keys else match_name(typed.strip(), keys, what)
                if key in entries:
                    raise UsageError(f"{key} is given twice.")
                entries[key] = typed, value
        return cls(entries)

    def read(self, key: str, reader: Callable[[Any], _Read]) -> _Read | None:
        if key not in self.entries:
            return None
        typed, value = self.entries[key]
        with _at(typed):
            return reader(value)

    def read_each(self, reader: Callable[[Any], _Read]) -> dict[str, _Read]:
        found = {key: self.read(key, reader) for key in self.entries}
        return {key: value for key, value in found.items() if value is not None}


def _scope(stored: Any, name: str, text: str, check_query: Callable[[Query], Query]) -> Scope:
    if not stored:  # as a failed download or export leaves it
        raise UsageError(f"{name} is empty. For a scope of everything, write format = {FORMAT}.")
    # First, since a newer format may have other keys.
    for typed in (it for it in stored if it.casefold() == "format"):
        with _at(typed):
            _check_format(stored[typed])
    table = _Table.of(stored, _KEYS)
    operators = table.read("operators", _operators)
    return Scope(
        name,
        text,
        operators,
        table.read("opsets", _numbers),
        table.read("types", _types),
        bool(table.read("static_shapes", _truth)),
        table.read("limits", partial(_all_limits, operators)) or {},
        table.read("exclude", partial(_exclusions, check_query)) or (),
    )


def _check_format(value: Any) -> None:
    if not re.fullmatch("[1-9][0-9]{0,8}", str(value).strip()):
        raise UsageError(f"format is a number, such as {FORMAT}.")
    if int(value) > FORMAT:
        raise UsageError(f"Format {value} is newer than this release. Upgrade it.")


def _all_limits(operators: Collection[str] | None, stored: Any) -> dict[str, Limits]:
    def limits_of(name: str, value: Any) -> Limits:
        if operators is not None and name not in operators:
            raise UsageError(f"{name} has limits, and is not among the operators.")
        return _limits(schemas.versions_of(name), value)

    table = _Table.of(stored, schemas.operators(), "operator")
    return {name: table.read(name, partial(limits_of, name)) or Limits() for name in table.entries}


def _limits(history: Collection[OpVersion], stored: Any) -> Limits:
    params = {it for op in history for it in op.type_params}
    inputs = {it.name for op in history for it in op.inputs}
    attributes = {it for op in history for it in op.attributes}

    def for_each(
        keys: Collection[str], what: str, reader: Callable[[Any], _Read], value: Any
    ) -> dict[str, _Read]:
        if not isinstance(value, dict):
            return {UNNAMED: reader(value)}
        return _Table.of(value, sorted(keys), what).read_each(reader)

    def attribute_values(value: Any) -> dict[str, list[Any]]:
        return _Table.of(value, sorted(attributes), "attribute").read_each(_as_list)

    table = _Table.of(stored, _LIMIT_KEYS)
    return Limits(
        table.read("opsets", _numbers),
        table.read("types", partial(for_each, params, "type parameter", _types)) or {},
        table.read("attributes", attribute_values) or {},
        table.read("ranks", partial(for_each, inputs, "input", _numbers)) or {},
        table.read("constant", partial(_names, sorted(inputs), "input")) or (),
        bool(table.read("static_shapes", _truth)),
    )


def _exclusions(check_query: Callable[[Query], Query], stored: Any) -> list[Exclusion]:
    def queries(value: Any) -> list[Query]:
        return list(_each(_as_list(value), lambda it: check_query(Query.parse(str(it)))))

    exclusions = []
    for position, entry in enumerate(_as_list(stored)):
        with _at(*["exclude"] * position):
            table = _Table.of(entry, _EXCLUSION_KEYS)
            if table.entries.keys() <= {"reason"}:
                raise UsageError("An exclusion needs operators, opsets, types or cases.")
            exclusions.append(
                Exclusion(
                    table.read("operators", _operators),
                    table.read("opsets", _numbers),
                    table.read("types", _types),
                    table.read("cases", queries),
                )
            )
    return exclusions


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _each(values: list[Any], reader: Callable[[Any], _Read]) -> Iterator[_Read]:
    for value in values:
        with _at(value):
            found = reader(value)
        yield found


def _words(value: Any) -> list[str]:
    """Of a list, or of one text with commas."""
    for it in _as_list(value):
        if isinstance(it, bool) or not isinstance(it, str | int):
            raise UsageError(f"Expected a name or a number, and found {it!r:.60}.")
    if not (words := listed(map(str, _as_list(value)))):
        raise UsageError("The list is empty. To allow all, leave the key out.")
    return words


def _names(known: Collection[str], what: str, value: Any) -> frozenset[str]:
    def matched(typed: str) -> str:
        return typed if typed in known else match_name(typed, known, what)

    return frozenset(_each(_words(value), matched))


def _operators(value: Any) -> frozenset[str]:
    return _names(schemas.operators(), "operator", value)


def _types(value: Any) -> frozenset[str]:
    def matched(typed: str) -> str:
        words = type_name(typed).split(".")
        return ".".join(match_name(it, [*ELEMENTS, *CONTAINERS], "type") for it in words)

    return frozenset(_each(_words(value), matched))


def _numbers(value: Any) -> frozenset[int]:
    def numbers(typed: str) -> range:
        found = re.fullmatch(r"([0-9]{1,4})(?: *[-\N{EN DASH}] *([0-9]{1,4}))?", typed)
        if not found or int(found[1]) > int(found[2] or found[1]):
            raise UsageError(
                f'Expected a number or a range such as "13-21", up to {_LARGEST_NUMBER},'
                f" and found {typed!r:.60}."
            )
        return range(int(found[1]), int(found[2] or found[1]) + 1)

    return frozenset(it for found in _each(_words(value), numbers) for it in found)


def _truth(value: Any) -> bool:
    return match_name(str(value), ("true", "false"), "truth value") == "true"
