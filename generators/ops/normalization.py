"""Operators that scale a tensor by its own statistics, or by given ones."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import wraps
from typing import Any

import numpy as np

from onnx_conformance.generators import Op, Recipe, generator
from onnx_conformance.generators.data import shapes, values
from onnx_conformance.generators.data.statistics import balanced, gains, hard_data, with_first
from onnx_conformance.generators.recipes.registry import Recipes
from onnx_conformance.ir.types import ELEMENTS, FLOATS
from onnx_conformance.ir.values import Shape

# Statistics are over few elements, which keeps the bounds of the 16-bit types tight.
IMAGE: Shape = (2, 4, 3, 2)
CUBE = shapes.BY_RANK[3]
CHANNEL_SHAPES: dict[str, Shape] = {
    "image": IMAGE,
    "rank3": (2, 4, 5),
    "rank5": (1, 4, 2, 1, 3),
    "one_channel": (2, 1, 2, 3),
    "many_channels": (1, 37, 1, 3),
    "long": (1, 2, 1, shapes.LONG),
    "no_batch": (0, 4, 3, 2),
}
# A power of two that is large enough to change every answer.
LARGE_EPSILON = 64.0
STASH_TYPES = ("float32", "float64", "float16", "bfloat16")


def _with(recipe: Recipe, **attributes: Any) -> Recipe:
    return replace(recipe, attributes={**recipe.attributes, **attributes})


def _in_one_type(recipes: Recipes) -> Recipes:
    """Gives all inputs the same type, as most models do. `mixed_types` has the other choices."""

    @wraps(recipes)
    def tied(op: Op) -> Iterator[Recipe]:
        params = {formal.type for formal in op.spec.inputs}
        for recipe in recipes(op):
            yield from recipe.in_one_type(params, op.types()) if len(params) > 1 else [recipe]

    return tied


def _channel_shapes(op: Op) -> dict[str, Shape]:
    only_images = op.version == 1 and op.name != "LRN"
    return {name: it for name, it in CHANNEL_SHAPES.items() if len(it) == 4 or not only_images}


def _batch(op: Op, name: str, shape: Shape, *, training: bool, spatial: bool = True) -> Recipe:
    each = shape[1:] if op.version == 7 and not spatial else shape[1:2] or (1,)
    statistics = [values.moderate(each), values.uniform(each, 0.25, 4)]
    attributes = {
        "is_test": int(not training) if op.has("is_test") else None,
        "training_mode": int(training) if op.has("training_mode") else None,
        "spatial": int(spatial) if op.has("spatial") else None,
    }
    return Recipe(
        [balanced(shape), gains(each), values.moderate(each), *statistics],
        attributes,
        {"shape": name},
        outputs=len(op.spec.outputs) if training else 1,
        # The text ties the mode to the number of outputs, and onnx counts unnamed ones too.
        forms={"absent": ["short"]},
    )


def _batch_shapes(op: Op) -> dict[str, Shape]:
    return (
        _channel_shapes(op)
        | ({"rank2": (5, 3)} if op.version >= 6 else {})
        | ({"rank1": (5,)} if op.version >= 9 else {})
    )


@generator("BatchNormalization")
@_in_one_type
def inference(op: Op) -> Iterator[Recipe]:
    for name, shape in _batch_shapes(op).items():
        yield _batch(op, name, shape, training=False)
    plain = _batch(op, "image", IMAGE, training=False)
    yield _with(plain, epsilon=LARGE_EPSILON)
    yield _with(plain, epsilon=0.0)
    yield _with(plain, momentum=0.25)
    if op.has("spatial"):
        yield _batch(op, "image", IMAGE, training=False, spatial=False)
    yield replace(
        plain, inputs=[*plain.inputs[:4], values.uniform((3,), 1, 2)], tags={"shape": "mismatched"}
    ).forbidden()
    unnamed = replace(plain, tags={"shape": "unnamed_outputs"}, forms={"absent": ["empty"]})
    yield unnamed.left_open()
    if op.has("training_mode"):
        extra = replace(plain, tags={"shape": "extra_outputs"}, outputs=3)
        yield extra.forbidden()


@generator("BatchNormalization")
@_in_one_type
def given_statistics(op: Op) -> Iterator[Recipe]:
    plain = _batch(op, "image", IMAGE, training=False)
    data, *parameters, variance = plain.inputs
    # A channel that never varied in training is divided by the root of epsilon alone.
    dead = [data, *parameters, values.given([0, 2.0**-14, 1, 0])]
    yield replace(plain, inputs=dead, tags={"data": "zero_variance"})
    for name, number in (("nan", np.nan), ("infinite", np.inf)):
        inputs = [with_first(IMAGE, number), *parameters, variance]
        yield replace(plain, inputs=inputs, tags={"data": name})


def _in_training(op: Op, recipe: Recipe) -> Recipe:
    if op.has("is_test"):
        return recipe.left_open()
    return recipe


@generator("BatchNormalization")
@_in_one_type
def training(op: Op) -> Iterator[Recipe]:
    plain = _batch(op, "image", (2, 4, 1, 3), training=True)
    yield _in_training(op, plain)
    if op.has("is_test"):
        return
    for name, shape in _batch_shapes(op).items():
        if name != "image":
            recipe = _batch(op, name, shape, training=True)
            yield recipe.left_open(0 in shape)
    for momentum in (0.25, 0.0, 1.0):
        yield _with(plain, momentum=momentum)
    yield _with(plain, epsilon=LARGE_EPSILON)
    if op.has("spatial"):
        yield _batch(op, "image", (4, 3, 1, 2), training=True, spatial=False)


@generator("BatchNormalization", versions=[7, 9, 14, 15])
@_in_one_type
def training_data(op: Op) -> Iterator[Recipe]:
    shape = (2, 4, 1, 3)
    plain = _batch(op, "image", shape, training=True)
    for recipe in hard_data(plain, shape, widens=op.version >= 15):
        is_large = recipe.tags["data"] == "large"  # float16 cannot hold the running variance
        yield replace(recipe, types={"T": FLOATS - {"float16"}}) if is_large else recipe


@generator("BatchNormalization", versions=[14, 15])
@generator("RMSNormalization")
def mixed_types(op: Op) -> Iterator[Recipe]:
    if op.name == "RMSNormalization":
        yield replace(_layer(op, "rank3", CUBE), every_type=True)
        return
    for is_training in (False, True):
        yield replace(_batch(op, "image", (2, 4, 1, 3), training=is_training), every_type=True)
    if op.version >= 15:
        large = _batch(op, "large", (2, 4, 1, 3), training=True)
        large = large.with_input(0, balanced((2, 4, 1, 3), 256.0))
        yield replace(large, types={"T": ["float16"], "T1": ["float16"], "T2": ["float32"]})


def _per_channel(name: str, shape: Shape, count: int | None = None, **attributes: Any) -> Recipe:
    each = (shape[1] if count is None else count,)
    inputs = [balanced(shape), gains(each), values.moderate(each)]
    return Recipe(inputs, attributes, {"shape": name})


@generator("InstanceNormalization")
def instances(op: Op) -> Iterator[Recipe]:
    for name, shape in _channel_shapes(op).items():
        yield _per_channel(name, shape)
    yield _per_channel("one_pixel", (2, 3, 1, 1))
    yield _per_channel("no_pixels", (2, 3, 0, 2))
    yield _per_channel("image", IMAGE, epsilon=LARGE_EPSILON)
    yield _per_channel("image", IMAGE, epsilon=0.0)
    yield _per_channel("mismatched", IMAGE, 3).forbidden()


@generator("InstanceNormalization")
def instance_data(op: Op) -> Iterator[Recipe]:
    yield from hard_data(_per_channel("image", IMAGE), IMAGE, widens=False)


def _stashed(recipe: Recipe, name: str) -> Recipe:
    """Only a float64 stash obliges a backend to keep all the digits of float64 data."""
    data = recipe.inputs[0].wide() if name == "float64" else recipe.inputs[0]
    return _with(recipe.with_input(0, data), stash_type=ELEMENTS[name].code)


@generator("GroupNormalization")
def groups(op: Op) -> Iterator[Recipe]:
    def grouped(name: str, shape: Shape, count: int, **attributes: Any) -> Recipe:
        each = count if op.version == 18 else None
        return _per_channel(name, shape, each, num_groups=count, **attributes)

    image = (2, 6, 1, 2)
    yield grouped("image", image, 2)
    if op.version == 18:
        return
    for count in (1, 3, 6):
        yield grouped("image", image, count)
    for name in ("rank3", "rank5", "long", "no_batch"):
        yield grouped(name, CHANNEL_SHAPES[name], 2)
    yield grouped("rank2", (3, 6), 2)
    yield grouped("many_channels", (1, 66, 2), 33)
    yield grouped("image", image, 2, epsilon=LARGE_EPSILON)
    for name in STASH_TYPES[1:]:
        yield _stashed(grouped("image", image, 3), name)
    yield grouped("image", image, 4).forbidden()
    yield _per_channel("scale_per_group", image, 2, num_groups=2).forbidden()


@generator("GroupNormalization", planning="plain")
def many_groups(op: Op) -> Iterator[Recipe]:
    for count, each in ((8, 1), (17, 3), (32, 2), (32, 10), (128, 2)):
        yield _per_channel(f"{each}_channels_each", (1, count * each, 4, 4), num_groups=count)


@generator("GroupNormalization", versions=[21])
def group_data(op: Op) -> Iterator[Recipe]:
    plain = _per_channel("image", IMAGE, num_groups=2)
    for recipe in hard_data(plain, IMAGE, widens=True, stash="float32"):
        is_open = recipe.tags["data"] == "large_mean"
        yield recipe.left_open(is_open)


def _layer(op: Op, name: str, shape: Shape, axis: int = -1, **attributes: Any) -> Recipe:
    inputs = [balanced(shape), gains(shape[axis:])]
    if op.has("B"):
        inputs.append(values.moderate(shape[axis:]))
    return Recipe(inputs, {"axis": axis, **attributes}, {"shape": name})


def _with_statistics(op: Op, recipe: Recipe, stash: str = "float32") -> Recipe:
    if op.name != "LayerNormalization":
        return recipe
    return replace(recipe, outputs=3, types={**recipe.types, "U": [stash]})


@generator("LayerNormalization", "RMSNormalization")
@_in_one_type
def layers(op: Op) -> Iterator[Recipe]:
    for axis in (-1, -2, -3, 0, 1, 2):
        yield _layer(op, "rank3", CUBE, axis)
    yield _layer(op, "rank1", (5,))
    yield _layer(op, "rank5", shapes.BY_RANK[5], 3)
    yield _layer(op, "long", (2, shapes.LONG))
    yield _layer(op, "many_rows", (shapes.LONG, 3))
    yield _layer(op, "one_column", (3, 1))
    yield _layer(op, "no_rows", (2, 0, 4))
    yield _layer(op, "no_columns", (2, 0))
    yield _layer(op, "rank3", CUBE, epsilon=LARGE_EPSILON)
    yield _layer(op, "rank3", CUBE, epsilon=0.0)
    yield _with(_layer(op, "rank3", CUBE), axis=-4).forbidden()


@generator("LayerNormalization", "RMSNormalization")
@_in_one_type
def broadcast_scale(op: Op) -> Iterator[Recipe]:
    plain = _layer(op, "rank3", CUBE, 1)
    layouts: dict[str, Shape] = {
        "leading_one": (1, 3, 4),
        "last_axis": (4,),
        "middle_axis": (3, 1),
        "one": (1,),
        "scalar": (),
        "whole": CUBE,
        "per_row": (2, 1, 1),
    }
    data, scale, *bias = plain.inputs
    for name, shape in layouts.items():
        recipe = replace(plain, inputs=[data, gains(shape), *bias], tags={"scale": name})
        if op.name == "RMSNormalization" and len(shape) == 3:
            recipe = recipe.left_open()
        yield recipe
        if bias:
            yield replace(plain, inputs=[data, scale, gains(shape)], tags={"bias": name})
    mismatched = replace(plain, inputs=[data, gains((3,)), *bias], tags={"scale": "mismatched"})
    yield mismatched.forbidden()


@generator("LayerNormalization")
def optional_operands(op: Op) -> Iterator[Recipe]:
    subsets = {
        "both": (True, True, True),
        "mean": (True, True),
        "inverse": (True, False, True),
        "neither": (True,),
    }
    for row in op.combine({"outputs": subsets, "bias": (True, False)}, axis=(-1, 1, 0)):
        recipe = _layer(op, "rank3", CUBE, int(row["axis"]))
        yield replace(
            recipe,
            inputs=recipe.inputs[: 3 if row["bias"] else 2],
            tags={"outputs": row["outputs"], "bias": row["bias"]},
            outputs=subsets[row["outputs"]],
            types={"U": ["float32"]},
        )


@generator("LayerNormalization", "RMSNormalization")
def stashed(op: Op) -> Iterator[Recipe]:
    allowed = op.types("U") if op.name == "LayerNormalization" else STASH_TYPES
    for name in allowed:
        recipe = _stashed(_layer(op, "rank3", CUBE), name)
        yield replace(_with_statistics(op, recipe, name), every_type=True)


@generator("LayerNormalization", "RMSNormalization")
@_in_one_type
def layer_data(op: Op) -> Iterator[Recipe]:
    plain, centred = _layer(op, "rank3", CUBE), op.name == "LayerNormalization"
    for recipe in hard_data(plain, CUBE, widens=True, centred=centred, stash="float32"):
        yield _with_statistics(op, recipe)


@generator("LpNormalization")
def norms(op: Op) -> Iterator[Recipe]:
    for order in (2, 1):
        for axis in (-1, 0, 1):
            yield Recipe([balanced((3, 4))], {"p": order, "axis": axis}, {"shape": "matrix"})
        # The text says "matrix", but onnx's own cases have other ranks.
        for axis in (-1, 0, 1, -2, -3):
            yield Recipe([balanced(CUBE)], {"p": order, "axis": axis}, {"shape": "rank3"})
        others = {"rank1": (5,), "long": (2, shapes.LONG), "one_column": (3, 1), "no_rows": (0, 3)}
        for name, shape in others.items():
            yield Recipe([balanced(shape)], {"p": order}, {"shape": name})
    plain = Recipe([balanced((3, 4))], tags={"shape": "matrix"})
    yield _with(plain, p=3).forbidden()
    yield _with(plain, axis=2).forbidden()


@generator("LpNormalization")
def norm_data(op: Op) -> Iterator[Recipe]:
    for order in (2, 1):
        zero_row = values.given([[3, -4, 0], [0, 0, 0], [0, 0, -2]])
        plain = Recipe([zero_row], {"p": order}, {"data": "zero_row"})
        yield plain
        # The norm is far below the epsilon that other libraries clamp it to.
        minute = replace(plain, inputs=[balanced((3, 4), 2.0**-50)], tags={"data": "minute"})
        yield replace(minute, types={"T": FLOATS - {"float16"}})
        yield from hard_data(plain, (3, 4), widens=False, centred=False)


@generator("MeanVarianceNormalization")
def chosen_axes(op: Op) -> Iterator[Recipe]:
    def over(name: str, shape: Shape, axes: list[int] | None) -> Recipe:
        return Recipe([balanced(shape)], {"axes": axes}, {"axes": name})

    yield over("default", (2, 3, 2, 2), None)
    yield over("spatial", IMAGE, [2, 3])
    yield over("across_channels", (2, 3, 2, 2), [1, 2, 3])
    yield over("batch", (4, 3), [0])
    yield over("apart", CUBE, [0, 2])
    yield over("unsorted", (2, 3, 2), [1, 0])
    yield over("all", (2, 3), [0, 1])
    yield over("rank1", (5,), [0])
    yield over("default_of_rank5", (2, 3, 2, 2, 3), None)
    yield over("long", (2, shapes.LONG), [1])
    yield over("empty_across", (0, 4), [1])
    yield over("out_of_range", CUBE, [3]).forbidden()
    if op.version >= 13:
        yield over("negative", CUBE, [-1, -3])
        yield over("none", (2, 3), [])
    if op.has("epsilon"):
        yield _with(over("spatial", IMAGE, [2, 3]), epsilon=LARGE_EPSILON)


@generator("MeanVarianceNormalization")
def variance_data(op: Op) -> Iterator[Recipe]:
    shape, is_stable = (2, 3, 2, 2), op.version >= 29
    for recipe in hard_data(Recipe([None]), shape, widens=is_stable, centred=is_stable):
        if recipe.tags["data"] == "zeros" and op.version == 9:
            recipe = recipe.left_open()
        elif recipe.tags["data"] == "zeros" and not is_stable:
            recipe = replace(recipe, types={"T": FLOATS - {"float16"}})  # it cannot hold 1e-9
        yield recipe
    if op.version >= 13:
        # The deviation is of epsilon's size, which shows on which side of the root that is added.
        minute = balanced(shape, 2.0**-30)
        yield Recipe([minute], tags={"data": "minute"}, types={"T": FLOATS - {"float16"}})


@generator("LRN")
def regions(op: Op) -> Iterator[Recipe]:
    # With the default alpha, the neighbours hardly change the answer.
    for size in (3, 1, 2, 4, 5, 9):
        yield Recipe([balanced((2, 6, 1, 3))], {"size": size, "alpha": 0.5}, {"shape": "image"})
    others = {name: it for name, it in _channel_shapes(op).items() if name != "image"}
    for name, shape in (others | {"batch_over_channels": (5, 3, 1, 2)}).items():
        yield Recipe([balanced(shape)], {"size": 3, "alpha": 0.5}, {"shape": name})


@generator("LRN")
def coefficients(op: Op) -> Iterator[Recipe]:
    for row in op.combine(alpha=(None, 2.0), beta=(None, 0.5, 1.0, 1.25), bias=(None, 2.5, 0.0)):
        size = 16.0 if row["alpha"] is None else 1.0
        yield Recipe([balanced((2, 5, 1, 2), size)], {"size": 3, **row})


@generator("LRN")
def outlier(op: Op) -> Iterator[Recipe]:
    """A running sum carries the first channel's value beyond its region."""
    for name, number in (("large", 2.0**14), ("nan", np.nan)):
        data = with_first((1, 6, 1, 2), number)
        types = {"T": FLOATS - {"float16"} if name == "large" else FLOATS}
        yield Recipe([data], {"size": 3, "alpha": 0.5}, {"first": name}, types)
