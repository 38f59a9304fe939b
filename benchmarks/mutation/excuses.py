"""Survivors that change only answers which the specification does not fix."""

from __future__ import annotations

import tomllib
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from .hunt import Mutant

_ENTRIES = tomllib.loads(Path(__file__).with_name("excused.toml").read_text(encoding="utf-8"))
PATTERNS = [pattern for entry in _ENTRIES.get("excuse", ()) for pattern in entry["mutants"]]


def _covers(pattern: str, mutant: Mutant) -> bool:
    if mutant.fate != "survived":
        return False
    names = mutant.name, mutant.name.partition(":")[0]
    return any(fnmatchcase(name, pattern) for name in names)


def excuse(mutants: Sequence[Mutant], patterns: Sequence[str]) -> tuple[list[Mutant], list[str]]:
    """The mutants with those that a pattern covers excused, and the patterns that cover none."""
    used: set[str] = set()
    judged = []
    for mutant in mutants:
        covering = [pattern for pattern in patterns if _covers(pattern, mutant)]
        used.update(covering)
        judged.append(replace(mutant, fate="excused") if covering else mutant)
    return judged, [pattern for pattern in patterns if pattern not in used]
