"""The file of a baseline that people read and edit."""

from __future__ import annotations

import os
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import tomlkit

from onnx_conformance.errors import UsageError, match_name
from onnx_conformance.ids import Query
from onnx_conformance.ir.files import read_text, write
from onnx_conformance.reports.text import one_line
from onnx_conformance.results.result import KINDS
from onnx_conformance.results.verdicts import FAILURES

FORMAT = 3
# The table for runs of stored cases, whose ids are names and not queries.
STORED = "stored"
# The table of failures that are excused only in a case that proves unstable in the same run.
UNSTABLE = "unstable"
SECTIONS = (*KINDS, STORED, UNSTABLE)
LARGEST_FILE = 64 * 2**20
FINDINGS = "findings"
# A table [findings.ID], as tools that write TOML spell a finding.
_ONE_FINDING = f"{FINDINGS}.ID"
VERDICTS = ("pass", *FAILURES, "not-run")
# Beside a list that was written for what a run showed. The next run has its own say.
FOUND_UNSTABLE = "# unstable"
_FINDING_FIELDS = ("title", "cases", "reason", "link")
_FINDING_EXAMPLE = '1a2b3c4d = { title = "...", reason = "a note or a link" }'
_EXAMPLE = '"Reshape/14:allowzero=1" = "wrong"  # a note'
_LONG_QUOTES = ('"""', "'''")
_STRING = re.compile(
    "|".join(
        [
            r'"""(?:[^\\]|\\.)*?(?:"{3,5}|\Z)',
            r"'''.*?(?:'{3,5}|\Z)",
            r'"(?:[^"\\]|\\.)*+"?',
            "'[^']*'?",
        ]
    ),
    re.DOTALL,
)
_HEADING = (
    "# Known failures. Give a finding a reason or a link, or delete it to stop excusing it.",
    "# `onnx-conformance baseline` rewrites this file, and keeps your reasons and comments.",
)
_EARLIER_HEADING = (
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

    @property
    def failures(self) -> set[str]:
        return set(self.verdicts) - {"pass"}

    def to_toml(self) -> str:
        verdicts = ", ".join(f'"{verdict}"' for verdict in self.verdicts)
        value = verdicts if isinstance(self.expected, str) else f"[{verdicts}]"
        return f"{tomlkit.string(self.query).as_string()} = {value}  {self.beside}".rstrip()


@dataclass
class ListedFinding:
    """The cases that it excuses are in the file of cases, under its id."""

    id: str
    title: str = ""
    cases: str = ""  # how many have each verdict, so that a review shows when it has grown
    reason: str = ""
    link: str = ""
    line: int = 0
    above: list[str] = field(default_factory=list)
    beside: str = ""

    @property
    def has_notes(self) -> bool:
        return bool(self.reason or self.link or self.above or self.beside)

    def take_notes(self, other: ListedFinding) -> None:
        self.reason = joined(self.reason, other.reason, "; ")
        self.link = joined(self.link, other.link, " ")
        self.beside = joined(self.beside, other.beside, "  ")
        self.above += [it for it in other.above if it not in self.above]

    def to_toml(self) -> str:
        names = [it for it in _FINDING_FIELDS if it != "link" or self.link]
        fields = (f"{it} = {tomlkit.string(getattr(self, it)).as_string()}" for it in names)
        return f"{self.id} = {{ {', '.join(fields)} }}  {self.beside}".rstrip()


def joined(first: str, second: str, between: str) -> str:
    """With nothing twice, however often findings join and split."""
    parts = first.split(between)
    others = [it for it in second.split(between) if it not in parts]
    return between.join([first, *others]) if first and second else first or second


@dataclass
class BaselineFile:
    findings: list[ListedFinding] = field(default_factory=list)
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
                example = _FINDING_EXAMPLE if section.startswith(FINDINGS) else _EXAMPLE
                cause = re.sub(r" \(at (line|end).*\)$", f". An entry is {example}", str(error))
                raise UsageError(f"{path}, line {number}: {one_line(cause, 400)}") from None
        return stored

    def _take(self, line: str, number: int, section: str) -> str:
        """Returns the table that the next line is in."""
        if not line or line.startswith("#"):
            if line and line not in (*_HEADING, *_EARLIER_HEADING):
                (self.closing if section else self.opening).append(line)
            return section
        try:
            ((key, value),) = tomllib.loads(line).items()
        except RecursionError:
            raise ValueError("It is nested too deeply.") from None
        is_table = line.startswith("[")
        comment = _split_comment(line)[1]
        if comment and (is_table or section in ("", _ONE_FINDING)):
            (self.closing if section else self.opening).append(comment)
        if is_table:
            return self._open_table(key, value, number)
        if section == _ONE_FINDING:
            _set_fields(self.findings[-1], {key: value})
        elif section == FINDINGS:
            self._add_finding(key, value, number, comment)
        elif section:
            query = key if section == STORED else str(Query.parse(key))
            verdicts, is_list = _verdicts(value), isinstance(value, list)
            self.entries.append(
                Entry(section, query, verdicts, number, self.closing, comment, is_list)
            )
            self.closing = []
        else:
            self._set(key.lower(), value)
        return section

    def _open_table(self, key: str, value: dict[str, object], number: int) -> str:
        tables = (FINDINGS, *SECTIONS)
        if key.lower() == FINDINGS and isinstance(value, dict) and list(value.values()) == [{}]:
            self._add_finding(next(iter(value)), {}, number, "")
            return _ONE_FINDING
        if value != {}:
            raise ValueError(f"A table's heading is one of [{'], ['.join(tables)}].")
        return match_name(key, tables, "table")

    def _add_finding(self, key: str, fields: object, number: int, comment: str) -> None:
        name = key.strip().lower()
        if not re.fullmatch(r"[0-9a-f]{8}", name):
            raise ValueError(f"{key!r} is no finding's id. Queries go below a line [valid].")
        if not isinstance(fields, dict):
            raise ValueError(f"A finding is written as {_FINDING_EXAMPLE}")
        self.findings.append(ListedFinding(name, line=number, above=self.closing, beside=comment))
        self.closing, self.format = [], max(self.format, 3)  # the first that has findings
        _set_fields(self.findings[-1], fields)

    def _set(self, key: str, value: object) -> None:
        if key == "cases":
            if not isinstance(value, str) or Path(value).name != value:
                raise ValueError("cases is the name of a file in the same folder, in quotes.")
            # The file is UTF-8, and so is the name on disk, whatever the locale says.
            self.cases = os.fsdecode(value.encode())
        elif key != "format":
            raise ValueError(
                f"Unknown setting {key!r}. Entries go below a line [findings] or [valid]."
            )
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
        lines += ["", f"[{FINDINGS}]"]
        for finding in sorted(self.findings, key=lambda it: (it.title.lower(), it.id)):
            lines += [*finding.above, finding.to_toml()]
        for section in SECTIONS:
            entries = [entry for entry in self.entries if entry.section == section]
            if entries or section == "valid":
                lines += ["", f"[{section}]"]
            for entry in sorted(entries, key=lambda it: it.query):
                lines += [*entry.above, entry.to_toml()]
        write(path, "\n".join([*lines, *[""] * bool(self.closing), *self.closing]) + "\n")


def _set_fields(finding: ListedFinding, fields: dict[str, object]) -> None:
    for key, value in fields.items():
        name = match_name(key, _FINDING_FIELDS, "field of a finding")
        if not isinstance(value, str):
            raise ValueError(f"{name} is text in quotes, as in {_FINDING_EXAMPLE}")
        setattr(finding, name, joined(getattr(finding, name), value, "; "))


def _verdicts(value: object) -> tuple[str, ...]:
    listed = value if isinstance(value, list) else [value]
    if not listed or not all(isinstance(it, str) for it in listed):
        raise ValueError(f"Expected a verdict in quotes, or a list of them, as in {_EXAMPLE}")
    return tuple(match_name(str(it).strip(), VERDICTS, "verdict") for it in listed)


def _statements(text: str) -> Iterator[tuple[int, str, list[str]]]:
    """Each line with its number. An array over several lines is one, with its comments apart."""
    lines = enumerate(re.split(r"\r\n|\r|\n", text.replace("\N{NO-BREAK SPACE}", " ")), 1)
    for number, line in lines:
        parts, comments = [], []
        line = "\n".join([line, *_rest_of_string(line, lines)])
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


def _rest_of_string(line: str, lines: Iterator[tuple[int, str]]) -> Iterator[str]:
    """The further lines of a string in triple quotes that this line opens."""
    last = "".join(_STRING.findall(_split_comment(line)[0])[-1:])
    if last.startswith(_LONG_QUOTES) and not last[3:].endswith(last[:3]):
        for _, following in lines:
            yield following
            if last[:3] in following:
                return


def _split_comment(line: str) -> tuple[str, str]:
    start = _STRING.sub(lambda found: " " * len(found[0]), line).find("#")
    return (line.strip(), "") if start < 0 else (line[:start].strip(), line[start:].strip())
