"""Convolutions: plain, transposed, quantized and deformable."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from onnx_conformance.generators import Draw, Fill, Op, Recipe, generator, lazy
from onnx_conformance.generators.data import values, windows
from onnx_conformance.generators.data.real_convolutions import CONVOLUTIONS, TRANSPOSED_CONVOLUTIONS
from onnx_conformance.generators.data.windows import PADDED, PLAIN, Layout
from onnx_conformance.generators.recipes.recipe import COARSEST
from onnx_conformance.ir.types import FLOATS
from onnx_conformance.ir.values import Array, Shape

Filler = Callable[[Shape], Fill]


@dataclass(frozen=True)
class Channels:
    inputs: int = 3
    maps: int = 2
    group: int = 1
    batch: int = 2


GROUPINGS = {"one": Channels(), "two": Channels(4, 6, 2), "depthwise": Channels(3, 3, 3)}
SPECIAL_CHANNELS = {
    "single": Channels(1, 1, batch=1),
    "multiplier": Channels(2, 6, 2),
    "one_map_a_group": Channels(6, 2, 2),
    "blocks": Channels(16, 32, batch=1),
    "blocks_and_tail": Channels(19, 35, batch=1),
    "depthwise_blocks": Channels(32, 32, 32, batch=1),
    "depthwise_tail": Channels(19, 19, 19, batch=1),
    "empty_batch": Channels(batch=0),
}
ORDINARY = GROUPINGS["one"]


def _small(shape: Shape) -> Fill:
    """Sums of these are exact in every type, so that a single lost term shows."""
    return values.whole(shape, -2, 2)


def _float_conv(
    op: Op, layout: Layout, channels: Channels, bias: bool = True, fill: Filler = _small
) -> Recipe:
    if op.name == "ConvTranspose":
        leading = channels.inputs, channels.maps // channels.group
    else:
        leading = channels.maps, channels.inputs // channels.group
    inputs = [
        fill((channels.batch, channels.inputs, *layout.image)),
        fill((*leading, *layout.kernel)),
        values.whole((channels.maps,), 1, 9) if bias else None,
    ]
    recipe = Recipe(inputs, {**layout.attributes, "group": values.verbatim(channels.group)})
    if channels.group == 1:
        recipe = replace(recipe, attributes=layout.attributes)
    return recipe.left_open(_is_open(op, layout))


def _is_open(op: Op, layout: Layout) -> bool:
    """Whether the text leaves open how SAME pads."""
    if not layout.is_same:
        return False
    if op.version == 1 and layout.is_strided:
        return True
    return op.name == "ConvTranspose" and any(
        span.extent < span.stride or (op.version == 1 and span.extent % 2 == 0)
        for span in layout.spans()
    )


@lazy()
def _levels(draw: Draw, shape: Shape, reach: int) -> Array:
    """Quantized values near zero, or near the middle of an unsigned type."""
    least, greatest = draw.element.limits
    middle = (least + greatest + 1) // 2
    return draw.array(draw.random.integers(shape, middle - reach, middle + reach))


@lazy()
def _zero_point(draw: Draw, shape: Shape) -> Array:
    """Never 0, and different for each channel."""
    offsets = draw.random.spread(np.array([-7, -5, -3, -2, 2, 3, 5, 7]), shape)
    return draw.array(offsets + _levels((), 0)(draw))


def _quantized_conv(
    op: Op, layout: Layout, channels: Channels, bias: bool = True, per_channel: bool = False
) -> Recipe:
    """No two products pass 2^15 together, where some kernels saturate: see `value_range`."""
    depth = channels.inputs // channels.group
    x = _levels((channels.batch, channels.inputs, *layout.image), 70)
    w = _levels((channels.maps, depth, *layout.kernel), 60)
    per_map = (channels.maps,) if per_channel else ()
    attributes = _float_conv(op, layout, channels).attributes
    if op.name == "ConvInteger":
        return Recipe([x, w, _zero_point(()), _zero_point(per_map)], attributes)
    # A step of y is about a fortieth of a typical sum, so few outputs saturate.
    y_scale = 0.0625 * math.sqrt(depth * math.prod(layout.kernel))
    inputs = [x, values.uniform((), 0.04, 0.06), _zero_point(())]
    inputs += [w, values.uniform(per_map, 0.015, 0.035), _zero_point(per_map)]
    inputs += [values.given(y_scale), _zero_point(())]
    b = values.whole((channels.maps,), -4000, 4000) if bias else None
    return Recipe([*inputs, b], attributes)


def _conv(op: Op, layout: Layout, channels: Channels, bias: bool = True) -> Recipe:
    make = _quantized_conv if op.name in ("ConvInteger", "QLinearConv") else _float_conv
    return make(op, layout, channels, bias)


def _with(recipe: Recipe, tags: Mapping[str, Any], **attributes: Any) -> Recipe:
    return replace(recipe, tags=tags, attributes={**recipe.attributes, **attributes})


def _with_inputs(recipe: Recipe, changes: Mapping[int, Any]) -> Recipe:
    return replace(recipe, inputs=[changes.get(at, it) for at, it in enumerate(recipe.inputs)])


@generator("Conv", "ConvTranspose", "ConvInteger", "QLinearConv")
def layouts(op: Op) -> Iterator[Recipe]:
    biases = (False, True) if op.has("B") else (None,)
    crossed = {**windows.CROSSED, "groups": GROUPINGS}
    for row in op.combine(crossed, bias=biases, kernel_given=(True, False)):
        layout = Layout.of(row)
        recipe = _conv(op, layout, GROUPINGS[row["groups"]], row["bias"])
        if recipe.kind == "valid" or row["groups"] == "one":
            kernel_shape = layout.kernel if row["kernel_given"] else None
            yield _with(recipe, windows.tags_of(row), kernel_shape=kernel_shape)


@generator("Conv", "ConvTranspose", "ConvInteger", "QLinearConv")
def special_shapes(op: Op) -> Iterator[Recipe]:
    special = {
        **windows.SPECIAL,
        "pointwise_padded": Layout((4, 5), (1, 1), pads=(1, 0, 0, 2)),
        "pads_past_kernel": Layout((7, 8), (2, 2), pads=(3, 0, 2, 3)),
        "pointwise_dilated": Layout((3, 4), (1, 1), dilations=(2, 3)),
    }
    for name, layout in special.items():
        yield _with(_conv(op, layout, ORDINARY), {"shape": name})
    for name, layout in windows.FORBIDDEN.items():
        yield _with(_conv(op, layout, ORDINARY), {"shape": name}).forbidden()
    mismatched = _with(_conv(op, PLAIN, Channels(5, 4, 2)), {"shape": "group_not_dividing"})
    yield mismatched.forbidden()


@generator("Conv", "ConvTranspose", "ConvInteger", "QLinearConv")
def channel_counts(op: Op) -> Iterator[Recipe]:
    """Kernels pack channels in blocks, and have their own paths for common windows."""
    for name, channels in SPECIAL_CHANNELS.items():
        for window in ("three_by_three", "pointwise"):
            recipe = _conv(op, windows.SPECIAL[window], channels, bias=window != "pointwise")
            if (name, window) == ("blocks_and_tail", "three_by_three"):  # the longest sums
                recipe = recipe.with_input(0, replace(recipe.inputs[0], telling=COARSEST))
            yield _with(recipe, {"channels": name, "window": window})
    if op.name in ("Conv", "ConvTranspose"):
        for name, channels in (("no_inputs", Channels(0, 2)), ("no_maps", Channels(3, 0))):
            yield _with(_conv(op, PADDED, channels), {"channels": name, "window": "three_by_three"})


@generator("Conv", "ConvTranspose", "ConvInteger", "QLinearConv", planning="plain")
def many_groups(op: Op) -> Iterator[Recipe]:
    for group, (depth, maps) in product((4, 16, 33, 64), ((1, 1), (1, 2), (4, 4), (3, 5))):
        channels = Channels(group * depth, group * maps, group, batch=1)
        recipe = _conv(op, Layout((5, 6), (3, 3), pads=(1, 1, 1, 1)), channels)
        yield _with(recipe, {"groups": group, "each": (depth, maps)})


@generator("Conv", "ConvTranspose", "ConvInteger", "QLinearConv", planning="plain")
def real_layers(op: Op) -> Iterator[Recipe]:
    layers = TRANSPOSED_CONVOLUTIONS if op.name == "ConvTranspose" else CONVOLUTIONS
    for name, (inputs, maps, group, layout) in layers.items():
        recipe = _conv(op, layout, Channels(inputs, maps, group, batch=1))
        added = {"output_padding": [1]} if name == "kokoro_depthwise" else {}
        yield _with(recipe, {"layer": name}, kernel_shape=layout.kernel, **added)


@lazy(FLOATS)
def _one_odd_value(draw: Draw, shape: Shape, odd: float) -> Array:
    numbers = draw.random.uniform(shape, 1, 2)
    numbers[(0, 0, *[1] * (len(shape) - 2))] = odd
    return draw.array(numbers)


@generator("Conv", "ConvTranspose")
def fractions(op: Op) -> Iterator[Recipe]:
    """Whole numbers would hide a detour through a narrower type."""
    for rank in windows.CROSSED["rank"]:
        layout = Layout.of({"rank": rank, "padding": "explicit", "strided": 1, "dilated": 0})
        for name, channels in GROUPINGS.items():
            recipe = _float_conv(op, layout, channels, fill=values.moderate)
            bias = None if rank == 1 else values.moderate((channels.maps,))
            recipe = _with_inputs(recipe, {2: bias})
            yield _with(recipe, {"rank": rank, "groups": name})


@generator("Conv", "ConvTranspose")
def non_finite(op: Op) -> Iterator[Recipe]:
    """One such pixel reaches only the outputs whose windows hold it."""
    for name, odd in (("nan", math.nan), ("infinity", math.inf)):
        recipe = _float_conv(op, PLAIN, ORDINARY, fill=lambda shape: values.uniform(shape, 1, 2))
        x = _one_odd_value((ORDINARY.batch, ORDINARY.inputs, *PLAIN.image), odd)
        changes = {0: x, 2: None} if name == "nan" else {0: x}
        yield _with(_with_inputs(recipe, changes), {"pixel": name})


@generator("ConvTranspose")
def output_padding(op: Op) -> Iterator[Recipe]:
    crossed = {**windows.CROSSED, "strided": (True,)}
    for row in op.combine(crossed, groups=GROUPINGS, bias=(False, True)):
        layout = Layout.of(row)
        recipe = _float_conv(op, layout, GROUPINGS[row["groups"]], row["bias"])
        if op.version == 1 and (row["bias"] or layout.pads):
            recipe = recipe.left_open()
        added = [span.stride - 1 for span in layout.spans()]
        yield _with(recipe, {**windows.tags_of(row), "added": "most"}, output_padding=added)
    if op.version >= 11:
        recipe = _float_conv(op, replace(PLAIN, strides=(2, 2)), ORDINARY)
        recipe = _with(recipe, {"added": "too_large"}, output_padding=[2, 3])
        yield recipe.forbidden()


@generator("Conv", "ConvInteger", "QLinearConv", planning="plain")
def long_strides(op: Op) -> Iterator[Recipe]:
    """SAME needs no padding here, and its formula would give a negative one."""
    for auto_pad, (kernel, stride) in product(
        ("SAME_UPPER", "SAME_LOWER"), ((1, 3), (1, 4), (2, 6), (3, 8))
    ):
        layout = Layout(
            (2 * stride, 2 * stride), (kernel, kernel), (stride, stride), auto_pad=auto_pad
        )
        yield _with(_conv(op, layout, ORDINARY), {"kernel": kernel, "stride": stride})


@generator("ConvTranspose", planning="plain")
def stride_past_kernel(op: Op) -> Iterator[Recipe]:
    """SAME fixes the output's shape, though not where the windows lie in it."""
    spans = (((1,), (2,)), ((2, 2), (3, 3)), ((3, 1), (2, 4)))
    for auto_pad, (kernel, strides) in product(("SAME_UPPER", "SAME_LOWER"), spans):
        layout = Layout((4, 3)[: len(kernel)], kernel, strides, auto_pad=auto_pad)
        recipe = replace(_float_conv(op, layout, ORDINARY), kind="valid")
        yield _with(recipe, {"kernel": kernel})


