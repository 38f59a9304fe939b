"""Fourier transforms, windows and the mel filter bank."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from onnx_conformance.ir.types import NUMBERS, Element
from onnx_conformance.ir.values import Array
from onnx_conformance.reference import (
    implements,
    limit_size,
    require,
    unanswerable_if,
    unspecified_if,
)
from onnx_conformance.reference.bounds.answers import Answer, Bounded, Either, Judged
from onnx_conformance.reference.bounds.numerics import (
    FLOAT32,
    DType,
    epsilon,
    is_float,
    sum_error,
    transcendental_ulps,
    widen,
    within,
)
from onnx_conformance.reference.parts.axes import normal_axis
from onnx_conformance.reference.parts.gaps import note_overflow
from onnx_conformance.reference.parts.operands import checked_shape, element_coded, scalar

# How far from its place on the mel scale a triangle's corner may be moved to meet a bin.
SNAPPING_BINS = 1.5


def _as_complex(pairs: Array) -> Array:
    require(pairs.ndim >= 2 and pairs.shape[-1] in (1, 2), "the last dimension must be 1 or 2")
    wide = widen(pairs)
    return wide[..., 0] + 1j * (wide[..., 1] if pairs.shape[-1] == 2 else 0)


def _transform(
    signal: Array, dtype: DType, length: int, axis: int, inverse: int, onesided: int
) -> Bounded:
    """Each result sums `length` terms, whose factors are computed sines and cosines."""
    require(length >= 1, "the transform's length must be positive")
    limit_size([signal.size // max(signal.shape[axis], 1), length])
    unanswerable_if(not signal.shape[axis], "The text has no signal without samples.")
    to_real = inverse and onesided
    used = length // 2 + 1 if to_real else length
    signal = np.moveaxis(signal, axis, -1)[..., :used]
    is_nan = np.isnan(signal)
    unspecified_if(
        np.any(is_nan.any(-1) & ~(is_nan.all(-1) & (signal.shape[-1] > 1))),
        "Which parts of a result a lone NaN reaches depends on the algorithm.",
    )
    magnitude = (np.abs(signal.real) + np.abs(signal.imag)).sum(-1, keepdims=True)
    if to_real:
        parts = [np.fft.irfft(signal, length)]
        magnitude = 2 * magnitude / length
    elif inverse:
        result = np.fft.ifft(signal, length)
        parts, magnitude = [result.real, result.imag], magnitude / length
    else:
        result = np.fft.fft(signal, length)[..., : length // 2 + 1 if onesided else length]
        parts = [result.real, result.imag]
    error = sum_error(length + int(transcendental_ulps(dtype)), magnitude, dtype)
    answer = within(np.stack(parts, axis=-1), dtype, error[..., None])
    return answer.rearranged(lambda array: np.moveaxis(array, -2, axis))


@implements("DFT", versions=[17, 20])
def dft(
    x: Array,
    dft_length: Array | None = None,
    axis: Array | None = None,
    *,
    inverse: int,
    onesided: int,
) -> Bounded:
    signal = _as_complex(x)
    along = normal_axis(-2 if axis is None else scalar(axis, "axis"), x.ndim)
    require(along != x.ndim - 1, "the last dimension is not a signal axis")
    if onesided:
        require(x.shape[-1] == (2 if inverse else 1), "RFFT takes real input, and IRFFT complex")
    length = 2 * (x.shape[along] - 1) if inverse and onesided else x.shape[along]
    if dft_length is not None:
        length = scalar(dft_length, "dft_length")
    return _transform(signal, x.dtype, length, along, inverse, onesided)


@implements("STFT", versions=[17])
def stft(
    signal: Array,
    frame_step: Array,
    window: Array | None = None,
    frame_length: Array | None = None,
    *,
    onesided: int,
) -> Bounded:
    require(signal.ndim == 3, "the signal must have rank 3")
    require(not onesided or signal.shape[2] == 1, "a complex signal has no one-sided transform")
    require(window is None or window.ndim == 1, "the window must have rank 1")
    length = signal.shape[1] if window is None else len(window)
    if frame_length is not None:
        length = scalar(frame_length, "frame_length")
    require(window is None or window.shape == (length,), "the window must have frame_length values")
    step = scalar(frame_step, "frame_step")
    require(step >= 1 and 1 <= length <= signal.shape[1], "the frames do not fit the signal")
    starts = np.arange((signal.shape[1] - length) // step + 1) * step
    frames = _as_complex(signal)[:, starts[:, None] + np.arange(length)]
    if window is not None:
        frames = frames * widen(window)
    return _transform(frames, signal.dtype, length, 2, 0, onesided)


def _real_type(code: int) -> Element:
    element = element_coded(code)
    require(element.name in NUMBERS, f"the output cannot be {element.name}")
    return element


def _cosine_window(
    size: Array, coefficients: Sequence[float], *, periodic: int, output_datatype: int
) -> Answer:
    """The sum of coefficients[k] * cos(2 * pi * k * n / D)."""
    count = scalar(size, "size")
    checked_shape([count], "size")
    unspecified_if(not count, "The text allows a size of 0, and shape inference does not.")
    unspecified_if(count == 1 and not periodic, "The formula divides by 0.")
    angle = 2 * np.pi * np.arange(count) / (count if periodic else count - 1)
    exact = np.asarray(sum(it * np.cos(k * angle) for k, it in enumerate(coefficients)))
    # The function body works in float32 for every output type. An angle is rounded three times.
    ulps = [transcendental_ulps(FLOAT32) / 2 + 1.5 * k * angle for k in range(len(coefficients))]
    error = epsilon(FLOAT32) * (np.abs(coefficients) @ np.array(ulps))
    element = _real_type(output_datatype)
    if element.is_integer:
        note_overflow(np.trunc(exact), element.dtype)
        return Either([np.trunc(exact + it).astype(element.dtype) for it in (0, -error, error)])
    return within(exact, element.dtype, error)


@implements("HannWindow", versions=[17])
def hann_window(size: Array, **attributes: int) -> Answer:
    return _cosine_window(size, [0.5, -0.5], **attributes)


@implements("HammingWindow", versions=[17])
def hamming_window_of_fractions(size: Array, **attributes: int) -> Answer:
    return _cosine_window(size, [25 / 46, -21 / 46], **attributes)


@implements("HammingWindow", versions=[29])
def hamming_window(size: Array, *, alpha: float, beta: float, **attributes: int) -> Answer:
    require(scalar(size, "size") > 0, "size must be positive")
    return _cosine_window(size, [alpha, -beta], **attributes)


@implements("BlackmanWindow", versions=[17])
def blackman_window(size: Array, **attributes: int) -> Answer:
    return _cosine_window(size, [0.42, -0.5, 0.08], **attributes)


@implements("MelWeightMatrix", versions=[17])
def mel_weight_matrix(
    num_mel_bins: Array,
    dft_length: Array,
    sample_rate: Array,
    lower_edge_hertz: Array,
    upper_edge_hertz: Array,
    *,
    output_datatype: int,
) -> Judged:
    """The text fixes the shape, the scale and the peaks, but not where the corners meet the bins.

    ONNX's published example divides the range into one step more than the triangles need, and
    moves each corner down to a bin. That is the example here; the rule allows either division.
    """
    bands, length = scalar(num_mel_bins, "num_mel_bins"), scalar(dft_length, "dft_length")
    rate = scalar(sample_rate, "sample_rate")
    require(bands >= 0 and length >= 1 and rate >= 1, "a count is out of range")
    limit_size([length, bands])
    edges = np.array([scalar(it, "edge") for it in (lower_edge_hertz, upper_edge_hertz)], float)
    unspecified_if(
        not 0 <= edges[0] < edges[1] <= rate / 2,
        "The text has only edges in order, between 0 and half the sample rate.",
    )
    lowest, highest = 2595 * np.log10(1 + edges / 700)

    def corners_in_hertz(steps: int) -> Array:
        mels = lowest + (highest - lowest) * np.arange(bands + 2) / steps
        return np.asarray(700 * (10 ** (mels / 2595) - 1))

    early, late = corners_in_hertz(bands + 2), corners_in_hertz(bands + 1)
    corners = np.floor(early * (length + 1) / rate)
    left, peak, right = corners[:-2], corners[1:-1], corners[2:]
    unspecified_if(
        np.any((left == peak) | (peak == right)),
        "The text does not say what becomes of a triangle that lies between two bins.",
    )
    offset = np.arange(length // 2 + 1)[:, None] - peak
    slope = np.maximum(np.where(offset < 0, peak - left, right - peak), 1)
    example = np.maximum(1 - np.abs(offset) / slope, 0).astype(_real_type(output_datatype).dtype)
    first, last = early * length / rate - SNAPPING_BINS, late * length / rate + SNAPPING_BINS

    def fault(actual: Array, _: Sequence[Any]) -> str | None:
        for band, weights in enumerate(actual.astype(np.float64).T):
            if found := _triangle_fault(weights, first[band:], last[band:], is_float(actual)):
                return f"band {band} {found}"
        return None

    return Judged(example, "triangles of peak 1, evenly spaced in mels", fault)


def _triangle_fault(weights: Array, first: Array, last: Array, has_slopes: bool) -> str | None:
    """`first` and `last` bound the bins of the left corner, the peak and the right corner."""
    peak = int(weights.argmax())
    if not (abs(weights[peak] - 1) <= 4 * epsilon(FLOAT32) and weights.min() >= 0):
        return f"has weights from {weights.min():g} to {weights.max():g}, expected 0 to 1"
    if not first[1] <= peak <= last[1]:
        return f"peaks at bin {peak}, expected between {first[1]:.1f} and {last[1]:.1f}"
    if np.any(np.diff(weights[: peak + 1]) < 0) or np.any(np.diff(weights[peak:]) > 0):
        return "is not a triangle"
    start, end = np.flatnonzero(weights)[[0, -1]]
    if start < first[0] or end > last[2]:
        return f"covers bins {start} to {end}, expected within {first[0]:.1f} to {last[2]:.1f}"
    if has_slopes and (start > last[0] + 1 or end < min(first[2], len(weights)) - 1):
        return f"does not span from one neighbour's peak to the other's: bins {start} to {end}"
    return None
