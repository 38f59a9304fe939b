"""ImageDecoder. The file formats have standards of their own, which Pillow implements."""

from __future__ import annotations

import io

import numpy as np
from PIL import Image

from onnx_conformance.ir.values import Array
from onnx_conformance.reference import implements, require
from onnx_conformance.reference.bounds.answers import Bounded

_FORMATS = ("BMP", "JPEG", "JPEG2000", "TIFF", "PNG", "WEBP", "PPM")
# ITU-T T.83 lets each JPEG component be off by 1, here and in the backend. Blue is Y + 1.772 Cb.
_JPEG_GRAY_ERROR, _JPEG_COLOR_ERROR = 2.0, 6.0


@implements("ImageDecoder", versions=[20])
def image_decoder(stream: Array, *, pixel_format: str) -> Array | Bounded:
    require(pixel_format in ("RGB", "BGR", "Grayscale"), f"no pixel_format {pixel_format}")
    is_gray = pixel_format == "Grayscale"
    try:
        image = Image.open(io.BytesIO(stream.tobytes()), formats=_FORMATS)
        pixels = np.atleast_3d(np.asarray(image.convert("L" if is_gray else "RGB")))
    except (OSError, ValueError, SyntaxError):
        return np.empty((0, 0, 1 if is_gray else 3), np.uint8)
    if pixel_format == "BGR":
        pixels = pixels[..., ::-1]
    if image.format != "JPEG":
        return pixels
    return Bounded(pixels, pixels, _JPEG_GRAY_ERROR if image.mode == "L" else _JPEG_COLOR_ERROR)
