"""Resize and Upsample. Coordinates are exact fractions, so that a tie is seen as one."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, lru_cache, partial
from itertools import product

import numpy as np

from onnx_conformance.ir.schemas import OpVersion
from onnx_conformance.ir.types import BY_DTYPE
from onnx_conformance.ir.values import Array, Shape
from onnx_conformance.reference import (
    Invalid,
    implements,
    limit_size,
    require,
    unanswerable_if,
    unspecified_if,
)
from onnx_conformance.reference.bounds.answers import Bounded, Either, value_of
from onnx_conformance.reference.bounds.numerics import FLOAT32, DType, epsilon, is_float, widen
from onnx_conformance.reference.parts.axes import normal_axes
from onnx_conformance.reference.parts.gaps import INTEGER_ROUNDING, note_infinity, note_overflow
from onnx_conformance.reference.parts.interpolation import (
    LINEAR,
    Filter,
    Samples,
    Taps,
    cubic,
    taps_at,
    working_type,
)
from onnx_conformance.reference.parts.operands import checked_shape, vector

HALF = Fraction(1, 2)
# How many roundings the longest formula for a coordinate may suffer, in epsilons.
COORDINATE_EPSILONS = 3

ROUNDINGS: dict[str, Callable[[Fraction], int]] = {
    "round_prefer_floor": lambda it: math.ceil(it - HALF),
    "round_prefer_ceil": lambda it: math.floor(it + HALF),
    "floor": math.floor,
    "ceil": math.ceil,
}


@dataclass(frozen=True)
class Stretch:
    """What happens to one axis."""

    original: int
    resized: int
    scale: Fraction
    start: Fraction = Fraction(0)
    end: Fraction = Fraction(1)

    def refitted(self) -> Stretch:
        """With the scale as the ratio of the two whole lengths."""
        if not self.resized:
            return self
        return replace(self, scale=Fraction(self.resized, self.original))


@dataclass(frozen=True, eq=False)
class Line:
    """x_original = slope * x_resized + offset, along one axis."""

    stretch: Stretch
    slope: Fraction
    offset: Fraction = Fraction(0)

    @cached_property
    def is_identity(self) -> bool:
        unmoved = self.stretch.resized <= 1 or self.slope == 1
        return self.stretch.resized == self.stretch.original and unmoved and self.offset == 0

    @cached_property
    def coordinates(self) -> list[Fraction]:
        return [self.slope * position + self.offset for position in range(self.stretch.resized)]

    def drift(self, precision: float) -> float:
        """How far off a coordinate may be, when it is computed with this epsilon."""
        parts = self.slope.numerator, self.slope.denominator, self.offset.denominator
        is_binary = all(abs(it).bit_count() <= 1 for it in parts)
        length = self.stretch.original + 1
        if is_binary and length * max(2 * parts[1], parts[2]) <= 2 / precision:
            return 0
        return COORDINATE_EPSILONS * precision * length


@lru_cache(maxsize=1024)  # fractions are slow, and many cases share an axis
def _line(stretch: Stretch, transform: str) -> Line:
    if not stretch.resized:
        return Line(stretch, Fraction(1))
    step, last = 1 / stretch.scale, stretch.original - 1
    target = stretch.scale * stretch.original  # the resized length, before it is made whole
    match transform:
        case "asymmetric":
            return Line(stretch, step)
        case "tf_half_pixel_for_nn":
            return Line(stretch, step, step / 2)
        case "pytorch_half_pixel" | "align_corners" if stretch.resized == 1:
            return Line(stretch, Fraction(0))
        case "half_pixel" | "pytorch_half_pixel":
            return Line(stretch, step, step / 2 - HALF)
        case "half_pixel_symmetric":
            offset = Fraction(stretch.original, 2) * (1 - stretch.resized / target)
            return Line(stretch, step, offset + step / 2 - HALF)
        case "align_corners":
            return Line(stretch, Fraction(last, stretch.resized - 1))
        case "tf_crop_and_resize" if stretch.resized == 1:
            return Line(stretch, Fraction(0), (stretch.start + stretch.end) * last / 2)
        case "tf_crop_and_resize":
            slope = (stretch.end - stretch.start) * last / (stretch.resized - 1)
            return Line(stretch, slope, stretch.start * last)
    raise Invalid(f"there is no coordinate_transformation_mode {transform}")


def _fractions(numbers: Array) -> list[Fraction]:
    require(np.isfinite(widen(numbers)).all(), "scales and roi must be finite")
    return [Fraction(it) for it in vector(numbers.astype(np.float64), "scales or roi")]


def _stretches(
    shape: Shape,
    axes: Sequence[int],
    *,
    scales: Array | None,
    sizes: Array | None = None,
    roi: Array | None = None,
    policy: str = "stretch",
) -> list[Stretch]:
    require(shape, "a scalar has no axis to resize")
    count = len(axes)
    window = [Fraction(0)] * count + [Fraction(1)] * count if roi is None else _fractions(roi)
    require(len(window) == 2 * count, "roi needs a start and an end for each axis")
    starts, ends, originals = window[:count], window[count:], [shape[axis] for axis in axes]
    if sizes is not None and sizes.size:
        require(scales is None or not scales.size, "only one of scales and sizes can be given")
        require(sizes.shape == (count,), "sizes needs one entry for each axis")
        require(sizes.min() >= 0, "a size cannot be negative")
        limit_size(sizes.tolist())
        factors, lengths = _fit(originals, sizes.tolist(), policy)
    elif scales is not None and scales.shape == (count,):
        factors = _fractions(scales)
        require(all(it > 0 for it in factors), "a scale must be greater than 0")
        unspecified_if(
            policy != "stretch", "A policy that is not applicable may be ignored or refused."
        )
        targets = [
            original * (end - start) * factor
            for original, start, end, factor in zip(originals, starts, ends, factors, strict=True)
        ]
        lengths = checked_shape([math.floor(it) for it in targets], "the output")
        unspecified_if(
            lengths != [math.floor(np.float32(float(it))) for it in targets],
            "length * scale is whole in float32, and just below that when it is exact.",
        )
    else:
        raise Invalid("scales or sizes must have one entry for each axis")

    stretches = [Stretch(size, size, Fraction(1)) for size in shape]
    for at, axis in enumerate(axes):
        require(originals[at] or not lengths[at], "an empty axis cannot grow")
        stretches[axis] = Stretch(originals[at], lengths[at], factors[at], starts[at], ends[at])
    limit_size([it.resized for it in stretches])
    return stretches


def _fit(originals: list[int], sizes: list[int], policy: str) -> tuple[list[Fraction], list[int]]:
    """The scales and the lengths that `sizes` leads to."""
    ratios = [Fraction(size, old or 1) for size, old in zip(sizes, originals, strict=True)]
    if policy == "stretch":
        return ratios, sizes
    require(policy in ("not_larger", "not_smaller"), f"there is no policy {policy}")
    scale = min(ratios) if policy == "not_larger" else max(ratios)
    return [scale] * len(sizes), [math.floor(scale * it + HALF) for it in originals]


def _nearest(x: Array, lines: Sequence[Line], nearest_mode: str) -> list[Array]:
    """The right result, and then those that float32 coordinates may lead to."""
    require(nearest_mode in ROUNDINGS, f"there is no nearest_mode {nearest_mode}")
    picks = [_pixels(line, nearest_mode) for line in lines]
    return [x[np.ix_(*chosen)] for chosen in product(*picks)]


@lru_cache(maxsize=1024)
def _pixels(line: Line, nearest_mode: str) -> list[Array]:
    rounded, drift = ROUNDINGS[nearest_mode], Fraction(line.drift(epsilon(FLOAT32)))
    shifts = (0, -drift, drift) if drift else (0,)
    options = dict.fromkeys(tuple(rounded(it + by) for it in line.coordinates) for by in shifts)
    last = line.stretch.original - 1
    return [np.array([min(max(pixel, 0), last) for pixel in it], np.int64) for it in options]


def _interpolate(
    x: Array,
    lines: Sequence[Line],
    kernel: Filter,
    *,
    antialias: int = 0,
    exclude_outside: int = 0,
) -> Array | Bounded | Either:
    dtype = working_type(x.dtype)
    exact, precision = widen(x), epsilon(dtype)
    moved = [(axis, line) for axis, line in enumerate(lines) if not line.is_identity]
    if not moved:
        return x
    note_infinity(x)

    def read(coordinate_precision: float) -> tuple[Samples, int]:
        """The samples, and how many terms each one sums."""
        samples, terms = Samples.of(exact), 0
        for axis, line in moved:
            drift = line.drift(coordinate_precision)
            taps, count = _taps(line, kernel, antialias, exclude_outside, drift, x.dtype)
            samples = samples.along(axis, taps)
            terms += count
        return samples, terms

    samples, terms = read(precision)
    # Scales are float32, so coordinates in float32 are a matter of accuracy for any type.
    has_slack = x.dtype == np.float64 and any(line.drift(epsilon(FLOAT32)) for line in lines)
    slack = read(epsilon(FLOAT32))[0].weight_error if has_slack else 0.0
    if is_float(x):
        return replace(samples.bounded(x.dtype, dtype, terms), slack=slack)
    # The text does not say how an integer result is rounded.
    answer = samples.integers(x.dtype, dtype, terms, roundings=(np.rint, np.floor, np.ceil))
    if len(moved) == 1:
        return answer
    passes = [_taps(line, kernel, antialias, exclude_outside, 0, x.dtype)[0] for _, line in moved]
    nearest = np.asarray(value_of(answer))
    return replace(answer, imprecise=[Bounded(nearest, nearest, _reach_of_passes(passes))])


def _reach_of_passes(passes: Sequence[Taps]) -> float:
    """How far from the nearest integer a result can be, if it is rounded after each axis.

    Image libraries do so. Each rounding is off by under 1, which the later axes can magnify.
    """
    gains = [float(np.abs(it.weights).sum(-1).max(initial=1)) for it in passes]
    gains.sort(reverse=True)  # the worst order
    return 0.5 + sum(math.prod(gains[:later]) for later in range(len(gains)))


@lru_cache(maxsize=1024)
def _taps(
    line: Line, kernel: Filter, antialias: int, exclude_outside: int, drift: float, dtype: DType
) -> tuple[Taps, int]:
    """What each position along a line reads of a tensor of `dtype`, and how many terms it sums."""
    stretch, wide = line.stretch, widen(np.zeros((), dtype)).dtype
    is_widened = antialias and 0 < stretch.scale < 1
    if is_widened:
        kernel = kernel.stretched(_as_floats([1 / stretch.scale], wide)[0])
    taps = taps_at(_as_floats(line.coordinates, wide), kernel, drift, epsilon(working_type(dtype)))
    taps = (taps.inside if exclude_outside else taps.clamped)(stretch.original)
    taps = taps.normalised() if exclude_outside or is_widened else taps
    return taps, 2 * math.ceil(kernel.radius)


def _as_floats(numbers: Sequence[Fraction], dtype: np.dtype[np.floating]) -> Array:
    numerators = np.array([it.numerator for it in numbers], dtype)
    return numerators / np.array([it.denominator for it in numbers], dtype)


def _flattened(answers: Sequence[Array | Bounded | Either]) -> Either:
    right: list[Array | Bounded] = []
    imprecise: list[Array | Bounded] = []
    for answer in answers:
        right += answer.right if isinstance(answer, Either) else [answer]
        imprecise += answer.imprecise if isinstance(answer, Either) else []
    return Either(right, imprecise)


def _extrapolated(answer: Either, lines: Sequence[Line], value: float) -> Either:
    outside = np.zeros([line.stretch.resized for line in lines], bool)
    for axis, line in enumerate(lines):
        beyond = [not 0 <= it <= line.stretch.original - 1 for it in line.coordinates]
        outside.swapaxes(0, axis)[np.array(beyond, bool)] = True
    if not outside.any():
        return answer

    element = BY_DTYPE[np.asarray(value_of(answer)).dtype]
    unanswerable_if(element.family == "string", "extrapolation_value is not a string.")
    if element.family not in ("float", "complex"):
        unspecified_if(value % 1, INTEGER_ROUNDING)
        note_overflow(np.array(value), element.dtype)

    def put(array: Array) -> Array:
        return np.where(outside, np.array(value).astype(array.dtype), array)

    def filled(it: Array | Bounded) -> Array | Bounded:
        if not isinstance(it, Bounded):
            return put(it)
        return replace(it, value=put(it.value), exact=put(it.exact), bound=~outside * it.bound)

    return Either([filled(it) for it in answer.right], [filled(it) for it in answer.imprecise])


@implements("Resize", versions=[11, 13, 18, 19])
def resize(
    x: Array,
    roi: Array | None = None,
    scales: Array | None = None,
    sizes: Array | None = None,
    *,
    mode: str,
    coordinate_transformation_mode: str,
    nearest_mode: str,
    cubic_coeff_a: float,
    exclude_outside: int,
    extrapolation_value: float,
    antialias: int = 0,
    axes: Sequence[int] | None = None,
    keep_aspect_ratio_policy: str = "stretch",
    op: OpVersion,
) -> Either:
    transform, version = coordinate_transformation_mode, op.version
    require(mode in ("nearest", "linear", "cubic"), f"there is no mode {mode}")
    require(transform != "tf_half_pixel_for_nn" or version == 11, f"{transform} was removed")
    require(transform != "half_pixel_symmetric" or version >= 19, f"{transform} came later")
    crops = transform == "tf_crop_and_resize"
    require(not crops or roi is not None, f"{transform} needs roi")
    stretches = _stretches(
        x.shape,
        normal_axes(range(x.ndim) if axes is None else axes, x.ndim),
        scales=scales,
        sizes=sizes,
        roi=roi if crops else None,
        policy=keep_aspect_ratio_policy,
    )

    unspecified_if(
        transform == "align_corners" and any(it.resized == 1 < it.original for it in stretches),
        "The formula of align_corners divides by zero for one output.",
    )
    unspecified_if(
        transform == "tf_half_pixel_for_nn"
        and any(it.resized == it.original > 1 for it in stretches)
        and (mode != "nearest" or "ceil" in nearest_mode),
        "The text does not say if an axis that is not resized, such as the batch, is shifted.",
    )

    def read(reading: Sequence[Stretch]) -> Either:
        lines = [_line(it, transform) for it in reading]
        if mode == "nearest":
            right, *imprecise = _nearest(x, lines, nearest_mode)
            answer = Either([right], imprecise)
        else:
            kernel = LINEAR if mode == "linear" else cubic(cubic_coeff_a)
            options = {"antialias": antialias, "exclude_outside": exclude_outside}
            answer = _flattened([_interpolate(x, lines, kernel, **options)])
        return _extrapolated(answer, lines, extrapolation_value) if crops else answer

    # Where length * scale is not whole, the text's `scale = length_resized / length_original`
    # holds for the fractional length, as in onnx's examples, or for the whole one.
    readings = [stretches]
    refitted = [it.refitted() for it in stretches]
    if refitted != stretches and transform != "half_pixel_symmetric":
        readings.append(refitted)
    return _flattened([read(it) for it in readings])


@implements("Resize", versions=[10])
def resize_without_transform(x: Array, scales: Array, *, mode: str) -> Array | Either:
    """The text does not say how the pixels align, so `linear` may follow any usual way."""
    require(mode in ("nearest", "linear"), f"there is no mode {mode}")
    stretches = _stretches(x.shape, range(x.ndim), scales=scales)
    unspecified_if(
        any(it.scale.denominator > 1 and _varies(x, axis) for axis, it in enumerate(stretches)),
        "This version does not say how the pixels align.",
    )
    if mode == "nearest":
        return _nearest(x, [_line(it, "asymmetric") for it in stretches], "floor")[0]
    aligned = partial(_interpolate, x, kernel=LINEAR)
    transforms = ("asymmetric", "half_pixel", "align_corners")
    return _flattened([aligned([_line(it, name) for it in stretches]) for name in transforms])


def _varies(x: Array, axis: int) -> bool:
    lanes = np.moveaxis(x, axis, 0)
    return bool(np.any(lanes != lanes[:1]))


@implements("Upsample", versions=[7, 9])
def upsample(x: Array, scales: Array, *, mode: str) -> Array | Either:
    require(np.all(scales >= 1), "a scale must be at least 1")
    return resize_without_transform(x, scales, mode=mode)


@implements("Upsample", versions=[1])
def upsample_image(
    x: Array, *, height_scale: float, width_scale: float, mode: str
) -> Array | Either:
    require(mode in ("nearest", "bilinear"), f"there is no mode {mode}")
    scales = np.array([1, 1, height_scale, width_scale], np.float32)
    return upsample(x, scales, mode=mode.removeprefix("bi"))