@generator("ConvTranspose")
def output_shape(op: Op) -> Iterator[Recipe]:
    crops = {"odd": 1, "even": 2, "none": 0, "three": 3, "negative": -1}
    paddings = ("none", "explicit", "SAME_UPPER", "SAME_LOWER")
    added_choices = (False, True) if op.version >= 11 else (False,)
    rows = op.combine(
        {"crop": crops, "padding": paddings},
        rank=(2, 1, 3),
        dilated=(False, True),
        added=added_choices,
    )
    for row in rows:
        layout, crop = Layout.of({**row, "strided": True}), crops[row["crop"]]
        added = [(span.stride - 1) * row["added"] for span in layout.spans()]
        shape = [
            span.stride * (span.size - 1) + more + span.extent - crop
            for span, more in zip(layout.spans(), added, strict=True)
        ]
        # With output_shape, the gaps of SAME do not arise.
        is_open = crop < 0 or (op.version == 1 and crop % 2)
        recipe = replace(_float_conv(op, layout, ORDINARY), kind="valid").left_open(is_open)
        yield _with(
            recipe,
            windows.tags_of(row),
            output_shape=shape,
            output_padding=added if row["added"] else None,
        )


@generator("ConvInteger")
def zero_points(op: Op) -> Iterator[Recipe]:
    for name, channels in GROUPINGS.items():
        recipe = _quantized_conv(op, PADDED, channels)
        of_w = {"scalar": _zero_point(()), "per_channel": _zero_point((channels.maps,))}
        for x_kind, x_zero in {"scalar": _zero_point(()), "absent": None}.items():
            for w_kind, w_zero in {**of_w, "absent": None}.items():
                tags = {"x_zero": x_kind, "w_zero": w_kind, "groups": name}
                yield _with(_with_inputs(recipe, {2: x_zero, 3: w_zero}), tags)


