"""Dropout, as a copy and in training."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from onnx_conformance.generators import Draw, Op, Recipe, generator, lazy
from onnx_conformance.generators.data import shapes, values
from onnx_conformance.ir.values import Array, Shape

# Enough elements to tell the ratios below from each other.
SAMPLE: Shape = (4, 3, shapes.LONG)
WIDE_FLOATS = ("float32", "float16", "float64", "bfloat16")


@lazy()
def _nonzero(draw: Draw, shape: Shape) -> Array:
    """A zero in the output then means that the element was dropped."""
    signs = 2 * draw.random.integers(shape, 0, 1) - 1
    return draw.array(signs * draw.random.uniform(shape, 1, 4))


def _mode(op: Op, training: bool) -> dict[str, int]:
    if op.has("is_test"):
        return {"is_test": int(not training)}
    return {"training_mode": training} if op.has("training_mode") else {}


def _with_mask(op: Op, recipe: Recipe) -> Recipe:
    masked = replace(recipe, outputs=2, tags={**recipe.tags, "mask": True})
    if op.version < 10:
        return masked.left_open()
    return masked


@generator("Dropout")
def copied(op: Op) -> Iterator[Recipe]:
    mode = _mode(op, training=False) if op.has("is_test") else {}
    for name, shape in shapes.CLASSES.items():
        yield Recipe([values.distinct(shape)], mode, {"data": name})
    yield Recipe([values.special((3, 5))], mode, {"data": "special"})


@generator("Dropout")
def not_training(op: Op) -> Iterator[Recipe]:
    data = [_nonzero(shapes.BY_RANK[3])]
    modes = [_mode(op, training=False), *([{}] if op.has("training_mode") else [])]
    for mode in modes:
        for ratio in (0.75, None):
            recipe = Recipe(data, {**mode, "ratio": ratio})
            yield recipe
            yield _with_mask(op, recipe)


@generator("Dropout", versions=[1, 6, 12, 13, 22])
def training(op: Op) -> Iterator[Recipe]:
    def dropped(ratio: float | None, name: str = "sample", shape: Shape = SAMPLE) -> Recipe:
        return Recipe([_nonzero(shape)], {**_mode(op, True), "ratio": ratio}, {"data": name})

    default = dropped(None)
    if op.version in (12, 13):
        default = default.left_open()
    # An 8-bit ratio holds the scale 4 exactly, but not 4/3.
    quarter = replace(dropped(0.25), types={"T1": WIDE_FLOATS} if op.has("seed") else {})
    recipes = [dropped(0.75), quarter, dropped(0.0), default]
    recipes += [dropped(0.75, name, shapes.CLASSES[name]) for name in ("scalar", "empty")]
    yield from recipes
    if op.has("seed"):
        yield from (_with_mask(op, recipe) for recipe in recipes)
        for seed in (0, 7):
            yield _with_mask(
                op, replace(recipes[0], attributes={**recipes[0].attributes, "seed": seed})
            )
        yield dropped(1.0).forbidden()
