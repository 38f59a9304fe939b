"""ImageDecoder."""

from __future__ import annotations

import base64
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from onnx_conformance.generators import Draw, Fill, Op, Recipe, generator, lazy
from onnx_conformance.generators.data import image_files
from onnx_conformance.ir.values import Array, Shape

Encoder = Callable[[Array], bytes]
# An odd width makes rows need padding.
COLOR, GRAY = (3, 5, 3), (3, 5, 1)
_PALETTE = (np.arange(256 * 3) * 37 % 251).astype(np.uint8)
_WRITTEN: dict[str, tuple[Encoder, Shape]] = {
    "png": (image_files.png, COLOR),
    "png_gray": (image_files.png, GRAY),
    "png_palette": (partial(image_files.png, palette=_PALETTE), GRAY),
    "png_one_pixel": (image_files.png, (1, 1, 3)),
    "bmp": (image_files.bmp, COLOR),
    "bmp_top_down": (partial(image_files.bmp, top_down=True), COLOR),
    "tiff": (image_files.tiff, COLOR),
    "tiff_big_endian": (partial(image_files.tiff, big_endian=True), COLOR),
    "tiff_gray": (image_files.tiff, GRAY),
    "ppm": (image_files.netpbm, COLOR),
    "ppm_plain": (partial(image_files.netpbm, plain=True), COLOR),
    "pgm_gray": (image_files.netpbm, GRAY),
    "pbm_gray": (image_files.pbm, (3, 11, 1)),
}


@lazy()
def _encoded(draw: Draw, encode: Encoder, shape: Shape) -> Array:
    return np.frombuffer(encode(draw.array(draw.random.integers(shape, 0, 255))), np.uint8)


@lazy()
def _stored(draw: Draw, text: str) -> Array:
    return np.frombuffer(base64.b64decode(text), np.uint8)


def _decoded(name: str, stream: Fill, pixel_format: str = "RGB") -> Recipe:
    return Recipe([stream], {"pixel_format": pixel_format}, {"file": name})


@generator("ImageDecoder")
def formats(op: Op) -> Iterator[Recipe]:
    files = {name: _encoded(*how) for name, how in _WRITTEN.items()}
    files |= {name: _stored(text) for name, text in image_files.COMPRESSED.items()}
    for name, stream in files.items():
        yield _decoded(name, stream, "RGB")
        yield _decoded(name, stream, "BGR")
        if name.endswith("gray"):
            yield _decoded(name, stream, "Grayscale")
    yield _decoded("png", files["png"], "Grayscale").left_open()
    yield _decoded("png_alpha", _encoded(image_files.png, (3, 5, 4))).left_open()
    yield _decoded("noise", _encoded(np.ndarray.tobytes, COLOR)).left_open()
    cut_short = _encoded(lambda pixels: image_files.png(pixels)[:60], COLOR)
    yield _decoded("png_cut_short", cut_short).left_open()
    yield _decoded("png", files["png"], "CMYK").forbidden()
