"""Writes values and models as Python, where that gives back exactly the same."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from google.protobuf.message import Message
from onnx import ModelProto, TensorProto, numpy_helper, parser, printer

from onnx_conformance.backends import wire
from onnx_conformance.ir.values import Array, type_of

DATA_FILE = "data.npz"
LARGEST_LITERAL = 48  # elements
_LONGEST_MODEL = 4000  # characters
# The text of a model this large is not worth making, only to find it too long.
_LARGEST_MODEL = 2**15  # bytes


class Literals:
    """A tensor of over `largest` elements is read from `data`, which is the file `DATA_FILE`."""

    def __init__(self, largest: int = LARGEST_LITERAL) -> None:
        self._largest = largest
        self._stored: dict[str, Array] = {}

    def files(self) -> dict[str, bytes]:
        if not self._stored:
            return {}
        archive = io.BytesIO()
        np.savez_compressed(archive, **self._stored)  # type: ignore[arg-type]
        return {DATA_FILE: archive.getvalue()}

    def of(self, plain: Any, *, raw: bool = False) -> str:
        """A type that NumPy lacks is written for ml_dtypes, or if `raw`, as adapters take it."""
        if plain is None or isinstance(plain, str):
            return repr(plain)
        if isinstance(plain, list):
            return f"[{', '.join(self.of(it, raw=raw) for it in plain)}]"
        if isinstance(plain, dict):
            return f"{{{', '.join(f'{key!r}: {self.of(it)}' for key, it in plain.items())}}}"
        if isinstance(plain, wire.RawTensor):
            return self.of(plain.to_array(), raw=raw)
        if raw and wire.is_narrow(type_of(plain)):
            chunks: list[bytes] = []
            wire.encode(plain, chunks)
            data = self._tensor(np.frombuffer(chunks[0], np.uint8))
            return f"RawTensor({type_of(plain)!r}, {plain.shape}, {data}.tobytes())"
        if isinstance(plain, np.floating | np.integer) and (number := _numbers(np.asarray(plain))):
            return f"np.{plain.dtype.name}({number})"
        tensor = self._tensor(np.asarray(plain))
        return f"{tensor}[()]" if isinstance(plain, np.generic) else tensor

    def _tensor(self, array: Array) -> str:
        dtype = _dtype(array)
        if not array.size:
            return f"np.zeros({array.shape}, {dtype})"
        if array.dtype == object:
            as_unicode = array.astype(str)  # which drops a NUL at the end
            if array.size > self._largest and as_unicode.tolist() == array.tolist():
                return f"{self._store(as_unicode)}.astype(object)"
            return f"np.array({array.tolist()!r}, object)"

        first = np.asarray(array.flat[0], array.dtype)
        is_uniform = array.size > 4 and array.tobytes() == first.tobytes() * array.size
        if is_uniform and (number := _numbers(first)):
            return f"np.full({array.shape}, {number}, {dtype})"
        if array.size <= self._largest and (numbers := _numbers(array)):
            return f"np.array({numbers}, {dtype})"
        if wire.is_narrow(type_of(array)):
            return f"{self._tensor(array.view(f'u{array.itemsize}'))}.view({dtype})"
        return self._store(array)

    def _store(self, array: Array) -> str:
        name = f"tensor{len(self._stored)}"
        self._stored[name] = array
        return f'data["{name}"]'


def _dtype(array: Array) -> str:
    if array.dtype.kind in "Ob":
        return array.dtype.name
    return f"{'ml_dtypes' if wire.is_narrow(type_of(array)) else 'np'}.{array.dtype.name}"


def _numbers(array: Array) -> str | None:
    """None where digits lose something, such as the payload of a NaN, which may be the point."""
    numbers = array.tolist()
    if "float" in array.dtype.name:
        shortest = [float(str(it)) for it in array.flat]
        numbers = np.reshape(shortest, array.shape).tolist()
    if np.array(numbers, array.dtype).tobytes() != array.tobytes():
        return None
    if array.dtype.kind == "c":
        return repr(numbers) if _has_plain_parts(array) else None
    return re.sub(r"inf|nan", r"np.\g<0>", repr(numbers))


def _has_plain_parts(array: Array) -> bool:
    """Python reads `(-0+1j)` as a sum, which loses the sign."""
    parts = np.array([array.real, array.imag])
    return bool(np.all(np.isfinite(parts) & (parts != 0)))


def text_of_model(model: ModelProto) -> str | None:
    """In ONNX's syntax, for a raw string. None if that is long, or parses as another model."""
    if model.ByteSize() > _LARGEST_MODEL:
        return None
    text = re.sub(r"(?ms)^<\n(.*?)\n>$", _on_one_line, printer.to_text(model))
    text = "\n".join(line.rstrip() for line in text.splitlines() if line.strip())
    if len(text) > _LONGEST_MODEL or "'''" in text or not text.replace("\n", "").isprintable():
        return None
    try:
        is_same = _meaning(parser.parse_model(text)) == _meaning(model)
    except (parser.ParseError, ValueError, TypeError, RuntimeError, IndexError):
        return None
    return text if is_same else None


def _on_one_line(header: re.Match[str]) -> str:
    return f"<{' '.join(line.strip() for line in header[1].splitlines())}>"


def _meaning(message: Message) -> object:
    """Equal for two that differ only in a field that holds its default, or in a tensor's encoding.

    The syntax cannot say `raw_data`. A fault that needs it shows when the script is tried.
    """
    if isinstance(message, TensorProto):
        array = numpy_helper.to_array(message)
        data = array.tolist() if array.dtype == object else array.tobytes()
        return message.name, message.data_type, array.shape, data
    return dict(_fields(message))


def _fields(message: Message) -> Iterator[tuple[str, object]]:
    for field, value in message.ListFields():
        if isinstance(value, Message):
            yield field.name, _meaning(value)
        elif field.message_type:
            yield field.name, [_meaning(it) for it in value]
        elif value != "":
            yield field.name, repr(value)
