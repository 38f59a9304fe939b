"""The scopes that are built in, and finding the one that a user names."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from pathlib import Path

from onnx_conformance.errors import UsageError, match_name
from onnx_conformance.ids import Query
from onnx_conformance.ir.files import read_text
from onnx_conformance.scopes.reading import parse_scope
from onnx_conformance.scopes.scope import Scope

# Each contains the one before. A released level never changes: a revision gets a new name.
LEVELS = ("core", "extended", "complete")
EDITION = 1
_LARGEST_FILE = 4 * 2**20


@cache
def level(name: str) -> Scope:
    path = Path(__file__).with_name(f"{name}-{EDITION}.toml")
    return parse_scope(path.read_text(encoding="utf-8"), name)


def find_scope(typed: str, check_query: Callable[[Query], Query] | None = None) -> Scope:
    """A level comes before a file of the same name, which `./core` names."""
    name = typed.strip().casefold().removesuffix(f"-{EDITION}")
    if name in LEVELS:
        return level(name)
    path = Path(typed).expanduser()
    if not path.exists() and path.name == typed and not path.suffix:
        try:
            match_name(name, LEVELS, "level")
        except UsageError as error:
            raise UsageError(f"{error} No file has that name either.") from None
    return parse_scope(read_text(path, "scope", _LARGEST_FILE), typed, check_query)
