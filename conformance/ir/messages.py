"""Finds the cause in what a backend printed. For Python 3.7 and later."""

from __future__ import annotations

import re
from functools import lru_cache

# The surest signs first. A later one counts only if no line shows an earlier one.
_SIGNS = [
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        # Compilers, and the last words of C, C++ and Rust programs.
        r"(?:^|[ \t])error: |LLVM ERROR|[Aa]ssertion .{0,400}failed|Check failed|what\(\): "
        r"|panicked at|^\w+\(\): |^double free|^corrupted "
        r"|^Fatal glibc error|stack smashing detected|^terminate called without",
        r"^(?:\w+\.)*\w*(?:Error|Exception): |\b(?:ERROR|FATAL|CRITICAL)\b|\b[Ff]atal\b",
    )
]
_PARTICULARS = re.compile(
    r"\([^()]*\)|\[[^\[\]]*\]|\{[^{}]*\}"  # brackets
    r"""|(?<!\w)(?:'[^']{0,80}'|"[^"]{0,80}")"""  # quotations
    r"|\b(?=[^\W\d]*\d)\w+"  # numbers, and words such as int8
    r"|\b(?:bool|string|float|double|half|object|tensor|seq|optional)\b|[^\w\s]"
)
LONGEST_DIAGNOSTIC = 600
_MANY_LINES = 4
_GAP = "\n[...]\n"


def diagnostic(text: str) -> str:
    """The first line that names a failure's cause, or "" if none does."""
    text = "\n".join(dict.fromkeys(text.split("\n")))  # a long text is mostly repeats
    for sign in _SIGNS:
        found = sign.search(text)
        if found:
            return _line_around(text, found.start())
    return ""


def _line_around(text: str, position: int) -> str:
    """Of a very long line, the part near the position."""
    start = max(text.rfind("\n", 0, position) + 1, position - LONGEST_DIAGNOSTIC // 3)
    return text[start : start + LONGEST_DIAGNOSTIC].partition("\n")[0].strip()


def gist(message: str) -> str:
    """Of a message with too many lines to show, the one that names the cause."""
    if message.count("\n") < _MANY_LINES:
        return message
    # The first line may only say that a tool failed.
    return diagnostic(message.partition("\n")[2]) or message


@lru_cache(maxsize=4096)
def words_of(message: str, op: str) -> str:
    """A message without what varies from case to case."""
    message = gist(message)
    if len(message) > 600:
        message = f"{message[:300]} {message[-300:]}"
    return " ".join(word for word in _PARTICULARS.sub(" ", message).split() if word != op)


def shortened(text: str, limit: int) -> str:
    """At most `limit` characters: the start, the diagnostic wherever it stands, and the end."""
    if len(text) <= limit:
        return text
    parts, cause = [text[: limit // 4]], diagnostic(text)
    if cause not in parts[0]:
        parts.append(cause[: limit // 2])
    room = limit - sum(len(part) + len(_GAP) for part in parts)
    return _GAP.join([*parts, text[-room:]])
