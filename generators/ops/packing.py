"""Codes packed into storage words, and weights in GGUF's block formats."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from onnx_conformance.generators import Draw, Op, Recipe, generator, lazy
from onnx_conformance.generators.data import shapes, values
from onnx_conformance.ir.gguf import BLOCK_LAYOUTS
from onnx_conformance.ir.types import BY_DTYPE, ELEMENTS
from onnx_conformance.ir.values import Array, Shape


@dataclass(frozen=True)
class Coding:
    radix: int
    group_size: int | None = None  # None to spell the radix as `bits`

    @property
    def attributes(self) -> dict[str, int]:
        if self.group_size is None:
            return {"bits": self.radix.bit_length() - 1}
        return {"radix": self.radix, "group_size": self.group_size}


BIT_CODINGS = [Coding(2**bits) for bits in (3, 1, 2, 4, 5, 6, 7, 8)]
# Groups of 8, 7, 6, 10, 8, 34, 56, 62 and 63 bits.
GROUP_CODINGS = [
    Coding(*it)
    for it in ((3, 5), (5, 3), (4, 3), (10, 3), (256, 1), (7, 12), (256, 7), (2, 62), (5, 27))
]


@lazy()
def _codes(draw: Draw, shape: Shape, coding: Coding) -> Array:
    return draw.array(draw.random.spread(np.arange(coding.radix), shape))


@lazy()
def _words(draw: Draw, shape: Shape, axis: int, coding: Coding) -> Array:
    """Words that unpack to `shape`. Their padding, which must be ignored, is all ones."""
    size = coding.group_size or 1
    indices, word_bits = coding.radix**size, draw.element.bits
    groups, width = -(-shape[axis] // size), (indices - 1).bit_length()
    others = tuple(np.delete(shape, axis))
    drawn = draw.random.bits((*others, groups)) % np.uint64(indices)
    bits = drawn[..., None] >> np.arange(width, dtype=np.uint64) & 1
    words = -(-groups * width // word_bits)
    stream = np.ones((*others, words * word_bits), np.uint8)
    stream[..., : groups * width] = bits.reshape(*others, groups * width)
    packed = np.packbits(stream, axis=-1, bitorder="little").view(f"<u{word_bits // 8}")
    return draw.array(np.moveaxis(packed, -1, axis))


def _packed(op: Op, coding: Coding, name: str, shape: Shape, axis: int = -1) -> Iterator[Recipe]:
    attributes = {**coding.attributes, "axis": axis}
    if op.name == "Unpack":
        yield Recipe([_words(shape, axis, coding), shape[axis]], attributes, {"shape": name})
        return
    for storage in op.types("TStorage"):
        typed = {**attributes, "output_type": ELEMENTS[storage].code}
        yield Recipe([_codes(shape, coding)], typed, {"shape": name}, {"TStorage": [storage]})


@generator("Pack", "Unpack")
def codings(op: Op) -> Iterator[Recipe]:
    for coding in (*BIT_CODINGS, *GROUP_CODINGS):
        yield from _packed(op, coding, "partial", (2, shapes.LONG))
        yield from _packed(op, coding, "whole", (2, 32 * (coding.group_size or 1)))
        yield from _packed(op, coding, "one", (1,))


@generator("Pack", "Unpack")
def layouts(op: Op) -> Iterator[Recipe]:
    for coding in (BIT_CODINGS[0], GROUP_CODINGS[1]):
        for axis in op.axes(3):
            yield from _packed(op, coding, "rank3", shapes.with_size((2, 3, 4), axis, 13), axis)
        yield from _packed(op, coding, "rank6", shapes.BY_RANK[6], 2)
        yield from _packed(op, coding, "empty_along", (2, 0))
        yield from _packed(op, coding, "empty_across", (0, 13))


@generator("Pack", "Unpack")
def misuse(op: Op) -> Iterator[Recipe]:
    plain = next(_packed(op, BIT_CODINGS[0], "rank2", (2, 8)))
    for attributes in (
        {"bits": 3, "radix": 8, "group_size": 1},
        {"radix": 8},
        {"bits": 9},
        {"radix": 8, "group_size": 21},  # a group would not fit int64
        {"bits": 3, "axis": 2},
    ):
        yield replace(plain, attributes=attributes).forbidden()


@lazy()
def _payload(draw: Draw, format_name: str, count: int, scales: str) -> Array:
    """Random blocks, whose scales are `ordinary` or `special`."""
    layout, random = BLOCK_LAYOUTS[format_name], draw.random
    payload = draw.array(random.bits((count * layout.size,)))
    blocks, names = payload.view(layout.fields), layout.fields.names or ()

    def floats(dtype: np.dtype[np.generic]) -> Array:
        if scales == "special":
            return random.spread(values.special_floats(BY_DTYPE[dtype]), (count,))
        signs = random.spread(np.array([1, -1]), (count,))
        return (signs * random.uniform((count,), 0.01, 0.5)).astype(dtype)

    for name in ("d", "m"):
        if name in names:
            blocks[name] = floats(blocks[name].dtype)
    if format_name == "gguf:iq1_m":  # its scale is spread over the top of four words
        nibbles = floats(np.dtype(np.float16)).view(np.uint16)[:, None] >> 4 * np.arange(4) & 15
        blocks["scales"] = blocks["scales"] & 0xFFF | nibbles << 12
    elif format_name == "gguf:mxfp4":
        exponents = [0, 1, 2, 254, 255] if scales == "special" else range(120, 135)
        blocks["exponent"] = random.spread(np.array(exponents), (count,))
    elif format_name == "gguf:nvfp4":
        octets = [0, 1, 7, 8, 126, 127, 128, 200, 255] if scales == "special" else range(8, 127)
        blocks["scales"] = random.spread(np.array(octets), (count, 4))
    return payload


def _weights(format_name: str, blocks: Shape, scales: str = "ordinary", **tags: str) -> Recipe:
    """`blocks` is the output's shape, with the last axis counted in blocks."""
    shape = [*blocks[:-1], blocks[-1] * BLOCK_LAYOUTS[format_name].elements]
    return Recipe(
        [_payload(format_name, math.prod(blocks), scales)],
        {
            "format": values.verbatim(format_name),
            "shape": shape,
            "output_dtype": values.type_code(),
        },
        {"format": format_name.removeprefix("gguf:"), **tags},
    )


@generator("DequantizePacked")
def formats(op: Op) -> Iterator[Recipe]:
    for name in BLOCK_LAYOUTS:
        yield _weights(name, (3, 2), data="ordinary")
        yield _weights(name, (13,), "special", data="special")
        if op.full and name.startswith("gguf:iq"):
            yield _weights(name, (128, 4), data="whole_codebook")


@generator("DequantizePacked")
def logical_shapes(op: Op) -> Iterator[Recipe]:
    for name in ("gguf:q4_0", "gguf:q4_k"):
        classes = {"one": (1,), "rank4": (2, 1, 3, 1), "no_rows": (0, 1), "no_columns": (2, 0)}
        for shape, blocks in classes.items():
            yield _weights(name, blocks, shape=shape)

    def changed(name: str, **attributes: object) -> Recipe:
        plain = _weights("gguf:q4_0", (2, 1), shape=name)
        return replace(plain, attributes={**plain.attributes, **attributes})

    yield replace(changed("default_type", output_dtype=None), types={"T": ["float32"]})
    yield changed("split_block", shape=[4, 16]).forbidden()
    yield changed("short_payload", shape=[3, 32]).forbidden()
    upper_case = changed("upper_case_format", format=values.verbatim("gguf:Q4_0"))
    yield upper_case.forbidden()