@generator("QLinearConv")
def scaling(op: Op) -> Iterator[Recipe]:
    for name, channels in {**GROUPINGS, "blocks": SPECIAL_CHANNELS["blocks"]}.items():
        per_channel = _quantized_conv(op, PADDED, channels, per_channel=True)
        per_map = (channels.maps,)
        shared_zero = {5: _levels(per_map, 0)}
        # The sums are small, and every other one is halfway between two levels.
        x = _levels((channels.batch, channels.inputs, *PADDED.image), 2)
        ties: dict[int, Any] = {0: x, 1: 0.5}
        ties |= {2: _levels((), 0), 4: values.given(np.full(per_map, 0.25)), 6: 0.25}
        ties |= {3: _levels((channels.maps, channels.inputs // channels.group, 3, 3), 2)}
        # With an even zero point, it does not matter whether it is added before rounding.
        ties |= {**shared_zero, 7: _levels((), 0), 8: values.whole(per_map)}
        variants: dict[str, Mapping[int, Any]] = {
            "per_channel": {},
            "symmetric": shared_zero,
            "ties": ties,
            "saturating": {6: 0.05},
        }
        for scales, changes in variants.items():
            recipe = _with_inputs(per_channel, changes)
            yield _with(recipe, {"scales": scales, "groups": name})


@lazy()
def _limits(draw: Draw, shape: Shape) -> Array:
    return draw.random.spread(draw.array(draw.element.limits), shape)


@lazy()
def _greatest(draw: Draw, shape: Shape) -> Array:
    return draw.array(np.full(shape, draw.element.limits[1]))


@generator("ConvInteger", "QLinearConv")
def value_range(op: Op) -> Iterator[Recipe]:
    """Neighbouring products pass 2^15 together, and the long sums pass 2^24."""
    channels = Channels(67, 2, batch=1)
    recipe = _quantized_conv(op, PADDED, channels)
    for name, fill in (("limits", _limits), ("greatest", _greatest)):
        x, w = fill((1, channels.inputs, *PADDED.image)), fill((2, channels.inputs, 3, 3))
        if op.name == "ConvInteger":
            changes: dict[int, Any] = {0: x, 1: w, 2: 0, 3: 0}
        else:
            changes = {0: x, 3: w, 6: 10.0 if name == "limits" else 160.0}
        yield replace(_with_inputs(recipe, changes), tags={"values": name}, every_type=True)


@lazy()
def _offsets(draw: Draw, layout: Layout, batch: int, parts: int, kind: str) -> Array:
    """Quarters of a pixel, so that every type holds the sampling locations exactly."""
    rank, taps = len(layout.image), math.prod(layout.kernel)
    shape = (batch, parts, taps, math.prod(layout.windows))
    tap = np.indices(layout.kernel).reshape(rank, taps, 1)
    window = np.indices(layout.windows).reshape(rank, 1, -1)
    offsets = []
    for axis, span in enumerate(layout.spans()):
        dilation = layout.dilations[axis] if layout.dilations else 1
        start = window[axis] * span.stride + tap[axis] * dilation - span.pad_begin
        if kind == "whole":
            offsets.append(draw.random.integers(shape, -2, 2))
            continue
        moved = start + draw.random.integers(shape, -6, 6) / 4
        if kind != "fringe":
            moved = moved.clip(-span.pad_begin, span.size - 1 + span.pad_end)
        if kind == "far":
            moved += 100 * draw.random.integers(shape, -1, 1) * draw.random.integers(shape, 0, 1)
        offsets.append(moved - start)
    stacked = np.stack(offsets, axis=3)
    return draw.array(stacked.reshape(batch, parts * taps * rank, *layout.windows))


def _deformed(
    op: Op, layout: Layout, channels: Channels, parts: int, kind: str, bias: bool, mask: bool
) -> Recipe:
    fill: Filler = _small if kind == "whole" else values.moderate
    recipe = _float_conv(op, layout, channels, bias, fill)
    x, w, b = recipe.inputs
    mask_shape = (channels.batch, parts * math.prod(layout.kernel), *layout.windows)
    inputs = [x, w, _offsets(layout, channels.batch, parts, kind), b]
    inputs.append(fill(mask_shape) if mask else None)
    attributes = {**recipe.attributes, "offset_group": parts}
    recipe = Recipe(inputs, attributes, data=(0, 2, 4))
    if mask and len(layout.image) > 2:
        return recipe.left_open()
    if kind == "fringe":
        return recipe.left_open()
    return recipe


@generator("DeformConv")
def deformed(op: Op) -> Iterator[Recipe]:
    groupings = {"one": Channels(4, 2), "two": Channels(4, 6, 2), "depthwise": Channels(4, 4, 4)}
    rows = op.combine(
        {"rank": (2, 1, 3), "groups": groupings, "offset_group": (1, 2, 4)},
        offsets=("whole", "fractional", "far"),
        padding=("none", "explicit"),
        strided=(True, False),
        dilated=(False, True),
        bias=(False, True),
        mask=(False, True),
        kernel_given=(True, False),
    )
    for row in rows:
        layout = Layout.of(row)
        channels = replace(groupings[row["groups"]], batch=1 if row["rank"] == 3 else 2)
        recipe = _deformed(
            op, layout, channels, row["offset_group"], row["offsets"], row["bias"], row["mask"]
        )
        kernel_shape = layout.kernel if row["kernel_given"] else None
        yield _with(recipe, windows.tags_of(row), kernel_shape=kernel_shape)


@generator("DeformConv")
def deformed_edges(op: Op) -> Iterator[Recipe]:
    def recipe(name: str, layout: Layout, channels: Channels, parts: int, kind: str) -> Recipe:
        return _with(_deformed(op, layout, channels, parts, kind, True, True), {"shape": name})

    for name in ("three_by_three", "pointwise", "whole_image", "kernel_past_image", "wide"):
        yield recipe(name, windows.SPECIAL[name], ORDINARY, 1, "fractional")
    yield recipe("empty_batch", PLAIN, Channels(batch=0), 1, "whole")
    yield recipe("fringe", PLAIN, ORDINARY, 1, "fringe")
    yield recipe("not_dividing", PLAIN, ORDINARY, 2, "whole").forbidden()
