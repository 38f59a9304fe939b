"""ONNX's `raw_data` layout: little-endian, with narrow elements in an LSB-first bit stream."""

from __future__ import annotations

from typing import Any

import numpy as np


def pack(array: np.ndarray[Any, Any], bits: int) -> bytes:
    if bits >= 8:
        return array.tobytes()
    codes = np.ascontiguousarray(array).reshape(-1, 1).view(np.uint8)
    stream = np.unpackbits(codes, axis=1, count=bits, bitorder="little")
    return np.packbits(stream.ravel(), bitorder="little").tobytes()


def unpack(data: bytes, bits: int, dtype: Any, shape: tuple[int, ...]) -> np.ndarray[Any, Any]:
    count = 1
    for size in shape:
        count *= size
    needed = (count * bits + 7) // 8
    if len(data) != needed:
        raise ValueError(f"shape {list(shape)} needs {needed} bytes, not {len(data)}")
    if bits >= 8:
        return np.ndarray(shape, dtype, data).copy()
    stream = np.unpackbits(np.frombuffer(data, np.uint8), bitorder="little")[: count * bits]
    codes = np.packbits(stream.reshape(count, bits), axis=1, bitorder="little")
    return codes.view(dtype).reshape(shape)
