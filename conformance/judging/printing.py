"""Models and their elements as text, for a person to read."""

from __future__ import annotations

import math
import re
import secrets
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import numpy as np
import orjson
from onnx import AttributeProto, ModelProto, NodeProto, TensorProto, numpy_helper, printer

from onnx_conformance.ir.types import BY_CODE, ELEMENTS
from onnx_conformance.ir.values import Array
from onnx_conformance.judging.compare import show

# Past this many characters, a model's long lists and strings lose their middles.
LONG_MODEL = 3000
LONG_LIST = 32
KEPT_AT_EACH_END = 8
LONG_STRING = 200

_COMPLEX = {TensorProto.COMPLEX64, TensorProto.COMPLEX128}
# onnx.printer writes these as bit patterns, or as "...".
_UNREADABLE = _COMPLEX | {
    it.code
    for it in ELEMENTS.values()
    if 0 < it.bits < 8 or (it.family == "float" and it.bits <= 16)
}
# Such a type, and then values or a quoted name. A needless match costs only time.
_BIT_PATTERNS = re.compile(r'float[18][^,\n{]*(?:,[0-9][^,\n{]*)*(?:\{[0-9]|")')
# JSON for a NaN, an infinity, or a number that NumPy may write with an exponent.
_UNLIKE_NUMPY = re.compile(rb"[ne]|0\.000|\.(?<=[0-9]{7}\.)")
_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'
_ITEM = re.compile(rf"{_STRING}|-?(?:[0-9][0-9.e+-]*|inf|nan)", re.DOTALL)
_LIST_OR_STRING = re.compile(
    rf"[\[{{](?:(?:{_ITEM.pattern}), ?){{{LONG_LIST},}}(?:{_ITEM.pattern})[\]}}]|{_STRING}",
    re.DOTALL,
)
# The size and first element of a tensor that stands in for another. No model has this number.
_MARK = 2**62 + secrets.randbits(61)
_STAND_IN = re.compile(rf"int64\[{_MARK}\](.*?)\{{{_MARK},([0-9]+)\}}", re.DOTALL)


def model_text(model: ModelProto) -> str:
    """What onnx.printer writes, with every node. A closing comment says where it departs."""
    text = printer.to_text(model)
    if len(text) > LONG_MODEL or "..." in text or _BIT_PATTERNS.search(text):
        return _readable(model, is_long=len(text) > LONG_MODEL)
    return text


def _readable(model: ModelProto, *, is_long: bool) -> str:
    """The printer has no hooks. So it is given stand-ins, whose text is then replaced."""
    copy = ModelProto()
    copy.CopyFrom(model)
    spelled: list[tuple[str, str]] = []
    respelled_types = set()
    is_cut = False
    for tensor in _tensors(copy):
        is_wordy = is_long or tensor.data_type in _COMPLEX
        shape = tensor.dims[:]
        needs_cut = is_wordy and math.prod(shape) > LONG_LIST
        if not (needs_cut or tensor.data_type in _UNREADABLE):
            continue
        if (elements := _numbers(tensor)) is None:
            continue
        type_name = TensorProto.DataType.Name(tensor.data_type).lower()
        if tensor.data_type in _UNREADABLE:
            respelled_types.add(type_name)
        is_cut |= needs_cut
        dims = f"[{','.join(map(str, shape))}]" if shape else ""
        spelled.append((type_name + dims, _listed(elements, needs_cut)))
        _stand_in(tensor, len(spelled) - 1)

    def restore(found: re.Match[str]) -> str:
        declared, listed = spelled[int(found[2])]
        return f"{declared}{found[1]}{{{listed}}}"

    whole = printer.to_text(copy)
    text = _LIST_OR_STRING.sub(_shortened, whole) if is_long else whole
    lines = [_STAND_IN.sub(restore, text)]
    if respelled_types:
        names = ", ".join(sorted(respelled_types))
        lines.append(f"# Constants of {names} are shown as numbers, which is not ONNX's syntax.")
    if is_cut or text != whole:
        lines.append('# "... N more ..." stands for a part left out, and is not ONNX\'s syntax.')
    return "\n".join(lines)


