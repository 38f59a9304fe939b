"""Reads the user's inputs, and holds them to what the model declares."""

from __future__ import annotations

import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError
from onnx import TensorProto, ValueInfoProto

from onnx_conformance.debug.network import Network
from onnx_conformance.errors import UsageError
from onnx_conformance.ir import value_files
from onnx_conformance.ir.protos import UNREADABLE, Dims, read_type
from onnx_conformance.ir.types import ELEMENTS, is_tensor
from onnx_conformance.ir.values import Array, Value
from onnx_conformance.reports.text import listing

_NUMBERED = re.compile(r"input_(\d+)\.(pb|npy)")
_DAMAGED = (*UNREADABLE, DecodeError, EOFError, zipfile.BadZipFile, zlib.error)


def required_inputs(network: Network) -> dict[str, ValueInfoProto]:
    return {it.name: it for it in network.model.graph.input if it.name not in network.weights}


def declared_type(declared: ValueInfoProto) -> str:
    try:
        return read_type(declared.type)
    except (ValueError, KeyError):
        raise UsageError(
            f"The model's input {declared.name!r} has no type that is known."
        ) from None


def declared_dims(declared: ValueInfoProto) -> Dims | None:
    tensor = declared.type.tensor_type
    if not tensor.HasField("shape"):
        return None
    return [
        it.dim_value if it.HasField("dim_value") and it.dim_value >= 0 else it.dim_param or None
        for it in tensor.shape.dim
    ]


def spelled_dims(dims: Dims) -> str:
    return f"[{', '.join('?' if it is None else str(it) for it in dims)}]"


def read_inputs(network: Network, sources: Sequence[str]) -> dict[str, Value]:
    """Each source is a path, or NAME=PATH. Raises UsageError."""
    reader = _Reader(network)
    for source in sources:
        reader.read(source)
    return reader.values


def sizes_of_symbols(network: Network, shapes: Mapping[str, Sequence[int]]) -> dict[str, int]:
    """Raises UsageError unless each input's shape is one that the model allows."""
    sizes: dict[str, int] = {}
    for declared in (it for it in network.model.graph.input if it.name in shapes):
        name, dims, shape = declared.name, declared_dims(declared), shapes[declared.name]
        if dims is None:
            continue
        pairs = list(zip(dims, shape, strict=False))
        if len(dims) != len(shape) or any(isinstance(dim, int) and dim != it for dim, it in pairs):
            raise UsageError(
                f"The input {name!r} has the shape {list(shape)},"
                f" and the model wants {spelled_dims(dims)}."
            )
        sizes |= {dim: size for dim, size in pairs if isinstance(dim, str)}
    return sizes


class _Reader:
    def __init__(self, network: Network) -> None:
        self._declared = {it.name: it for it in network.model.graph.input}
        self._required = list(required_inputs(network))
        self.values: dict[str, Value] = {}

    def read(self, source: str) -> None:
        named = [it for it in self._declared if source.startswith(f"{it}=")]
        name = max(named, key=len, default="")
        path = Path(source[len(name) + 1 :] if name else source).expanduser()
        if not path.exists():
            if not name and "=" in source:
                raise self._unknown(source.partition("=")[0], "--inputs")
            raise UsageError(f"Cannot read the inputs {path}: there is no such file or folder.")
        for file in _files_in(path) if path.is_dir() else [path]:
            try:
                for key, value in self._values_in(file, name):
                    self._take(key, value, file)
            except UsageError:
                raise
            except OSError as error:
                raise UsageError(f"Cannot read {file}: {error.strerror or error}.") from None
            except _DAMAGED as error:
                cause = "it holds Python objects, or is no NumPy file" * ("pickle" in str(error))
                raise UsageError(f"Cannot read the inputs in {file}: {cause or error}") from None

    def _values_in(self, file: Path, name: str) -> Iterator[tuple[str, Value]]:
        suffix = file.suffix.lower()
        if suffix == ".pb":
            data = file.read_bytes()
            name = name or self._name_for(file, _name_inside(data))
            yield name, value_files.parse(data, declared_type(self._declared[name]))
        elif suffix not in (".npy", ".npz"):
            raise UsageError(f"{file} is not a .npz, .npy or .pb file, or a folder of inputs.")
        elif isinstance(loaded := np.load(file, allow_pickle=False), np.ndarray):
            yield name or self._name_for(file), loaded
        else:
            with loaded:
                for key in loaded.files:
                    is_only = len(loaded.files) == 1
                    yield name if name and is_only else self._name_of_key(key, file), loaded[key]

    def _name_of_key(self, key: str, file: Path) -> str:
        """`numpy.savez` numbers the arrays that it is given without names."""
        if key in self._declared:
            return key
        if number := re.fullmatch(r"arr_(\d+)", key):
            return self._at(int(number[1]), file)
        raise self._unknown(key, str(file))

    def _name_for(self, file: Path, inside: str = "") -> str:
        for name in (inside, file.stem):
            if name in self._declared:
                return name
        if number := _NUMBERED.fullmatch(file.name.lower()):
            return self._at(int(number[1]), file)
        if len(self._required) == 1:
            return self._required[0]
        raise UsageError(
            f"Nothing says which input {file} is. Write --inputs NAME={file},"
            f" with one of: {listing(self._required, 12)}."
        )

    def _at(self, position: int, file: Path) -> str:
        if position >= len(self._required):
            raise UsageError(
                f"{file} holds input number {position}, and the model has {len(self._required)}."
            )
        return self._required[position]

    def _unknown(self, name: str, place: str) -> UsageError:
        inputs = listing(self._required, 12) or "none"
        return UsageError(f"{place} names {name!r}, which is no input. The model has: {inputs}.")

    def _take(self, name: str, value: Value, file: Path) -> None:
        if name in self.values:
            raise UsageError(f"The input {name!r} is given twice, the second time in {file}.")
        type_name = declared_type(self._declared[name])
        if isinstance(value, np.ndarray):
            value = _as_type(value, type_name, f"The input {name!r} in {file}")
        self.values[name] = value


def _files_in(folder: Path) -> list[Path]:
    """Beside inputs, a data set has outputs."""
    if (folder / "test_data_set_0").is_dir():
        folder /= "test_data_set_0"
    files = sorted(it for it in folder.iterdir() if not it.name.startswith((".", "output_")))
    numbered = [it for it in files if _NUMBERED.fullmatch(it.name.lower())]
    files = numbered or [it for it in files if it.suffix.lower() in (".npy", ".npz", ".pb")]
    if not files:
        raise UsageError(f"{folder} holds no inputs: no input_0.pb, and no .npy or .npz file.")
    return files


def _name_inside(data: bytes) -> str:
    try:
        return TensorProto.FromString(data).name
    except DecodeError:  # a sequence or a map
        return ""


def _as_type(array: Array, type_name: str, subject: str) -> Array:
    """Only what NumPy's files cannot say is converted, as a runtime would refuse any other type."""
    if not is_tensor(type_name):
        raise UsageError(f"{subject} is a tensor, and the model wants {type_name}. Use a .pb file.")
    dtype = ELEMENTS[type_name].dtype
    if array.dtype.kind in "US" and type_name == "string":
        return array.astype(str).astype(object)
    if array.dtype.kind == "V" and dtype.isbuiltin != 1 and array.itemsize == dtype.itemsize:
        return array.view(dtype)
    if array.dtype.newbyteorder("=") != dtype:
        raise UsageError(f"{subject} is {array.dtype.name}, and the model wants {type_name}.")
    return array.astype(dtype, order="C")
