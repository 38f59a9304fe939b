"""What a wrong answer is the right answer to. Failures that are wrong alike have one cause."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from onnx_conformance.experiments.specimen import Specimen
from onnx_conformance.experiments.traits import traits_of
from onnx_conformance.experiments.traits.trait import all_inputs
from onnx_conformance.ir.values import Array, map_tensors, to_plain
from onnx_conformance.judging.compare import compare
from onnx_conformance.judging.examiner import Examination
from onnx_conformance.reference.bounds.answers import value_of
from onnx_conformance.results.causes import Term

# A few roundings in float32.
_NEARLY = 1e-6


class Narrowing(NamedTuple):
    """A wide type's data and results pass through a narrower one."""

    wide: type[np.generic]
    narrow: type[np.generic]

    @np.errstate(all="ignore")
    def applied_to(self, tensor: Array) -> Array:
        return tensor.astype(self.narrow).astype(self.wide) if tensor.dtype == self.wide else tensor

    def results_of(self, specimen: Specimen) -> list[Any] | None:
        """As a backend would give them. None if the narrowed inputs are not valid."""
        data = {it.name for it in all_inputs(specimen) if not it.steers or not it.position}
        trial = specimen.with_tensors(data & specimen.operands.keys(), self.applied_to).trial
        if trial is None:
            return None
        return [to_plain(map_tensors(self.applied_to, value_of(it))) for it in trial.expected or ()]


_NARROWINGS = (
    Narrowing(np.float64, np.float32),
    Narrowing(np.int64, np.float64),
    Narrowing(np.int64, np.int32),
)


def narrowing_of(specimen: Specimen, examination: Examination) -> Narrowing | None:
    """One that would give the very answer that the backend gave."""
    if not examination.result.aspect or specimen.further_runs:
        return None
    for narrowing in _NARROWINGS:
        results = narrowing.results_of(specimen)
        if results is not None and _are_equal(results, list(examination.reply.outputs)):
            return narrowing
    return None


def _are_equal(one: Any, other: Any) -> bool:
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_are_equal, one, other))
    if not (isinstance(one, np.ndarray) and isinstance(other, np.ndarray)):
        return False
    if one.dtype == object:
        return bool(np.array_equal(one, other))
    return (one.shape, one.tobytes()) == (other.shape, other.tobytes())


def ignored_by(specimen: Specimen, examination: Examination, terms: Sequence[Term]) -> str:
    """The name of a blamed attribute or input without which the backend's answer would be right."""
    if not examination.result.aspect or specimen.further_runs:
        return ""
    for term in (it for it in terms if it.kind in ("attribute", "input")):
        traits = (it for it in traits_of(specimen, term.kind) if it.term[:3] == term[:3])
        for changed in (it for own in traits if own.is_reduction for it in own.changes()):
            is_without = _parts(changed) < _parts(specimen)
            right = changed.trial.expected if is_without and changed.trial else None
            if right and compare(changed.outputs, right, examination.reply.outputs) is None:
                return term.subject
    return ""


def _parts(specimen: Specimen) -> int:
    return sum(len(it.attribute) + sum(map(bool, it.input)) for it in specimen.all_nodes)


@np.errstate(all="ignore")
def lost_digits(specimen: Specimen, examination: Examination) -> Term | None:
    """Says of an output that it needs digits, if the answer is right but for lacking them."""
    if examination.result.aspect != "value" or not specimen.calls:
        return None
    call = specimen.calls[-1]
    outputs = zip(
        specimen.outputs, examination.trial.expected or (), examination.reply.outputs, strict=False
    )
    for name, answer, actual in outputs:
        right = value_of(answer)
        if name not in call.made or not isinstance(right, np.ndarray):
            continue
        if right.dtype not in (np.float64, np.int64, np.uint64):
            continue
        if compare([name], [answer], [actual]) is None or np.shape(actual) != right.shape:
            continue
        formal = call.op.output_at(list(call.node.output).index(name)).name
        is_near = np.allclose(actual, right, rtol=_NEARLY, atol=0, equal_nan=True)
        is_near = is_near or np.array_equal(actual, right.astype(np.float32), equal_nan=True)
        if right.dtype == np.float64 and is_near:
            return Term(call.op.name, "values", formal, "fine", "{subject} too fine for float32")
        if right.dtype != np.float64 and (is_near or not ((actual - right) % 2**32).any()):
            least = np.abs(right[actual != right].astype(np.float64)).min()
            for bits in (it for it in (53, 31, 24) if least >= 2**it):
                value = f"a value beyond 2^{bits}"
                return Term(call.op.name, "values", formal, value, "{value} in {subject}")
    return None
