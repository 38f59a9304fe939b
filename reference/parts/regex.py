"""RE2's syntax (https://github.com/google/re2/wiki/Syntax), rewritten for Python's `re`."""

from __future__ import annotations

import re
import string
import unicodedata
from collections.abc import Collection

from onnx_conformance.reference.engine.registry import Invalid, require

_ALPHANUMERIC = string.ascii_letters + string.digits
_ASCII_CLASSES = {
    "d": string.digits,
    "s": "\t\n\f\r ",
    "w": _ALPHANUMERIC + "_",
    "alnum": _ALPHANUMERIC,
    "alpha": string.ascii_letters,
    "ascii": "".join(map(chr, range(128))),
    "blank": "\t ",
    "cntrl": "".join(map(chr, [*range(32), 127])),
    "digit": string.digits,
    "graph": _ALPHANUMERIC + string.punctuation,
    "lower": string.ascii_lowercase,
    "print": _ALPHANUMERIC + string.punctuation + " ",
    "punct": string.punctuation,
    "space": string.whitespace,
    "upper": string.ascii_uppercase,
    "word": _ALPHANUMERIC + "_",
    "xdigit": string.hexdigits,
}
_NAMED_CLASS = r"\\[dswDSW]|\\[pP](?:\{\^?\w+\}|\w)"
_ESCAPE = r"\\x\{[0-9A-Fa-f]+\}|\\[0-7]{2,3}|\\."
_IN_BRACKETS = re.compile(rf"{_NAMED_CLASS}|\[:\^?\w+:\]|{_ESCAPE}|.", re.DOTALL)
_TOKEN = re.compile(
    rf"\\Q.*?(?:\\E|\Z)|{_NAMED_CLASS}|{_ESCAPE}"
    r"|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*\]|\(\?(?:<?[=!]|>|<)|[*+?]\+|\{,|.",
    re.DOTALL,
)
_NOT_RE2 = re.compile(r"\\[1-9Z]|\(\?(<?[=!]|>)|[*+?]\+")
_RESPELLED = {r"\z": r"\Z", r"\b": r"(?a:\b)", r"\B": r"(?a:\B)", "(?<": "(?P<", "{,": r"\{,"}
# Keeps a class that matches nothing well formed. No UTF-8 text holds a surrogate.
_NO_CHARACTER = r"\ud800"


def compile_re2(pattern: str, alphabet: Collection[str]) -> re.Pattern[str]:
    """A pattern that matches as RE2 does, on texts that have only characters of `alphabet`."""
    multiline = re.search(r"\(\?[isU]*m", pattern) is not None
    rewritten = [_rewrite(token, alphabet, multiline) for token in _TOKEN.findall(pattern)]
    try:
        return re.compile("".join(rewritten))
    except re.error as error:
        raise Invalid(f"the pattern is not valid: {error}") from None


def _rewrite(token: str, alphabet: Collection[str], multiline: bool) -> str:
    require(not _NOT_RE2.fullmatch(token), f"RE2 has no {token}")
    if token.startswith(r"\Q"):
        return re.escape(token[2:].removesuffix(r"\E"))
    if token == "$" and not multiline:
        return r"\Z"  # Python's also matches before a final newline
    if re.fullmatch(_NAMED_CLASS, token):
        return f"[{_members(token, alphabet)}]"
    if token.startswith("[") and len(token) > 1:
        members = [_member(part, alphabet) for part in _IN_BRACKETS.findall(token[1:-1])]
        return f"[{''.join(members)}]"
    return _RESPELLED.get(token, _code_point(token))


def _code_point(token: str) -> str:
    return re.escape(chr(int(token[3:-1], 16))) if token.startswith(r"\x{") else token


def _member(part: str, alphabet: Collection[str]) -> str:
    if part.startswith("[:") or re.fullmatch(_NAMED_CLASS, part):
        return _members(part, alphabet)
    return re.escape(part) if part in "[&|~" else _code_point(part)


def _members(token: str, alphabet: Collection[str]) -> str:
    """The characters of `alphabet` that a named class holds, written out."""
    negated = token[1].isupper() != ("^" in token)
    if token[1] in "pP":
        category = token[2:].strip("{^}")
        if len(category) > 2:
            raise NotImplementedError(f"the reference has no Unicode script, such as {category}")
        held = {it for it in alphabet if unicodedata.category(it).startswith(category)}
    else:
        name = token.strip("\\[:^]").lower()
        require(name in _ASCII_CLASSES, f"RE2 has no class {token}")
        held = set(_ASCII_CLASSES[name])
    members = sorted(it for it in alphabet if (it in held) != negated)
    return re.escape("".join(members)) + _NO_CHARACTER
