"""The windows that convolutions and pools slide over an image of any rank."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from onnx_conformance.ir.values import Array, Shape
from onnx_conformance.reference.engine.validity import limit_size, require, unspecified_if

Ints = Sequence[int] | None
SAME = ("SAME_UPPER", "SAME_LOWER")


class Axis(NamedTuple):
    """How the windows lie along one spatial axis."""

    size: int
    kernel: int
    stride: int
    dilation: int
    pad_begin: int
    pad_end: int
    windows: int

    @property
    def extent(self) -> int:
        return extent(self.kernel, self.dilation)

    @property
    def positions(self) -> Array:
        """Where each tap of each window falls in the unpadded image: (windows, kernel)."""
        starts = np.arange(self.windows) * self.stride - self.pad_begin
        return np.asarray(starts[:, None] + np.arange(self.kernel) * self.dilation)


@dataclass(frozen=True)
class Windows:
    """Both the windows and the taps of a window are numbered in row-major order."""

    axes: Sequence[Axis]

    @property
    def image_shape(self) -> Shape:
        return tuple(axis.size for axis in self.axes)

    @property
    def shape(self) -> Shape:
        return tuple(axis.windows for axis in self.axes)

    @property
    def taps(self) -> int:
        return math.prod(axis.kernel for axis in self.axes)

    @cached_property
    def positions(self) -> list[Array]:
        """For each axis, the coordinate of every tap: (windows, taps)."""
        rank = len(self.axes)
        window = np.indices(self.shape).reshape(rank, math.prod(self.shape), 1)
        tap = np.indices([axis.kernel for axis in self.axes]).reshape(rank, 1, self.taps)
        return [axis.positions[window[at], tap[at]] for at, axis in enumerate(self.axes)]

    @cached_property
    def in_image(self) -> Array:
        pairs = zip(self.axes, self.positions, strict=True)
        return np.asarray(np.all([(at >= 0) & (at < axis.size) for axis, at in pairs], axis=0))

    @property
    def in_padded_image(self) -> Array:
        """False where a last window, which `ceil_mode` added, hangs over the padding too."""
        pairs = zip(self.axes, self.positions, strict=True)
        return np.asarray(np.all([at < axis.size + axis.pad_end for axis, at in pairs], axis=0))

    @cached_property
    def pixels(self) -> Array:
        """Each tap's index in the flattened image, or the image's length if it lies outside."""
        flat = np.zeros_like(self.positions[0])
        for axis, position in zip(self.axes, self.positions, strict=True):
            flat = flat * axis.size + position
        return np.where(self.in_image, flat, math.prod(self.image_shape))

    def gather(self, images: Array, fill: float = 0) -> Array:
        """(N, C, *image) to (N, C, windows, taps), with `fill` for the padding."""
        length = math.prod(self.image_shape)
        flat = np.full_like(images, fill, shape=(*images.shape[:2], length + 1))
        flat[..., :length] = images.reshape(*images.shape[:2], length)
        return flat[..., self.pixels]

    def scatter(self, columns: Array) -> Array:
        """(N, C, windows, taps) to (N, C, *image), adding where windows overlap."""
        flat = np.zeros_like(columns, shape=(*columns.shape[:2], math.prod(self.image_shape) + 1))
        for tap in range(self.taps):  # one tap of different windows never meets the same pixel
            flat[..., self.pixels[:, tap]] += columns[..., tap]
        return flat[..., :-1].reshape(*columns.shape[:2], *self.image_shape)


def per_axis(name: str, given: Ints, count: int, *, least: int) -> list[int]:
    """An attribute with `count` entries, each of which is `least` by default."""
    entries = [least] * count if given is None else [int(it) for it in given]
    require(len(entries) == count, f"{name} needs {count} entries")
    require(all(it >= least for it in entries), f"{name} must be at least {least}")
    limit_size([max(entries, default=0)])
    return entries


def explicit_pads(auto_pad: str, pads: Ints, rank: int) -> list[tuple[int, int]]:
    require(auto_pad in ("NOTSET", "VALID", *SAME), f"there is no auto_pad {auto_pad}")
    require(pads is None or auto_pad == "NOTSET", "pads cannot be used with auto_pad")
    entries = per_axis("pads", pads, 2 * rank, least=0)
    return list(zip(entries[:rank], entries[rank:], strict=True))


def split_padding(total: int, *, extra_at_end: bool) -> tuple[int, int]:
    half = total // 2
    return (half, total - half) if extra_at_end else (total - half, half)


def extent(kernel: int, dilation: int) -> int:
    return (kernel - 1) * dilation + 1


def slide(
    image_shape: Shape,
    kernel_shape: Sequence[int],
    *,
    auto_pad: str = "NOTSET",
    pads: Ints = None,
    strides: Ints = None,
    dilations: Ints = None,
    ceil_mode: int = 0,
) -> Windows:
    rank = len(image_shape)
    require(rank >= 1, "the input needs a spatial axis")
    axes = []
    for size, kernel, stride, dilation, (begin, end) in zip(
        image_shape,
        per_axis("kernel_shape", kernel_shape, rank, least=1),
        per_axis("strides", strides, rank, least=1),
        per_axis("dilations", dilations, rank, least=1),
        explicit_pads(auto_pad, pads, rank),
        strict=True,
    ):
        travel = size + begin + end - extent(kernel, dilation)
        if auto_pad in SAME:
            windows = -(-size // stride)
            total = max(0, (windows - 1) * stride - travel)
            padding = split_padding(total, extra_at_end=auto_pad == "SAME_UPPER")
        else:
            windows, padding = travel // stride + 1, (begin, end)
            # The two formulas for VALID give the same number, whatever ceil_mode is.
            rounds_up = ceil_mode and auto_pad == "NOTSET" and travel % stride
            if rounds_up and windows * stride < begin + size:
                windows += 1
        require(windows >= 0, "the kernel is larger than the padded input")
        axes.append(Axis(size, kernel, stride, dilation, *padding, windows))
    return windows_along(*axes)


def note_same_with_strides(auto_pad: str, windows: Windows) -> None:
    unspecified_if(
        auto_pad in SAME and any(axis.stride > 1 for axis in windows.axes),
        "This version says that SAME keeps the input's size, even with strides.",
    )


@lru_cache(maxsize=128)  # a geometry comes back in every type, and its indices are dear
def windows_along(*axes: Axis) -> Windows:
    limit_size([axis.size for axis in axes])
    limit_size([axis.windows * axis.kernel for axis in axes])
    limit_size([axis.kernel for axis in axes])
    return Windows(axes)
