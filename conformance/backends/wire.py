"""Messages and values as bytes, for both ends of the protocol in docs/protocol.md."""

from __future__ import annotations

import io
import json
from dataclasses import dataclass
from typing import Any, Sequence

import numpy as np

from onnx_conformance.ir.packing import pack, unpack

PROTOCOL = 1
# A header line starts with this. Other lines on a backend's stdout are only its chatter.
MARKER = b"@onnx-conformance "

_NATIVE = {
    name: np.dtype(name)
    for name in (
        *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
        *("float16", "float32", "float64", "complex64", "complex128"),
    )
}
_NATIVE_NAMES = {dtype: name for name, dtype in _NATIVE.items()}
# The types that NumPy lacks: each one's name in ml_dtypes, and its bits.
_NARROW = {
    "bfloat16": ("bfloat16", 16),
    "float8e4m3fn": ("float8_e4m3fn", 8),
    "float8e4m3fnuz": ("float8_e4m3fnuz", 8),
    "float8e5m2": ("float8_e5m2", 8),
    "float8e5m2fnuz": ("float8_e5m2fnuz", 8),
    "float8e8m0": ("float8_e8m0fnu", 8),
    "float6e2m3": ("float6_e2m3fn", 6),
    "float6e3m2": ("float6_e3m2fn", 6),
    "float4e2m1": ("float4_e2m1fn", 4),
    "int4": ("int4", 4),
    "uint4": ("uint4", 4),
    "int2": ("int2", 2),
    "uint2": ("uint2", 2),
}
_NARROW_NAMES = {ml_name: name for name, (ml_name, _) in _NARROW.items()}


def is_narrow(type_name: str) -> bool:
    """Whether the innermost element type is one that NumPy lacks."""
    return type_name.rpartition(".")[2] in _NARROW


@dataclass(frozen=True)
class RawTensor:
    """A tensor of a type that NumPy lacks, in the layout of ONNX's `raw_data`."""

    type: str
    shape: tuple[int, ...]
    data: bytes

    def to_array(self) -> np.ndarray[Any, Any]:
        """The same tensor as an ml_dtypes array."""
        import ml_dtypes

        ml_name, bits = _NARROW[self.type]
        return unpack(self.data, bits, getattr(ml_dtypes, ml_name), self.shape)


def with_arrays(value: Any) -> Any:
    """The value with each RawTensor in it as an ml_dtypes array."""
    if isinstance(value, list):
        return [with_arrays(item) for item in value]
    return value.to_array() if isinstance(value, RawTensor) else value


def frame(header: dict[str, Any], chunks: Sequence[bytes] = ()) -> bytes:
    line = json.dumps({**header, "bytes": sum(map(len, chunks))}).encode()
    return b"".join([b"\n", MARKER, line, b"\n", *chunks])


def encode(value: Any, chunks: list[bytes]) -> Any:
    """A value's JSON description. Its bytes are appended to `chunks`."""
    if value is None:
        return None
    if isinstance(value, (list, tuple)):
        return {"sequence": [encode(item, chunks) for item in value]}
    if isinstance(value, dict):
        keys = encode(np.array(list(value)), chunks)
        return {"keys": keys, "values": encode(np.array(list(value.values())), chunks)}
    if not isinstance(value, RawTensor):
        array = np.asarray(value)
        if array.dtype.kind in "OUS":
            strings = [_text(item) for item in array.flat]
            return {"type": "string", "shape": list(array.shape), "strings": strings}
        value = _as_raw(array)
    chunks.append(value.data)
    return {"type": value.type, "shape": list(value.shape), "bytes": len(value.data)}


def _text(item: Any) -> str:
    if isinstance(item, bytes):
        return item.decode(errors="replace")
    if not isinstance(item, str):
        raise TypeError(f"a tensor holds an object of the class {type(item).__name__}")
    return str(item)


def _as_raw(array: np.ndarray[Any, Any]) -> RawTensor:
    if array.dtype in _NATIVE_NAMES:
        return RawTensor(_NATIVE_NAMES[array.dtype], array.shape, array.tobytes())
    if array.dtype.name not in _NARROW_NAMES:
        raise TypeError(f"ONNX has no type {array.dtype}")
    name = _NARROW_NAMES[array.dtype.name]
    return RawTensor(name, array.shape, pack(array, _NARROW[name][1]))


def decode(description: Any, payload: io.BytesIO) -> Any:
    """The inverse of `encode`. Values take their bytes from `payload` in order."""
    if description is None:
        return None
    if "sequence" in description:
        return [decode(item, payload) for item in description["sequence"]]
    if "keys" in description:
        keys, values = decode(description["keys"], payload), decode(description["values"], payload)
        return {key: values[position] for position, key in enumerate(keys.tolist())}
    name, shape = description["type"], tuple(description["shape"])
    if name == "string":
        return np.array([_text(item) for item in description["strings"]], object).reshape(shape)
    data = payload.read(description["bytes"])
    if name in _NARROW:
        return RawTensor(name, shape, data)
    return unpack(data, 8 * _NATIVE[name].itemsize, _NATIVE[name], shape)
