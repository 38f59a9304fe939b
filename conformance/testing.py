"""The cases of a scope as tests in your own pytest suite. Public API.

@pytest.fixture(scope="session")
def backend():
    with testing.Backend("module:my_runtime") as started:
        yield started

@pytest.mark.parametrize("case", testing.cases(scope="core", profile="quick"))
def test_conformance(backend, case):
    backend.check(case)
"""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Self

import pytest

from onnx_conformance.backends.catalog import DEFAULT_TIMEOUT, find_backend
from onnx_conformance.cases.preparing import prepare
from onnx_conformance.cases.selection import Selection, find_case
from onnx_conformance.judging.evidence import value_lines
from onnx_conformance.judging.examiner import Examiner
from onnx_conformance.reports.text import harmless
from onnx_conformance.results.result import Result
from onnx_conformance.results.verdicts import standing

__all__ = ["Backend", "cases"]


def cases(
    *queries: str, scope: str | os.PathLike[str] | None = None, profile: str = "standard"
) -> Sequence[object]:
    """The valid cases' ids, for `parametrize`. Raises ValueError for a mistake."""
    named = None if scope is None else os.fspath(scope)
    selection = Selection.parse(queries, profile=profile, scope=named)
    selection.require_cases()
    # Left to itself, pytest numbers a test whose parameter is long, and `-k` cannot find it.
    return [pytest.param(it.id, id=it.id) for it in selection.cases() if it.kind == "valid"]


class Backend:
    """Takes what `--backend`, `--option`, `--python`, `--timeout` and `--in-process` do."""

    def __init__(
        self,
        name: str,
        options: Mapping[str, object] | None = None,
        *,
        python: str | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        in_process: bool = False,
    ) -> None:
        spelled = [f"{key}={value}" for key, value in (options or {}).items()]
        backend = find_backend(name, spelled, python)
        self._examiner = Examiner(backend, timeout, debugging="here" if in_process else None)

    def __enter__(self) -> Self:
        self._examiner.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._examiner.stop()

    def check(self, case_id: str) -> None:
        """Fails the test unless the verdict is `pass`, and skips it if that is `not-run`."""
        __tracebackhide__ = True
        result = self._examiner.examine(prepare(find_case(case_id))).result
        if result.verdict == "not-run":
            pytest.skip(harmless(result.detail))
        if standing(result.kind, result.verdict) != "pass":
            pytest.fail(harmless(_account(result)), pytrace=False)


def _account(result: Result) -> str:
    evidence = result.evidence or {}
    parts = [f"{result.verdict}: {result.detail}", result.traceback, result.stderr]
    parts.append(evidence.get("model", ""))
    for role in (it for it in ("inputs", "expected", "actual") if evidence.get(it)):
        parts.append("\n".join([f"{role}:", *value_lines(evidence[role], "  ")]))
    return "\n\n".join(filter(None, parts))
