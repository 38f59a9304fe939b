"""Baselines: the failures that a backend is known to have."""

from __future__ import annotations

import tomllib
from dataclasses import dataclass
from pathlib import Path

from onnx_conformance.errors import UsageError
from onnx_conformance.ids import Query
from onnx_conformance.reports.results import SUITE_FAULT
from onnx_conformance.reports.runs import Run


@dataclass(frozen=True)
class Check:
    regressions: list[str]

    def lines(self) -> list[str]:
        return [f"Regressions against the baseline: {len(self.regressions)}", *self.regressions[:9]]


@dataclass(frozen=True)
class Baseline:
    expected: list[tuple[Query, str]]

    @classmethod
    def load(cls, path: Path) -> Baseline:
        try:
            stored = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except (OSError, ValueError) as error:
            raise UsageError(f"Cannot read {path}: {error}.") from None
        return cls([(Query.parse(key), value) for key, value in stored["expected"].items()])

    def check(self, run: Run) -> Check:
        return Check(
            [
                result.id
                for result in run.results()
                if result.kind == "valid"
                and result.verdict not in ("pass", "not-run", SUITE_FAULT)
                and not any(
                    verdict == result.verdict and query.matches(result.id)
                    for query, verdict in self.expected
                )
            ]
        )
