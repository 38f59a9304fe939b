"""Resize and Upsample."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from onnx_conformance.generators import Draw, Fill, Op, Recipe, generator, lazy
from onnx_conformance.generators.data import shapes, values
from onnx_conformance.ir.types import FLOATS, NUMBERS
from onnx_conformance.ir.values import Array, Shape

WITH_TRANSFORMS = range(11, 100)
MODES = ("nearest", "linear", "cubic")
NEAREST_MODES = ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
CROP = "tf_crop_and_resize"


@dataclass(frozen=True)
class Change:
    """An input's shape and what becomes of it."""

    shape: Shape
    scales: Sequence[float] | None = None
    sizes: Sequence[int] | None = None

    @property
    def keeps_an_axis(self) -> bool:
        """Whether an axis of several elements keeps its length."""
        lengths = self.sizes or np.multiply(self.shape, self.scales or 1)
        return any(1 < old == new for old, new in zip(self.shape, lengths, strict=True))


def _image(
    height: int, width: int, *, by: tuple[float, float] | None = None, to: Shape | None = None
) -> Change:
    return Change((1, 2, height, width), by and (1, 1, *by), to and (1, 2, *to))


RATIOS = {
    # Powers of two give coordinates that every type holds, and exact ties.
    "up": _image(3, 4, by=(2, 4)),
    "down": _image(6, 8, by=(0.5, 0.25)),
    "corner_ties": _image(3, 5, to=(5, 9)),
    "mixed": _image(4, 7, to=(7, 5)),
    "not_whole": _image(5, 7, by=(1.5, 0.6)),
    "inexact_ties": _image(15, 14, to=(9, 4)),
    "to_one": _image(4, 5, to=(1, 3)),
    "from_one": _image(1, 3, to=(3, 3)),
}
# Coordinates that are exactly whole or halves, and that float32 puts just below or just above
# that, whether it divides by the scale or multiplies by its inverse.
NEAR_TIES = {
    "ties_from_below": _image(28, 26, to=(39, 22)),
    "ties_from_above": _image(30, 22, to=(43, 26)),
}


@lazy(NUMBERS)
def _smooth_range(draw: Draw, shape: Shape) -> Array:
    """Integers stay far enough from their limits that no cubic overshoots them."""
    return (values.whole(shape, 40, 90) if draw.element.is_integer else values.moderate(shape))(
        draw
    )


def _pixels(mode: str, shape: Shape) -> Fill:
    return values.distinct(shape) if mode == "nearest" else _smooth_range(shape)


def _resize(
    op: Op,
    change: Change,
    tags: Mapping[str, Any],
    mode: str,
    transform: str = "half_pixel",
    roi: Sequence[float] | None = None,
    **attributes: Any,
) -> Recipe:
    absent: list[float] | None = [] if op.version == 11 else None  # required, but may be empty
    if transform == "tf_half_pixel_for_nn" and change.shape[:2] == (1, 2):
        # Its formula would shift the channels too.
        sizes = change.sizes and (1, 1, *change.sizes[2:])
        change = replace(change, shape=(1, 1, *change.shape[2:]), sizes=sizes)
    inputs = [
        _pixels(mode, change.shape),
        absent if roi is None else list(roi),
        absent if change.scales is None else list(change.scales),
        change.sizes and list(change.sizes),
    ]
    attributes = {"mode": mode, "coordinate_transformation_mode": transform, **attributes}
    recipe = Recipe(inputs, attributes, tags)
    if transform == "align_corners" and change is RATIOS["to_one"]:
        return recipe.left_open()
    rounds_back = mode == "nearest" and "ceil" not in attributes.get("nearest_mode", "")
    if transform == "tf_half_pixel_for_nn" and change.keeps_an_axis and not rounds_back:
        return recipe.left_open()
    return recipe


def _in_common_types(recipe: Recipe) -> Recipe:
    """For what concerns only shapes. Each mode meets every type in its own generator."""
    return replace(recipe, types={"T1": ("float32", "float16", "float64", "uint8", "int32")})


def _transforms(op: Op) -> list[str]:
    names = ["half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel"]
    names += ["tf_half_pixel_for_nn"] if op.version == 11 else []
    return names + (["half_pixel_symmetric"] if op.version >= 19 else [])


