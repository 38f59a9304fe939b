"""Chooses inputs on which the model is valid, and tells of them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from onnx_conformance.debug.examination import prepared
from onnx_conformance.debug.made_inputs import Input
from onnx_conformance.debug.network import Network
from onnx_conformance.debug.prober import Prober
from onnx_conformance.debug.rehearsal import Rehearsal
from onnx_conformance.debug.workshop import Workshop
from onnx_conformance.reference.bounds.numerics import is_float


@dataclass(frozen=True)
class Start:
    inputs: Mapping[str, Input]
    prober: Prober
    rehearsal: Rehearsal

    @property
    def has_made_inputs(self) -> bool:
        return any(it.origin != "given" for it in self.inputs.values())

    @property
    def has_nan(self) -> bool:
        values = self.rehearsal.values
        outputs = (values[name] for name in self.prober.network.outputs if name in values)
        tensors = (it for it in outputs if isinstance(it, np.ndarray) and is_float(it))
        return any(np.isnan(it).any() for it in tensors)


def best_start(
    workshop: Workshop, network: Network, choices: Iterable[Mapping[str, Input]]
) -> Start:
    """The first that is valid and gives no NaN. Other sizes are no cure for a NaN."""
    first = with_nan = None
    for inputs in choices:
        values = {name: it.value for name, it in inputs.items()}
        start = Start(inputs, *prepared(workshop, network, values))
        first = first or start
        if not start.rehearsal.invalid and not start.has_nan:
            return start
        if with_nan:
            break
        with_nan = None if start.rehearsal.invalid else start
    assert first is not None
    return with_nan or first
