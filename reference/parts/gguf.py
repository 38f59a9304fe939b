"""Decodes GGUF's block formats, as onnx's docs/DequantizePacked.md defines them.

A decoder takes an array of blocks, and returns a row of float32 for each. The specification
rounds every product and sum to float32, so the order of the factors is part of the answer.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import cache
from importlib import resources

import numpy as np

from onnx_conformance.ir.values import Array

NONLINEAR = np.array([-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113])
DOUBLED_E2M1 = np.array([0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12])


def _split(words: Array, bits: int, count: int) -> Array:
    """Each word of a row is replaced by its lowest `count` fields, the least significant first."""
    fields = words.astype(np.int64)[..., None] >> bits * np.arange(count) & 2**bits - 1
    return fields.reshape(len(words), -1)


def _planes(octets: Array, bits: int, run: int = 1) -> Array:
    """For each `run` of bytes: the lowest field of every byte, then the next field, and so on."""
    fields = _split(octets, bits, 8 // bits).reshape(len(octets), -1, run, 8 // bits)
    return fields.swapaxes(2, 3).reshape(len(octets), -1)


def _times(*factors: Array) -> Array:
    """The product from the left. A shorter row holds one factor for each equal part of a longer."""
    product = factors[0].astype(np.float32).reshape(len(factors[0]), -1)
    for factor in factors[1:]:
        product = _stretched(product, factor.shape[1]) * factor.astype(np.float32)
    return product


def _stretched(rows: Array, length: int) -> Array:
    return rows.repeat(length // rows.shape[1], axis=1)


def _five_bits(blocks: Array) -> Array:
    return _planes(blocks["q"], 4, 16) | _planes(blocks["high"], 1) << 4


def _with_minimum(blocks: Array, codes: Array) -> Array:
    return _times(blocks["d"], codes) + _times(blocks["m"])


def _less_minima(blocks: Array, scales: Array, minima: Array, codes: Array) -> Array:
    return _times(blocks["d"], scales, codes) - _stretched(_times(blocks["m"], minima), 256)


def _q2_k(blocks: Array) -> Array:
    packed = blocks["scales"]
    return _less_minima(blocks, packed & 15, packed >> 4, _planes(blocks["q"], 2, 32))


def _q3_k(blocks: Array) -> Array:
    packed = blocks["scales"]
    scales = _planes(packed[:, :8], 4, 8) | _planes(packed[:, 8:], 2, 4) << 4
    codes = _planes(blocks["q"], 2, 32) | _planes(blocks["mask"], 1, 32) << 2
    return _times(blocks["d"], scales - 32, codes - 4)


def _q4_k(blocks: Array, fifth_bits: Array | int = 0) -> Array:
    # The last four scales and minima keep their top two bits above the first four.
    first_scales, first_minima, nibbles = np.split(blocks["scales"], 3, axis=1)
    scales = np.hstack([first_scales & 63, nibbles & 15 | first_scales >> 6 << 4])
    minima = np.hstack([first_minima & 63, nibbles >> 4 | first_minima >> 6 << 4])
    return _less_minima(blocks, scales, minima, _planes(blocks["q"], 4, 32) | fifth_bits << 4)


def _q6_k(blocks: Array) -> Array:
    codes = _planes(blocks["low"], 4, 64) | _planes(blocks["high"], 2, 32) << 4
    return _times(blocks["d"], blocks["scales"], codes - 32)


def _iq4_xs(blocks: Array) -> Array:
    scales = _planes(blocks["scales"], 4) | _planes(blocks["high"], 2) << 4
    return _times(blocks["d"], scales - 32, NONLINEAR[_planes(blocks["q"], 4, 16)])


def _tq1_0(blocks: Array) -> Array:
    """A byte is a fraction of 256, whose ternary digits are the codes."""
    runs = [(blocks["q"][:, :32], 5), (blocks["q"][:, 32:], 5), (blocks["high"], 4)]
    fractions = [run.astype(np.int64) * 3**it % 256 for run, digits in runs for it in range(digits)]
    return _times(blocks["d"], np.hstack(fractions) * 3 // 256 - 1)


def _mxfp4(blocks: Array) -> Array:
    half_scale = np.ldexp(1.0, blocks["exponent"].astype(np.int64) - 128)
    return _times(half_scale, DOUBLED_E2M1[_planes(blocks["q"], 4, 16)])


def _nvfp4(blocks: Array) -> Array:
    packed = blocks["scales"].astype(np.int64)
    exponent, mantissa = packed >> 3 & 15, packed & 7
    half_scales = np.ldexp(mantissa + 8.0 * (exponent > 0), np.maximum(exponent, 1) - 11)
    half_scales[packed == 127] = 0
    return _times(half_scales, DOUBLED_E2M1[_planes(blocks["q"], 4, 8)])


@cache
def _codebook(name: str) -> Array:
    text = resources.files(__package__).joinpath("gguf_codebooks.json").read_text("utf-8")
    book = json.loads(text)[name]
    rows = " ".join(book["rows"]).split()
    return np.array(book["levels"])[[[int(digit) for digit in row] for row in rows]]


def _looked_up(name: str, indices: Array) -> Array:
    return _codebook(name)[indices].reshape(len(indices), -1)


def _signs(octets: Array) -> Array:
    return 1 - 2 * _planes(octets, 1)


def _signs_with_parity(seven_bits: Array) -> Array:
    return _signs(seven_bits | (np.bitwise_count(seven_bits) & 1) << 7)


def _signed(blocks: Array, scales: Array, unit: float, sizes: Array, signs: Array) -> Array:
    return _times(blocks["d"], scales + 0.5, np.full(scales.shape, unit), sizes, signs)


def _iq2_xxs(blocks: Array) -> Array:
    indices, extra = _split(blocks["q"][:, 0::2], 8, 4), blocks["q"][:, 1::2]
    signs = _signs_with_parity(_split(extra, 7, 4))
    return _signed(blocks, extra >> 28, 0.25, _looked_up("iq2_xxs", indices), signs)


def _iq2_xs(blocks: Array) -> Array:
    sizes, signs = _looked_up("iq2_xs", blocks["q"] & 511), _signs_with_parity(blocks["q"] >> 9)
    return _signed(blocks, _planes(blocks["scales"], 4), 0.25, sizes, signs)


def _iq2_s(blocks: Array) -> Array:
    sizes = _looked_up("iq2_s", blocks["q"] | _planes(blocks["high"], 2) << 8)
    return _signed(blocks, _planes(blocks["scales"], 4), 0.25, sizes, _signs(blocks["signs"]))


def _iq3_xxs(blocks: Array) -> Array:
    extra = blocks["signs_and_scales"]
    signs = _signs_with_parity(_split(extra, 7, 4))
    return _signed(blocks, extra >> 28, 0.5, _looked_up("iq3_xxs", blocks["q"]), signs)


def _iq3_s(blocks: Array) -> Array:
    sizes = _looked_up("iq3_s", blocks["q"] | _planes(blocks["high"], 1) << 8)
    scales = 2 * _planes(blocks["scales"], 4) + 1
    return _times(blocks["d"], scales, sizes, _signs(blocks["signs"]))


def _shifted_ternary(scale: Array, scales: Array, indices: Array, downward: Array) -> Array:
    shifts = _stretched(np.where(downward, -0.125, 0.125), 256)
    return _times(scale, 2 * scales + 1, _looked_up("iq1_s", indices) + shifts)


def _iq1_s(blocks: Array) -> Array:
    high = blocks["high"]
    indices = blocks["q"] | _split(high, 3, 4) << 8
    return _shifted_ternary(blocks["d"], high >> 12 & 7, indices, high >> 15)


def _iq1_m(blocks: Array) -> Array:
    words, high = blocks["scales"], _planes(blocks["high"], 4)
    scale = ((words >> 12) @ 16 ** np.arange(4)).astype(np.uint16).view(np.float16)
    return _shifted_ternary(scale, _split(words, 3, 4), blocks["q"] | (high & 7) << 8, high >> 3)


_DECODERS: dict[str, Callable[[Array], Array]] = {
    "gguf:q4_0": lambda it: _times(it["d"], _planes(it["q"], 4, 16) - 8),
    "gguf:q4_1": lambda it: _with_minimum(it, _planes(it["q"], 4, 16)),
    "gguf:q5_0": lambda it: _times(it["d"], _five_bits(it) - 16),
    "gguf:q5_1": lambda it: _with_minimum(it, _five_bits(it)),
    "gguf:q8_0": lambda it: _times(it["d"], it["q"]),
    "gguf:q8_1": lambda it: _times(it["d"], it["q"]),
    "gguf:q2_k": _q2_k,
    "gguf:q3_k": _q3_k,
    "gguf:q4_k": _q4_k,
    "gguf:q5_k": lambda it: _q4_k(it, _planes(it["high"], 1, 32)),
    "gguf:q6_k": _q6_k,
    "gguf:q8_k": lambda it: _times(it["d"], it["q"]),
    "gguf:iq2_xxs": _iq2_xxs,
    "gguf:iq2_xs": _iq2_xs,
    "gguf:iq2_s": _iq2_s,
    "gguf:iq3_xxs": _iq3_xxs,
    "gguf:iq3_s": _iq3_s,
    "gguf:iq1_s": _iq1_s,
    "gguf:iq1_m": _iq1_m,
    "gguf:iq4_nl": lambda it: _times(it["d"], NONLINEAR[_planes(it["q"], 4, 16)]),
    "gguf:iq4_xs": _iq4_xs,
    "gguf:tq1_0": _tq1_0,
    "gguf:tq2_0": lambda it: _times(it["d"], _planes(it["q"], 2, 32) - 1),
    "gguf:mxfp4": _mxfp4,
    "gguf:nvfp4": _nvfp4,
    "gguf:q1_0": lambda it: _times(it["d"], -_signs(it["q"])),
    "gguf:q2_0": lambda it: _times(it["d"], _planes(it["q"], 2) - 1),
}


def decode_blocks(format_name: str, blocks: Array) -> Array:
    """`blocks` has the fields of the format's layout, and is not empty."""
    return _DECODERS[format_name](blocks)