@generator("Resize", versions=WITH_TRANSFORMS)
def nearest(op: Op) -> Iterator[Recipe]:
    crossed = {"transform": _transforms(op), "rounding": NEAREST_MODES, "ratio": RATIOS}
    for row in op.combine(crossed):
        change, tags = RATIOS[row["ratio"]], {"ratio": row["ratio"]}
        yield _resize(op, change, tags, "nearest", row["transform"], nearest_mode=row["rounding"])


@generator("Resize", versions=WITH_TRANSFORMS)
def near_ties(op: Op) -> Iterator[Recipe]:
    crossed = {"transform": _transforms(op), "rounding": NEAREST_MODES, "ratio": NEAR_TIES}
    for row in op.combine(crossed):
        change, tags = NEAR_TIES[row["ratio"]], {"ratio": row["ratio"]}
        recipe = _resize(
            op, change, tags, "nearest", row["transform"], nearest_mode=row["rounding"]
        )
        yield replace(recipe, types={"T1": ("float32", "uint8")})


def _interpolated(op: Op, mode: str, coefficients: Sequence[float | None]) -> Iterator[Recipe]:
    crossed = {
        "transform": _transforms(op),
        "antialias": op.choices("antialias", 0, 1),
        "exclude_outside": (0, 1),
        "ratio": RATIOS,
    }
    for row in op.combine(crossed, cubic_coeff_a=coefficients):
        ratio, transform = row.pop("ratio"), row.pop("transform")
        shrinks = ratio not in ("up", "corner_ties", "from_one")
        if shrinks or not row["antialias"] or transform == "half_pixel":
            yield _resize(op, RATIOS[ratio], {"ratio": ratio}, mode, transform, **row)


@generator("Resize", versions=WITH_TRANSFORMS)
def linear(op: Op) -> Iterator[Recipe]:
    return _interpolated(op, "linear", [None])


@generator("Resize", versions=WITH_TRANSFORMS)
def cubic(op: Op) -> Iterator[Recipe]:
    return _interpolated(op, "cubic", [-0.75, -0.5])


ANY_AXIS = {
    "matrix": Change((3, 4), (2, 0.5)),
    "vector": Change((5,), sizes=(8,)),
    "line": Change((2, 3, 4), (1, 1, 2)),
    "volume": Change((1, 2, 2, 3, 4), (1, 1, 2, 2, 0.5)),
    "three_axes": Change((2, 3, 4), sizes=(4, 5, 2)),
    "channels_last": Change((2, 3, 4, 3), (1, 2, 0.5, 1)),
    "channels": Change((2, 4, 2, 3), (1, 2, 1, 1)),
    "batch": Change((4, 2, 2, 3), (0.5, 1, 1, 1)),
    "every_axis": Change((2, 2, 3, 4), sizes=(3, 4, 2, 5)),
    "many_images": Change((2, 16, 2, 3), (1, 1, 2, 2)),
    "thrice": _image(2, 3, by=(3, 3)),
    "unchanged": _image(3, 4, by=(1, 1)),
    "long": Change((1, 1, 1, shapes.LONG), (1, 1, 1, 2)),
    "empty_batch": Change((0, 2, 3, 4), (1, 1, 2, 2)),
    "to_nothing": _image(3, 4, by=(0.25, 2)),
}


@generator("Resize", versions=WITH_TRANSFORMS)
def any_axis(op: Op) -> Iterator[Recipe]:
    for mode in MODES:
        for name, change in ANY_AXIS.items():
            yield _in_common_types(_resize(op, change, {"shape": name}, mode))
            if op.has("antialias") and name in ("matrix", "volume", "channels_last", "three_axes"):
                yield _in_common_types(_resize(op, change, {"shape": name}, mode, antialias=1))


