"""Run-time values. Each knows its own type, even when it is empty.

A tensor is a NumPy array. A string tensor is an object array of `str`.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from onnx_conformance.ir.types import BY_DTYPE, ELEMENTS

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Seq:
    item_type: str
    items: tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class Opt:
    item_type: str
    item: Any | None


@dataclass(frozen=True, eq=False)
class Map:
    """Two 1-D arrays of the same length."""

    keys: Array
    values: Array


Value: TypeAlias = Array | Seq | Opt | Map
_TENSORS = (np.ndarray, np.generic)


def type_of(value: Value) -> str:
    if isinstance(value, _TENSORS):
        return BY_DTYPE[value.dtype].name
    if isinstance(value, Seq):
        return f"seq.{value.item_type}"
    if isinstance(value, Opt):
        return f"optional.{value.item_type}"
    return f"map.{type_of(value.keys)}.{type_of(value.values)}"


def map_tensors(change: Callable[[Array], Array], value: Value) -> Value:
    """The value with `change` applied to it, or to each tensor of a sequence or optional."""
    if isinstance(value, Seq):
        return Seq(value.item_type, tuple(map_tensors(change, item) for item in value.items))
    if isinstance(value, Opt):
        return (
            value if value.item is None else Opt(value.item_type, map_tensors(change, value.item))
        )
    return value if isinstance(value, Map) else np.asarray(change(value))


def to_plain(value: Value) -> Any:
    """The value as backends see it: an array, a list, a dict or None."""
    if isinstance(value, Seq):
        return [to_plain(item) for item in value.items]
    if isinstance(value, Opt):
        return None if value.item is None else to_plain(value.item)
    if isinstance(value, Map):
        return dict(zip(value.keys.tolist(), value.values, strict=True))
    return value


def from_plain(plain: Any, type_name: str) -> Value:
    """The inverse of `to_plain`, given the declared type."""
    container, _, inner = type_name.partition(".")
    if container == "seq":
        return Seq(inner, tuple(from_plain(item, inner) for item in plain))
    if container == "optional":
        return Opt(inner, None if plain is None else from_plain(plain, inner))
    if container == "map":
        key, value = (ELEMENTS[name].dtype for name in inner.split("."))
        return Map(np.array(list(plain), key), np.array(list(plain.values()), value))
    return np.asarray(plain)
