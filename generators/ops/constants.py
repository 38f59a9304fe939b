"""Operators that make a tensor out of their attributes."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from onnx import SparseTensorProto, helper

from onnx_conformance.generators import Draw, Op, Recipe, generator, lazy
from onnx_conformance.generators.data import shapes, values
from onnx_conformance.ir.protos import make_tensor
from onnx_conformance.ir.types import NUMBERS, TENSORS
from onnx_conformance.ir.values import Array


@generator("Constant")
def tensor_value(op: Op) -> Iterator[Recipe]:
    for name, shape in shapes.CLASSES.items():
        yield Recipe([], {"value": values.distinct(shape)}, {"shape": name, "values": "distinct"})
    yield Recipe(
        [],
        {"value": values.edges((4, 4))},
        tags={"shape": "rank2", "values": "special"},
        types={"T": NUMBERS},
    )


@generator("Constant")
def plain_value(op: Op) -> Iterator[Recipe]:
    if not op.has("value_int"):
        return
    for attribute, content, value, type_name in (
        ("value_float", "ordinary", 0.1, "float32"),
        ("value_float", "zero", 0.0, "float32"),
        ("value_floats", "ordinary", [0.1, -0.0, np.inf, 3e38], "float32"),
        ("value_floats", "one", [2.5], "float32"),
        ("value_int", "ordinary", -(2**53) - 1, "int64"),
        ("value_int", "zero", 0, "int64"),
        ("value_ints", "ordinary", [1, -(2**63), 2**63 - 1], "int64"),
        ("value_ints", "one", [7], "int64"),
        ("value_ints", "empty", [], "int64"),
        ("value_string", "ordinary", "naïve 日本語", "string"),
        ("value_string", "empty", "", "string"),
        ("value_strings", "ordinary", list(values.ODD_STRINGS), "string"),
        ("value_strings", "one", ["one"], "string"),
    ):
        yield Recipe(
            [],
            {attribute: values.verbatim(value)},
            tags={"attribute": attribute, "content": content},
            types={"T": [type_name]},
        )
    yield Recipe(
        [],
        {"value_int": values.verbatim(1), "value_ints": [2]},
        tags={"attribute": "two", "content": "ordinary"},
        types={"T": ["int64"]},
        kind="invalid",
    )


@lazy()
def _sparse(draw: Draw, indices: Array) -> SparseTensorProto:
    stored = make_tensor(values.distinct((len(indices),))(draw), "stored")
    return helper.make_sparse_tensor(stored, make_tensor(indices), [2, 3])


@generator("Constant")
def sparse_value(op: Op) -> Iterator[Recipe]:
    if not op.has("sparse_value"):
        return
    for name, indices in (("linear", [1, 3, 5]), ("coordinates", [[0, 1], [1, 0], [1, 2]])):
        yield Recipe(
            [],
            {"sparse_value": _sparse(np.array(indices, np.int64))},
            tags={"indices": name},
            types={"T": TENSORS - {"float8e8m0"}},  # it has no zero for the other elements
        )


@lazy()
def _fill(draw: Draw) -> Array:
    """One element that is not zero, so that the default does not pass for it."""
    candidates = values.distinct((4,))(draw)
    return candidates[candidates.astype(np.float64) != 0][:1]


@generator("ConstantOfShape")
def filled(op: Op) -> Iterator[Recipe]:
    for name, shape in shapes.CLASSES.items():
        yield Recipe([list(shape)], {"value": _fill()}, {"shape": name, "value": "given"}, data=())
        tags = {"shape": name, "value": "omitted"}
        yield Recipe([list(shape)], tags=tags, types={"T2": ["float32"]}, data=())
    yield Recipe(
        [[2, -1]],
        {"value": _fill()},
        tags={"shape": "negative", "value": "given"},
        data=(),
        kind="invalid",
    )


@generator("ConstantOfShape")
def mask(op: Op) -> Iterator[Recipe]:
    """Exporters build attention masks this way. The float32 twin tells the type from the form."""
    for value in (1, 0):
        for type_name in ("float32", "bool"):
            yield Recipe(
                [[2, 3]],
                {"value": values.given([value])},
                tags={"value": value},
                types={"T2": [type_name]},
                data=(),
                every_form=True,
            )
