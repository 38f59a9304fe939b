"""ImageDecoder. The file formats have standards of their own, which Pillow implements."""

from __future__ import annotations

import io

import numpy as np
from PIL import Image

from onnx_conformance.ir.values import Array
from onnx_conformance.reference import implements, require, unspecified_if
from onnx_conformance.reference.bounds.answers import Bounded

_FORMATS = ("BMP", "JPEG", "JPEG2000", "TIFF", "PNG", "WEBP", "PPM")
# ITU-T T.83 lets each JPEG component be off by 1, here and in the backend. Blue is Y + 1.772 Cb.
_JPEG_GRAY_ERROR, _JPEG_COLOR_ERROR = 2.0, 6.0


@implements("ImageDecoder", versions=[20])
def image_decoder(stream: Array, *, pixel_format: str) -> Array | Bounded:
    require(pixel_format in ("RGB", "BGR", "Grayscale"), f"no pixel_format {pixel_format}")
    require(stream.ndim == 1, "the stream must have rank 1")
    is_gray = pixel_format == "Grayscale"
    try:
        image = Image.open(io.BytesIO(stream.tobytes()), formats=_FORMATS)
        pixels = np.atleast_3d(np.asarray(image.convert("L" if is_gray else "RGB")))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        unspecified_if(True, "The result is an empty matrix, but the text gives it no shape.")
        return np.empty((0, 0, 1 if is_gray else 3), np.uint8)
    unspecified_if(
        image.has_transparency_data, "The text does not say what becomes of transparency."
    )
    unspecified_if(
        is_gray and image.mode not in ("L", "1"),
        "The text does not say how colours are weighed into gray.",
    )
    if pixel_format == "BGR":
        pixels = pixels[..., ::-1]
    if image.format != "JPEG":
        return pixels
    return Bounded(pixels, pixels, _JPEG_GRAY_ERROR if image.mode == "L" else _JPEG_COLOR_ERROR)
