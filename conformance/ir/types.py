"""ONNX's types, by the names that ids use: `float32`, `seq.int64`, `map.string.float32`."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Literal

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike
from onnx import TensorProto

Family = Literal["float", "int", "uint", "bool", "string", "complex"]


@dataclass(frozen=True, eq=False)
class Element:
    """A tensor's element type."""

    name: str
    code: int
    dtype: np.dtype[Any]
    family: Family
    bits: int
    ir_version: int

    @cached_property
    def is_integer(self) -> bool:
        return self.family in ("int", "uint")

    @cached_property
    def finfo(self) -> Any:
        return ml_dtypes.finfo(self.dtype)

    @cached_property
    def limits(self) -> tuple[Any, Any]:
        """The least and greatest finite value, as Python numbers."""
        if self.family == "bool":
            return 0, 1
        if self.is_integer:
            info = ml_dtypes.iinfo(self.dtype)
            return int(info.min), int(info.max)
        return float(self.finfo.min), float(self.finfo.max)

    @property
    def has_infinity(self) -> bool:
        return self.family == "float" and (self.bits >= 16 or self.name == "float8e5m2")

    @property
    def has_nan(self) -> bool:
        return self.family == "float" and self.bits >= 8


def _element(name: str, dtype: DTypeLike, family: Family, bits: int, ir: int = 3) -> Element:
    spelled = {"float32": "FLOAT", "float64": "DOUBLE"}.get(name, name.upper())
    return Element(name, TensorProto.DataType.Value(spelled), np.dtype(dtype), family, bits, ir)


# Commonest first: a recipe's plainest case takes the first type that it allows.
ELEMENTS = {
    element.name: element
    for element in (
        _element("float32", np.float32, "float", 32),
        _element("int64", np.int64, "int", 64),
        _element("int32", np.int32, "int", 32),
        _element("uint8", np.uint8, "uint", 8),
        _element("int8", np.int8, "int", 8),
        _element("float16", np.float16, "float", 16),
        _element("float64", np.float64, "float", 64),
        _element("bool", np.bool_, "bool", 8),
        _element("int16", np.int16, "int", 16),
        _element("uint16", np.uint16, "uint", 16),
        _element("uint32", np.uint32, "uint", 32),
        _element("uint64", np.uint64, "uint", 64),
        _element("string", object, "string", 0),
        _element("bfloat16", ml_dtypes.bfloat16, "float", 16, ir=4),
        _element("complex64", np.complex64, "complex", 64),
        _element("complex128", np.complex128, "complex", 128),
        _element("float8e4m3fn", ml_dtypes.float8_e4m3fn, "float", 8, ir=9),
        _element("float8e4m3fnuz", ml_dtypes.float8_e4m3fnuz, "float", 8, ir=9),
        _element("float8e5m2", ml_dtypes.float8_e5m2, "float", 8, ir=9),
        _element("float8e5m2fnuz", ml_dtypes.float8_e5m2fnuz, "float", 8, ir=9),
        _element("uint4", ml_dtypes.uint4, "uint", 4, ir=10),
        _element("int4", ml_dtypes.int4, "int", 4, ir=10),
        _element("float4e2m1", ml_dtypes.float4_e2m1fn, "float", 4, ir=11),
        _element("float8e8m0", ml_dtypes.float8_e8m0fnu, "float", 8, ir=12),
        _element("uint2", ml_dtypes.uint2, "uint", 2, ir=13),
        _element("int2", ml_dtypes.int2, "int", 2, ir=13),
        _element("float6e2m3", ml_dtypes.float6_e2m3fn, "float", 6, ir=14),
        _element("float6e3m2", ml_dtypes.float6_e3m2fn, "float", 6, ir=14),
    )
}
BY_CODE = {element.code: element for element in ELEMENTS.values()}
BY_DTYPE = {element.dtype: element for element in ELEMENTS.values()}


def _of_family(*families: Family) -> frozenset[str]:
    return frozenset(name for name, element in ELEMENTS.items() if element.family in families)


TENSORS = frozenset(ELEMENTS)
FLOATS = _of_family("float")
SIGNED_INTEGERS = _of_family("int")
UNSIGNED_INTEGERS = _of_family("uint")
INTEGERS = SIGNED_INTEGERS | UNSIGNED_INTEGERS
NUMBERS = FLOATS | INTEGERS


def is_tensor(type_name: str) -> bool:
    return type_name in ELEMENTS


@cache
def element_of(type_name: str) -> Element:
    """The innermost element type: int64 for `optional.seq.int64`."""
    return ELEMENTS[type_name.rpartition(".")[2]]


def contained(type_name: str) -> str:
    """What a sequence or optional holds: `seq.int64` for `optional.seq.int64`."""
    return type_name.partition(".")[2]


def from_schema(spelling: str) -> str | None:
    """Our name for a schema's `seq(tensor(float))`, or None for a type newer than this suite."""
    renamed = {"float": "float32", "double": "float64"}
    words = [renamed.get(word, word) for word in re.findall(r"\w+", spelling) if word != "tensor"]
    known = all(word in ELEMENTS or word in ("seq", "optional", "map") for word in words)
    return ".".join(words) if known else None


def commonest_first(type_name: str) -> tuple[int, int, str]:
    """A sort key that puts plain types before exotic ones."""
    return type_name.count("."), list(ELEMENTS).index(element_of(type_name).name), type_name


@cache
def ir_version_of(type_name: str) -> int:
    """The first IR version that has this type."""
    return max(element_of(type_name).ir_version, 8 if type_name.startswith("optional") else 3)
