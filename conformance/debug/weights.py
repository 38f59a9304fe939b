"""Constants that are read when they are needed, so that a model need not fit in memory."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from onnx import TensorProto

from onnx_conformance.errors import UsageError
from onnx_conformance.ir.protos import UNREADABLE, read_tensor
from onnx_conformance.ir.types import BY_CODE
from onnx_conformance.ir.values import Array


class Weights(Mapping[str, Array]):
    def __init__(self, tensors: Mapping[str, TensorProto], folder: Path) -> None:
        self.tensors = tensors
        self.folder = folder

    def __getitem__(self, name: str) -> Array:
        tensor = self.stored(name)
        try:
            return read_tensor(tensor)
        except UNREADABLE as error:
            raise UsageError(f"The initializer {name!r} is damaged: {error}") from None

    def __contains__(self, name: object) -> bool:
        return name in self.tensors

    def __iter__(self) -> Iterator[str]:
        return iter(self.tensors)

    def __len__(self) -> int:
        return len(self.tensors)

    def stored(self, name: str) -> TensorProto:
        """As the model encodes it, with its data inside."""
        tensor = self.tensors[name]
        if not is_external(tensor):
            return tensor
        copy = TensorProto.FromString(tensor.SerializeToString())
        take_in(copy, self.folder)
        return copy

    def bytes_of(self, name: str) -> int:
        return byte_size(self.tensors[name])


def is_external(tensor: TensorProto) -> bool:
    return tensor.data_location == TensorProto.EXTERNAL


def byte_size(tensor: TensorProto) -> int:
    if tensor.data_type not in BY_CODE:
        raise UsageError(f"The tensor {tensor.name!r} has the unknown type {tensor.data_type}.")
    return (math.prod(tensor.dims) * BY_CODE[tensor.data_type].bits + 7) // 8


def take_in(tensor: TensorProto, folder: Path) -> None:
    """onnx's own loader refuses a symbolic link, which is how Hugging Face's cache keeps files."""
    location, offset = place_of_data(tensor, folder)
    with (folder / location).open("rb") as file:
        file.seek(offset)
        tensor.raw_data = file.read(byte_size(tensor))
    tensor.ClearField("external_data")
    tensor.ClearField("data_location")


def place_of_data(tensor: TensorProto, folder: Path) -> tuple[str, int]:
    """The file and the offset. Raises UsageError unless all of the data is there."""
    entries = {it.key: it.value for it in tensor.external_data}
    location, offset = entries.get("location", ""), entries.get("offset", "0")
    subject = f"The data of {tensor.name!r}"
    if Path(location).anchor or ".." in Path(os.path.normpath(location)).parts:
        raise UsageError(f"{subject} is in {location}, which is outside the model's folder.")
    if not offset.isdecimal():
        raise UsageError(f"{subject} has the offset {offset!r}, which is not a count of bytes.")
    path = folder / location
    if not path.is_file():
        raise UsageError(f"{subject} is in {path}, and there is no such file.")
    size, needed = path.stat().st_size, int(offset) + byte_size(tensor)
    if size < needed:
        raise UsageError(f"{path} is cut short: it has {size:,} bytes, and needs {needed:,}.")
    return location, int(offset)