@generator("Resize", versions=WITH_TRANSFORMS)
def cropped(op: Op) -> Iterator[Recipe]:
    """Every coordinate is a short binary fraction, so none is in doubt at the image's edge."""

    def image_roi(top: float, left: float, bottom: float, right: float) -> list[float]:
        return [0, 0, top, left, 1, 1, bottom, right]

    plain = _image(5, 6, to=(3, 5))
    regions = {
        "inside": (plain, image_roi(0.25, 0.125, 0.875, 0.75)),
        "whole": (plain, image_roi(0, 0, 1, 1)),
        "outside": (plain, image_roi(-0.25, 0.25, 0.75, 1.5)),
        "flipped": (plain, image_roi(0.875, 1, 0.25, 0.125)),
        "to_one": (_image(5, 6, to=(1, 3)), image_roi(0.125, 0.25, 0.5, 0.75)),
        "same_size": (_image(5, 3, to=(5, 3)), image_roi(0.25, 0, 0.75, 0.5)),
        "by_scales": (_image(6, 4, by=(1, 2.5)), image_roi(0.25, 0.125, 0.75, 0.625)),
    }
    for mode in MODES:
        for name, (change, roi) in regions.items():
            for value in (0.0, 11.0) if name == "outside" else (None,):
                tags = {"region": name}
                recipe = _resize(op, change, tags, mode, CROP, roi, extrapolation_value=value)
                in_any_number = replace(recipe, types={"T1": NUMBERS})
                yield in_any_number if name == "outside" else _in_common_types(recipe)
        if op.has("axes"):
            change, roi = Change(plain.shape, sizes=(5, 3)), [0.125, 0.25, 0.75, 0.875]
            yield _resize(op, change, {"region": "of_axes"}, mode, CROP, roi, axes=[-1, 2])
        yield _resize(op, plain, {"region": "ignored"}, mode, roi=regions["outside"][1])


@generator("Resize", versions=WITH_TRANSFORMS)
def chosen_axes(op: Op) -> Iterator[Recipe]:
    if not op.has("axes"):
        return
    shape = (2, 3, 4, 6)
    choices = {
        "last": [2, 3],
        "unsorted": [3, 2],
        "negative": [-1, -2],
        "inner": [1, 2],
        "one": [3],
    }
    for row in op.combine({"axes": choices, "by": ("scales", "sizes"), "mode": MODES}):
        axes = choices[row["axes"]]
        by_scales = Change(shape, scales=(2, 0.5)[: len(axes)])
        change = by_scales if row["by"] == "scales" else Change(shape, sizes=(8, 3)[: len(axes)])
        yield _in_common_types(_resize(op, change, row, row["mode"], axes=axes))
    doubled = Change(shape, (2, 2))
    yield _resize(op, doubled, {"axes": "outside"}, "nearest", axes=[2, 4]).forbidden()
    yield _resize(op, doubled, {"axes": "repeated"}, "nearest", axes=[2, 2]).left_open()


@generator("Resize", versions=WITH_TRANSFORMS)
def aspect_ratio(op: Op) -> Iterator[Recipe]:
    if not op.has("keep_aspect_ratio_policy"):
        return
    fits = {
        "whole": (Change((1, 2, 4, 6), sizes=(2, 12)), [2, 3]),
        "halfway": (Change((1, 2, 4, 5), sizes=(2, 20)), [2, 3]),
        "halfway_up": (Change((1, 2, 4, 3), sizes=(2, 6)), [3, 2]),
        "rounded": (Change((1, 2, 5, 7), sizes=(4, 9)), [2, 3]),
        "negative_axes": (Change((1, 2, 4, 6), sizes=(2, 12)), [-2, -1]),
        "all_axes": (Change((4, 6), sizes=(8, 3)), None),
        "by_scales": (Change((1, 2, 4, 6), scales=(2, 0.5)), [2, 3]),
    }
    crossed = {"policy": ("not_larger", "not_smaller", "stretch"), "fit": fits, "mode": MODES}
    for row in op.combine(crossed, antialias=(0, 1), never=[{"mode": "nearest", "antialias": 1}]):
        change, axes = fits[row["fit"]]
        attributes = {"keep_aspect_ratio_policy": row["policy"], "antialias": row["antialias"]}
        recipe = _resize(op, change, {"fit": row["fit"]}, row["mode"], axes=axes, **attributes)
        if not change.scales or row["policy"] == "stretch":
            yield _in_common_types(recipe)
        elif row["mode"] == "nearest":
            yield recipe.left_open()


