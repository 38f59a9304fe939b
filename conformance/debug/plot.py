"""Lays out the plot of the error along the model."""

from __future__ import annotations

import math
from dataclasses import dataclass

from onnx_conformance.debug.record import Json

WIDTH, HEIGHT = 900, 300
LEFT, RIGHT, TOP, BOTTOM = 50, 885, 15, 262
# Errors below 10 to this power, and none at all, lie on the lowest line.
_LEAST_EXPONENT = -9
_MOST_TICKS = 8


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    point: Json
    kind: str  # "wrong", "steep" or ""


@dataclass(frozen=True)
class Plot:
    dots: list[Dot]
    levels: list[tuple[float, str]]
    ticks: list[tuple[float, int]]


def plot_of(record: Json) -> Plot | None:
    drift = record["drift"]
    if not (drift and drift["nodes"]):
        return None
    points = drift["nodes"]
    last = max(points[-1]["position"], 1)
    exponents = [math.log10(max(it["error"], 10.0**_LEAST_EXPONENT)) for it in points]
    top = max(math.ceil(max(exponents)), _LEAST_EXPONENT + 3)
    wrong = {it["name"] for fault in record["wrong"] for it in fault["places"]}

    def x_of(position: int) -> float:
        return round(LEFT + (RIGHT - LEFT) * position / last, 1)

    def y_of(exponent: float) -> float:
        share = (exponent - _LEAST_EXPONENT) / (top - _LEAST_EXPONENT)
        return round(BOTTOM - (BOTTOM - TOP) * share, 1)

    def kind_of(point: Json) -> str:
        is_steep = drift["is_noticeable"] and point in drift["steepest"]
        return "wrong" if point["name"] in wrong else "steep" if is_steep else ""

    steps = (it * 10**power for power in range(9) for it in (1, 2, 5))
    step = next(it for it in steps if last / it <= _MOST_TICKS)
    return Plot(
        [
            Dot(x_of(point["position"]), y_of(exponent), point, kind_of(point))
            for point, exponent in zip(points, exponents, strict=True)
        ],
        [(y_of(it), f"1e{it}" if it else "1") for it in range(_LEAST_EXPONENT, top + 1)],
        [(x_of(it), it) for it in range(0, last + 1, step)],
    )
