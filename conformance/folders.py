"""The case layout that onnx's own suite and existing harnesses use.

test_<name>/model.onnx
test_<name>/data.json
test_<name>/test_data_set_0/input_<i>.pb, output_<i>.pb
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from onnx_conformance.ir.values import Opt, Seq, Value
from onnx_conformance.reference.answers import Answer, Bounded
from onnx_conformance.reference.numerics import is_float, widen


@dataclass(frozen=True)
class Tolerance:
    """The defaults are those of onnx's own runner."""

    rtol: float = 1e-3
    atol: float = 1e-7


def with_tolerance(value: Value, tolerance: Tolerance) -> Answer:
    """A stored output as an answer. Only floats get the tolerance."""
    if isinstance(value, Seq):
        return Seq(value.item_type, tuple(with_tolerance(it, tolerance) for it in value.items))
    if isinstance(value, Opt) and value.item is not None:
        return Opt(value.item_type, with_tolerance(value.item, tolerance))
    if not isinstance(value, np.ndarray) or not is_float(value):
        return value
    with np.errstate(invalid="ignore"):
        exact = widen(value)
        bound = np.where(np.isfinite(exact), tolerance.atol + tolerance.rtol * np.abs(exact), 0)
    return Bounded(value, exact, bound)
