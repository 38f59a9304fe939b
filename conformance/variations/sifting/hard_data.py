"""Gives each operand the hard values of each of its types."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from onnx_conformance.generators.planning.case import Case
from onnx_conformance.ir.types import BY_DTYPE
from onnx_conformance.ir.values import Array, type_of
from onnx_conformance.judging.trials import Trial
from onnx_conformance.reference.bounds.numerics import is_float
from onnx_conformance.variations.draft import original_of
from onnx_conformance.variations.sifting import measures
from onnx_conformance.variations.sifting.sieve import Sieve, is_ordinary
from onnx_conformance.variations.values import HARD_VALUES
from onnx_conformance.variations.varied import Varied

# Ordinary float64 data has all its digits already.
_FOR_EVERY_OPERAND = [it for it in HARD_VALUES if it != "fine"]


@np.errstate(all="ignore")
def holds(tensor: Array, holding: str) -> bool:
    """Whether it has such values already."""
    element = BY_DTYPE[tensor.dtype]
    hard = np.array(HARD_VALUES[holding](element), tensor.dtype)
    if holding == "nan":
        return bool(hard.size) and bool(np.isnan(tensor).any())
    if holding in ("wide", "beyond_int32"):
        return bool(hard.size) and bool((tensor >= hard[0]).any())
    if holding == "subnormals" and hard.size:
        sizes = np.abs(tensor.astype(np.float64))
        return bool(((sizes > 0) & (sizes < float(element.finfo.smallest_normal))).any())
    if holding == "zeros" and is_float(tensor):
        return bool((np.signbit(tensor.astype(np.float64)) & (tensor == 0)).any())
    return any((tensor == it).any() for it in hard)


def is_decided(case: Varied, trial: Trial) -> bool:
    """The values change the results, and leave them a bound that means something."""
    before = measures.tensors_in(original_of(case.original).results)
    after = measures.tensors_in(trial.expected or ())
    has_changed = [it.tolist() for it in before] != [it.tolist() for it in after]
    return (
        has_changed
        and not _may_overflow(case, trial)
        and measures.looseness(trial.expected or ()) < 1e5
    )


def _may_overflow(case: Varied, trial: Trial) -> bool:
    """A float's limit that is summed or squared may overflow on the way, in a right kernel too."""
    operand = measures.tensors_in([original_of(case.original).graph.values[case.choice["operand"]]])
    if case.choice["holding"] not in ("greatest", "least") or not any(map(is_float, operand)):
        return False
    before = measures.tensors_in(original_of(case.original).results)
    after = measures.tensors_in(trial.all_expected)
    is_elementwise = [it.shape for it in (*before, *after)] == [operand[0].shape] * 2 and (
        np.count_nonzero(before[0] != after[0]) == 1
    )
    return not is_elementwise and measures.is_rounded(trial.all_expected)


def fill_every_operand(sieve: Sieve) -> None:
    """Each operand meets each of its types' hard values."""
    cases: dict[tuple[str, str], list[Case]] = {}
    met: set[tuple[str, str, str]] = set()
    for case in sieve.cases:
        for name, type_name, tensors in _operands(case):
            cases.setdefault((name, type_name), []).append(case)
            met.update(
                (name, type_name, it)
                for it in HARD_VALUES
                if any(holds(tensor, it) for tensor in tensors)
            )
    for (name, type_name), own in cases.items():
        recipes = {case.template: case for case in reversed(own)}.values()
        originals = [it for it in own if it in recipes and is_ordinary(it)][:4]
        for holding in (it for it in _FOR_EVERY_OPERAND if (name, type_name, it) not in met):
            any(
                sieve.offer(it, "values", is_decided, operand=name, holding=holding)
                for it in originals
            )


def _operands(case: Case) -> Iterator[tuple[str, str, list[Array]]]:
    """Of many like inputs, the first two stand for all."""
    for slot, operand in zip(case.template.slots, case.draw().operands, strict=True):
        is_further = slot.position is not None and slot.position > len(case.op.inputs)
        if not is_further:
            yield operand.name, type_of(operand.value), measures.tensors_in([operand.value])
