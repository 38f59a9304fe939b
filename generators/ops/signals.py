"""Fourier transforms, windows and the mel filter bank."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from onnx_conformance.generators import Draw, Op, Recipe, generator, lazy
from onnx_conformance.generators.data import shapes, values
from onnx_conformance.ir.values import Array, Shape

WINDOWS = ("HannWindow", "HammingWindow", "BlackmanWindow")
# Each kind of transform: the input's last dimension, `inverse` and `onesided`.
TRANSFORMS = {
    "complex": (2, 0, 0),
    "real": (1, 0, 0),
    "inverse": (2, 1, 0),
    "inverse_of_real": (1, 1, 0),
    "rfft": (1, 0, 1),
    "irfft": (2, 1, 1),
}
# A window so long that the 16-bit types cannot hold its indices.
BEYOND_FLOAT16 = 2051
# A long sum's bound in a 16-bit type would allow anything.
WIDE_TYPES = {"T1": ["float32", "float64"]}


@lazy()
def _half_spectrum(draw: Draw, shape: Shape, axis: int, length: int | None) -> Array:
    """The spectrum of a real signal, which is real at frequency 0 and at half the length."""
    spectrum = draw.random.uniform(shape, -4, 4)
    bins = np.moveaxis(spectrum, axis, 0)
    length = length or 2 * (len(bins) - 1)
    bins[0, ..., 1] = 0
    if length % 2 == 0 and length // 2 < len(bins):
        bins[length // 2, ..., 1] = 0
    # The text lists one bin more than its output shapes have. A zero there suits both readings.
    bins[length // 2 + 1 :][:1] = 0
    return draw.array(spectrum)


def _dft(
    op: Op, transform: str, shape: Shape, axis: int | None, length: int | None = None, **tags: Any
) -> Recipe:
    parts, inverse, onesided = TRANSFORMS[transform]
    signal = values.moderate((*shape, parts))
    if transform == "irfft":
        along = op.spec.defaults.get("axis", -2) if axis is None else axis
        signal = _half_spectrum((*shape, parts), along, length)
    return Recipe(
        [signal.named(*(f"n{at}" for at in range(len(shape))), None), length],
        {"axis": axis, "inverse": inverse, "onesided": onesided},
        tags={"parts": parts, **tags},
    )


@generator("DFT")
def axes(op: Op) -> Iterator[Recipe]:
    """With three signal axes, the default axes of versions 17 and 20 differ."""
    for transform, axis in product(TRANSFORMS, (None, 0, 1, 2, -2, -3, -4)):
        yield _dft(op, transform, (3, 4, 5), axis, axis_given=axis is not None)


@generator("DFT")
def resized(op: Op) -> Iterator[Recipe]:
    lengths = {"same": 6, "padded_even": 8, "padded_odd": 13, "cut_even": 4, "cut_odd": 3, "one": 1}
    for transform, (name, length) in product(TRANSFORMS, lengths.items()):
        yield _dft(op, transform, (2, 6, 3), 1, length, change=name)
    for name, length in (("whole_even", 10), ("whole_odd", 11)):
        yield _dft(op, "irfft", (2, 6, 3), 1, length, change=name)


@generator("DFT")
def sizes(op: Op) -> Iterator[Recipe]:
    classes: dict[str, Shape] = {
        "two": (3, 2),
        "one": (3, 1),
        "prime": (2, 7),
        "rank5": (2, 4, 1, 3),
        "no_items": (0, 4),
        "long_power_of_two": (1, 128),
        "long_prime": (1, shapes.LONG),
        "long_composite": (2, 60),
    }
    for (name, shape), transform in product(classes.items(), TRANSFORMS):
        if (name, transform) != ("one", "irfft"):  # whose default length is 0
            recipe = _dft(op, transform, shape, None, size=name)
            yield replace(recipe, types=WIDE_TYPES if name.startswith("long") else {})
    if op.version >= 20:  # which has no batch dimension
        yield from (_dft(op, transform, (6,), None, size="rank2") for transform in TRANSFORMS)


@generator("DFT")
def forbidden(op: Op) -> Iterator[Recipe]:
    yield _dft(op, "complex", (2, 4), -1).forbidden()
    yield _dft(op, "complex", (2, 4), 3).forbidden()
    for parts, inverse in ((2, 0), (1, 1)):
        yield Recipe(
            [values.moderate((2, 4, parts))],
            {"onesided": 1, "inverse": inverse},
            kind="invalid",
        )


def _stft(signal: str, given: str, shape: Shape, length: int, step: int, **tags: Any) -> Recipe:
    """`given` says which of the window and the frame length are inputs."""
    inputs = [
        values.moderate((*shape, 2 if signal == "complex" else 1)).named("batch", "samples", None),
        step,
        values.uniform((length,), 0.125, 1) if given in ("window", "both") else None,
        length if given in ("length", "both") else None,
    ]
    tags |= {"signal": signal, "given": given}
    return Recipe(inputs, {"onesided": int(signal == "onesided")}, tags=tags)


@generator("STFT")
def frames(op: Op) -> Iterator[Recipe]:
    signals = ("onesided", "real", "complex")
    # The signal's shape, the frame's length and the step.
    framings: dict[str, tuple[Shape, int, int]] = {
        "overlapping": ((2, 12), 4, 2),
        "samples_left_over": ((2, 14), 6, 3),
        "odd_length": ((2, 11), 5, 1),
        "with_gaps": ((3, 13), 3, 5),
        "step_past_end": ((2, 9), 4, 20),
        "whole_signal": ((2, 8), 8, 1),
        "one_sample": ((2, 5), 1, 2),
        "no_items": ((0, 12), 4, 2),
        "long": ((1, 200), 80, 32),
    }
    for name, signal, given in product(framings, signals, ("both", "window", "length")):
        recipe = _stft(signal, given, *framings[name], framing=name)
        yield replace(recipe, types=WIDE_TYPES if name == "long" else {})
    for signal in signals:
        yield _stft(signal, "neither", (2, 6), 6, 2, framing="whole_signal")
    complex_signal = _stft("complex", "window", (2, 12), 4, 2, framing="overlapping")
    yield replace(complex_signal, attributes={"onesided": 1}).forbidden()
    unequal = _stft("real", "both", (2, 12), 4, 2, framing="window_too_short")
    yield unequal.with_input(3, 5).forbidden()


def _with_output_type(op: Op, recipe: Recipe) -> Iterator[Recipe]:
    """`output_datatype` gives the type, and may be left out for float32."""
    param = op.spec.outputs[0].type
    yield replace(recipe, types={param: ["float32"]})
    yield replace(
        recipe,
        attributes={**recipe.attributes, "output_datatype": values.type_code()},
        types={param: [name for name in op.types(param) if name != "float32"]},
    )


@generator(*WINDOWS)
def window_sizes(op: Op) -> Iterator[Recipe]:
    for size, periodic in product((10, 9, 2, 1, 0, BEYOND_FLOAT16), (1, 0)):
        recipe = Recipe([size], {"periodic": periodic}, tags={"size": size}, data=())
        plain = replace(recipe, types={"T2": ["float32"]})
        if size == 0 and op.has("alpha"):
            yield plain.forbidden()
        elif size == 0 or (size, periodic) == (1, 0):
            yield plain.left_open()
        else:
            yield from _with_output_type(op, recipe)


@generator("HammingWindow")
def coefficients(op: Op) -> Iterator[Recipe]:
    if not op.has("alpha"):
        return
    # The last pair is large enough for an integer output to show the curve.
    pairs = ((0.75, 0.25), (0.75, None), (None, -0.25), (60.0, 50.0))
    for (alpha, beta), periodic in product(pairs, (1, 0)):
        attributes = {"alpha": alpha, "beta": beta, "periodic": periodic}
        yield from _with_output_type(op, Recipe([11], attributes, data=()))


@generator("MelWeightMatrix")
def banks(op: Op) -> Iterator[Recipe]:
    # The number of bands, the DFT's length, the sample rate, and the two edges.
    classes = {
        "speech": [6, 128, 16000, 128, 7168],
        "odd_length": [4, 101, 8000, 256, 3072],
        "up_to_nyquist": [5, 96, 8192, 0, 4096],
        "one_band": [1, 32, 8000, 512, 3584],
        "narrow_range": [3, 512, 44100, 4096, 8192],
        "more_bands_than_bins": [12, 16, 8192, 0, 4096],
    }
    for name, inputs in classes.items():
        recipe = Recipe(inputs, tags={"bank": name}, data=())
        if name == "more_bands_than_bins":
            yield replace(recipe, types={"T3": ["float32"]}, kind="unspecified")
        else:
            yield from _with_output_type(op, recipe)
