"""Conversion between values and ONNX's protos."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import (
    AttributeProto,
    SparseTensorProto,
    TensorProto,
    TypeProto,
    checker,
    helper,
    numpy_helper,
)

from onnx_conformance.ir.packing import pack
from onnx_conformance.ir.types import BY_CODE, BY_DTYPE, ELEMENTS, Element
from onnx_conformance.ir.values import Array

Dims = Sequence[int | str | None]
# What reading a damaged tensor raises.
UNREADABLE = (ValueError, TypeError, KeyError, IndexError, checker.ValidationError)


def write_tensor(proto: TensorProto, array: Array, *, raw: bool = True) -> None:
    """Store `array` in `raw_data`, or in the field for its type. Strings have only the latter."""
    element = BY_DTYPE[array.dtype]
    proto.data_type = element.code
    proto.dims.extend(array.shape)
    if element.family == "string":
        proto.string_data.extend(text.encode() for text in array.flat)
    elif raw:
        proto.raw_data = pack(array, element.bits)
    else:
        field = getattr(proto, helper.tensor_dtype_to_field(element.code))
        field.extend(_typed_entries(np.ascontiguousarray(array).ravel(), element).tolist())


def _typed_entries(flat: Array, element: Element) -> Array:
    if element.bits in (2, 4):
        return np.frombuffer(pack(flat, element.bits), np.uint8)
    if element.family == "complex":
        return flat.view(flat.real.dtype)
    if element.family in ("float", "bool") and element.bits < 32:
        return flat.view(f"u{flat.itemsize}")
    return flat


def make_tensor(array: Array, name: str = "", *, raw: bool = True) -> TensorProto:
    proto = TensorProto(name=name) if name else TensorProto()
    write_tensor(proto, array, raw=raw)
    return proto


def read_tensor(proto: TensorProto) -> Array:
    if proto.data_type == TensorProto.STRING:
        texts = [entry.decode() for entry in proto.string_data]
        return np.array(texts, object).reshape(tuple(proto.dims))
    return numpy_helper.to_array(proto)


def read_sparse_tensor(proto: SparseTensorProto) -> Array:
    values, indices = read_tensor(proto.values), read_tensor(proto.indices)
    dense = np.full(tuple(proto.dims), "" if values.dtype == object else 0, values.dtype)
    if indices.ndim == 1:
        dense.reshape(-1)[indices] = values
    else:
        dense[tuple(indices.T)] = values
    return dense


def write_type(proto: TypeProto, type_name: str, dims: Dims | None = None) -> None:
    """Declare a type. `dims` describes the innermost tensor; None leaves its rank unknown."""
    container, _, inner = type_name.partition(".")
    if container == "seq":
        write_type(proto.sequence_type.elem_type, inner, dims)
    elif container == "optional":
        write_type(proto.optional_type.elem_type, inner, dims)
    elif container == "map":
        key, _, value = inner.partition(".")
        proto.map_type.key_type = ELEMENTS[key].code
        write_type(proto.map_type.value_type, value)
    else:
        proto.tensor_type.elem_type = ELEMENTS[type_name].code
        if dims is not None:
            shape = proto.tensor_type.shape
            shape.SetInParent()
            for size in dims:
                if size is None:
                    shape.dim.add()
                elif isinstance(size, str):
                    shape.dim.add(dim_param=size)
                else:
                    shape.dim.add(dim_value=size)


def make_type(type_name: str, dims: Dims | None = None) -> TypeProto:
    proto = TypeProto()
    write_type(proto, type_name, dims)
    return proto


def read_type(proto: TypeProto) -> str:
    match proto.WhichOneof("value"):
        case "tensor_type":
            return BY_CODE[proto.tensor_type.elem_type].name
        case "sequence_type":
            return f"seq.{read_type(proto.sequence_type.elem_type)}"
        case "optional_type":
            return f"optional.{read_type(proto.optional_type.elem_type)}"
        case "map_type":
            key = BY_CODE[proto.map_type.key_type].name
            return f"map.{key}.{read_type(proto.map_type.value_type)}"
    raise ValueError("the type is not a tensor, sequence, optional or map")


def make_attribute(name: str, kind: int, value: Any, *, raw: bool = True) -> AttributeProto:
    """An attribute of the schema's `kind`, whatever Python type the value has."""
    if kind == AttributeProto.INT:
        return AttributeProto(name=name, type=AttributeProto.INT, i=int(value))
    if kind == AttributeProto.FLOAT:
        return AttributeProto(name=name, type=AttributeProto.FLOAT, f=float(value))
    if kind == AttributeProto.INTS:
        return AttributeProto(name=name, type=AttributeProto.INTS, ints=map(int, value))
    if kind == AttributeProto.FLOATS:
        return AttributeProto(name=name, type=AttributeProto.FLOATS, floats=map(float, value))
    if kind == AttributeProto.STRING and isinstance(value, str):
        return AttributeProto(name=name, type=AttributeProto.STRING, s=value.encode())
    if kind == AttributeProto.STRINGS:
        encoded = [text.encode() for text in value]
        return AttributeProto(name=name, type=AttributeProto.STRINGS, strings=encoded)
    if kind == AttributeProto.TENSOR:
        value = make_tensor(value, raw=raw)
    return helper.make_attribute(name, value)


def read_attribute(proto: AttributeProto) -> Any:
    """An attribute's value, with text as `str` and tensors as arrays."""
    match proto.type:
        case AttributeProto.INT:
            return proto.i
        case AttributeProto.INTS:
            return proto.ints[:]
        case AttributeProto.STRING:
            return proto.s.decode()
        case AttributeProto.STRINGS:
            return [entry.decode() for entry in proto.strings]
        case AttributeProto.TENSOR:
            return read_tensor(proto.t)
        case AttributeProto.SPARSE_TENSOR:
            return read_sparse_tensor(proto.sparse_tensor)
    return helper.get_attribute_value(proto)
