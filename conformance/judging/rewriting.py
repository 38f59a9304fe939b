"""Runs the model that a rewriter returns in the reference. See docs/backends.md."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from onnx import ModelProto, checker, shape_inference

from onnx_conformance.backends.questions import Reply
from onnx_conformance.ir.values import Value, to_plain
from onnx_conformance.judging.evidence import model_text
from onnx_conformance.judging.trials import Trial
from onnx_conformance.reference import Invalid
from onnx_conformance.reference.bounds.answers import value_of
from onnx_conformance.reference.engine.interpreter import run_model


def run_rewritten(trial: Trial, reply: Reply) -> Reply:
    """The reply with the rewritten model's outputs in place of that model."""
    if reply.status != "ok":
        return reply
    if trial.label.kind == "invalid":
        return Reply("not-run", message="a rewriter need not notice that a model is invalid")
    if trial.expected is None:
        return replace(reply, outputs=())
    model = _model_in(reply)
    if model is None:
        return replace(reply, status="error", message="the reply holds no model")
    reply = replace(reply, rewritten=model_text(model))
    if fault := _new_fault(trial, model):
        return replace(reply, status="wrong", message=f"the rewritten model {fault}")

    try:
        outputs, *further = (_outputs(model, run.inputs) for run in trial.runs)
    except Invalid as error:
        return replace(reply, status="wrong", message=f"the rewritten model is invalid: {error}")
    except Exception as error:
        message = f"the reference cannot run the rewritten model: {error}"
        return replace(reply, status="not-run", message=message)
    return replace(reply, outputs=outputs, further_outputs=further)


def _outputs(model: ModelProto, inputs: Mapping[str, Value]) -> list[Any]:
    feeds = {it.name: inputs[it.name] for it in model.graph.input if it.name in inputs}
    return [to_plain(value_of(answer)) for answer in run_model(model, feeds)]


def _model_in(reply: Reply) -> ModelProto | None:
    if len(reply.outputs) != 1 or not isinstance(reply.outputs[0], np.ndarray):
        return None
    try:
        model = ModelProto.FromString(reply.outputs[0].tobytes())
    except DecodeError:
        return None
    return model if model.HasField("graph") else None


def _new_fault(trial: Trial, model: ModelProto) -> str | None:
    given = {*trial.inputs, *(it.name for it in model.graph.initializer)}
    for declared in model.graph.input:
        if declared.name not in given:
            return f"needs a new input, {declared.name}"
    # An original that only shape inference rejects still vouches for the plain check.
    for full in (False, True):
        if complaint := complaint_about(model, full):
            return None if complaint_about(trial.model, full) else f"fails the checker: {complaint}"
    return None


def complaint_about(model: ModelProto, full: bool) -> str | None:
    try:
        checker.check_model(model, full_check=full)
    except (checker.ValidationError, shape_inference.InferenceError, ValueError) as error:
        return str(error).strip()
    return None
