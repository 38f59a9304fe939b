"""The values of one run of a graph. Those past a limit of memory wait on disk."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from onnx_conformance.ir.values import Array, Map, Opt, Seq, Shape, Value

_LEAST_SPILLED = 2**16  # bytes


@dataclass(frozen=True)
class Spilled:
    offset: int
    dtype: np.dtype[Any]
    shape: Shape
    size: int


class Shelf:
    """Shared by every set of values, so that the limit holds for all of them together."""

    def __init__(self, room: int) -> None:
        self._room = room
        self._file = tempfile.TemporaryFile(prefix="onnx-conformance-")  # noqa: SIM115

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def put(self, value: Value) -> Value | Spilled:
        size = bytes_in(value)
        is_plain = isinstance(value, np.ndarray) and value.dtype != object
        if size <= max(self._room, _LEAST_SPILLED) or not is_plain:
            self._room -= size
            return value
        assert isinstance(value, np.ndarray)
        offset = self._file.seek(0, 2)
        self._file.write(value.tobytes())
        return Spilled(offset, value.dtype, value.shape, size)

    def take(self, spilled: Spilled) -> Array:
        self._file.seek(spilled.offset)
        return np.frombuffer(self._file.read(spilled.size), spilled.dtype).reshape(spilled.shape)


class Values(Mapping[str, Value]):
    """What has been computed or fed, and behind that the constants."""

    def __init__(
        self, shelf: Shelf, constants: Mapping[str, Array], inputs: Mapping[str, Value]
    ) -> None:
        self._shelf, self._constants = shelf, constants
        self._kept: dict[str, Value | Spilled] = dict(inputs)

    def __setitem__(self, name: str, value: Value) -> None:
        self._kept[name] = self._shelf.put(value)

    def __getitem__(self, name: str) -> Value:
        if name not in self._kept:
            return self._constants[name]
        kept = self._kept[name]
        return self._shelf.take(kept) if isinstance(kept, Spilled) else kept

    def __contains__(self, name: object) -> bool:
        return name in self._kept or name in self._constants

    def __iter__(self) -> Iterator[str]:
        return iter({*self._kept, *self._constants})

    def __len__(self) -> int:
        return len({*self._kept, *self._constants})

    def bytes_of(self, name: str) -> int:
        """Of what is computed or fed. Anything else counts as nothing."""
        if name not in self._kept:
            return 0
        kept = self._kept[name]
        return kept.size if isinstance(kept, Spilled) else bytes_in(kept)

    def outline_of(self, name: str) -> Value:
        """A value of the same type and shape, which costs no reading."""
        kept = self._kept[name]
        if isinstance(kept, Spilled):
            return np.broadcast_to(np.zeros((), kept.dtype), kept.shape)
        return kept


def bytes_in(value: Value) -> int:
    if isinstance(value, Seq):
        return sum(map(bytes_in, value.items))
    if isinstance(value, Opt):
        return 0 if value.item is None else bytes_in(value.item)
    return value.values.nbytes if isinstance(value, Map) else value.nbytes
