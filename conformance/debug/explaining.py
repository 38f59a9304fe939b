"""Shrinks one fault of each kind, and lists the faults under their causes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from onnx import ModelProto, NodeProto
from tqdm import tqdm

from onnx_conformance.debug.judgement import ruling_or_estimate
from onnx_conformance.debug.ledger import Fault
from onnx_conformance.debug.loading import tensors_in
from onnx_conformance.experiments.bench import symptom_of
from onnx_conformance.experiments.diagnosis import diagnose
from onnx_conformance.experiments.specimen import Specimen
from onnx_conformance.experiments.traits.plain_data import SPREADS, plain_data
from onnx_conformance.graphs.graph import Graph, all_nodes
from onnx_conformance.ir.protos import read_tensor, write_tensor
from onnx_conformance.ir.types import BY_DTYPE
from onnx_conformance.ir.values import Array, Value
from onnx_conformance.judging.examiner import Examination, Examiner
from onnx_conformance.judging.trials import Trial
from onnx_conformance.results.causes import OPTIMIZER, Cause
from onnx_conformance.results.result import Result
from onnx_conformance.results.titles import title_of
from onnx_conformance.results.verdicts import FAILURES


@dataclass
class Explanation:
    cause: Cause
    title: str
    example: Examination  # of the smallest model that was found to fail
    is_shrunk: bool
    has_own_data: bool  # whether that model may hold weights or values of the user's
    needs_optimizer: bool | None  # None if the optimizer cannot be turned off
    faults: list[Fault] = field(default_factory=list)


def explanations_of(
    examiner: Examiner, faults: Iterable[Fault], seconds: float
) -> list[Explanation]:
    """The worst first. `seconds` is for each kind."""
    kinds: dict[object, list[Fault]] = {}
    for fault in sorted(faults, key=lambda it: it.size):
        kinds.setdefault(fault.likeness, []).append(fault)
    found: dict[tuple[str, str], Explanation] = {}
    for alike in tqdm(kinds.values(), "Shrinking", leave=False, disable=None):
        explanation = _covering(found.values(), alike[0]) or _explained(examiner, alike[0], seconds)
        found.setdefault((explanation.cause.id, explanation.title), explanation).faults += alike
    for explanation in found.values():
        explanation.faults.sort(key=lambda fault: [it.path for it in fault.sites])
    return sorted(found.values(), key=lambda it: FAILURES.index(it.faults[0].verdict))


def _covering(known: Iterable[Explanation], fault: Fault) -> Explanation | None:
    """A cause that needs nothing but the operators explains them with any attributes."""

    def outline(it: Fault) -> object:
        return it.verdict, it.symptom, [site.op for site in it.sites]

    plain = (
        it for it in known if it.is_shrunk and all(t.kind == OPTIMIZER for t in it.cause.terms)
    )
    return next((it for it in plain if outline(it.faults[0]) == outline(fault)), None)


def _explained(examiner: Examiner, fault: Fault, seconds: float) -> Explanation:
    own = fault.trial()
    example = first = examiner.examine(own)
    needs_optimizer = _is_cured_unoptimized(examiner, own)
    if first.result.verdict in FAILURES:
        plainer = map(examiner.examine, _with_plain_data(own))
        example = next((it for it in plainer if _is_alike(it.result, first.result)), first)

    kept = _data_in(own) if example is first else []
    found = None
    # The shrinker takes only what has a proven bound.
    if fault.sites and example.result.verdict in FAILURES and Specimen.of(example.trial).trial:
        found = diagnose(examiner, example.trial, example.result, seconds)
    if found is None:
        cause = _bare_cause(fault, first.result)
        title = title_of([cause]) if fault.sites else _title_for_any(own.model, fault)
        has_own_data = bool(fault.sites) and _holds_data_of(example.trial, kept)
        return Explanation(cause, title, example, False, has_own_data, needs_optimizer)
    # What is imprecise on the small model is a gross error at the node's real size.
    cause = replace(found.cause, verdict=fault.verdict)
    has_own_data = _holds_data_of(found.trial, kept)
    shrunk = examiner.examine(found.trial)
    title = title_of([cause])
    return Explanation(cause, title, shrunk, found.is_complete, has_own_data, needs_optimizer)


def _is_alike(result: Result, first: Result) -> bool:
    is_worse = (first.verdict, result.verdict) == ("imprecise", "wrong")
    return (is_worse or result.verdict == first.verdict) and symptom_of(result) == symptom_of(first)


def _is_cured_unoptimized(examiner: Examiner, trial: Trial) -> bool | None:
    if not examiner.without_optimizer:
        return None
    (result,) = examiner.repeat_apart([trial], examiner.without_optimizer)
    return result.verdict == "pass"


def _bare_cause(fault: Fault, result: Result) -> Cause:
    operators = [it.op for it in fault.sites]
    subject = " -> ".join(operators)
    if len(operators) > 5:
        subject = f"{len(operators)} nodes from {operators[0]} to {operators[-1]}"
    return Cause(tuple(operators), subject, (), fault.verdict, symptom_of(result), fault.detail)


def _title_for_any(model: ModelProto, fault: Fault) -> str:
    opsets = ", ".join(f"{it.domain} {it.version}".strip() for it in model.opset_import)
    return f"Any model of IR version {model.ir_version} and opset {opsets}: {fault.verdict}"


def _is_data(tensor: Value) -> bool:
    """Shapes, axes and indices say what a node is to do. So do most single numbers."""
    if not isinstance(tensor, np.ndarray) or tensor.size <= 1:
        return False
    element = BY_DTYPE[tensor.dtype]
    is_list = tensor.ndim == 1 and tensor.size <= 16
    return element.family != "bool" and not (element.name in ("int64", "int32") and is_list)


def _nodes_in(model: ModelProto) -> list[NodeProto]:
    return [*model.graph.node, *(node for it in model.functions for node in it.node)]


def _data_in(trial: Trial) -> list[Array]:
    model = trial.model
    constants = map(read_tensor, (*model.graph.initializer, *tensors_in(_nodes_in(model))))
    return [np.asarray(it) for it in (*constants, *trial.inputs.values()) if _is_data(it)]


def _holds_data_of(shrunk: Trial, theirs: Sequence[Array]) -> bool:
    """Whether most of a tensor's values are among `theirs`, or an attribute holds weights."""
    attributes = (it for node in all_nodes(_nodes_in(shrunk.model)) for it in node.attribute)
    if any(len(it.floats) > 1 or it.HasField("sparse_tensor") for it in attributes):
        return True
    return any(
        np.isin(_bits(tensor), _bits(original)).mean() > 0.5
        for tensor in _data_in(shrunk)
        for original in theirs
        if original.dtype == tensor.dtype
    )


