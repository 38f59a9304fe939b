"""The file beside a baseline: each finding's cases, and all the cases that the baseline knows."""

from __future__ import annotations

import hashlib
import json
import re
import struct
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from onnx_conformance.errors import UsageError
from onnx_conformance.ids import Query
from onnx_conformance.ir.files import read_text, write
from onnx_conformance.reports.baselines.file import (
    FOUND_UNSTABLE,
    LARGEST_FILE,
    STORED,
    VERDICTS,
    Entry,
)
from onnx_conformance.reports.baselines.known import ALL_DIGESTS, ANY_OPERATOR, Batch, KnownCases
from onnx_conformance.reports.text import one_line
from onnx_conformance.results.result import KINDS

FORMAT = 2
_SIGNATURE = "onnx-conformance known cases"
_BINARY_SIGNATURE = f"{_SIGNATURE} 1\n".encode()
_REMEDY = "Restore it, or move it away and run `baseline` again."


@dataclass
class CasesFile:
    known: KnownCases = field(default_factory=KnownCases)
    entries: dict[str, list[Entry]] = field(default_factory=dict)  # by their finding's id
    causes: dict[str, list[str]] = field(default_factory=dict)  # each id of a diagnosed finding

    @classmethod
    def read(cls, path: Path) -> CasesFile | None:
        """None if there is no such file. Raises UsageError."""
        if not path.is_file():
            return None
        with path.open("rb") as file:
            if file.read(len(_BINARY_SIGNATURE)) == _BINARY_SIGNATURE:
                return cls(_of_format_1(file.read(LARGEST_FILE), path))
        lines = read_text(path, "list of cases", LARGEST_FILE).splitlines()
        version = re.fullmatch(f"{_SIGNATURE} ([0-9]{{1,9}})", lines[0].strip()) if lines else None
        if version is None:
            raise UsageError(f"{path} is damaged, or not a list of known cases. Move it away.")
        if int(version[1]) > FORMAT:
            raise UsageError(f"{path} has the newer format {version[1]}. Upgrade onnx-conformance.")
        return cls._of_lines(lines, path)

    @classmethod
    def _of_lines(cls, lines: list[str], path: Path) -> CasesFile:
        stored, heading, batches, checksum = cls(), [""], [], ""
        for number, line in enumerate(lines[1:], 2):
            try:
                match line.split():
                    case []:
                        pass
                    case ["finding", *heading]:
                        _check_heading(heading)
                    case ["causes", name, *others]:
                        stored.causes[name] = [name, *others]
                    case ["known", *words]:
                        batches.append(" ".join(words))
                    case ["end", checksum]:
                        pass
                    case _ if line[0].isspace() and heading[0]:
                        stored.entries.setdefault(heading[0], []).append(_entry(heading, line))
                    case _:
                        raise ValueError(f"unexpected {line!r:.60}")
            except (ValueError, RecursionError) as error:
                cause = one_line(str(error)).rstrip(".")
                raise UsageError(f"{path}, line {number}, is damaged: {cause}. {_REMEDY}") from None
        try:
            # A list that was cut short would pass regressions off as new cases.
            if checksum != _checksum(batches):
                raise ValueError("its known cases are not all there")
            stored.known = KnownCases(map(Batch.from_line, batches))
        except ValueError as error:
            raise UsageError(f"{path} is damaged: {one_line(str(error))}. {_REMEDY}") from None
        return stored

    def write(self, path: Path) -> None:
        """In a fixed order, and with a line for each thing that can change alone."""
        lines = [f"{_SIGNATURE} {FORMAT}"]
        for name, entries in sorted(self.entries.items()):
            if name in self.causes:
                lines.append(" ".join(["causes", name, *sorted(set(self.causes[name]) - {name})]))
            ordered = sorted(entries, key=lambda it: (it.section, it.verdicts, it.query))
            for (section, verdicts), alike in groupby(
                ordered, lambda it: (it.section, it.verdicts)
            ):
                lines.append(" ".join(["finding", name, section, *verdicts]))
                lines += [
                    f" {json.dumps(it.query) if section == STORED else it.query}" for it in alike
                ]
        batches = self.known.to_lines()
        lines += [*(f"known {it}" for it in batches), f"end {_checksum(batches)}"]
        write(path, "\n".join(lines) + "\n")


def _check_heading(words: list[str]) -> None:
    if len(words) < 3 or words[1] not in (*KINDS, STORED) or not set(words[2:]) <= set(VERDICTS):
        raise ValueError("expected a finding's id, a kind of case and verdicts")


def _entry(heading: list[str], line: str) -> Entry:
    _, section, *verdicts = heading
    query = str(json.loads(line) if section == STORED else Query.parse(line))
    return Entry(section, query, tuple(verdicts), beside=FOUND_UNSTABLE if verdicts[1:] else "")


def _checksum(batches: list[str]) -> str:
    return hashlib.blake2b("\n".join(batches).encode(), digest_size=16).hexdigest()


def _of_format_1(data: bytes, path: Path) -> KnownCases:
    """A checksum, and then four bytes for each case."""
    check, digests = data[:16], data[16:]
    if check != hashlib.blake2b(digests, digest_size=16).digest():
        raise UsageError(f"{path} is damaged, or not a list of known cases. Move it away.")
    numbers = frozenset(struct.unpack(f">{len(digests) // 4}I", digests))
    return KnownCases([Batch(ANY_OPERATOR, ALL_DIGESTS, numbers)] if numbers else [])
