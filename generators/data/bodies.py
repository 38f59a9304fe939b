"""Subgraphs, written in ONNX's text syntax."""

from __future__ import annotations

from functools import cache
from string import Template

from onnx import GraphProto, TensorProto, parser

from onnx_conformance.generators.recipes.recipe import Draw, lazy
from onnx_conformance.ir import schemas
from onnx_conformance.ir.types import ELEMENTS, contained, element_of, is_tensor

# For the generators that go through every type, of which control flow allows very many.
LIGHT_FORMS = {"operands": ["initializers", "inputs"], "dims": ["static"], "encoding": ["raw"]}


@lazy()
def body(draw: Draw, text: str) -> GraphProto:
    """In `text`, `$T` stands for the element type of the operator's first output."""
    return _parsed(Template(text).substitute(T=spelled(element_of(draw.type).name)))


@cache
def _parsed(text: str) -> GraphProto:
    return parser.parse_graph(text)


def spelled(type_name: str, dims: str = "") -> str:
    """A type in the text syntax. `dims`, such as `[2,3]`, belongs to the innermost tensor."""
    if is_tensor(type_name):
        return TensorProto.DataType.Name(ELEMENTS[type_name].code).lower() + dims
    return f"{type_name.partition('.')[0]}({spelled(contained(type_name), dims)})"


def identity_takes(type_name: str, opset: int) -> bool:
    (allowed,) = schemas.at_opset("Identity", opset).type_params.values()
    return type_name in allowed


def computed_types(version: int) -> tuple[str, ...]:
    """The types in which bodies compute. Before opset 9, Less takes no integers."""
    return ("float32", "int64") if version >= 9 else ("float32",)