def _bits(tensor: Array) -> Array:
    is_viewable = tensor.dtype != object and tensor.itemsize <= 8
    return np.ascontiguousarray(tensor).view(f"u{tensor.itemsize}") if is_viewable else tensor


def _with_plain_data(trial: Trial) -> Iterator[Trial]:
    """All at once, which spares the shrinker many runs at the real size."""
    for spread in SPREADS:
        model = ModelProto.FromString(trial.model.SerializeToString())
        tensors = *model.graph.initializer, *tensors_in(_nodes_in(model))
        for number, tensor in enumerate(tensors):
            if _is_data(array := read_tensor(tensor)):
                name = tensor.name
                tensor.Clear()
                tensor.name = name
                write_tensor(
                    tensor, plain_data(name or str(number), array.shape, array.dtype, spread)
                )
        inputs = _plain_inputs(trial.inputs, spread)
        ruling = ruling_or_estimate(Graph.of_model(model, inputs))
        if ruling.kind == "valid" or trial.expected is None:
            label = trial.label.ruled(ruling)
            yield replace(trial, label=label, model=model, inputs=inputs, expected=ruling.answers)


def _plain_inputs(inputs: Mapping[str, Value], spread: str) -> dict[str, Value]:
    return {
        name: plain_data(name, it.shape, it.dtype, spread) if _is_data(it) else it  # type: ignore[union-attr]
        for name, it in inputs.items()
    }
