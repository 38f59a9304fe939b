"""Random operators."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from onnx_conformance.generators import Draw, Op, Recipe, generator, lazy
from onnx_conformance.generators.data import shapes, values
from onnx_conformance.ir.types import BY_CODE
from onnx_conformance.ir.values import Array, Shape

FROM_SHAPE = ("RandomNormal", "RandomUniform")
FROM_INPUT = ("RandomNormalLike", "RandomUniformLike")
# Enough draws to tell a share of them to within 6 points in 100.
MANY: Shape = (63, 65)
SEEDS = (None, 7.0, 0.0, -2.5)
NORMALS = {
    "standard": {},
    "shifted": {"mean": -3.0},
    "scaled": {"scale": 0.25},
    "both": {"mean": 5.0, "scale": 3.0},
}
UNIFORMS = {
    "standard": {},
    "low_only": {"low": -1.0},
    "high_only": {"high": 8.0},
    "both": {"low": 2.0, "high": 5.0},
    "negative": {"low": -6.0, "high": -2.0},
}


def _with_output_types(op: Op, recipe: Recipe) -> Iterator[Recipe]:
    """The recipe with `dtype` written, and with it left to its default or to the input's type."""
    param = op.spec.outputs[0].type
    attributes = {**recipe.attributes, "dtype": values.type_code()}
    typed = replace(recipe, attributes=attributes, tags={**recipe.tags, "typed_by": "attribute"})
    if "dtype" in op.spec.defaults:
        default = BY_CODE[op.spec.defaults["dtype"]].name
        yield replace(recipe, types={param: [default]})
        others = [name for name in op.types(param) if name != default]
        yield replace(typed, tags=recipe.tags, types={param: others})
    else:
        yield typed
        for name in op.types(param):
            types = {"T1": [name], param: [name]}
            yield replace(recipe, tags={**recipe.tags, "typed_by": "input"}, types=types)


def _draws(op: Op, shape: Shape, attributes: dict[str, float | None], /, **tags: str) -> Recipe:
    hidden = {name: values.verbatim(it) for name, it in attributes.items() if it is not None}
    if op.name in FROM_SHAPE:
        return Recipe([], {**hidden, "shape": list(shape)}, tags=tags)
    return Recipe([values.distinct(shape)], hidden, tags=tags)


@generator(*FROM_SHAPE, *FROM_INPUT)
def distributions(op: Op) -> Iterator[Recipe]:
    classes = NORMALS if op.has("mean") else UNIFORMS
    for name, seed in product(classes, SEEDS if op.full else SEEDS[:2]):
        recipe = _draws(op, MANY, {**classes[name], "seed": seed}, parameters=name)
        recipe = replace(recipe, tags={**recipe.tags, "seed": seed})
        for typed in _with_output_types(op, recipe):
            # The input's type plays no part here. `output_shapes` has every one.
            yield replace(typed, types={"T1": ["float32"], **typed.types})
    if op.name == "RandomNormal":
        point = _draws(op, (4,), {"mean": 1.5, "scale": 0.0}, parameters="no_spread")
        yield replace(point, types={"T": ["float32"]}, kind="unspecified")


@generator("RandomNormal", "RandomNormalLike")
def narrow_spread(op: Op) -> Iterator[Recipe]:
    """An error of 1% in the draws is several deviations."""
    yield from _with_output_types(op, _draws(op, (16, 16), {"mean": 100.0, "scale": 0.25}))


@generator(*FROM_SHAPE, *FROM_INPUT)
def output_shapes(op: Op) -> Iterator[Recipe]:
    for name, shape in shapes.CLASSES.items():
        yield from _with_output_types(op, _draws(op, shape, {}, shape=name))
    if op.name in FROM_INPUT:
        integers = replace(_draws(op, (3,), {}, shape="untyped_integers"), types={"T1": ["int32"]})
        yield integers.forbidden()


@lazy()
def _chances(draw: Draw, shape: Shape, pool: list[float]) -> Array:
    return draw.array(draw.random.spread(np.array(pool), shape))


@generator("Bernoulli")
def probabilities(op: Op) -> Iterator[Recipe]:
    inputs = {
        "mixed": values.uniform(MANY, 0, 1),
        "rare": _chances(MANY, [0.125]),
        "even": _chances(MANY, [0.5]),
        "certain": _chances((shapes.LONG, 2), [0.0, 1.0]),
    }
    for name, seed in product(inputs, SEEDS if op.full else SEEDS[:2]):
        # Only a certain outcome shows a fault in single elements.
        every_type = name == "certain" and seed is None
        recipe = Recipe([inputs[name]], {"seed": seed}, {"p": name}, every_type=every_type)
        yield from _with_output_types(op, recipe)
    for name in ("scalar", "rank6", "empty"):
        p = values.uniform(shapes.CLASSES[name], 0, 1)
        yield from _with_output_types(op, Recipe([p], tags={"p": name}))
    outside = Recipe([values.given([0.5, 1.5])], tags={"p": "above_one"})
    yield outside.forbidden()


@generator("Multinomial")
def classes(op: Op) -> Iterator[Recipe]:
    inputs = {
        "moderate": values.uniform((3, 5), -2, 2),
        "positive": values.given([[1, 2, 4], [3, 0.5, 0.5]]),  # which are not plain weights
        "large": values.given([[200, 201, 199], [-200, -198, -201]]),
        "impossible_classes": values.given([[-np.inf, 0, 1], [1, -np.inf, -np.inf]]),
        "one_class": values.moderate((2, 1)),
        "many_classes": values.given([[0.0] * (shapes.LONG - 1) + [6.0]]),
        "no_rows": values.moderate((0, 4)),
    }
    for name, sample_size, seed in product(inputs, (2047, 1), SEEDS[:2]):
        attributes = {"sample_size": sample_size, "seed": seed}
        yield from _with_output_types(op, Recipe([inputs[name]], attributes, tags={"logits": name}))
    certain = [values.given([[-np.inf, -np.inf, 0]])]
    yield from _with_output_types(
        op, Recipe(certain, {"sample_size": 2047}, tags={"logits": "certain_class"})
    )
    flat = Recipe([values.moderate((4,))], tags={"logits": "rank1"})
    yield flat.forbidden()
