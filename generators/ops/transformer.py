"""The parts of a transformer block beside attention: RotaryEmbedding, SwiGLU and GeGLU."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from onnx_conformance.generators import Op, Recipe, generator
from onnx_conformance.generators.data import shapes, values
from onnx_conformance.ir.values import Shape

CACHED_POSITIONS = 9


def _rotary(
    sizes: Shape = (2, 3, 4, 8), *, rank: int = 4, positions: bool = True, **attributes: Any
) -> Recipe:
    """`sizes` are the batch size, the number of heads, the length and the head size."""
    batch, heads, length, head_size = sizes
    if rank == 3:
        x = values.moderate((batch, length, heads * head_size)).named("batch", "length", None)
        attributes["num_heads"] = values.verbatim(heads)
    else:
        x = values.moderate(sizes).named("batch", None, "length", None)
    half = (attributes.get("rotary_embedding_dim") or head_size) // 2
    cached = max(CACHED_POSITIONS, length)
    if positions:
        cache = values.uniform((cached, half), -1, 1).named("cached", None)
        ids = values.uniform((batch, length), 0, cached - 1).named("batch", "length")
    else:
        cache, ids = values.uniform((batch, length, half), -1, 1), None
        cache = cache.named("batch", "length", None)
    return Recipe([x, cache, cache, ids], attributes, tags={"rank": rank, "positions": positions})


@generator("RotaryEmbedding")
def rotations(op: Op) -> Iterator[Recipe]:
    for rank, positions, interleaved, dim in product((4, 3), (True, False), (0, 1), (0, 2, 6, 8)):
        yield _rotary(
            rank=rank, positions=positions, interleaved=interleaved, rotary_embedding_dim=dim
        )


@generator("RotaryEmbedding")
def sizes(op: Op) -> Iterator[Recipe]:
    classes: dict[str, Shape] = {
        "decode": (2, 3, 1, 4),
        "one_head": (2, 1, 3, 6),
        "one_pair": (1, 2, 3, 2),
        "wide": (1, 2, 2, 70),
        "long": (1, 2, 37, 4),
        "no_items": (0, 3, 4, 8),
        "no_tokens": (2, 3, 0, 8),
    }
    for name, rank, interleaved in product(classes, (4, 3), (0, 1)):
        recipe = _rotary(classes[name], rank=rank, interleaved=interleaved)
        yield replace(recipe, tags={"size": name, "rank": rank})
    yield replace(_rotary(num_heads=values.verbatim(3)), tags={"size": "heads_written", "rank": 4})


@generator("RotaryEmbedding", planning="plain")
def many_heads(op: Op) -> Iterator[Recipe]:
    layers = [(12, 64, 0), (32, 128, 0), (9, 80, 32), (2, 96, 48), (3, 34, 18)]
    for (heads, size, dim), rank, interleaved in product(layers, (4, 3), (0, 1)):
        recipe = _rotary(
            (1, heads, 2, size), rank=rank, interleaved=interleaved, rotary_embedding_dim=dim
        )
        yield replace(recipe, tags={"heads": (heads, size), "rank": rank})


@generator("RotaryEmbedding")
def doubtful(op: Op) -> Iterator[Recipe]:
    def at_position(position: int) -> Recipe:
        return _rotary((1, 2, 2, 4)).with_input(3, [[0, position]])

    recipes = {
        "negative_position": at_position(-1).left_open(),
        "past_the_cache": at_position(CACHED_POSITIONS).forbidden(),
        "odd_head_size": _rotary((2, 3, 4, 5)).forbidden(),
        "heads_omitted": replace(_rotary(rank=3), attributes={}).forbidden(),
    }
    for name, recipe in recipes.items():
        yield replace(recipe, tags={"flaw": name})


@generator("SwiGLU", "GeGLU")
def gated(op: Op) -> Iterator[Recipe]:
    alphas = op.choices("alpha", 1.0, 1.702, -0.5, 0.0)
    for alpha, approximate in product(alphas, op.choices("approximate", "none", "tanh")):
        operands = {name: [values.moderate(it)] * 2 for name, it in shapes.CLASSES.items()}
        operands["saturating"] = [values.uniform((shapes.LONG,), -30, 30), operands["long"][1]]
        operands["negative"] = [values.uniform((shapes.LONG,), -5, -2), operands["long"][1]]
        operands["special"] = [
            values.given([np.nan, np.inf, 0.0, 1.0, 1.0, -1.0, 2.0]),
            values.given([1.0, -2.0, np.inf, np.nan, np.inf, np.inf, 0.0]),
        ]
        for name, inputs in operands.items():
            attributes = {"alpha": alpha, "approximate": approximate}
            yield Recipe(inputs, attributes, tags={"data": name}, data=(0, 1))
    unequal = [values.moderate((3, 4)), values.moderate((4,))]
    yield Recipe(unequal, tags={"data": "unequal"}, kind="invalid")
    if op.has("approximate"):
        yield Recipe(
            [values.moderate((3, 4))] * 2,
            {"approximate": "sigmoid"},
            tags={"data": "rank3"},
            kind="invalid",
        )
