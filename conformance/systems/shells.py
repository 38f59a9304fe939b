"""Commands as text: those that users type, and those that we print. For Python 3.7 and later."""

from __future__ import annotations

import re
import shlex
import sys
from typing import Iterable

IS_WINDOWS = sys.platform == "win32"
# PowerShell makes a list at a comma, and cuts a word that begins with a dash at a dot or a colon.
_BARE_ON_WINDOWS = re.compile(r"-[\w-]*|[\w./\\][\w./\\:=+-]*", re.ASCII)
_LIVE_IN_POWERSHELL = re.compile("[$`\u201c-\u201e]")


def split_command(text: str, *, windows: bool = IS_WINDOWS) -> list[str]:
    """On Windows, a backslash is part of a path. Raises ValueError for a quote left open."""
    words = shlex.shlex(text, posix=True)
    words.whitespace_split, words.commenters = True, ""
    if windows:
        words.escape = ""
    return list(words)


def join_command(words: Iterable[str], *, windows: bool = IS_WINDOWS) -> str:
    return " ".join(map(_windows_word if windows else shlex.quote, words))


def _windows_word(word: str) -> str:
    """For PowerShell, in the form that cmd reads too. templates/case.js does the same."""
    if _BARE_ON_WINDOWS.fullmatch(word):
        return word
    word = re.sub(r'(\\+)("|\Z)', r"\1\1\2", word).replace('"', '""')
    return '"' + _LIVE_IN_POWERSHELL.sub(r"`\g<0>", word) + '"'
