"""Col2Im, which adds blocks back into an image."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from onnx_conformance.ir.values import Array
from onnx_conformance.reference import implements, require, unspecified_if
from onnx_conformance.reference.bounds.answers import Bounded
from onnx_conformance.reference.bounds.numerics import is_float, widen, within_sum
from onnx_conformance.reference.parts.gaps import in_integers
from onnx_conformance.reference.parts.operands import checked_shape, vector
from onnx_conformance.reference.parts.windows import slide


@implements("Col2Im", versions=[18])
def col2im(data: Array, image_shape: Array, block_shape: Array, **layout: Any) -> Array | Bounded:
    require(data.ndim == 3, "the input must have three axes")
    sizes = checked_shape(vector(image_shape, "image_shape"), "image_shape")
    windows = slide(tuple(sizes), vector(block_shape, "block_shape"), **layout)
    batch, rows, count = data.shape
    require(count == math.prod(windows.shape), "the number of blocks does not fit the image")
    require(rows % windows.taps == 0, "the second axis must be a multiple of the block's size")
    columns = data.reshape(batch, rows // windows.taps, windows.taps, count).swapaxes(2, 3)
    overlap = windows.scatter(np.ones((1, 1, count, windows.taps)))
    if data.dtype == object:
        unspecified_if(np.any(overlap != 1), "Strings cannot be added, and none of them is zero.")
        images = np.full((*columns.shape[:2], math.prod(windows.image_shape) + 1), "", object)
        images[..., windows.pixels] = columns
        return images[..., :-1].reshape(*columns.shape[:2], *windows.image_shape)
    if not is_float(data):
        unspecified_if(
            data.dtype == bool and np.any(overlap > 1), "The text does not add booleans."
        )
        return in_integers(windows.scatter, columns)
    exact, magnitude = windows.scatter(widen(columns)), windows.scatter(np.abs(widen(columns)))
    return within_sum(exact, data.dtype, overlap, magnitude * (overlap > 1), data)
