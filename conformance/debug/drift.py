"""How far the backend's values are from those of the reference's own run, along the model."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from onnx_conformance.debug.network import Network, Site
from onnx_conformance.ir.values import Value
from onnx_conformance.reference.bounds.numerics import epsilon, is_float

# An output drifts if its relative error is over this, and over a few roundings of its type.
NOTICEABLE = 1e-4
_ROUNDINGS = 2
_STEEPEST_SHOWN = 5
_LEAST_GROWTH = 2
_LEAST_SHOWN = NOTICEABLE / 20


@dataclass(frozen=True)
class Point:
    site: Site
    error: float
    inherited: float  # the largest error among its inputs
    is_passed_on: bool  # a mean near zero has a large relative error, which harms no reader


@dataclass(frozen=True)
class Drift:
    outputs: dict[str, float]  # each one's relative error
    is_noticeable: bool
    points: list[Point]

    @property
    def steepest(self) -> list[Point]:
        """In the model's order, the nodes that raise the largest error so far by most."""
        highest, rises = _LEAST_SHOWN, []
        for point in (it for it in self.points if it.is_passed_on):
            if point.error > _LEAST_GROWTH * highest:
                rises.append((point.error / highest, point))
            highest = max(highest, point.error)
        rises.sort(key=lambda it: -it[0])
        return sorted((it for _, it in rises[:_STEEPEST_SHOWN]), key=lambda it: it.site.path)


def drift_of(
    network: Network,
    rehearsed: Mapping[str, Value],
    recorded: Mapping[str, Value],
    outputs: Mapping[str, Any],
) -> Drift:
    shared = (it for it in network.maker if it in rehearsed and it in recorded)
    errors = {it: error for it in shared if (error := _error(rehearsed[it], recorded[it])) >= 0}

    def largest(names: Iterable[str]) -> float:
        return max((errors.get(it, 0.0) for it in names), default=0.0)

    points = []
    for at, names in enumerate(network.makes):
        if any(it in errors and it not in network.foldable for it in names):
            later = [
                it for name in names for by in network.readers[name] for it in network.makes[by]
            ]
            is_passed_on = not later or largest(later) * _LEAST_GROWTH >= largest(names)
            errors_here = largest(names), largest(network.reads[at])
            points.append(Point(network.site(at), *errors_here, is_passed_on))
    final = {name: _error(rehearsed[name], it) for name, it in outputs.items() if name in rehearsed}
    final = {name: it for name, it in final.items() if it >= 0}
    is_noticeable = any(it > _noticeable(outputs[name]) for name, it in final.items())
    return Drift(final, is_noticeable, points)


def _noticeable(tensor: Any) -> float:
    return max(NOTICEABLE, _ROUNDINGS * epsilon(tensor.dtype)) if is_float(tensor) else 0.0


@np.errstate(all="ignore")
def _error(right: Value, found: Any) -> float:
    """The norm of the difference over that of the values, at most 1. Negative if there is none.

    The huge numbers of a mask would drown all others, and so count only if they differ.
    """
    if not (isinstance(right, np.ndarray) and isinstance(found, np.ndarray)):
        return -1
    if right.dtype.kind in "Oc" or found.dtype != right.dtype:
        return -1
    if right.shape != found.shape:
        return 1
    if right.tobytes() == found.tobytes():
        return 0
    exact, actual = right.astype(np.float64), found.astype(np.float64)
    is_ordinary = np.abs(exact) < 2.0**63
    if (is_ordinary != (np.abs(actual) < 2.0**63)).any():
        return 1
    distance, size = (np.linalg.norm(it[is_ordinary]) for it in (actual - exact, exact))
    return min(float(distance / size), 1.0) if distance else 0.0
