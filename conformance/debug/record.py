"""What `debug` has found, as `debug.json` holds it. The page and the summary are made from this."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, get_args

import numpy as np

from onnx_conformance.debug.drift import Drift, Point
from onnx_conformance.debug.examination import Outcome
from onnx_conformance.debug.explaining import Explanation
from onnx_conformance.debug.judgement import Status
from onnx_conformance.debug.ledger import Fault, Ledger
from onnx_conformance.debug.made_inputs import Input
from onnx_conformance.debug.network import Site
from onnx_conformance.ir.values import type_of
from onnx_conformance.judging.evidence import model_text, value_lines

FORMAT = 1
RECORD_FILE = "debug.json"
FAULTS_FOLDER = "faults"

Json = dict[str, Any]


def record_of(
    heading: Json,
    inputs: Mapping[str, Input],
    ledger: Ledger,
    outcome: Outcome,
    explanations: Sequence[Explanation],
) -> Json:
    counts = Counter(it.status for it in ledger.judgements.values())
    numbered = list(enumerate(explanations, 1))
    return {
        "format": FORMAT,
        **heading,
        "inputs": [input_entry(name, it) for name, it in inputs.items()],
        "whole": {"status": outcome.untouched.status, "message": outcome.untouched.message},
        "counts": {status: counts[status] for status in get_args(Status)},
        "wrong": [_fault(fault, number) for number, it in numbered for fault in it.faults],
        "causes": [_cause(it, number) for number, it in numbered],
        "imprecise": _nodes_with(ledger, "imprecise"),
        "undecided": _nodes_with(ledger, "undecided"),
        "drift": outcome.drift and _drift(outcome.drift),
        "notes": ledger.notes,
    }


def input_entry(name: str, given: Input) -> Json:
    shape = list(given.value.shape) if isinstance(given.value, np.ndarray) else None
    return {"name": name, "type": type_of(given.value), "shape": shape, "values": given.origin}


def _site(site: Site) -> Json:
    return {"name": site.name, "op": site.op, "outputs": site.outputs, "within": site.within}


def _fault(fault: Fault, cause: int) -> Json:
    return {
        "nodes": [it.name for it in fault.sites],
        "places": [_site(it) for it in fault.sites],
        "verdict": fault.verdict,
        "detail": fault.detail,
        "cause": cause,
    }


def _cause(explanation: Explanation, number: int) -> Json:
    example = explanation.example
    evidence = example.result.evidence or {}
    return {
        "number": number,
        "id": explanation.cause.id,
        "title": explanation.title,
        "verdict": explanation.faults[0].verdict,
        "disputed": explanation.cause.disputed,
        "needs_optimizer": explanation.needs_optimizer,
        "is_shrunk": explanation.is_shrunk,
        "has_own_data": explanation.has_own_data,
        "reproducer": f"{FAULTS_FOLDER}/{number}",
        "model": evidence.get("model") or model_text(example.trial.model),
        "values": {
            role: "\n".join(value_lines(evidence[role]))
            for role in ("inputs", "expected", "actual")
            if evidence.get(role)
        },
    }


def _nodes_with(ledger: Ledger, status: Status) -> list[Json]:
    judgements = ledger.judgements.items()
    return [_site(site) | {"reason": it.detail} for site, it in judgements if it.status == status]


def _point(point: Point) -> Json:
    site = point.site
    errors = {"error": point.error, "inherited": point.inherited}
    return {"position": site.path[0], "name": site.name, "op": site.op, **errors}


def _drift(drift: Drift) -> Json:
    return {
        "outputs": drift.outputs,
        "is_noticeable": drift.is_noticeable,
        "steepest": [_point(it) for it in drift.steepest],
        "nodes": [_point(it) for it in drift.points],
    }
