"""Turns a backend's reply to a trial into a result."""

from __future__ import annotations

import traceback
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from onnx_conformance.backends.questions import Reply
from onnx_conformance.judging.compare import compare
from onnx_conformance.judging.evidence import evidence_of
from onnx_conformance.judging.inference import judge_types
from onnx_conformance.judging.trials import Label, Trial
from onnx_conformance.results.result import SUITE_FAULT, Result


def judge(trial: Trial, reply: Reply, *, evidence: bool = True) -> Result:
    show: Callable[..., Any] = evidence_of if evidence else lambda *_: None
    if reply.further_outputs:
        result = _judge_runs(trial, reply, show)
    else:
        result = _judge(trial, reply, show)
    if reply.rewritten and result.evidence:
        result.evidence["model"] += f"\n\n# Rewritten as:\n{reply.rewritten}"
    return result


def _judge_runs(trial: Trial, reply: Reply, show: Callable[..., Any]) -> Result:
    """The first of the worst runs speaks for all."""
    runs = trial.runs if trial.further_runs else trial.runs * 2  # the second is a repeat
    results = [
        _judge(trial.only(run), replace(reply, outputs=outputs), show)
        for run, outputs in zip(runs, [reply.outputs, *reply.further_outputs], strict=True)
    ]
    worst = max(results, key=lambda it: ("pass", "imprecise", "wrong").index(it.verdict))
    if reply.changed and worst.verdict != "wrong":
        evidence = show(trial, reply.outputs)
        return _result(
            trial.label, "wrong", detail=reply.changed, aspect="value", evidence=evidence
        )
    if worst is not results[0]:
        which = f"run {results.index(worst) + 1}" if trial.further_runs else "a repeat of the run"
        worst.detail = f"in {which}: {worst.detail}"
    return worst


def _judge(trial: Trial, reply: Reply, show: Callable[..., Any]) -> Result:
    if reply.inferred is not None:
        return _result(trial.label, **judge_types(trial, reply.inferred))
    kind = trial.label.kind
    if reply.status != "ok":
        if kind == "invalid" and reply.status in ("error", "unsupported"):
            return _result(trial.label, "pass")
        return _result(
            trial.label,
            reply.status,
            detail=reply.message,
            stage=reply.stage,
            stderr=reply.stderr,
            traceback=reply.traceback,
            evidence=show(trial),
        )
    if kind == "invalid":
        evidence = show(trial, reply.outputs)
        return _result(trial.label, "wrong", detail="accepted an invalid model", evidence=evidence)
    if trial.expected is None:
        # Any answer will do. It is kept, because what backends do here is worth comparing.
        return _result(trial.label, "pass", evidence=show(trial, reply.outputs))

    names = [name for name, _ in trial.outputs]
    mismatch = compare(names, trial.expected, reply.outputs)
    if mismatch is None:
        return _result(trial.label, "pass")
    return _result(
        trial.label,
        mismatch.verdict,
        detail=mismatch.detail,
        aspect=mismatch.aspect,
        stderr=reply.stderr,
        evidence=show(trial, reply.outputs, mismatch),
    )


def suite_fault(label: Label, error: Exception) -> Result:
    return _result(label, SUITE_FAULT, detail="".join(traceback.format_exception(error, limit=-4)))


def _result(label: Label, verdict: str, **findings: Any) -> Result:
    return Result(**vars(label), verdict=verdict, **findings)
