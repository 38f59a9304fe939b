"""The tree ensembles of ai.onnx.ml."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, cycle, product
from typing import Any

import numpy as np

from onnx_conformance.generators import Fill, Op, Recipe, generator
from onnx_conformance.generators.data import shapes, values
from onnx_conformance.generators.data.forests import MODES, Branch, Leaf, Node, by_ids, by_positions
from onnx_conformance.generators.data.predictions import LABELS, POST_TRANSFORMS, is_softmax_of_one
from onnx_conformance.ir.types import FLOATS, INTEGERS

ENSEMBLES = ("TreeEnsemble", "TreeEnsembleClassifier", "TreeEnsembleRegressor")
AGGREGATES = ("AVERAGE", "SUM", "MIN", "MAX")  # in the order of TreeEnsemble's numbers
# Every way in which three features can lie below, on and above the thresholds 0 and 1.
_GRID = values.given(list(product((-1, 0, 1, 2), (0, 1, 2), (-1, 0, 1))))
_MISSING = "nodes_missing_value_tracks_true"


@dataclass(frozen=True)
class _Model:
    """One ensemble, before it is written for any of the three operators."""

    trees: Sequence[Node]
    x: Fill = _GRID
    targets: int = 3
    aggregate: str = "SUM"
    post_transform: str = "NONE"
    types: Collection[str] | None = None
    label_type: str = "int64"
    order: dict[str, bool] = field(default_factory=dict)
    base_values: bool = False
    hitrates: bool = False
    doubles: bool = False  # use the *_as_tensor attributes


def _recipe(op: Op, model: _Model, **tags: Any) -> Recipe:
    attributes = (_as_tensors if op.name == "TreeEnsemble" else _as_lists)(op, model)
    if not any(attributes[_MISSING]):
        del attributes[_MISSING]
    types = {op.spec.inputs[0].type: model.types} if model.types else {}
    if op.name == "TreeEnsembleClassifier":
        attributes[f"classlabels_{model.label_type}s"] = LABELS[model.label_type][: model.targets]
        types["T2"] = [model.label_type]
    else:
        attributes["n_targets"] = model.targets
    return Recipe([model.x], attributes, tags, types)


def _as_tensors(op: Op, model: _Model) -> dict[str, Any]:
    attributes: dict[str, Any] = dict(by_positions(model.trees, **model.order))
    attributes["nodes_modes"] = np.array(attributes["nodes_modes"], np.uint8)
    if model.hitrates:
        attributes["nodes_hitrates"] = np.full(len(attributes["nodes_modes"]), 0.5, np.float32)
    for name in ("nodes_splits", "leaf_weights", "membership_values"):
        if name in attributes:
            attributes[name] = values.given(attributes[name])
    attributes["aggregate_function"] = AGGREGATES.index(model.aggregate)
    attributes["post_transform"] = POST_TRANSFORMS.index(model.post_transform)
    return attributes


def _as_lists(op: Op, model: _Model) -> dict[str, Any]:
    votes = "class" if op.name == "TreeEnsembleClassifier" else "target"
    attributes: dict[str, Any] = dict(by_ids(model.trees, votes, **model.order))
    if model.hitrates:
        attributes["nodes_hitrates"] = [0.5] * len(attributes["nodes_modes"])
    if model.base_values:
        attributes["base_values"] = [0.125, 0.03125, 0.0625][: model.targets]
    for name in ("nodes_values", "nodes_hitrates", "base_values", f"{votes}_weights"):
        if model.doubles and name in attributes:
            attributes[f"{name}_as_tensor"] = np.array(attributes.pop(name), np.float64)
    attributes["post_transform"] = model.post_transform
    if op.has("aggregate_function"):
        attributes["aggregate_function"] = model.aggregate
    return attributes


def _leaves(op: Op, targets: int, shift: float = 0.0) -> Callable[[int], Leaf]:
    """Makes leaves for a given tree. Their weights differ, and six add up to less than 0.8.

    Every target gets a vote for every example: in TreeEnsemble the trees take the targets in turn.
    """
    weights = ((8 + step * 11 % 23) / 256 + shift for step in count())

    def leaf(tree: int) -> Leaf:
        voted = [tree % targets] if op.name == "TreeEnsemble" else range(targets)
        return Leaf({target: next(weights) for target in voted})

    return leaf


def _forest(
    op: Op,
    modes: Sequence[str] = ("LEQ",),
    *,
    targets: int = 3,
    size: int = 6,
    shift: float = 0.0,
    tracks: Sequence[bool] = (False,),
) -> list[Node]:
    """Trees with leaves at unequal depths, each of which asks about every feature."""
    leaf = _leaves(op, targets, shift)
    mode, track = cycle(modes), cycle(tracks)
    sets = cycle([(0, 2), (1,), (-1, 1, 40)])

    def branch(feature: int, threshold: float, if_true: Node, if_false: Node) -> Branch:
        return Branch(
            feature % 3, next(mode), threshold, if_true, if_false, next(track), next(sets)
        )

    trees: list[Node] = []
    for tree in range(size):
        deepest = branch(tree + 2, 0, leaf(tree), leaf(tree))
        inner = branch(tree + 1, 1, leaf(tree), deepest)
        sides = (inner, leaf(tree)) if tree % 2 else (leaf(tree), inner)
        trees.append(branch(tree, tree % 2, *sides))
    return trees


def _modes(op: Op) -> Sequence[str]:
    return MODES if op.name == "TreeEnsemble" else MODES[:-1]


@generator(*ENSEMBLES)
def comparisons(op: Op) -> Iterator[Recipe]:
    if op.spec.deprecated:
        yield _recipe(op, _Model(_forest(op)), mode="LEQ")
        return
    gappy = values.given(list(product((math.nan, 0, 2), (math.nan, 1, 2), (math.nan, -1, 0))))
    # Runtimes take a faster path where all nodes have one mode.
    for name, modes in {**{mode: [mode] for mode in _modes(op)}, "mixed": _modes(op)}.items():
        yield _recipe(op, _Model(_forest(op, modes)), mode=name, missing="absent")
        for missing, tracks in (("false", [False]), ("true", [True]), ("mixed", [True, False])):
            model = _Model(_forest(op, modes, tracks=tracks), gappy, types=FLOATS)
            yield _recipe(op, model, mode=name, missing=missing)


@generator(*ENSEMBLES)
def scores(op: Op) -> Iterator[Recipe]:
    if op.spec.deprecated:
        return
    is_classifier = op.name == "TreeEnsembleClassifier"
    crossed = {
        "aggregate": ("SUM",) if is_classifier else ("SUM", "AVERAGE", "MIN", "MAX"),
        "post_transform": POST_TRANSFORMS,
        "targets": (3, 2) if is_classifier else (3, 1),
    }
    paired: dict[str, Any] = {
        "base_values": (False, True) if op.has("base_values") else (False,),
        "label_type": op.types("T2") if is_classifier else ("int64",),
    }
    for row in op.combine(crossed | paired):
        model = _Model(_forest(op, targets=row["targets"]), **row)
        classes = model.targets if is_classifier else None
        recipe = _recipe(op, model, base=model.base_values, classes=classes)
        recipe = recipe.left_open(is_softmax_of_one(model.post_transform, model.targets))
        if op.name == "TreeEnsemble" and model.aggregate == "AVERAGE" and model.targets > 1:
            recipe = recipe.left_open()
        yield recipe


def _stumps(op: Op, mode: str, threshold: float, members: Sequence[float] = ()) -> list[Node]:
    leaf = _leaves(op, 3)
    return [Branch(0, mode, threshold, leaf(it), leaf(it), members=members) for it in range(3)]


def _column(*features: float) -> Fill:
    return values.given([[feature] for feature in features])


def _chain(op: Op, depth: int) -> Node:
    leaf = _leaves(op, 3)
    tree: Node = leaf(0)
    for level in reversed(range(depth)):
        tree = Branch(0, "LEQ", level, leaf(level), tree)
    return tree


def _beyond_float32(op: Op, types: Collection[str]) -> _Model:
    return _Model(_stumps(op, "LEQ", 2**24), _column(2**24 - 1, 2**24, 2**24 + 1), types=types)


def _structures(op: Op) -> Iterator[tuple[str, _Model]]:
    plain, leaf = _Model(_forest(op)), _leaves(op, 3)
    yield "hitrates", replace(plain, hitrates=True)
    yield "false_child_first", replace(plain, order={"false_first": True})
    yield "one_row", replace(plain, x=values.whole((1, 3)))
    yield "many_rows", replace(plain, x=values.whole((shapes.LONG, 5)))
    yield "no_rows", replace(plain, x=values.whole((0, 3)))
    yield "many_trees", _Model(_forest(op, size=shapes.LONG), values.whole((2, 3)))
    yield "tree_is_a_leaf", _Model([leaf(0), *plain.trees, leaf(1)])
    yield "deep", _Model([_chain(op, 40)], _column(0, 1, 17, 39, 40))
    yield "one_vote_a_leaf", _Model([Branch(0, "LEQ", 0, Leaf({2: 0.5}), Leaf({1: 0.25}))])
    for aggregate in ("SUM", "MIN", "MAX") if op.has("aggregate_function") else ("SUM",):
        yield "negative_weights", _Model(_forest(op, shift=-0.5), aggregate=aggregate)

    yield "fraction", _Model(_stumps(op, "LEQ", -0.5), _column(-1, 0, 1))
    infinite = _column(math.inf, -math.inf, -0.0, 0.0, 1)
    yield "infinite_features", _Model(_stumps(op, "LT", 0), infinite, types=FLOATS)
    yield "beyond_float32", _beyond_float32(op, ["float64"])
    close = _Model(_stumps(op, "LEQ", 1 + 2.0**-40), _column(1, 1 + 2.0**-40, 1 + 2.0**-39))
    if op.name == "TreeEnsemble":
        yield "double_thresholds", replace(close, types=["float64"])
        yield "roots_last", replace(plain, order={"roots_last": True})
        members = _stumps(op, "MEMBER", 0, members=[0, 1.5, -3, 31, 32, 33, 64, 1000])
        yield "wide_set", _Model(members, _column(0, 1, 1.5, -3, 2, 31, 32, 33, 64, 65, 1000))
        small = _stumps(op, "MEMBER", 0, members=[1, 2, 5])
        yield "near_members", _Model(small, _column(0, 1, 1.5, 2, 2.25, 5, 33, 34, -1))
    if op.has("nodes_values_as_tensor"):
        doubles = replace(plain, doubles=True, types=["float64"])
        yield "double_thresholds", replace(close, doubles=True, types=["float64"])
        yield "double_lists", replace(doubles, base_values=True, hitrates=True)
    if op.name == "TreeEnsembleClassifier":
        yield "ids_run_on", replace(plain, order={"restart_ids": False})


@generator(*ENSEMBLES)
def structures(op: Op) -> Iterator[Recipe]:
    if op.spec.deprecated:
        return
    for name, model in _structures(op):
        yield _recipe(op, model, trees=name)
    yield _recipe(op, _beyond_float32(op, INTEGERS), trees="wide_integers").left_open()
    if op.name == "TreeEnsembleClassifier":
        one_sided = _Model([Branch(0, "LEQ", 0, Leaf({0: 0.25}), Leaf({0: 0.75}))], targets=2)
        yield _recipe(op, one_sided, trees="one_score").left_open()
    narrow = _Model(_forest(op), values.whole((4, 1)))
    yield _recipe(op, narrow, trees="no_such_feature").forbidden()
    stray = _Model([Branch(0, "LEQ", 0, Leaf({3: 0.5}), Leaf({0: 0.25}))])
    yield _recipe(op, stray, trees="no_such_target").forbidden()
