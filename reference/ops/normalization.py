"""Operators that scale a tensor by its own statistics, or by given ones."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from onnx_conformance.ir.schemas import OpVersion
from onnx_conformance.ir.values import Array, Shape
from onnx_conformance.reference import Context, implements, limit_size, require, unspecified_if
from onnx_conformance.reference.bounds import numerics
from onnx_conformance.reference.bounds.answers import Answer, Bounded, Either
from onnx_conformance.reference.bounds.numerics import FLOAT32, DType, coarsest, transcendental_ulps
from onnx_conformance.reference.bounds.tracked import Tracked
from onnx_conformance.reference.parts.axes import broadcast_shape, normal_axes, normal_axis
from onnx_conformance.reference.parts.gaps import note_infinity, note_lost_powers
from onnx_conformance.reference.parts.operands import element_coded

Axes = tuple[int, ...]


def _moments(x: Tracked, axes: Axes) -> tuple[Tracked, Tracked]:
    """The mean, and the population variance as the mean of squared deviations."""
    mean = x.mean(axes, keepdims=True)
    deviation = x - mean
    return mean, (deviation * deviation).mean(axes, keepdims=True)


def _moments_in_one_pass(x: Tracked, axes: Axes) -> tuple[Tracked, Tracked]:
    """The same, with room for E[x^2] - E[x]^2, where the specification computes that."""
    mean, variance = _moments(x, axes)
    cancelling = (x * x).mean(axes, keepdims=True) - mean * mean
    return mean, variance.step(variance.exact, np.maximum(variance.error, cancelling.error), 0)


def _deviation(variance: Tracked, epsilon: float) -> Tracked:
    return (variance + variance.constant(epsilon)).sqrt()


def _scaled(normalized: Tracked, scale: Array, bias: Array | None, dtype: DType) -> Bounded:
    """The second stage, which has the output's type whatever the first was computed in."""
    precision = coarsest(dtype, scale.dtype)
    y = normalized.cast(precision) * Tracked.of(scale, precision)
    if bias is not None:
        y = y + Tracked.of(bias, precision)
    return y.bounded(dtype)


def _per_channel(x: Array, *parameters: Array) -> list[Array]:
    """Vectors of size C, shaped to broadcast along axis 1."""
    require(x.ndim >= 1, "X has no batch axis")
    channels = x.shape[1:2] or (1,)
    require(all(it.shape == channels for it in parameters), "a parameter's shape is not (C)")
    return [it.reshape(channels + (1,) * (x.ndim - 2)) for it in parameters]


def _from_axis(first: int, x: Array) -> Axes:
    return tuple(range(first, x.ndim))


def _stash_dtype(code: int) -> DType:
    element = element_coded(code)
    require(element.family == "float" and element.bits >= 16, "stash_type is not a float type")
    return element.dtype


def _note_mode(x: Array, training: bool, context: Context) -> None:
    statistics = 2 if context.op.version >= 14 else 4
    require(context.outputs in (1, 1 + statistics), "all the statistics are outputs, or none is")
    unspecified_if(
        context.outputs > 1 and context.wanted == {0} and not training,
        "The text does not say whether unnamed outputs select training.",
    )
    unspecified_if(training and not x.size, "An empty batch has no mean.")
    if training:
        note_infinity(x)


@implements("BatchNormalization", versions=[1, 6, 7, 9])
def batch_normalization_with_saved_statistics(
    x: Array,
    *parameters: Array,
    epsilon: float,
    momentum: float,
    spatial: int = 1,
    is_test: int | None = None,
    context: Context,
) -> list[Answer]:
    training = any(context.node.output[1:]) if is_test is None else not is_test
    if spatial or is_test is not None:
        scale, bias, mean, variance = _per_channel(x, *parameters)
    else:
        require(x.ndim >= 2, "X has no channel axis")
        require(all(it.shape == x.shape[1:] for it in parameters), "a parameter's shape is wrong")
        scale, bias, mean, variance = parameters
    _note_mode(x, training, context)
    if not training:
        return [_batch_inference(x, scale, bias, mean, variance, epsilon)]

    unspecified_if(
        is_test is not None, "The statistics must be updated in place, which no graph can say."
    )
    axes = (0, *_from_axis(2, x)) if scale.shape != x.shape[1:] else (0,)
    data, shape = Tracked.of(x), parameters[0].shape
    current_mean, current_variance = _moments(data, axes)
    y = _scaled((data - current_mean) / _deviation(current_variance, epsilon), scale, bias, x.dtype)
    # The text does not say whether the variance is the population's or the sample's. Nor does it
    # say in what form the variance is saved: some keep the inverse deviation.
    count = x.size // max(scale.size, 1)
    estimates = [current_variance, current_variance * count / max(count - 1, 1)]
    saved_variance = current_variance.reshape(shape).bounded()
    return [
        y,
        _running(parameters[2], current_mean, momentum),
        Either([_running(parameters[3], it, momentum) for it in estimates]),
        current_mean.reshape(shape).bounded(),
        Bounded(saved_variance.value, saved_variance.exact, np.inf),
    ]


