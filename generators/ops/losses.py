"""Classification losses."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from onnx_conformance.generators import Draw, Fill, Op, Recipe, generator, lazy
from onnx_conformance.generators.data import shapes, values
from onnx_conformance.ir.values import Array, Shape

LOSSES = ("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss")
REDUCTIONS = ("mean", "sum", "none")
PLAIN: Shape = (2, 4, 3)
SHAPES: dict[str, Shape] = {
    "rank2": (5, 4),
    "rank4": (2, 3, 1, 4),
    "rank6": (2, 3, 1, 2, 1, 2),
    "one_sample": (1, 4),
    "one_class": (3, 1),
    "many_classes": (2, shapes.LONG),
    "many_samples": (shapes.LONG, 3),
    "no_samples": (0, 3),
}


@lazy()
def _labels(draw: Draw, shape: Shape, ignored: int | None) -> Array:
    """Every third label is the ignored one, and no other is."""
    classes = np.array([it for it in range(shape[1]) if it != ignored])
    labels = draw.random.spread(classes, (shape[0], *shape[2:]))
    if ignored is not None:
        labels.flat[1::3] = ignored
    return draw.array(labels)


@lazy()
def _weights(draw: Draw, classes: int) -> Array:
    """Far from 1 and from each other, so that a mean shows what it was divided by."""
    return draw.array(draw.random.spread(np.array([0.3, 1.7, 2.6, 3.9]), (classes,)))


def _loss(
    op: Op,
    reduction: str,
    shape: Shape = PLAIN,
    *,
    weighted: bool = False,
    ignored: int | None = None,
    scores: Fill | None = None,
    **tags: str,
) -> Recipe:
    if scores is None:
        is_likelihood = op.name == "NegativeLogLikelihoodLoss"
        scores = values.uniform(shape, -4, -0.25) if is_likelihood else values.moderate(shape)
    return Recipe(
        [scores, _labels(shape, ignored), _weights(shape[1]) if weighted else None],
        {"reduction": reduction, "ignore_index": ignored},
        {"weighted": weighted, **tags},
        data=(0, 1),
    )


@generator(*LOSSES)
def options(op: Op) -> Iterator[Recipe]:
    for reduction in REDUCTIONS:
        for weighted in (False, True):
            for ignored in (None, 0, 2, -1, -100, 255):
                yield _loss(op, reduction, weighted=weighted, ignored=ignored)
    yield _loss(op, "max").forbidden()


@generator(*LOSSES)
def ranks(op: Op) -> Iterator[Recipe]:
    for row in op.combine({"name": SHAPES, "reduction": REDUCTIONS}, weighted=(False, True)):
        name, reduction = row["name"], row["reduction"]
        recipe = _loss(op, reduction, SHAPES[name], weighted=bool(row["weighted"]))
        is_open = name == "no_samples" and reduction == "mean"
        recipe = replace(recipe, tags={**recipe.tags, "shape": name})
        yield recipe.left_open(is_open)


@generator(*LOSSES)
def labels(op: Op) -> Iterator[Recipe]:
    def labelled(name: str, reduction: str, given: list[int], ignored: int | None) -> Recipe:
        recipe = _loss(op, reduction, (3, 4), weighted=True, ignored=ignored, labels=name)
        return replace(recipe, inputs=[recipe.inputs[0], values.given(given), recipe.inputs[2]])

    for reduction in REDUCTIONS:
        yield labelled("none_ignored", reduction, [3, 0, 3], 1)
        # Cut to 32 bits, this ignore_index would be the label 1.
        yield labelled("none_ignored", reduction, [1, 0, 3], 2**32 + 1)
        yield labelled("all_ignored", reduction, [1, 1, 1], 1).left_open(reduction == "mean")
    yield labelled("too_large", "sum", [0, 4, 1], None).forbidden()


@lazy()
def _masked(draw: Draw, kept: list[int]) -> Array:
    """Minus infinity for one class of each sample, which is not the one in `kept`."""
    scores = draw.random.uniform((len(kept), 4), -4, -0.25)
    scores[np.arange(len(kept)), (np.array(kept) + 1) % 4] = -np.inf
    return draw.array(scores)


@generator(*LOSSES)
def hard_scores(op: Op) -> Iterator[Recipe]:
    for reduction in ("none", "mean"):
        kept = [2, 0, 3]
        masked = Recipe([_masked(kept), values.given(kept)], {"reduction": reduction}, data=(0, 1))
        yield replace(masked, tags={"data": "masked"})
        padded = [values.given([[-1, -2], [np.nan, -np.inf], [-0.5, -3]]), values.given([1, -1, 0])]
        attributes = {"reduction": reduction, "ignore_index": -1}
        yield Recipe(padded, attributes, {"data": "ignored_nan"}, data=(0, 1))
        if op.name == "SoftmaxCrossEntropyLoss":
            ranges = {"far_apart": (-900, 900), "all_high": (796, 804), "all_low": (-804, -796)}
            for name, (low, high) in ranges.items():
                inputs = [values.uniform(PLAIN, low, high), _labels(PLAIN, None)]
                yield replace(masked, inputs=inputs, tags={"data": name})


@generator("SoftmaxCrossEntropyLoss")
def log_probabilities(op: Op) -> Iterator[Recipe]:
    for row in op.combine(
        reduction=REDUCTIONS, name=("rank2", "rank4"), weighted=(False, True), ignored=(None, 1)
    ):
        shape = SHAPES[row["name"]]
        recipe = _loss(
            op, row["reduction"], shape, weighted=bool(row["weighted"]), ignored=row["ignored"]
        )
        yield replace(recipe, tags={**recipe.tags, "shape": row["name"]}, outputs=2)
