"""Errors that a user can act on, and the matching of names that users type."""

from __future__ import annotations

import difflib
from collections.abc import Iterable


class UsageError(ValueError):
    """The request is wrong. Exit status 2."""


class RunError(RuntimeError):
    """The request is fine, but could not be carried out. Exit status 3."""


def match_name(typed: str, known: Iterable[str], what: str) -> str:
    """The known name that `typed` spells in any letter case."""
    by_folded = {name.casefold(): name for name in known}
    if typed.casefold() in by_folded:
        return by_folded[typed.casefold()]
    nearest = difflib.get_close_matches(typed.casefold(), by_folded, n=1, cutoff=0.5)
    if nearest:
        hint = f" Did you mean {by_folded[nearest[0]]}?"
    elif 0 < len(by_folded) <= 30:
        hint = f" Choose from: {', '.join(by_folded.values())}."
    else:
        hint = ""
    raise UsageError(f"Unknown {what} {typed!r}.{hint}")
