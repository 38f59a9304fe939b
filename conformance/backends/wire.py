"""Messages and values as bytes, for both ends of the protocol in docs/protocol.md."""

from __future__ import annotations

import io
from dataclasses import dataclass
from functools import lru_cache, reduce
from operator import mul
from typing import Any, Sequence

import numpy as np

from onnx_conformance.ir.json_lines import dumps
from onnx_conformance.ir.packing import pack, unpack

PROTOCOL = 1
# A header line starts with this. Other lines on a backend's stdout are only its chatter.
MARKER = b"@onnx-conformance "
# Our own server writes this to stderr before each reply. When several requests are queued, it
# tells what was printed for which.
END_OF_CHATTER = b"\0@onnx-conformance\0"
# The status with which supervisor.py says that the process which was answering has ended.
CHILD_ENDED = "child-ended"
# What a backend may list under `features`.
RUNS, FILES, OVERRIDES = "runs", "files", "overrides"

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


# ONNX's `TensorProto.DataType`, for environments that have no onnx.
TYPE_NAMES = dict(
    enumerate(
        (
            *("float32", "uint8", "int8", "uint16", "int16", "int32", "int64", "string", "bool"),
            *("float16", "float64", "uint32", "uint64", "complex64", "complex128", "bfloat16"),
            *("float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "uint4", "int4"),
            *("float4e2m1", "float8e8m0", "uint2", "int2", "float6e2m3", "float6e3m2"),
        ),
        start=1,
    )
)
TYPE_CODES = {name: code for code, name in TYPE_NAMES.items()}


def name_of_dtype(dtype_name: str) -> str:
    """The name in ids of a type that NumPy or ml_dtypes calls `dtype_name`."""
    return _NARROW_NAMES.get(dtype_name, dtype_name)


def byte_size(type_name: str, shape: Sequence[int]) -> int:
    """The bytes that a tensor of a type that NumPy lacks takes in `raw_data`."""
    return (reduce(mul, map(int, shape), 1) * _NARROW[type_name][1] + 7) // 8


@lru_cache(maxsize=None)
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


@dataclass(frozen=True)
class Inferred:
    """What a backend knows of an output before it runs. None stands for unknown."""

    type: str | None = None
    # Of the innermost tensor: for each dimension a size, a symbol or None.
    shape: Sequence[int | str | None] | None = None

    def to_json(self) -> dict[str, Any]:
        return {"type": self.type, "shape": None if self.shape is None else list(self.shape)}

    @classmethod
    def from_json(cls, description: dict[str, Any]) -> Inferred:
        name, shape = description.get("type"), description.get("shape")
        if name is not None and not isinstance(name, str):
            raise TypeError("an inferred type is a name or null")
        if shape is not None and not (
            isinstance(shape, list) and all(it is None or type(it) in (int, str) for it in shape)
        ):
            raise TypeError("an inferred shape is null, or a list of sizes, symbols and nulls")
        return cls(name, shape)


def with_arrays(value: Any) -> Any:
    """The value with each RawTensor in it as an ml_dtypes array."""
    if isinstance(value, list):
        return [with_arrays(item) for item in value]
    return value.to_array() if isinstance(value, RawTensor) else value


def frame(header: dict[str, Any], chunks: Sequence[bytes] = ()) -> bytes:
    line = dumps({**header, "bytes": sum(map(len, chunks))})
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
    if isinstance(value, RawTensor):
        chunks.append(value.data)
        return {"type": value.type, "shape": list(value.shape), "bytes": len(value.data)}
    return _encode_array(np.asarray(value), chunks)


def _encode_array(array: np.ndarray[Any, Any], chunks: list[bytes]) -> dict[str, Any]:
    name = _NATIVE_NAMES.get(array.dtype)
    if name is not None:
        data = array.tobytes()
    elif array.dtype.kind in "OUS":
        strings = [_text(item) for item in array.flat]
        return {"type": "string", "shape": list(array.shape), "strings": strings}
    else:
        name = _NARROW_NAMES.get(array.dtype.type.__name__)  # `dtype.name` is slow
        if name is None:
            raise TypeError(f"ONNX has no type {array.dtype}")
        data = pack(array, _NARROW[name][1])
    chunks.append(data)
    return {"type": name, "shape": list(array.shape), "bytes": len(data)}


def _text(item: Any) -> str:
    if isinstance(item, bytes):
        return item.decode(errors="replace")
    if not isinstance(item, str):
        raise TypeError(f"a tensor holds an object of the class {type(item).__name__}")
    return str(item)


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
