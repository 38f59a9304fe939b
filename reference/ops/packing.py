"""Codes packed into storage words, and weights in GGUF's block formats."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from onnx_conformance.ir.gguf import BLOCK_LAYOUTS
from onnx_conformance.ir.types import BY_CODE
from onnx_conformance.ir.values import Array
from onnx_conformance.reference import Invalid, implements, limit_size, require
from onnx_conformance.reference.bounds.numerics import round_to, widen
from onnx_conformance.reference.parts.axes import normal_axis
from onnx_conformance.reference.parts.gguf import decode_blocks


def _grouping(bits: int | None, radix: int | None, group_size: int | None) -> tuple[int, int, int]:
    """The radix, the codes in a group, and the bits that a group takes."""
    if bits is not None:
        require(radix is None and group_size is None, "bits excludes radix and group_size")
        require(1 <= bits <= 8, "bits is outside [1, 8]")
        return 2**bits, 1, bits
    if radix is None or group_size is None:
        raise Invalid("either bits, or both radix and group_size, must be given")
    require(2 <= radix <= 256, "radix is outside [2, 256]")
    require(0 < group_size < 63 and radix**group_size < 2**63, "a group does not fit int64")
    return radix, group_size, (radix**group_size - 1).bit_length()


def _digits(numbers: Array, base: int, count: int) -> Array:
    """Each number of a row is replaced by its digits, the least significant first."""
    digits = numbers[..., None] // base ** np.arange(count) % base
    return digits.reshape(*numbers.shape[:-1], numbers.shape[-1] * count)


def _numbers(digits: Array, base: int, count: int) -> Array:
    """The inverse of `_digits`. Zeros complete each row's last number."""
    length = -(-digits.shape[-1] // count)
    padded = np.zeros((*digits.shape[:-1], length * count), np.int64)
    padded[..., : digits.shape[-1]] = digits
    return padded.reshape(*digits.shape[:-1], length, count) @ base ** np.arange(count)


@implements("Pack", versions=[29])
def pack(
    x: Array,
    *,
    axis: int,
    output_type: int,
    bits: int | None = None,
    radix: int | None = None,
    group_size: int | None = None,
) -> Array:
    radix, group_size, width = _grouping(bits, radix, group_size)
    word = BY_CODE.get(output_type)
    if word is None or word.name not in ("uint8", "uint32"):
        raise Invalid("output_type is neither UINT8 nor UINT32")
    axis = normal_axis(axis, x.ndim)
    codes = np.moveaxis(x, axis, -1).astype(np.int64)
    require((codes < radix).all(), "a code is not below the radix")
    stream = _digits(_numbers(codes, radix, group_size), 2, width)
    return np.moveaxis(_numbers(stream, 2, word.bits), -1, axis).astype(word.dtype)


@implements("Unpack", versions=[29])
def unpack(
    x: Array,
    count: Array,
    *,
    axis: int,
    bits: int | None = None,
    radix: int | None = None,
    group_size: int | None = None,
) -> Array:
    radix, group_size, width = _grouping(bits, radix, group_size)
    require(count.ndim == 0 and count >= 0, "count is not a nonnegative scalar")
    limit_size([int(count)])
    axis = normal_axis(axis, x.ndim)
    word_bits, used_bits = 8 * x.itemsize, -(-int(count) // group_size) * width
    require(x.shape[axis] == -(-used_bits // word_bits), "the number of words does not fit count")
    stream = _digits(np.moveaxis(x, axis, -1).astype(np.int64), 2, word_bits)
    groups = _numbers(stream[..., :used_bits], 2, width)
    require((groups < radix**group_size).all(), "a group's index is not below radix^group_size")
    codes = _digits(groups, radix, group_size)[..., : int(count)]
    return np.moveaxis(codes, -1, axis).astype(np.uint8)


@implements("DequantizePacked", versions=[29])
def dequantize_packed(x: Array, *, format: str, shape: Sequence[int], output_dtype: int) -> Array:
    require(format in BLOCK_LAYOUTS, f"there is no format {format}")
    layout, output = BLOCK_LAYOUTS[format], BY_CODE.get(output_dtype)
    if output is None or output.family != "float" or output.bits < 16:
        raise Invalid("output_dtype is not FLOAT, FLOAT16, BFLOAT16 or DOUBLE")
    require(len(shape) >= 1 and min(shape) >= 0, "the shape needs nonnegative dimensions")
    require(shape[-1] % layout.elements == 0, "the last dimension is not a number of blocks")
    blocks = math.prod(shape) // layout.elements
    require(x.shape == (blocks * layout.size,), "the payload's length does not fit the shape")
    limit_size(shape)
    if not blocks:
        return np.zeros(shape, output.dtype)
    decoded = decode_blocks(format, np.ascontiguousarray(x).view(layout.fields))
    return round_to(widen(decoded), output.dtype).reshape(shape)
