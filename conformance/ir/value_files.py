"""Values as the `.pb` files of onnx's test layout."""

from __future__ import annotations

from onnx import MapProto, OptionalProto, SequenceProto, TensorProto

from onnx_conformance.ir.protos import make_tensor, read_tensor
from onnx_conformance.ir.types import ELEMENTS, contained
from onnx_conformance.ir.values import Map, Opt, Seq, Value, from_plain, type_of

_Proto = TensorProto | SequenceProto | OptionalProto | MapProto
# For each kind of item: its proto, its code in a container, and the fields that hold it in a
# sequence and in an optional.
_KINDS: dict[str, tuple[type[_Proto], int, str, str]] = {
    "tensor": (TensorProto, SequenceProto.TENSOR, "tensor_values", "tensor_value"),
    "seq": (SequenceProto, SequenceProto.SEQUENCE, "sequence_values", "sequence_value"),
    "map": (MapProto, SequenceProto.MAP, "map_values", "map_value"),
    "optional": (OptionalProto, SequenceProto.OPTIONAL, "optional_values", "optional_value"),
}


def _kind(type_name: str) -> tuple[type[_Proto], int, str, str]:
    return _KINDS.get(type_name.partition(".")[0], _KINDS["tensor"])


def serialize(value: Value, name: str) -> bytes:
    proto = _to_proto(value)
    proto.name = name
    return proto.SerializeToString()


def parse(data: bytes, type_name: str) -> Value:
    """The value in a file, which only the model's declared type says how to read."""
    return _from_proto(_kind(type_name)[0].FromString(data), type_name)


def _to_proto(value: Value) -> _Proto:
    if isinstance(value, Seq):
        _, code, field, _ = _kind(value.item_type)
        sequence = SequenceProto(elem_type=code)
        getattr(sequence, field).extend(map(_to_proto, value.items))
        return sequence
    if isinstance(value, Opt):
        _, code, _, field = _kind(value.item_type)
        optional = OptionalProto(elem_type=code)
        if value.item is not None:
            getattr(optional, field).CopyFrom(_to_proto(value.item))
        return optional
    if isinstance(value, Map):
        mapping = MapProto(key_type=ELEMENTS[type_of(value.keys)].code)
        if value.keys.dtype == object:
            mapping.string_keys.extend(key.encode() for key in value.keys)
        else:
            mapping.keys.extend(value.keys.tolist())
        mapping.values.elem_type = SequenceProto.TENSOR
        for position in range(len(value.values)):
            mapping.values.tensor_values.append(make_tensor(value.values[position, ...]))
        return mapping
    return make_tensor(value)


def _from_proto(proto: _Proto, type_name: str) -> Value:
    inner = contained(type_name)
    if isinstance(proto, SequenceProto):
        return Seq(inner, tuple(_from_proto(it, inner) for it in getattr(proto, _kind(inner)[2])))
    if isinstance(proto, OptionalProto):
        field = _kind(inner)[3]
        present = field in {descriptor.name for descriptor, _ in proto.ListFields()}
        return Opt(inner, _from_proto(getattr(proto, field), inner) if present else None)
    if isinstance(proto, MapProto):
        keys = [*proto.keys, *(key.decode() for key in proto.string_keys)]
        values = [read_tensor(tensor).item() for tensor in proto.values.tensor_values]
        return from_plain(dict(zip(keys, values, strict=True)), type_name)
    if proto.data_location == TensorProto.EXTERNAL:
        raise ValueError("the tensor's data is in another file")
    return read_tensor(proto)
