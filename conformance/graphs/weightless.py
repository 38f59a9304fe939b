"""Reads a model's file without its weights.

protobuf parses all of a file or none, and none over 2 GB. So the file's fields are walked here, the
data of large tensors is stepped over, and protobuf parses what is left.
"""

from __future__ import annotations

import mmap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError
from onnx import ModelProto, TensorProto

from onnx_conformance.errors import UsageError

# A message of up to this many bytes is kept whole: shapes, axes and scalars are.
LARGEST_KEPT = 1024
_VARINT, _DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}
_TENSOR_FIELDS = TensorProto.DESCRIPTOR.fields_by_name
_DATA_FIELDS = {it.number for name, it in _TENSOR_FIELDS.items() if name.endswith("_data")}
_RAW_DATA = _TENSOR_FIELDS["raw_data"].number


def read_model(path: Path) -> ModelProto:
    """A tensor whose data was left out is marked as external. Raises UsageError for a bad file."""
    try:
        if path.exists() and not path.is_file():
            raise UsageError(f"{path} is not an ONNX model: it is not a regular file.")
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            if data[:40].startswith(b"version https://git-lfs"):
                raise UsageError(f"{path} is a Git LFS pointer, not a model. Run `git lfs pull`.")
            model = ModelProto.FromString(_slimmed(data, 0, len(data), ModelProto.DESCRIPTOR))
    except UsageError:
        raise
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, IndexError, DecodeError, RecursionError):
        cause = "it is empty, cut short or in another format"
        raise UsageError(f"{path} is not an ONNX model: {cause}.") from None
    if not (model.ir_version and model.HasField("graph")):
        raise UsageError(f"{path} is not an ONNX model: it has no IR version or no graph.")
    return model


def _slimmed(data: mmap.mmap, start: int, end: int, message: Any) -> bytes:
    is_tensor = message is TensorProto.DESCRIPTOR
    parts = []
    left_out = set()
    for number, field_start, body_start, field_end in _fields(data, start, end):
        field = message.fields_by_number.get(number)
        if field is None:
            continue
        if is_tensor and number in _DATA_FIELDS:
            left_out.add(number)
        elif field.message_type is not None and field_end - body_start > LARGEST_KEPT:
            body = _slimmed(data, body_start, field_end, field.message_type)
            parts += [_varint(number << 3 | _DELIMITED), _varint(len(body)), body]
        else:
            parts.append(data[field_start:field_end])
    if left_out:
        mark = TensorProto(data_location=TensorProto.EXTERNAL)
        if _RAW_DATA in left_out:
            mark.raw_data = b""  # so that the encoding can still be told
        parts.append(mark.SerializeToString())
    return b"".join(parts)


def _fields(data: mmap.mmap, position: int, end: int) -> Iterator[tuple[int, int, int, int]]:
    """Each field's number, and where it starts, where its content starts and where it ends."""
    while position < end:
        start = position
        tag, body = _read_varint(data, position)
        number, kind = tag >> 3, tag & 7
        if kind == _VARINT:
            _, position = _read_varint(data, body)
        elif kind == _DELIMITED:
            size, body = _read_varint(data, body)
            position = body + size
        elif kind in _FIXED_SIZES:
            position = body + _FIXED_SIZES[kind]
        else:
            raise ValueError("not a wire type")
        if number == 0 or position > end:
            raise ValueError("not a field")
        yield number, start, body, position


def _read_varint(data: mmap.mmap, position: int) -> tuple[int, int]:
    value = 0
    for index in range(10):
        byte = data[position + index]
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, position + index + 1
    raise ValueError("not a varint")


def _varint(value: int) -> bytes:
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])
