"""The optimizers and Gradient, of the domain ai.onnx.preview.training."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from onnx_conformance.ir.values import Array
from onnx_conformance.reference import Context, implements, require, unspecified_if
from onnx_conformance.reference.bounds.answers import Bounded
from onnx_conformance.reference.bounds.numerics import coarsest, transcendental_ulps
from onnx_conformance.reference.bounds.tracked import Tracked
from onnx_conformance.reference.parts.axes import broadcast_shape
from onnx_conformance.reference.parts.differentiation import gradients
from onnx_conformance.reference.parts.operands import scalar


def _each_tensor(
    update: Callable[..., Sequence[Tracked]],
    rate: Array,
    count: Array,
    tensors: Sequence[Array],
    kinds: int,
) -> list[Bounded]:
    """`update(rate, x, gradient, *state)` gives the new x and state of one optimized tensor.

    Inputs and outputs list all tensors of one kind before those of the next.
    """
    require(tensors and len(tensors) % kinds == 0, f"each optimized tensor needs {kinds} inputs")
    scalar(rate, "R")
    unspecified_if(scalar(count, "T") < 0, "The text has no negative update count.")
    optimized = len(tensors) // kinds
    updated = []
    for position in range(optimized):
        own = tensors[position::optimized]
        shape = broadcast_shape(*(it.shape for it in own))
        unspecified_if(
            any(it.shape != shape for it in (own[0], *own[2:])),
            "The text does not say which shape an output has when the inputs broadcast.",
        )
        precision = coarsest(rate.dtype, *(it.dtype for it in own))
        results = update(*(Tracked.of(it, precision) for it in (rate.reshape(()), *own)))
        before = (own[0], *own[2:])
        updated.append([new.bounded(old.dtype) for new, old in zip(results, before, strict=True)])
    return [answer for kind in zip(*updated, strict=True) for answer in kind]


@implements("Adagrad", versions=[1])
def adagrad(
    rate: Array,
    count: Array,
    *tensors: Array,
    decay_factor: float,
    epsilon: float,
    norm_coefficient: float,
) -> list[Bounded]:
    def update(r: Tracked, x: Tracked, g: Tracked, h: Tracked) -> list[Tracked]:
        r = r / (1 + r.constant(count.reshape(())) * decay_factor)
        g = norm_coefficient * x + g
        h = h + g * g
        return [x - r * g / (h.sqrt() + epsilon), h]

    return _each_tensor(update, rate, count, tensors, kinds=3)


@implements("Adam", versions=[1])
def adam(
    rate: Array,
    count: Array,
    *tensors: Array,
    alpha: float,
    beta: float,
    epsilon: float,
    norm_coefficient: float,
    norm_coefficient_post: float,
) -> list[Bounded]:
    steps = scalar(count, "T")

    def update(r: Tracked, x: Tracked, g: Tracked, v: Tracked, h: Tracked) -> list[Tracked]:
        def complement(coefficient: float, power: int = 1) -> Tracked:
            ulps = transcendental_ulps(r.precision) if power > 1 else 0
            return 1 - r.constant(coefficient).monotonic(lambda it: it**power, ulps)

        g = norm_coefficient * x + g
        v = alpha * v + complement(alpha) * g
        h = beta * h + complement(beta) * g * g
        if steps > 0:
            r = r * complement(beta, steps).sqrt() / complement(alpha, steps)
        x = x - r * v / (h.sqrt() + epsilon)
        return [complement(norm_coefficient_post) * x, v, h]

    return _each_tensor(update, rate, count, tensors, kinds=4)


@implements("Momentum", versions=[1])
def momentum(
    rate: Array,
    count: Array,
    *tensors: Array,
    alpha: float,
    beta: float,
    mode: str,
    norm_coefficient: float,
) -> list[Bounded]:
    require(mode in ("standard", "nesterov"), "the mode is standard or nesterov")

    def update(r: Tracked, x: Tracked, g: Tracked, v: Tracked) -> list[Tracked]:
        g = norm_coefficient * x + g
        v = alpha * v + (beta if count.item() > 0 else 1) * g
        return [x - r * (v if mode == "standard" else g + alpha * v), v]

    return _each_tensor(update, rate, count, tensors, kinds=3)


@implements("Gradient", versions=[1])
def gradient(
    *inputs: Array, xs: Sequence[str], y: str, zs: Sequence[str] = (), context: Context
) -> list[Bounded]:
    require(len(inputs) == len(xs) + len(zs), "each name in xs and zs needs one input")
    require(len({*xs, *zs}) == len(inputs), "a name is listed twice")
    point = dict(zip([*xs, *zs], inputs, strict=True))
    return [it.bounded() for it in gradients(y, xs, point, context)]
