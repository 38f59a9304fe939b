"""Case ids, and the queries that select them.

An id reads `Reshape/14/zeros:T=float32,allowzero=0,...`. A query is a prefix of the path with any
subset of the parameters. `*` stands for any operator, version or generator, `*.sizes` for that
variation of any generator, and `*.*` for any variation.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from onnx_conformance.errors import UsageError

# What a name or value may hold, so that no shell needs an id quoted.
WORD = re.compile(r"[A-Za-z0-9_.+-]+")
# These leave the node alone in its graph. The other variations may add nodes.
VARIATIONS_OF_DATA = frozenset(
    [
        "sizes",
        "items",
        "counts",
        "ranks",
        "broadcasts",
        "values",
        "resizes",
        "parameters",
        "threads",
    ]
)
_TYPE_PARAMETER = re.compile(r"[A-Z][0-9]?|TS|TStorage|Tind", re.IGNORECASE)
_SPELLS_A_TYPE = re.compile(r"\(|\b(float|double|half)\b", re.IGNORECASE)
_TYPE_ALIASES = {"float": "float32", "double": "float64", "half": "float16"}


def listed(texts: Iterable[str]) -> list[str]:
    """The items that commas separate. Those inside `map(string, float)` separate nothing."""
    items = (item for text in texts for item in re.findall(r"(?:\([^)]*\)?|[^,(])+", text))
    return [item.strip() for item in items if item.strip()]


def type_name(typed: str) -> str:
    """The name in ids of a type as ONNX's text spells it, such as `seq(tensor(float))`."""
    words = [it for it in re.split(r"[(),.\s]+", typed) if it and it.lower() != "tensor"]
    return ".".join(_TYPE_ALIASES.get(word.lower(), word) for word in words)


def format_id(op: str, version: int, generator: str, params: Mapping[str, str]) -> str:
    pairs = ",".join([f"{name}={params[name]}" for name in sorted(params)])
    return f"{op}/{version}/{generator}:{pairs}"


@dataclass(frozen=True)
class Query:
    op: str | None = None
    version: int | None = None
    generator: str | None = None
    params: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def parse(cls, text: str) -> Query:
        path, _, pairs = text.strip().partition(":")
        parts = path.removesuffix("/").split("/")
        words = [*parts[:2], *(part.removeprefix("*.") for part in parts[2:])]
        if len(parts) > 3 or not all(word == "*" or WORD.fullmatch(word) for word in words):
            raise UsageError(
                f"Bad query {text!r}: expected OPERATOR[/VERSION[/GENERATOR]][:NAME=VALUE,...]."
            )
        parts += ["*"] * (3 - len(parts))
        op, version, generator = (None if part == "*" else part for part in parts)
        if version is not None and not re.fullmatch(r"[0-9]{1,9}", version):
            raise UsageError(f"Bad query {text!r}: the version {version!r} is not a number.")
        params: dict[str, str] = {}
        for pair in listed([pairs]):
            name, _, value = map(str.strip, pair.partition("="))
            if _TYPE_PARAMETER.fullmatch(name) and _SPELLS_A_TYPE.search(value):
                value = type_name(value)
            if not (WORD.fullmatch(name) and WORD.fullmatch(value)):
                raise UsageError(f"Bad query {text!r}: expected NAME=VALUE, found {pair!r}.")
            if name in params:
                raise UsageError(f"Bad query {text!r}: {name} is given twice.")
            params[name] = value
        return cls(op, None if version is None else int(version), generator, params)

    def __str__(self) -> str:
        parts = ["*" if part is None else str(part) for part in self._path]
        while len(parts) > 1 and parts[-1] == "*":
            parts.pop()
        pairs = ",".join(f"{name}={self.params[name]}" for name in sorted(self.params))
        return "/".join(parts) + (f":{pairs}" if pairs else "")

    @property
    def _path(self) -> tuple[str | None, int | None, str | None]:
        return self.op, self.version, self.generator

    def reaches(self, op: str, version: int, generator: str | None = None) -> bool:
        """Whether a case under this path could match."""
        return (
            (self.op is None or self.op.lower() == op.lower())
            and self.version in (None, version)
            and (generator is None or self.names_generator(generator))
        )

    def names_generator(self, generator: str) -> bool:
        return self.generator is None or fnmatchcase(generator.lower(), self.generator.lower())

    def admits(self, params: Mapping[str, str]) -> bool:
        if not self.params:
            return True
        folded = {name.lower(): value.lower() for name, value in params.items()}
        return all(folded.get(name.lower()) == value.lower() for name, value in self.params.items())

    def matches(self, case_id: str) -> bool:
        case = Query.parse(case_id)
        return self.reaches(case.op or "", case.version or 0, case.generator) and self.admits(
            case.params
        )


def spell(value: object) -> str:
    """A parameter's value as an id holds it."""
    if value is None:
        return "none"
    if isinstance(value, bool):
        return str(int(value))
    if isinstance(value, float):
        return f"{value:g}"
    if isinstance(value, tuple | list):
        return "x".join(map(spell, value)) or "scalar"
    return str(value)
