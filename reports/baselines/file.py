"""A baseline on disk: a TOML file for people, and beside it the list of cases that it knows."""

from __future__ import annotations

import hashlib
import os
import re
import struct
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import tomlkit

from onnx_conformance.errors import UsageError, match_name
from onnx_conformance.ids import Query
from onnx_conformance.ir.files import read_text, write
from onnx_conformance.reports.text import one_line
from onnx_conformance.results.result import KINDS
from onnx_conformance.results.verdicts import FAILURES

FORMAT = 2
# The table for runs of stored cases, whose ids are names and not queries.
STORED = "stored"
# The table of failures that are excused only in a case that proves unstable in the same run.
UNSTABLE = "unstable"
SECTIONS = (*KINDS, STORED, UNSTABLE)
LARGEST_FILE = 64 * 2**20
CASES_SIGNATURE = b"onnx-conformance known cases 1\n"
_EXAMPLE = '"Reshape/14:allowzero=1" = "wrong"  # a note'
_STRING = re.compile(r""""(?:[^"\\]|\\.)*+"?|'[^']*'?""")
_HEADING = (
    "# Known failures, as QUERY = VERDICT. `onnx-conformance baseline` rewrites this file,",
    "# and keeps the comments that you add.",
)


@dataclass
class Entry:
    section: str
    query: str
    verdicts: tuple[str, ...]  # several for a case that is flaky
    line: int = 0
    above: list[str] = field(default_factory=list)  # comment lines
    beside: str = ""
    is_list: bool = False  # also with one verdict, as it was written

    @property
    def expected(self) -> str | tuple[str, ...]:
        return self.verdicts if self.is_list or len(self.verdicts) > 1 else self.verdicts[0]

    def to_toml(self) -> str:
        verdicts = ", ".join(f'"{verdict}"' for verdict in self.verdicts)
        value = verdicts if isinstance(self.expected, str) else f"[{verdicts}]"
        return f"{tomlkit.string(self.query).as_string()} = {value}  {self.beside}".rstrip()


@dataclass
class BaselineFile:
    entries: list[Entry] = field(default_factory=list)
    format: int = 1  # as it was read. Format 1 has no entries for cases that were not run
    cases: str = ""  # the name of the file of known cases
    opening: list[str] = field(default_factory=list)  # comments before the first entry's table
    closing: list[str] = field(default_factory=list)  # and after the last entry

    @classmethod
    def read(cls, path: Path) -> BaselineFile:
        """Line by line, so that each mistake and each comment has its place."""
        stored, section = cls(), ""
        for number, line, inner_comments in _statements(read_text(path, "baseline", LARGEST_FILE)):
            try:
                (stored.closing if section else stored.opening).extend(inner_comments)
                section = stored._take(line, number, section)
            except ValueError as error:
                cause = re.sub(r" \(at (line|end).*\)$", f". An entry is {_EXAMPLE}", str(error))
                raise UsageError(f"{path}, line {number}: {one_line(cause, 400)}") from None
        return stored

    def _take(self, line: str, number: int, section: str) -> str:
        """Returns the table that the next line is in."""
        if not line or line.startswith("#"):
            if line and line not in _HEADING:
                (self.closing if section else self.opening).append(line)
            return section
        try:
            ((key, value),) = tomllib.loads(line).items()
        except RecursionError:
            raise ValueError("It is nested too deeply.") from None
        is_table = line.startswith("[")
        comment = tomlkit.parse(line).body[0][1].trivia.comment if "#" in line else ""
        if comment and (is_table or not section):
            (self.closing if section else self.opening).append(comment)
        if is_table:
            if value != {}:
                raise ValueError(f"A table's heading is one of [{'], ['.join(SECTIONS)}].")
            return match_name(key, SECTIONS, "table")
        if section:
            query = key if section == STORED else str(Query.parse(key))
            verdicts, is_list = _verdicts(value), isinstance(value, list)
            self.entries.append(
                Entry(section, query, verdicts, number, self.closing, comment, is_list)
            )
            self.closing = []
        else:
            self._set(key.lower(), value)
        return section

    def _set(self, key: str, value: object) -> None:
        if key == "cases":
            if not isinstance(value, str) or Path(value).name != value:
                raise ValueError("cases is the name of a file in the same folder, in quotes.")
            # The file is UTF-8, and so is the name on disk, whatever the locale says.
            self.cases = os.fsdecode(value.encode())
        elif key != "format":
            raise ValueError(f"Unknown setting {key!r}. Entries go below a line [valid].")
        elif not str(value).isdecimal():
            raise ValueError(f"format is a number, such as {FORMAT}.")
        elif int(str(value)) > FORMAT:
            raise ValueError(f"Format {value} is newer than this release. Upgrade it.")
        else:
            self.format = int(str(value))

    def write(self, path: Path) -> None:
        lines = [*_HEADING, *self.opening, f"format = {FORMAT}"]
        name = os.fsencode(self.cases).decode(errors="replace")
        lines.append(f"cases = {tomlkit.string(name).as_string()}")
        for section in SECTIONS:
            entries = [entry for entry in self.entries if entry.section == section]
            if entries or section == "valid":
                lines += ["", f"[{section}]"]
            for entry in sorted(entries, key=lambda it: it.query):
                lines += [*entry.above, entry.to_toml()]
        write(path, "\n".join([*lines, *[""] * bool(self.closing), *self.closing]) + "\n")


