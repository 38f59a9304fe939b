"""Col2Im, which adds blocks back into an image."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from onnx_conformance.generators import Fill, Op, Recipe, generator
from onnx_conformance.generators.data import values, windows
from onnx_conformance.generators.data.windows import PLAIN, Layout
from onnx_conformance.ir.types import NUMBERS
from onnx_conformance.ir.values import Shape

Filler = Callable[[Shape], Fill]


def _col2im(layout: Layout, fill: Filler, tags: Mapping[str, Any], batch: int = 2) -> Recipe:
    shape = (batch, 3 * math.prod(layout.kernel), math.prod(layout.windows))
    return Recipe([fill(shape), list(layout.image), list(layout.kernel)], layout.attributes, tags)


@generator("Col2Im")
def tiled(op: Op) -> Iterator[Recipe]:
    """Blocks that cover each pixel once only move data, so they suit every type."""
    tilings = {
        "side_by_side": Layout((4, 6), (2, 3), (2, 3)),
        "interleaved": Layout((4, 6), (2, 2), dilations=(2, 3)),
        "padded": Layout((3, 4), (2, 3), (2, 3), pads=(1, 0, 0, 2)),
        "volume": Layout((2, 4, 3), (1, 2, 3), (1, 2, 3)),
    }
    for name, layout in tilings.items():
        yield _col2im(layout, values.distinct, {"blocks": name})
    yield _col2im(tilings["side_by_side"], values.edges, {"blocks": "of_special_values"})
    yield _col2im(tilings["side_by_side"], values.distinct, {"blocks": "empty_batch"}, batch=0)
    miscounted = _col2im(PLAIN, values.distinct, {"blocks": "miscounted"})
    yield replace(miscounted, inputs=[miscounted.inputs[0], [5, 5], [2, 3]]).forbidden()


@generator("Col2Im")
def overlapping(op: Op) -> Iterator[Recipe]:
    crossed = {**windows.CROSSED, "rank": (2, 3), "padding": ("none", "explicit")}
    chosen = [(Layout.of(row), windows.tags_of(row)) for row in op.combine(crossed)]
    for name in ("kernel_past_image", "stride_past_kernel", "whole_image", "wide", "four_axes"):
        chosen.append((windows.SPECIAL[name], {"shape": name}))
    for layout, tags in chosen:
        recipe = _col2im(layout, lambda shape: values.uniform(shape, -9, 9), tags)
        yield replace(recipe, types={"T": NUMBERS})