def _tensors(model: ModelProto) -> Iterator[TensorProto]:
    yield from model.graph.initializer[:]
    yield from _in_nodes(model.graph.node[:])
    for function in model.functions[:]:
        yield from _in_nodes(function.node)


def _in_nodes(nodes: Iterable[NodeProto]) -> Iterator[TensorProto]:
    for node in nodes:
        for attribute in node.attribute[:]:
            if attribute.type == AttributeProto.TENSOR:
                yield attribute.t
            elif attribute.type == AttributeProto.GRAPH:
                yield from attribute.g.initializer
                yield from _in_nodes(attribute.g.node)


def _numbers(tensor: TensorProto) -> Array | None:
    """None for strings, for data in another file, and for data that does not fit the shape."""
    if tensor.data_type not in BY_CODE or tensor.data_type == TensorProto.STRING:
        return None
    if tensor.data_location == TensorProto.EXTERNAL:
        return None
    try:
        return numpy_helper.to_array(tensor).ravel()
    except ValueError:
        return None


def _stand_in(tensor: TensorProto, number: int) -> None:
    stand_in = TensorProto(dims=[_MARK], data_type=TensorProto.INT64, int64_data=[_MARK, number])
    stand_in.name = tensor.name
    tensor.CopyFrom(stand_in)


def _listed(elements: Array, needs_cut: bool) -> str:
    if elements.dtype == np.bool_:
        elements = elements.astype(np.uint8)
    if not needs_cut:
        return ",".join(elements_as_text(elements))
    first, last = elements[:KEPT_AT_EACH_END], elements[-KEPT_AT_EACH_END:]
    return _ends(elements_as_text(first), elements_as_text(last), elements.size)


def _ends(first: list[str], last: list[str], size: int) -> str:
    return f"{','.join(first)}, ... {size - len(first) - len(last)} more ..., {','.join(last)}"


def _shortened(found: re.Match[str]) -> str:
    text = found[0]
    if text.startswith('"'):
        return _short_string(text)
    items = _ITEM.findall(text)
    first = [_short_string(it) for it in items[:KEPT_AT_EACH_END]]
    last = [_short_string(it) for it in items[-KEPT_AT_EACH_END:]]
    return f"{text[0]}{_ends(first, last, len(items))}{text[-1]}"


def _short_string(text: str) -> str:
    if len(text) <= LONG_STRING:
        return text
    kept = LONG_STRING // 4
    return f"{text[:kept]} ... {len(text) - 2 * kept} more ... {text[-kept:]}"


def elements_as_text(elements: Array) -> list[str]:
    dtype = elements.dtype
    if dtype.kind == "O":
        return list(map(show, elements))
    if dtype.itemsize <= 2:
        patterns = elements.view(f"u{dtype.itemsize}").tolist()
        return list(map(_spellings(dtype).__getitem__, patterns))
    if dtype.kind != "c" and elements.size:
        # orjson finds the same digits as NumPy, eight times as fast.
        listed = orjson.dumps(np.ascontiguousarray(elements), option=orjson.OPT_SERIALIZE_NUMPY)
        if dtype.kind != "f" or not _UNLIKE_NUMPY.search(listed):
            return listed.decode()[1:-1].split(",")
    return list(map(str, elements))


class _Spellings(dict[int, str]):
    """A narrow type's elements as text, by their bits. Printing a number is slow."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self._elements = np.arange(256**dtype.itemsize, dtype=f"u{dtype.itemsize}").view(dtype)

    def __missing__(self, bits: int) -> str:
        return self.setdefault(bits, str(self._elements[bits]))


_spellings = cache(_Spellings)
