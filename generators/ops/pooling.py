"""Pools over windows and over whole images, and MaxUnpool."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from onnx_conformance.generators import Draw, Fill, Op, Recipe, generator, lazy
from onnx_conformance.generators.data import shapes, values, windows
from onnx_conformance.generators.data.windows import PADDED, PLAIN, Layout
from onnx_conformance.ir.types import FLOATS
from onnx_conformance.ir.values import Array, Shape

POOLS = ("AveragePool", "MaxPool", "LpPool")
GLOBAL_POOLS = ("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool")
LEADING = (2, 3)  # the batch and the channels


def _pixels(op: Op, shape: Shape) -> Fill:
    return values.distinct(shape) if "Max" in op.name else values.moderate(shape)


def _pool(
    op: Op,
    layout: Layout,
    tags: Mapping[str, Any],
    leading: Shape = LEADING,
    **attributes: Any,
) -> Recipe:
    recipe = Recipe(
        [_pixels(op, (*leading, *layout.image))],
        {"kernel_shape": layout.kernel, **layout.attributes, **attributes},
        tags,
    )
    return recipe.left_open(_is_open(op, layout, bool(attributes.get("ceil_mode"))))


def _is_open(op: Op, layout: Layout, ceil_mode: bool) -> bool:
    """Whether this version's formulas for the output's size fail. The reference says how."""
    if layout.is_same and layout.is_strided and op.name == "LpPool" and op.version < 11:
        return True
    for span in layout.spans():
        if layout.auto_pad and not ceil_mode and (op.name, op.version) == ("AveragePool", 11):
            starts = span.size if layout.is_same else span.travel + 1
            if starts % span.stride:
                return True
        if layout.is_same and (span.size - 1) % span.stride + 1 > span.extent:
            return True
        if ceil_mode and not layout.auto_pad and (op.name == "LpPool" or op.version < 22):
            last_start = -(-span.travel // span.stride) * span.stride - span.pad_begin
            if last_start >= span.size:
                return True
    return False


def _powers(op: Op) -> tuple[float | None, ...]:
    if not op.has("p"):
        return (None,)
    return (2.0, 1.0, 3.0, 1.5) if op.version == 1 else (2, 1, 3)


@generator(*POOLS)
def layouts(op: Op) -> Iterator[Recipe]:
    crossed = {
        **windows.CROSSED,
        "dilated": (False, True) if op.has("dilations") else (None,),
        "ceil_mode": op.choices("ceil_mode", 0, 1),
        "count_include_pad": op.choices("count_include_pad", 0, 1),
    }
    for row in op.combine(crossed, p=_powers(op)):
        if row["ceil_mode"] and not row["strided"] and row["rank"] != 2 and not op.full:
            continue  # without strides there is nothing to round
        attributes = {name: row[name] for name in ("ceil_mode", "count_include_pad", "p")}
        yield _pool(op, Layout.of(row), windows.tags_of(row), **attributes)


@generator("MaxPool")
def indices(op: Op) -> Iterator[Recipe]:
    if not op.has("storage_order"):
        return
    rows = op.combine(
        {"storage_order": (0, 1), "rank": (2, 1, 3), "padding": windows.CROSSED["padding"]},
        images=("many", "one"),
        strided=(True, False),
        dilated=(False, True) if op.has("dilations") else (None,),
        ceil_mode=op.choices("ceil_mode", 0, 1),
    )
    for row in rows:
        leading = LEADING if row["images"] == "many" else (1, 1)
        attributes = {name: row[name] for name in ("storage_order", "ceil_mode")}
        yield replace(
            _pool(op, Layout.of(row), windows.tags_of(row), leading, **attributes), outputs=2
        )


@generator(*POOLS)
def special_shapes(op: Op) -> Iterator[Recipe]:
    for name, layout in windows.SPECIAL.items():
        yield _pool(op, layout, {"shape": name})
    counts = {"empty_batch": (0, 3), "no_channels": (2, 0), "blocks": (1, 16), "tail": (1, 19)}
    for name, leading in counts.items():
        yield _pool(op, PADDED, {"shape": name}, leading)
    for name, layout in windows.FORBIDDEN.items():
        recipe = _pool(op, replace(layout, pads=None), {"shape": name}, pads=layout.pads)
        yield recipe.forbidden()


@generator(*POOLS)
def border_windows(op: Op) -> Iterator[Recipe]:
    """Windows that hold few elements of the input, or none."""
    for include in op.choices("count_include_pad", 0, 1):
        all_padding = Layout((4, 5), (2, 2), pads=(2, 3, 0, 1))
        recipe = _pool(op, all_padding, {"window": "all_padding"}, count_include_pad=include)
        has_answer = include or op.name == "LpPool"
        yield recipe.left_open(not has_answer)
        if not op.has("ceil_mode"):
            continue
        for name, layout in {
            "past_input": Layout((5, 6), (2, 3), (2, 2)),
            "past_padding": Layout((6, 8), (3, 3), (2, 2), pads=(1, 1, 1, 1)),
            "past_short_input": Layout((2, 5), (3, 2), (2, 2)),
            "starts_in_padding": Layout((5, 3), (2, 2), (2, 2), pads=(1, 1, 1, 1)),
            "starts_past_input": Layout((4, 6), (1, 1), (2, 3)),
        }.items():
            yield _pool(op, layout, {"window": name}, ceil_mode=1, count_include_pad=include)
    if op.name != "LpPool" or op.version >= 18:  # the earlier texts have no formula for the size
        yield _pool(op, Layout((3, 6), (4, 2), (2, 2)), {"window": "none_fits"})


@lazy(FLOATS)
def _sprinkled(draw: Draw, shape: Shape, odd: float) -> Array:
    """One pixel of the first image has the odd value."""
    numbers = draw.random.uniform(shape, -4, 4)
    numbers[0, 0, 1, 1] = odd
    return draw.array(numbers)


@lazy()
def _least(draw: Draw, shape: Shape, infinite: bool = False) -> Array:
    return draw.array(np.full(shape, -np.inf if infinite else draw.element.limits[0]))


@lazy()
def _ordered_edges(draw: Draw, shape: Shape) -> Array:
    """The special values that have an order."""
    numbers = values.edges(shape)(draw)
    return draw.array(np.where(np.isnan(numbers.astype(np.float64)), draw.array(1), numbers))


@generator(*POOLS, *GLOBAL_POOLS)
def special_values(op: Op) -> Iterator[Recipe]:
    shape = (*LEADING, *PADDED.image)
    inputs = {
        "negative": values.uniform(shape, -9, -1) if "Max" not in op.name else _negative(shape),
        "infinity": _sprinkled(shape, math.inf),
        "minus_infinity": _sprinkled(shape, -math.inf),
        "nan": _sprinkled(shape, math.nan),
    }
    if "Max" in op.name:
        inputs["ties"] = values.whole(shape, 0, 2)
        inputs["limits"] = _ordered_edges(shape)
        inputs["all_least"] = _least(shape)
        inputs["all_minus_infinity"] = replace(_least(shape, infinite=True), suits=FLOATS)
    base = Recipe() if op.name in GLOBAL_POOLS else _pool(op, PADDED, {})
    for name, x in inputs.items():
        is_open = name == "nan" and "Max" in op.name
        for outputs in (1, 2) if op.has("storage_order") else (1,):
            tags = {"values": name, "indices": outputs == 2 if op.has("storage_order") else None}
            yield replace(base, inputs=[x], tags=tags, outputs=outputs).left_open(is_open)


def _negative(shape: Shape) -> Fill:
    """Padding with zeros would win every window that touches it."""
    return replace(values.uniform(shape, -100, -1), suits=FLOATS | {"int8"})


@generator(*GLOBAL_POOLS)
def whole_images(op: Op) -> Iterator[Recipe]:
    for name, shape in {
        "image": (2, 3, 4, 5),
        "line": (2, 3, 7),
        "volume": (2, 3, 2, 4, 3),
        "four_axes": (1, 2, 2, 3, 1, 2),
        "one_pixel": (2, 3, 1, 1),
        "long": (1, 2, 1, shapes.LONG),
        "blocks": (1, 16, 3, 3),
        "tail": (3, 13, 2, 3),
        "empty_batch": (0, 3, 4, 5),
        "no_channels": (2, 0, 4, 5),
    }.items():
        is_open = (op.name, op.version) == ("GlobalLpPool", 1) and len(shape) != 4
        for p in _powers(op):
            recipe = Recipe([_pixels(op, shape)], {"p": p}, {"shape": name})
            yield recipe.left_open(is_open)


@lazy()
def _selected(draw: Draw, layout: Layout, leading: Shape) -> Array:
    """What MaxPool might return for windows that do not overlap: a pixel in each window."""
    shape = (*leading, *layout.windows)
    flat = np.arange(math.prod(leading)).reshape(*leading, *[1] * len(layout.image))
    for window, span in zip(np.indices(layout.windows), layout.spans(), strict=True):
        tap = draw.random.integers(shape, 0, min(span.extent, span.stride) - 1)
        flat = flat * span.size + (window * span.stride + tap - span.pad_begin).clip(
            0, span.size - 1
        )
    return draw.array(flat)


def _unpool(name: str, layout: Layout, leading: Shape = LEADING, sized: bool = False) -> Recipe:
    inputs = [values.distinct((*leading, *layout.windows)), _selected(layout, leading)]
    return Recipe(
        [*inputs, [*leading, *layout.image] if sized else None],
        {"kernel_shape": layout.kernel, **layout.attributes},
        {"shape": name, "sized": sized},
        data=(0, 1),
    )


@generator("MaxUnpool")
def unpooled(op: Op) -> Iterator[Recipe]:
    halving = windows.SPECIAL["halving"]
    for name, layout in {
        "image": Layout((4, 9), (2, 3), (2, 3)),
        "line": Layout((12,), (3,), (3,)),
        "volume": Layout((4, 3, 6), (2, 1, 3), (2, 1, 3)),
        "default_strides": PLAIN,
        "kernel_past_stride": Layout((7, 8), (3, 4), (2, 2)),
        "stride_past_kernel": Layout((8, 6), (2, 2), (3, 4)),
        "long": Layout((2 * shapes.LONG,), (2,), (2,)),
    }.items():
        yield _unpool(name, layout)
        yield _unpool(name, layout, sized=True)
    yield _unpool("padded", Layout((5, 6), (2, 3), (2, 3), pads=(1, 2, 0, 1)))
    yield _unpool("padded_line", Layout((7,), (3,), (3,), pads=(0, 2)))
    yield _unpool("padded_volume", Layout((3, 2, 5), (2, 2, 3), (2, 2, 3), pads=(1, 0, 0, 0, 0, 1)))
    yield _unpool("empty_batch", halving, (0, 3))

    ignored = _unpool("pads_ignored", halving, sized=True)
    yield replace(ignored, attributes={**ignored.attributes, "pads": [1, 0, 0, 1]})
    special = _unpool("special_values", halving)
    yield replace(special, inputs=[values.special((*LEADING, 3, 4)), *special.inputs[1:]])
    # The pool dropped the last row or column, so only output_shape tells what an index means.
    yield _unpool("odd_rows", replace(halving, image=(7, 8)), (1, 1), sized=True)
    yield _unpool("odd_columns", replace(halving, image=(6, 9)), sized=True)
    outside = _unpool("index_outside", Layout((2,), (2,), (2,)), (1, 1))
    yield replace(outside, inputs=[outside.inputs[0], [[[2]]]]).forbidden()
