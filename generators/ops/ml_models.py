"""The linear models and support vector machines of ai.onnx.ml."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

from onnx_conformance.generators import Draw, Fill, Op, Recipe, generator, lazy
from onnx_conformance.generators.data import shapes, values
from onnx_conformance.generators.data.predictions import LABELS, POST_TRANSFORMS, is_softmax_of_one
from onnx_conformance.ir.values import Array, Shape

BATCH = (6, 4)
_BATCHES: dict[str, Shape] = {
    "one_row": (1, 4),
    "one_feature": (5, 1),
    "long": (3, shapes.LONG),
    "many_rows": (shapes.LONG, 2),
    "no_rows": (0, 4),
}
# Each kernel with gamma, coef0 and degree. With features in [-2, 2], none exceeds 16.
_KERNELS = {
    "linear": ("LINEAR", [0.0, 0.0, 0.0]),
    "square": ("POLY", [0.25, 0.5, 2.0]),
    "cube": ("POLY", [0.125, -0.5, 3.0]),
    "fourth": ("POLY", [0.125, 0.75, 4.0]),
    "rbf": ("RBF", [0.25, 0.0, 0.0]),
    "sigmoid": ("SIGMOID", [0.25, -0.5, 0.0]),
}


@lazy()
def _numbers(draw: Draw, count: int, low: float = -1, high: float = 1) -> Array:
    return draw.random.uniform((count,), low, high)


def _features(shape: Shape) -> Fill:
    return values.uniform(shape, -2, 2)


def _weights(post_transform: str, count: int, reach: float) -> Fill:
    """`reach` is the most that a score's terms add up to. PROBIT needs scores in (0, 1)."""
    size = 0.3 / reach if post_transform == "PROBIT" else 1.0
    return _numbers(count, -size, size)


def _intercepts(count: int) -> Fill:
    return _numbers(count, 0.4, 0.6)


def _labelled(recipe: Recipe, label_type: str, classes: int) -> Recipe:
    name = "classlabels_strings" if label_type == "string" else "classlabels_ints"
    attributes = {**recipe.attributes, name: LABELS[label_type][:classes]}
    return replace(recipe, attributes=attributes, types={"T2": [label_type]})


def _changed(recipe: Recipe, variant: str, **attributes: Any) -> Recipe:
    return replace(
        recipe,
        attributes={**recipe.attributes, **attributes},
        tags={**recipe.tags, "variant": variant},
    )


def _linear(scores: int, post_transform: str = "NONE", shape: Shape = BATCH) -> Recipe:
    attributes = {
        "coefficients": _weights(post_transform, scores * shape[-1], reach=2 * shape[-1]),
        "intercepts": _intercepts(scores),
        "post_transform": post_transform,
    }
    return Recipe([_features(shape)], attributes)


def _linear_variants(scores: int) -> Iterator[Recipe]:
    plain = _linear(scores)
    for transform in POST_TRANSFORMS:
        yield _changed(_linear(scores, transform), "plain")
    for name, shape in _BATCHES.items():
        yield _changed(_linear(scores, shape=shape), name)
    # One score alone saturates to 1, so the top class is the same before and after the transform.
    for transform, third in (("SOFTMAX", 199.0), ("LOGISTIC", -20.0)):
        apart = [200.0, -200.0, third][:scores]
        yield _changed(plain, "far_apart", intercepts=apart, post_transform=transform)
    wide = replace(plain, inputs=[values.uniform(BATCH, 2**30, 2**40).wide()])
    yield _changed(wide, "large_features")
    zero = replace(plain, inputs=[values.whole(BATCH, 0, 0)])
    shifts = [0.0, 1.0, 2.0][:scores]
    yield _changed(zero, "zero_score", intercepts=shifts, post_transform="SOFTMAX_ZERO").left_open()


@generator("LinearRegressor")
def regressed(op: Op) -> Iterator[Recipe]:
    for targets in (3, 1):
        for recipe in _linear_variants(targets):
            is_open = is_softmax_of_one(recipe.attributes["post_transform"], targets)
            attributes = {**recipe.attributes, "targets": targets}
            yield replace(recipe, attributes=attributes).left_open(is_open)
        yield _changed(_linear(targets), "no_intercepts", targets=targets, intercepts=None)
    yield _changed(_linear(3), "few_intercepts", targets=3, intercepts=[1.0, 2.0]).forbidden()