@implements("BatchNormalization", versions=[14, 15])
def batch_normalization(
    x: Array,
    *parameters: Array,
    epsilon: float,
    momentum: float,
    training_mode: int,
    context: Context,
) -> list[Answer]:
    scale, bias, mean, variance = _per_channel(x, *parameters)
    _note_mode(x, bool(training_mode), context)
    if not training_mode:
        require(not any(context.node.output[1:]), "only training has more than one output")
        return [_batch_inference(x, scale, bias, mean, variance, epsilon)]

    widens = context.op.version >= 15 and x.dtype == np.float16
    data = Tracked.of(x, FLOAT32 if widens else x.dtype)
    current_mean, current_variance = _moments(data, (0, *_from_axis(2, x)))
    normalized = (data - current_mean) / _deviation(current_variance, epsilon)
    return [
        _scaled(normalized, scale, bias, x.dtype),
        _running(parameters[2], current_mean, momentum),
        _running(parameters[3], current_variance, momentum),
    ]


def _batch_inference(
    x: Array, scale: Array, bias: Array, mean: Array, variance: Array, epsilon: float
) -> Bounded:
    precision = coarsest(x.dtype, scale.dtype, mean.dtype)
    deviation = _deviation(Tracked.of(variance, precision), epsilon)
    gain = Tracked.of(scale, precision) / deviation
    unspecified_if(
        np.isinf(gain.exact).any(),
        "An infinite factor gives infinity as written, and NaN once the mean is folded into it.",
    )
    # Folded into one product and one sum, the formula rounds at the size of x and of the mean,
    # not of their difference. That bound holds for the formula as written, too.
    offset = Tracked.of(bias, precision) - Tracked.of(mean, precision) * gain
    return (Tracked.of(x, precision) * gain + offset).bounded(x.dtype)


def _running(before: Array, current: Tracked, momentum: float) -> Bounded:
    precision = coarsest(before.dtype, current.precision)
    current = current.reshape(before.shape).cast(precision)
    kept = current.constant(momentum)
    return (Tracked.of(before, precision) * kept + current * (1 - kept)).bounded(before.dtype)


@implements("InstanceNormalization", versions=[1, 6, 22])
def instance_normalization(x: Array, scale: Array, bias: Array, *, epsilon: float) -> Bounded:
    require(x.ndim >= 2, "the input has no channel axis")
    unspecified_if(x.ndim == 2, "The text has no input without a spatial axis.")
    scale, bias = _per_channel(x, scale, bias)
    data = Tracked.of(x)
    mean, variance = _moments(data, _from_axis(2, x))
    return _scaled((data - mean) / _deviation(variance, epsilon), scale, bias, x.dtype)


