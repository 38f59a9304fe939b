"""Whether a backend that departs from the text follows another part of onnx."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from onnx import ModelProto, checker, shape_inference

from onnx_conformance.experiments.specimen import Specimen
from onnx_conformance.graphs.bodies import expanded
from onnx_conformance.graphs.writing import build_model
from onnx_conformance.ir.values import to_plain
from onnx_conformance.judging.compare import compare
from onnx_conformance.judging.examiner import Examination
from onnx_conformance.reference.bounds.answers import Judged, value_of
from onnx_conformance.reference.engine.interpreter import run_graph
from onnx_conformance.reference.engine.ruling import ruling_on
from onnx_conformance.reference.engine.validity import Invalid, Unspecified

_ONNX_ERRORS = (checker.ValidationError, shape_inference.InferenceError, RuntimeError, ValueError)
_SIDES = "The backend agrees with onnx's {}, which {} the specification's text."


def dispute_over(specimen: Specimen, examination: Examination) -> str:
    """A sentence that says so, or ""."""
    result = examination.result
    is_refusal = result.verdict in ("error", "unsupported")
    if result.aspect == "shape" and _has_inferred_shapes(specimen, examination):
        return _SIDES.format("shape inference", "departs from")
    if is_refusal and result.stage != "run" and _is_refused_by_checker(examination.trial.model):
        return _SIDES.format("checker", "refuses a model that is valid by")
    if (is_refusal or result.aspect) and _follows_body(specimen, examination, is_refusal):
        return _SIDES.format("function body", "departs from")
    return ""


def _has_inferred_shapes(specimen: Specimen, examination: Examination) -> bool:
    form = replace(specimen.form, operands="constant", dims="static")
    model, _ = build_model(specimen.graphs()[0], form, None)
    for declared in model.graph.output:
        declared.ClearField("type")
    try:
        inferred = shape_inference.infer_shapes(model).graph.output
    except _ONNX_ERRORS:
        return False
    return all(
        isinstance(actual, np.ndarray)
        and declared.type.tensor_type.HasField("shape")
        and [
            it.dim_value if it.HasField("dim_value") else None
            for it in declared.type.tensor_type.shape.dim
        ]
        == list(actual.shape)
        for declared, actual in zip(inferred, examination.reply.outputs, strict=False)
    )


def _is_refused_by_checker(model: ModelProto) -> bool:
    try:
        checker.check_model(model, full_check=True)
    except _ONNX_ERRORS:
        return True
    return False


def _follows_body(specimen: Specimen, examination: Examination, is_refusal: bool) -> bool:
    if len(specimen.all_nodes) > 1 or specimen.further_runs or not specimen.calls:
        return False
    try:
        body = expanded(specimen.calls[0].op, specimen.graphs()[0])
    except _ONNX_ERRORS:
        return False
    if body is None:
        return False
    ruling, right = ruling_on(body), examination.trial.expected or ()
    if is_refusal or ruling.kind == "invalid":
        return is_refusal and ruling.kind == "invalid"
    try:
        results = [to_plain(value_of(it)) for it in run_graph(body)]
    except (Invalid, Unspecified):
        return False
    # The body's bound is wider than the operator's, and so proves nothing where their values agree.
    if compare(specimen.outputs, right, results) is None:
        return False
    if ruling.answers is None:  # random draws, which can only be wrong alike
        return any(isinstance(it, Judged) and it.is_random for it in right)
    return compare(specimen.outputs, ruling.answers, examination.reply.outputs) is None