def _verdicts(value: object) -> tuple[str, ...]:
    listed = value if isinstance(value, list) else [value]
    if not listed or not all(isinstance(it, str) for it in listed):
        raise ValueError(f"Expected a verdict in quotes, or a list of them, as in {_EXAMPLE}")
    known = ("pass", *FAILURES, "not-run")
    return tuple(match_name(str(it).strip(), known, "verdict") for it in listed)


def _statements(text: str) -> Iterator[tuple[int, str, list[str]]]:
    """Each line with its number. An array over several lines is one, with its comments apart."""
    lines = enumerate(re.split(r"\r\n|\r|\n", text.replace("\N{NO-BREAK SPACE}", " ")), 1)
    for number, line in lines:
        parts, comments = [], []
        code, comment = _split_comment(line)
        is_open = "=" in code and _STRING.sub("", code).count("[") > _STRING.sub("", code).count(
            "]"
        )
        while is_open and (following := next(lines, None)):
            parts.append(code)
            comments += [comment] * bool(comment)
            code, comment = _split_comment(following[1])
            # An entry ends an array that was never closed, so that the mistake is found quickly.
            is_open = not {"]", "="} & set(_STRING.sub("", code))
        yield number, " ".join([*parts, code, comment]).strip(), comments


def _split_comment(line: str) -> tuple[str, str]:
    start = _STRING.sub(lambda found: " " * len(found[0]), line).find("#")
    return (line.strip(), "") if start < 0 else (line[:start].strip(), line[start:].strip())


def case_digest(kind: str, case_id: str) -> int:
    """Four bytes. Where two clash, a new case that fails counts as a regression: the safe side."""
    text = f"{kind} {case_id}".encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(text, digest_size=4).digest())


def read_known_cases(path: Path) -> set[int] | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        signature, data = file.read(len(CASES_SIGNATURE)), file.read(LARGEST_FILE)
    # A list that was cut short would pass regressions off as new cases.
    check, digests = data[:16], data[16:]
    if signature != CASES_SIGNATURE or check != hashlib.blake2b(digests, digest_size=16).digest():
        raise UsageError(f"{path} is damaged, or not a list of known cases. Move it away.")
    return set(struct.unpack(f">{len(digests) // 4}I", digests))


def write_known_cases(path: Path, known: Iterable[int]) -> None:
    digests = b"".join(digest.to_bytes(4) for digest in sorted(known))
    write(path, CASES_SIGNATURE + hashlib.blake2b(digests, digest_size=16).digest() + digests)
