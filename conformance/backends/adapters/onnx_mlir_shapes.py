"""Reads the types, shapes and equal dimensions that `onnx-mlir-opt --onnx-dim-analysis` prints."""

from __future__ import annotations

import re

from onnx_conformance.backends.adapter import Inferred, Request

_MAIN = re.compile(r"^  func\.func @main_graph\(.*?^  }", re.MULTILINE | re.DOTALL)
_RETURN = re.compile(r"^    (?:onnx\.Return|return) (.*?) : (.*)$", re.MULTILINE)
# Dimensions that are known to be equal share a group.
_GROUP = re.compile(r'"onnx\.DimGroup"\((\S+)\) <?{axis = (\d+) : si64, group_id = (\d+) : si64}')
_TENSOR = re.compile(r"tensor<((?:[\d?*]+x)*)(.*)>")
_CONTAINER = re.compile(r"!onnx\.(Seq|Opt)<(.*)>")
_TYPE_NAMES = {
    **{f"i{bits}": f"int{bits}" for bits in (2, 4, 8, 16, 32, 64)},
    **{f"ui{bits}": f"uint{bits}" for bits in (2, 4, 8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"f8{it}": f"float8{it.lower()}" for it in ("E4M3FN", "E4M3FNUZ", "E5M2", "E5M2FNUZ")},
    "i1": "bool",
    "bf16": "bfloat16",
    "complex<f32>": "complex64",
    "complex<f64>": "complex128",
    "!onnx.String": "string",
}


def read_analysis(printed: str, request: Request) -> list[Inferred]:
    main = _MAIN.search(printed)
    returned = main and _RETURN.search(main[0])
    if not main or not returned:
        raise RuntimeError("onnx-mlir-opt printed no main_graph with a return")
    groups = {(value, int(axis)): group for value, axis, group in _GROUP.findall(main[0])}
    symbols = {group: f"group#{group}" for group in groups.values()}
    for position, name in enumerate(request.inputs):
        for axis, declared in enumerate(request.input_shapes.get(name) or ()):
            if isinstance(declared, str) and (f"%arg{position}", axis) in groups:
                symbols[groups[f"%arg{position}", axis]] = declared

    outputs = []
    for value, spelled in zip(returned[1].split(", "), _split_types(returned[2])):
        named = {axis: symbols[group] for (own, axis), group in groups.items() if own == value}
        outputs.append(_read_type(spelled, named))
    return outputs


def _split_types(text: str) -> list[str]:
    """A map's type has commas of its own."""
    types: list[str] = []
    for part in text.split(", "):
        if types and types[-1].count("<") > types[-1].count(">"):
            types[-1] += f", {part}"
        else:
            types.append(part)
    return types


def _read_type(spelled: str, symbols: dict[int, str]) -> Inferred:
    container = _CONTAINER.fullmatch(spelled)
    if container:
        item = _read_type(container[2], {})
        kind = "seq" if container[1] == "Seq" else "optional"
        return Inferred(item.type and f"{kind}.{item.type}", item.shape)
    tensor = _TENSOR.fullmatch(spelled)
    if not tensor:
        return Inferred()
    name, sizes = _TYPE_NAMES.get(tensor[2]), tensor[1].split("x")[:-1]
    if sizes == ["*"]:
        return Inferred(name)
    return Inferred(
        name, [symbols.get(axis) if it == "?" else int(it) for axis, it in enumerate(sizes)]
    )
