"""A trial: everything needed to put one case to a backend and judge the reply."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from onnx import ModelProto

from onnx_conformance.generators.case import Case
from onnx_conformance.generators.computation import Computation
from onnx_conformance.ir.schemas import PATTERN_DOMAIN
from onnx_conformance.ir.values import Value, type_of
from onnx_conformance.models import build_model
from onnx_conformance.reference import Invalid
from onnx_conformance.reference.answers import Answer, value_of
from onnx_conformance.reference.interpreter import run_nodes
from onnx_conformance.reference.propagation import run_propagating
from onnx_conformance.subnormals import answers_allowing_flush


@dataclass(frozen=True)
class Label:
    """What a result says of its case."""

    id: str
    op: str
    version: int
    opset: int
    domain: str = ""
    kind: str = "valid"
    reason: str = ""
    dtype: str = ""  # the type of the first type parameter that has a choice


@dataclass(frozen=True)
class Trial:
    label: Label
    model: ModelProto
    inputs: Mapping[str, Value]
    expected: Sequence[Answer] | None  # None unless the case is valid


def label_of(case: Case) -> Label:
    op, types = case.op, case.types
    varying = [types[param] for param in types if len(op.type_params[param]) > 1]
    dtype = next(iter([*varying, *types.values()]), "")
    return Label(
        case.id, op.name, op.version, case.form.opset, op.domain, case.kind, case.reason, dtype
    )


def prepare(case: Case) -> Trial:
    computation = case.computation()
    if case.kind == "valid":
        run = run_propagating if case.op.domain == PATTERN_DOMAIN else run_nodes
        expected = _answers(computation, run)
        results = [value_of(answer) for answer in expected]
        _check_types(computation, results)
        model, inputs = build_model(computation, case.form, results)
        return Trial(label_of(case), model, inputs, expected)
    guess = _best_guess(computation) if case.kind == "unspecified" else None
    model, inputs = build_model(computation, case.form, guess, sized=False)
    return Trial(label_of(case), model, inputs, None)


def _answers(
    computation: Computation, run: Callable[..., list[Answer]] = run_nodes
) -> list[Answer]:
    def evaluate(values: Mapping[str, Value]) -> list[Answer]:
        return run(computation.nodes, values, list(computation.outputs), computation.opsets)

    return answers_allowing_flush(evaluate, {it.name: it.value for it in computation.operands})


def _best_guess(computation: Computation) -> list[Value] | None:
    """Only the types and ranks are used, to declare the outputs."""
    try:
        return [value_of(answer) for answer in _answers(computation)]
    except Invalid:
        return None


def _check_types(computation: Computation, results: Sequence[Value]) -> None:
    for (name, declared), result in zip(computation.outputs.items(), results, strict=True):
        if declared not in (None, type_of(result)):
            raise TypeError(f"the reference gave {name} as {type_of(result)}, not {declared}")