@generator("LinearClassifier")
def classified(op: Op) -> Iterator[Recipe]:
    for label_type, classes in product(op.types("T2"), (3, 2)):
        multinomial = _changed(_linear(classes, "SOFTMAX"), "plain", multi_class=1)
        for recipe in (*_linear_variants(classes), multinomial):
            counted = replace(recipe, tags={**recipe.tags, "classes": classes})
            yield _labelled(counted, label_type, classes)
    yield _labelled(_changed(_linear(1), "one_score"), "int64", 2).left_open()
    yield _labelled(_changed(_linear(3), "no_intercepts", intercepts=None), "int64", 3).left_open()
    both = _changed(_linear(2), "two_label_lists", classlabels_strings=["a", "b"])
    yield _labelled(both, "int64", 2).forbidden()


def _machine(
    kernel: str, post_transform: str, vectors: int, duals: int, scores: int, shape: Shape = BATCH
) -> Recipe:
    kernel_type, params = _KERNELS[kernel]
    attributes = {
        "kernel_type": kernel_type,
        "kernel_params": params,
        "support_vectors": _numbers(vectors * shape[-1]),
        "coefficients": _weights(post_transform, duals * vectors, reach=16 * vectors),
        "rho": _intercepts(scores),
        "post_transform": post_transform,
    }
    return Recipe([_features(shape)], attributes, {"degree": int(params[2])})


def _without_vectors(scores: int) -> Recipe:
    """A linear machine, whose coefficients weigh the features themselves."""
    attributes = {
        "kernel_params": _KERNELS["linear"][1],
        "coefficients": _numbers(scores * BATCH[1]),
        "rho": _intercepts(1),
    }
    return Recipe([_features(BATCH)], attributes, {"variant": "no_vectors"})


@generator("SVMRegressor")
def kernels(op: Op) -> Iterator[Recipe]:
    def machine(variant: str, kernel: str, transform: str = "NONE", shape: Shape = BATCH) -> Recipe:
        return _changed(_machine(kernel, transform, 5, 1, 1, shape), variant, n_supports=5)

    for kernel, transform in product(_KERNELS, POST_TRANSFORMS):
        yield machine("plain", kernel, transform).left_open(is_softmax_of_one(transform, 1))
    for name, shape in _BATCHES.items():
        yield machine(name, "square", shape=shape)
    large = values.uniform(BATCH, 2**30, 2**40).wide()
    yield machine("large_features", "linear").with_input(0, large)
    yield _without_vectors(1)
    yield _changed(machine("plain", "rbf"), "plain", one_class=1).left_open()


@generator("SVMClassifier")
def duels(op: Op) -> Iterator[Recipe]:
    def machine(
        variant: str, kernel: str, transform: str = "NONE", classes: int = 3, shape: Shape = BATCH
    ) -> Recipe:
        counts = [2, 1, 3, 2][:classes]
        pairs = classes * (classes - 1) // 2
        recipe = _machine(kernel, transform, sum(counts), classes - 1, pairs, shape)
        return _changed(recipe, variant, vectors_per_class=counts)

    for row in op.combine({"kernel": _KERNELS, "transform": POST_TRANSFORMS}, label=op.types("T2")):
        yield _labelled(machine("plain", row["kernel"], row["transform"]), row["label"], 3)
    for label_type in op.types("T2"):
        for name, shape in _BATCHES.items():
            yield _labelled(machine(name, "square", shape=shape), label_type, 3)
        yield _labelled(_without_vectors(3), label_type, 3)
        for classes, pairs in ((2, 1), (3, 3), (4, 6)):
            raw = machine(f"raw_of_{classes}", "rbf", classes=classes)
            platt = {"prob_a": _numbers(pairs, -3, -1), "prob_b": _numbers(pairs, -0.25, 0.25)}
            probable = _changed(raw, f"probabilities_of_{classes}", **platt)
            yield _labelled(probable, label_type, classes)
            if pairs != classes:
                yield _labelled(raw, label_type, classes).left_open()
    uneven = _changed(machine("", "rbf"), "uneven", prob_a=[-1.0] * 3, prob_b=[0.0])
    yield _labelled(uneven, "int64", 3).forbidden()
