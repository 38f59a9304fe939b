"""A bug report that is short enough to paste."""

from __future__ import annotations

import platform
import subprocess
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import onnx

from onnx_conformance import __version__
from onnx_conformance.backends.catalog import START_SECONDS, Backend
from onnx_conformance.cases.quoting import deciding_sentence, operators_in
from onnx_conformance.cases.scripts.choosing import fits_report
from onnx_conformance.cases.scripts.runtimes import provider_of
from onnx_conformance.cases.scripts.script import Script
from onnx_conformance.judging.evidence import evidence_of, value_lines
from onnx_conformance.judging.trials import Trial
from onnx_conformance.reports.pages.specification import specification_url
from onnx_conformance.reports.rendering import render
from onnx_conformance.reports.text import harmless, one_line
from onnx_conformance.results.causes import Cause
from onnx_conformance.results.last_good import GoodVersion
from onnx_conformance.results.result import PASSES_UNOPTIMIZED, Result
from onnx_conformance.results.titles import title_of
from onnx_conformance.systems.machine import cpu_name, system_name

MOST_LINES = 59
_LONGEST_LINE = 400
_DETAIL_LINES = 3
_STDERR_LINES = 6
_MOST_LINKS = 4
_REWRITTEN = "# Rewritten as:"
_SYMPTOMS = {
    "pass": "passes",
    "wrong": "wrong answer",
    "imprecise": "imprecise answer",
    "error": "error",
    "unsupported": "not supported",
    "crash": "crash",
    "timeout": "no answer in time",
}


@dataclass(frozen=True)
class BugReport:
    trial: Trial
    backend: Backend
    backend_version: str
    result: Result
    outputs: list[Any]
    cause: Cause | None
    good_version: GoodVersion | None
    origin: str
    script: Script | None
    script_is_alike: bool

    def text(self) -> str:
        """What must be said comes first. Each further block gets what room is left."""
        shows_script = self.script is not None and fits_report(self.script)
        if shows_script and _length(self._render(True, 1, {})) > MOST_LINES:
            shows_script = False
        detail_lines = next(
            it
            for it in range(_DETAIL_LINES, 0, -1)
            if it == 1 or _length(self._render(shows_script, it, {})) <= MOST_LINES
        )
        blocks: dict[str, str] = {}
        for heading, content in self._further_blocks(shows_script).items():
            used = _length(self._render(shows_script, detail_lines, blocks | {heading: "..."}))
            room = MOST_LINES - used + 1
            if content and room >= min(len(content.splitlines()), 4):
                blocks[heading] = _cut(content, room, keeps_end=False)
        return self._render(shows_script, detail_lines, blocks)

    def _further_blocks(self, shows_script: bool) -> dict[str, str]:
        evidence = self.result.evidence or evidence_of(self.trial, self.outputs or None)
        model, _, rewritten = evidence["model"].partition(_REWRITTEN)
        script = self.script if shows_script else None
        printed = self.result.stderr.strip().splitlines()[-_STDERR_LINES:]
        values = [
            f"{role:<8} {line}"
            for role in ("inputs", "expected", "actual")
            for line in value_lines(evidence.get(role, ()))
        ]
        return {
            "The model": "" if script and script.has_model else model.strip(),
            "The values (those that differ stand between asterisks)": (
                "" if script and "data.npz" not in script.files else "\n".join(values)
            ),
            "The rewritten model": rewritten.strip(),
            "The backend printed": "\n".join(printed),
        }

    def _render(self, shows_script: bool, detail_lines: int, blocks: dict[str, str]) -> str:
        return render(
            "bug.md",
            **vars(self),
            **self._facts,
            shows_script=shows_script,
            detail=_cut(self.result.detail, detail_lines, keeps_end=True),
            blocks=blocks,
        )

    @cached_property
    def _facts(self) -> dict[str, Any]:
        cause, backend = self.cause, self.backend
        operators = list(operators_in(self.trial.model).values())
        quotation = cause and deciding_sentence(cause, self.trial.model)
        linked = [quotation.op] if quotation else operators[:_MOST_LINKS]
        notes = [PASSES_UNOPTIMIZED] if cause and cause.needs_optimizer else []
        return {
            "title": self._title(),
            "options": {key: it for key, it in backend.options.items() if key != "module"},
            "provider": provider_of(backend, self.backend_version),
            "system": ", ".join(filter(None, [system_name(), cpu_name(), _python_of(backend)])),
            "notes": list(dict.fromkeys([*notes, *self.result.notes])),
            "quotation": quotation,
            "links": {it: specification_url(it.name, it.version, it.domain) for it in linked},
            "versions": f"onnx {onnx.__version__}, onnx-conformance {__version__}",
        }

    def _title(self) -> str:
        if self.cause:
            return title_of([self.cause])
        result = self.result
        is_accepted = result.kind == "invalid" and result.verdict == "wrong"
        symptom = "an invalid model is accepted" if is_accepted else _SYMPTOMS[result.verdict]
        typed = f" with {result.dtype}" if result.dtype else ""
        return f"{result.op} at opset {result.opset}{typed}: {symptom}"


def _length(text: str) -> int:
    return len(text.splitlines())


def _cut(text: str, most_lines: int, *, keeps_end: bool) -> str:
    """A message often ends with its point, so there the last line takes in the others."""
    lines = [it for it in harmless(text).splitlines() if it.strip()]
    if len(lines) > most_lines:
        lines[most_lines - 1 :] = [" ".join(lines[most_lines - 1 :]) if keeps_end else "..."]
    return "\n".join(
        it if len(it) <= _LONGEST_LINE else one_line(it, _LONGEST_LINE) for it in lines
    )


def _python_of(backend: Backend) -> str:
    if backend.program:
        return ""
    if not backend.python:
        return f"Python {platform.python_version()}"
    command = [backend.python, "--version"]
    return subprocess.run(
        command, capture_output=True, text=True, timeout=START_SECONDS
    ).stdout.strip()