@implements("GroupNormalization", versions=[21])
def group_normalization(
    x: Array, scale: Array, bias: Array, *, epsilon: float, num_groups: int, stash_type: int
) -> Bounded:
    require(x.ndim >= 2, "X has no channel axis")
    require(num_groups > 0 and x.shape[1] % num_groups == 0, "num_groups does not divide C")
    limit_size([num_groups])
    scale, bias = _per_channel(x, scale, bias)
    grouped = x.reshape(len(x), num_groups, x.shape[1] // num_groups, *x.shape[2:])
    data = Tracked.of(grouped, _stash_dtype(stash_type))
    mean, variance = _moments_in_one_pass(data, _from_axis(2, grouped))
    lost = mean.exact**2 * numerics.epsilon(coarsest(x.dtype, data.precision))
    unspecified_if(
        np.any(lost > variance.exact + epsilon), "The function body's variance cancels here."
    )
    normalized = (data - mean) / _deviation(variance, epsilon)
    return _scaled(normalized.reshape(x.shape), scale, bias, x.dtype)


def _require_broadcast(shape: Shape, *parameters: Array | None) -> None:
    shapes = [it.shape for it in parameters if it is not None]
    require(broadcast_shape(shape, *shapes) == shape, "a parameter does not broadcast to X")


@implements("LayerNormalization", versions=[17])
def layer_normalization(
    x: Array,
    scale: Array,
    bias: Array | None = None,
    *,
    axis: int,
    epsilon: float,
    stash_type: int,
    wanted: set[int],
) -> list[Bounded]:
    _require_broadcast(x.shape, scale, bias)
    data = Tracked.of(x, _stash_dtype(stash_type))
    mean, variance = _moments(data, _from_axis(normal_axis(axis, x.ndim), x))
    unspecified_if(wanted - {0} and 0 in x.shape[axis:], "An empty set has no mean.")
    inverse = 1 / _deviation(variance, epsilon)
    y = _scaled((data - mean) * inverse, scale, bias, x.dtype)
    return [y, mean.bounded(), inverse.bounded()]


@implements("RMSNormalization", versions=[23])
def rms_normalization(
    x: Array, scale: Array, *, axis: int, epsilon: float, stash_type: int
) -> Bounded:
    _require_broadcast(x.shape, scale)
    data = Tracked.of(x, _stash_dtype(stash_type))
    axes = _from_axis(normal_axis(axis, x.ndim), x)
    unspecified_if(
        scale.ndim > len(axes), "The text broadcasts scale to X, or to the normalized shape."
    )
    mean_square = (data * data).mean(axes, keepdims=True)
    return _scaled(data / _deviation(mean_square, epsilon), scale, None, scale.dtype)


@implements("LpNormalization", versions=[1, 22])
def lp_normalization(x: Array, *, axis: int, p: int) -> Bounded:
    require(p in (1, 2), "p is 1 or 2")
    axis = normal_axis(axis, x.ndim)
    data = Tracked.of(x)
    if p == 1:
        norm = abs(data).sum(axis, keepdims=True)
    else:
        note_lost_powers(x, 2, axis)
        norm = (data * data).sum(axis, keepdims=True).sqrt()
    return (data / norm).where(norm.exact != 0, 0).bounded()


@implements("MeanVarianceNormalization", versions=[9, 13])
def mean_variance_normalization_in_one_pass(
    x: Array, *, axes: Sequence[int], op: OpVersion
) -> Bounded:
    data = Tracked.of(x)
    mean, variance = _moments_in_one_pass(data, _reduced_axes(axes, x))
    unspecified_if(
        op.version == 9 and not variance.exact.all(),
        "The text divides by zero, and the function body does not.",
    )
    return ((data - mean) / (variance.sqrt() + data.constant(np.float32(1e-9).item()))).bounded()


@implements("MeanVarianceNormalization", versions=[29])
def mean_variance_normalization(x: Array, *, axes: Sequence[int], epsilon: float) -> Bounded:
    data = Tracked.of(x, FLOAT32 if x.dtype.itemsize < 4 else x.dtype)
    mean, variance = _moments(data, _reduced_axes(axes, x))
    return ((data - mean) / (variance.sqrt() + data.constant(epsilon))).bounded(x.dtype)


def _reduced_axes(axes: Sequence[int], x: Array) -> Axes:
    return tuple(normal_axes(axes, x.ndim)) or _from_axis(0, x)


@implements("LRN", versions=[1, 13])
def local_response_normalization(
    x: Array, *, size: int, alpha: float, beta: float, bias: float
) -> Bounded:
    require(size > 0 and x.ndim >= 2, "LRN needs a positive size and a channel axis")
    limit_size([*x.shape, size])
    before, after = (size - 1) // 2, size // 2
    padded = np.pad(x, [(0, 0), (before, after), *[(0, 0)] * (x.ndim - 2)])
    regions = Tracked.of(padded[:, np.arange(x.shape[1])[:, None] + np.arange(size)])
    square_sum = (regions * regions).sum(2)
    base = square_sum.constant(bias) + square_sum.constant(alpha) / size * square_sum
    # A power is usually exp(beta * log(base)).
    ulps = transcendental_ulps(x.dtype) + 2 * np.abs(beta * np.log(base.exact))
    return (Tracked.of(x) / base.monotonic(lambda it: it**beta, ulps)).bounded()
