"""Data for operators that take a mean, a variance or a norm."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from onnx_conformance.generators.data import values
from onnx_conformance.generators.recipes.recipe import Draw, Fill, Recipe, lazy
from onnx_conformance.ir.types import ELEMENTS, FLOATS
from onnx_conformance.ir.values import Array, Shape


@lazy()
def balanced(draw: Draw, shape: Shape, size: float = 1.0, mean: float = 0.75) -> Array:
    """Neighbours lie on opposite sides of `mean`, so no variance is near zero by chance."""
    signs = 1 - 2 * (np.indices(shape).sum(axis=0) % 2)
    return draw.array(signs * draw.random.uniform(shape, 1, 4) * size + mean * size)


@lazy()
def _far_from_zero(draw: Draw, shape: Shape, precision: str | None) -> Array:
    """The mean's square leaves no digit for the variance, in the type that computes them."""
    digits = min(it.finfo.nmant for it in (draw.element, ELEMENTS[precision or draw.type]))
    return balanced(shape, 1.0, 2.0 ** (digits // 2 + 3))(draw)


@lazy()
def with_first(draw: Draw, shape: Shape, number: float) -> Array:
    data = balanced(shape)(draw)
    data.flat[0] = number
    return data


@lazy()
def gains(draw: Draw, shape: Shape) -> Array:
    signs = draw.random.spread(np.array([1, 1, -1]), shape)
    return draw.array(signs * draw.random.uniform(shape, 0.5, 2))


def _data_classes(shape: Shape) -> dict[str, Fill]:
    return {
        "tiny": balanced(shape, 2.0**-9),  # the default epsilon is of the variance's size
        "large": balanced(shape, 256.0),  # the squares overflow float16
        "nan": with_first(shape, np.nan),  # it spoils its own group and no other
        "zeros": values.whole(shape, 0, 0),
    }


def hard_data(
    plain: Recipe, shape: Shape, *, widens: bool, centred: bool = True, stash: str | None = None
) -> Iterator[Recipe]:
    """`widens` if the text computes 16-bit types in float32; `centred` if it subtracts a mean."""
    classes = _data_classes(shape)
    narrowed = {} if widens else {"large": FLOATS - {"float16"}, "tiny": FLOATS - {"float16"}}
    if centred:
        classes["large_mean"] = _far_from_zero(shape, stash)
        narrowed["large_mean"] = FLOATS if widens else frozenset({"float32", "float64"})
    for name, data in classes.items():
        types = {"T": narrowed.get(name, FLOATS)}
        yield replace(plain, inputs=[data, *plain.inputs[1:]], tags={"data": name}, types=types)
