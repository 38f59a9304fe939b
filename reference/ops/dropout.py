"""Dropout. In training, the result is judged by its rule and by how much it drops."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from onnx_conformance.ir.schemas import OpVersion
from onnx_conformance.ir.values import Array
from onnx_conformance.reference import implements, require, unspecified_if
from onnx_conformance.reference.bounds.answers import Answer, Bounded, Judged, fault_of_counts
from onnx_conformance.reference.bounds.numerics import FLOAT32, coarsest, widen
from onnx_conformance.reference.bounds.tracked import Tracked
from onnx_conformance.reference.parts.operands import scalar

# The chance that one count of dropped elements fails a correct generator.
FALSE_ALARM = 1e-12
GOLDEN_RATIO = (1 + math.sqrt(5)) / 2
_MASK_TYPE = "The mask is bool in the text, and a float in the signature."


@implements("Dropout", versions=[1, 6])
def dropout_unless_testing(
    data: Array, *, is_test: int, ratio: float, wanted: set[int]
) -> list[Answer]:
    unspecified_if(1 in wanted, _MASK_TYPE)
    if is_test:
        return [data, _any_mask(data, data.dtype)]
    return [_dropped(data, np.array(ratio, np.float32))[0], _any_mask(data, data.dtype)]


@implements("Dropout", versions=[7, 10])
def dropout_without_a_mode(
    data: Array, *, ratio: float, op: OpVersion, wanted: set[int]
) -> list[Answer]:
    """Nothing selects training in these versions, and the text gives the mask no values."""
    unspecified_if(1 in wanted and op.version == 7, _MASK_TYPE)
    unspecified_if(not 0 <= ratio < 1, "The text has no ratio outside [0, 1).")
    return [data, _any_mask(data, data.dtype if op.version == 7 else np.dtype(bool))]


def _any_mask(data: Array, dtype: np.dtype[Any]) -> Bounded:
    return Bounded(np.ones(data.shape, dtype), np.ones(data.shape), np.inf)


@implements("Dropout", versions=[12, 13, 22])
def dropout(
    data: Array,
    ratio: Array | None = None,
    training_mode: Array | None = None,
    *,
    seed: int | None = None,
    op: OpVersion,
) -> list[Answer]:
    share = 0.5 if ratio is None else scalar(ratio, "ratio")
    if training_mode is None or not scalar(training_mode, "training_mode"):
        unspecified_if(not 0 <= share < 1, "The text has no ratio outside [0, 1).")
        return [data, np.ones(data.shape, bool)]
    unspecified_if(
        ratio is None and op.version < 22, "Without a ratio, the text both copies and drops half."
    )
    ratio = np.array(0.5, np.float32) if ratio is None else ratio
    return _dropped(data, ratio)


def _dropped(data: Array, ratio: Array) -> list[Answer]:
    share = float(ratio.item())
    require(0 <= share < 1, "the ratio is outside [0, 1)")
    if share == 0:
        return [data, np.ones(data.shape, bool)]

    # Nothing computes in an 8-bit float.
    precision = coarsest(*(it.dtype if it.itemsize > 1 else FLOAT32 for it in (data, ratio)))
    scale = 1 / (1 - Tracked.of(ratio.reshape(()), precision))
    kept = (Tracked.of(data, precision) * scale).bounded(data.dtype)
    unspecified_if(
        np.any(np.isfinite(kept.exact) & ~np.isfinite(widen(kept.value))) and data.itemsize == 1,
        "The text does not say whether an 8-bit float saturates when it is scaled.",
    )
    telling = widen(data) != 0  # a zero looks the same, kept or dropped

    def output_fault(output: Array, _: Sequence[Any]) -> str | None:
        found = widen(output)
        is_zero = found == 0
        is_scaled = (np.abs(found - kept.exact) <= kept.bound) | (found == widen(kept.value))
        if stray := np.count_nonzero(~is_zero & ~is_scaled & np.isfinite(kept.exact)):
            return f"{stray} of {data.size} elements are neither 0 nor data / (1 - {share:g})"
        return _share_fault(is_zero[telling], share)

    def mask_fault(mask: Array, outputs: Sequence[Any]) -> str | None:
        if np.shape(outputs[0]) != mask.shape:
            return None  # the output's own fault is reported
        if differing := np.count_nonzero((mask != (widen(outputs[0]) != 0)) & telling):
            return f"{differing} of {mask.size} elements disagree with the output"
        return None

    # One possible outcome: the multiples of the golden ratio spread evenly over [0, 1).
    mask = (np.arange(1, data.size + 1) * GOLDEN_RATIO % 1 >= share).reshape(data.shape)
    example = np.where(mask, kept.value, np.zeros((), data.dtype))
    return [
        Judged(
            example, f"0 with probability {share:g}, or else scaled", output_fault, is_random=True
        ),
        Judged(np.asarray(mask), "true where the output is kept", mask_fault, is_random=True),
    ]


def _share_fault(is_dropped: Array, share: float) -> str | None:
    """Hoeffding's inequality limits how far the count may be from its mean."""
    count, dropped = is_dropped.size, np.count_nonzero(is_dropped)
    allowed = math.sqrt(count * math.log(2 / FALSE_ALARM) / 2)
    deviation = abs(dropped - share * count)
    if deviation <= allowed:
        return None
    fault = f"{dropped} of {count} are dropped, expected {share * count:.0f} +/- {allowed:.0f}"
    has_drawn = 0 < dropped < count
    return fault_of_counts(fault, (deviation / allowed) ** 2) if has_drawn else fault