@generator("Resize", versions=WITH_TRANSFORMS)
def edge_cases(op: Op) -> Iterator[Recipe]:
    def recipe(name: str, change: Change, mode: str = "nearest", **attributes: Any) -> Recipe:
        return _resize(op, change, {"edge": name}, mode, **attributes)

    up = RATIOS["up"]
    special = recipe("special_values", up)
    yield replace(special, inputs=[values.edges(up.shape), *special.inputs[1:]])
    idle = {"cubic_coeff_a": -0.5, "nearest_mode": "ceil", "extrapolation_value": 7.0}
    idle_attributes = {name: values.verbatim(value) for name, value in idle.items()}
    yield replace(recipe("idle_attributes", up, "linear", **idle_attributes), types={"T1": FLOATS})
    if op.has("antialias"):
        yield recipe("idle_antialias", RATIOS["down"], antialias=1)
    if op.version == 11:
        unscaled = Change((2, 3, 2, 2), (1, 1, 2, 2))
        yield recipe(
            "unscaled_axes", unscaled, transform="tf_half_pixel_for_nn", nearest_mode="ceil"
        )
    else:
        yield recipe("removed_transform", up, transform="tf_half_pixel_for_nn").forbidden()
    yield recipe("size_in_doubt", _image(10, 2, by=(0.7, 1))).left_open()
    yield recipe("both", replace(up, sizes=(1, 2, 6, 16))).forbidden()
    yield recipe("neither", Change(up.shape)).forbidden()
    yield recipe("zero_scale", _image(3, 4, by=(0, 2))).forbidden()
    yield recipe("too_few_scales", Change(up.shape, (2, 2))).forbidden()


def _scaled(op: Op, name: str, mode: str, change: Change) -> Recipe:
    scales = list(change.scales or ())
    x = _pixels(mode, change.shape)
    if op.version == 1:
        mode = "bilinear" if mode == "linear" else mode
        attributes = {"height_scale": scales[2], "width_scale": scales[3]}
        hidden = {key: values.verbatim(value) for key, value in attributes.items()}
        return Recipe([x], {"mode": mode, **hidden}, {"shape": name})
    return Recipe([x], {"mode": mode, "scales": scales}, {"shape": name})


@lazy()
def _flat_images(draw: Draw, mode: str, shape: Shape) -> Array:
    """Each image has one value, so that the alignment of the pixels does not matter."""
    return np.broadcast_to(_pixels(mode, (*shape[:2], 1, 1))(draw), shape).copy()


@generator("Upsample")
@generator("Resize", versions=[10])
def scaled(op: Op) -> Iterator[Recipe]:
    """These versions do not say how the pixels align. Repeating each one is the same in any way."""
    whole = {"image": _image(3, 4, by=(2, 3))}
    if not op.spec.deprecated:
        names = ["many_images", "thrice", "unchanged", "long", "empty_batch"]
        whole |= {name: ANY_AXIS[name] for name in names}
    if op.version > 1 and not op.spec.deprecated:
        whole |= {name: ANY_AXIS[name] for name in ("line", "channels")}
        whole["vector"] = Change((5,), (4,))
        whole["volume"] = Change((1, 2, 2, 3, 2), (1, 1, 2, 2, 3))
        whole["channels_last"] = Change((2, 2, 3, 3), (1, 3, 2, 1))
        whole["every_axis"] = Change((2, 2, 3), (3, 2, 2))
    fractional = {"fractional": _image(3, 5, by=(1.5, 2.25))}
    if op.name == "Resize":
        fractional["down"] = _image(6, 7, by=(0.5, 0.6))

    for mode in ("nearest", "linear"):
        for name, change in whole.items():
            yield _scaled(op, name, mode, change)
        for name, change in fractional.items():
            recipe = _scaled(op, name, mode, change)
            flat = replace(_flat_images(mode, change.shape), suits=recipe.inputs[0].suits)
            yield replace(recipe, inputs=[flat], tags={"shape": f"{name}_flat"})
            yield recipe.left_open()
    too_small = _scaled(op, "scale_too_small", "nearest", _image(4, 4, by=(0.5, 2)))
    if op.name == "Upsample":
        yield too_small.forbidden()
