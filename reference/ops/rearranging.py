"""Operators that reorder or repeat a tensor's elements."""

from __future__ import annotations

import numpy as np

from onnx_conformance.ir.values import Array
from onnx_conformance.reference import implements, limit_size, require, unspecified_if
from onnx_conformance.reference.parts.axes import broadcast_shape, normal_axis
from onnx_conformance.reference.parts.operands import checked_shape, single, vector


@implements("Transpose", versions=[1, 13, 21, 23, 24, 25])
def transpose(data: Array, *, perm: list[int] | None = None) -> Array:
    if perm is None:
        perm = list(reversed(range(data.ndim)))
    require(sorted(perm) == list(range(data.ndim)), "perm must hold each axis once")
    return data.transpose(perm)


@implements("Expand", versions=[8, 13])
def expand(data: Array, shape: Array) -> Array:
    sizes = checked_shape(vector(shape, "shape"), "shape")
    return np.broadcast_to(data, broadcast_shape(data.shape, tuple(sizes))).copy()


@implements("Tile", versions=[6, 13])
def tile(data: Array, repeats: Array) -> Array:
    require(repeats.shape == (data.ndim,), "each axis needs its own number of repeats")
    require((repeats >= 0).all(), "a number of repeats is negative")
    limit_size(
        [max(size, 1) * count for size, count in zip(data.shape, repeats.tolist(), strict=True)]
    )
    return np.tile(data, repeats.tolist())


@implements("Tile", versions=[1])
def tile_one_axis(data: Array, tiles: Array, axis: Array) -> Array:
    count, along = single(tiles, "tiles"), single(axis, "axis")
    require(count % 1 == along % 1 == 0, "tiles and axis must be whole numbers")
    unspecified_if(along < 0, "This version does not say what a negative axis means.")
    repeats = np.ones(data.ndim, np.int64)
    repeats[normal_axis(int(along), data.ndim)] = checked_shape([int(count)], "tiles")[0]
    return tile(data, repeats)


# Which of the channel (c) and the block's row (y) and column (x) varies slowest along the depth.
_DEPTH_ORDER = {"DCR": "yxc", "CRD": "cyx"}


def _check_blocks(data: Array, blocksize: int, mode: str) -> None:
    require(data.ndim == 4, "the input must be [N, C, H, W]")
    require(blocksize >= 1, "blocksize must be positive")
    require(mode in _DEPTH_ORDER, f"there is no mode {mode}")
    limit_size([blocksize, blocksize])


def _reordered(data: Array, sizes: dict[str, int], source: str, target: str) -> Array:
    """Split `data` into the axes that `source` names, and put them in the order of `target`."""
    split = data.reshape([sizes[axis] for axis in source])
    return split.transpose([source.index(axis) for axis in target])


@implements("DepthToSpace", versions=[1, 11, 13, 28])
def depth_to_space(data: Array, *, blocksize: int, mode: str = "DCR") -> Array:
    _check_blocks(data, blocksize, mode)
    batch, depth, height, width = data.shape
    channels, left_over = divmod(depth, blocksize**2)
    require(not left_over, "the blocks must divide the depth")
    sizes = {"n": batch, "c": channels, "h": height, "w": width, "y": blocksize, "x": blocksize}
    moved = _reordered(data, sizes, f"n{_DEPTH_ORDER[mode]}hw", "nchywx")
    return moved.reshape(batch, channels, height * blocksize, width * blocksize)


@implements("SpaceToDepth", versions=[1, 13, 28])
def space_to_depth(data: Array, *, blocksize: int, mode: str = "DCR") -> Array:
    _check_blocks(data, blocksize, mode)
    batch, channels, height, width = data.shape
    require(height % blocksize == width % blocksize == 0, "the blocks must divide the image")
    rows, columns = height // blocksize, width // blocksize
    sizes = {"n": batch, "c": channels, "h": rows, "w": columns, "y": blocksize, "x": blocksize}
    moved = _reordered(data, sizes, "nchywx", f"n{_DEPTH_ORDER[mode]}hw")
    return moved.reshape(batch, channels * blocksize**2, rows, columns)
