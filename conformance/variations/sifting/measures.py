"""Whether a trial is worth its cost: could a fault show in it?"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from onnx import ModelProto, checker, shape_inference

from onnx_conformance.ir.values import Array, Opt, Seq
from onnx_conformance.judging.trials import Trial
from onnx_conformance.reference.bounds.answers import Bounded, Either, Judged, value_of
from onnx_conformance.reference.bounds.numerics import epsilon, is_float

# A string costs as much to send and compare as this many numbers.
_STRING_COST = 16


def answers_in(values: Iterable[Any]) -> Iterator[Array | Bounded | Either | Judged]:
    """Those that stand for a tensor, at any depth."""
    for value in values:
        if isinstance(value, Seq):
            yield from answers_in(value.items)
        elif isinstance(value, Opt):
            yield from answers_in([value.item])
        elif isinstance(value, np.ndarray | Bounded | Either | Judged):
            yield value


def tensors_in(values: Iterable[Any]) -> list[Array]:
    return [np.asarray(value_of(it)) for it in answers_in(values)]


def largest_tensor(trial: Trial) -> int:
    sizes = [int(np.prod(it.dims)) for it in trial.model.graph.initializer]
    for run in trial.runs:
        tensors = tensors_in([*run.inputs.values(), *(run.expected or ())])
        sizes += [it.size * (_STRING_COST if it.dtype == object else 1) for it in tensors]
    return max(sizes, default=0)


@np.errstate(invalid="ignore")
def is_finite(tensor: Array) -> bool:
    return not is_float(tensor) or bool(np.isfinite(tensor.astype(np.float64)).all())


def is_varied(tensor: Array) -> bool:
    """Whether misplacing an element would change it. Nine in ten alike is too many."""
    flat = tensor.ravel()
    changes = int(np.count_nonzero(flat != np.roll(flat, 1)))
    return flat.size < 2 or changes >= max(1, flat.size // 10)


@np.errstate(all="ignore")
def looseness(answers: Iterable[Any]) -> float:
    """The typical bound over the typical result, in steps of the type, for the worst output."""
    worst = 0.0
    for answer in answers_in(answers):
        first = answer.right[0] if isinstance(answer, Either) else answer
        if isinstance(first, Bounded) and is_float(first.value) and first.value.size:
            sizes = np.abs(first.exact.astype(np.float64))
            typical = np.mean(sizes[np.isfinite(sizes)]) if np.isfinite(sizes).any() else 0
            if typical:
                steps = np.median(first.bound) / typical / epsilon(first.value.dtype)
                worst = max(worst, float(steps))
    return worst


def is_rounded(answers: Iterable[Any]) -> bool:
    """Whether any element has a bound, as one that was only moved or compared has not."""
    firsts = (it.right[0] if isinstance(it, Either) else it for it in answers_in(answers))
    return any(isinstance(it, Bounded) and np.any(it.bound) for it in firsts)


def passes_checker(model: ModelProto) -> bool:
    try:
        checker.check_model(model, full_check=True)
    except (checker.ValidationError, shape_inference.InferenceError):
        return False
    return True
