"""The tree ensembles of ai.onnx.ml. Both encodings are read into one `_Forest`."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from onnx_conformance.ir.values import Array
from onnx_conformance.reference import implements, limit_size, require, unspecified_if
from onnx_conformance.reference.bounds.answers import Bounded
from onnx_conformance.reference.bounds.numerics import (
    FLOAT32,
    DType,
    epsilon,
    is_float,
    sum_error,
    widen,
)
from onnx_conformance.reference.parts.gaps import WIDE_INTEGERS
from onnx_conformance.reference.parts.ml_scores import (
    ONE_SCORE_FOR_TWO,
    POST_TRANSFORMS,
    Scores,
    one_list,
)

# Both are in the order of TreeEnsemble's numbers.
_AGGREGATES = ("AVERAGE", "SUM", "MIN", "MAX")
_COMPARISONS: dict[str, Any] = {
    "BRANCH_LEQ": np.less_equal,
    "BRANCH_LT": np.less,
    "BRANCH_GTE": np.greater_equal,
    "BRANCH_GT": np.greater,
    "BRANCH_EQ": np.equal,
    "BRANCH_NEQ": np.not_equal,
    "BRANCH_MEMBER": np.isin,
}
Key = tuple[int, int]  # a tree and a node in it; for TreeEnsemble, whether it is a leaf and where


@dataclass(frozen=True)
class _Branch:
    mode: str
    feature: int
    threshold: Any  # for BRANCH_MEMBER, the set
    missing_is_true: int
    if_true: Key
    if_false: Key

    def holds(self, examples: Array) -> Array:
        column = examples[:, self.feature]
        compared = _COMPARISONS[self.mode](column, self.threshold)
        return np.where(np.isnan(column), bool(self.missing_is_true), compared)


@dataclass
class _Forest:
    roots: list[Key] = field(default_factory=list)
    branches: dict[Key, _Branch] = field(default_factory=dict)
    leaves: dict[Key, list[tuple[int, float]]] = field(default_factory=dict)  # target and weight

    def scores(self, x: Array, targets: int, aggregate: str, dtype: DType) -> Scores:
        """A target with no vote scores 0."""
        require(x.ndim == 2, "the input must have the shape [N, F]")
        require(aggregate in _AGGREGATES, f"no aggregate_function {aggregate}")
        require(targets >= 1 and self.roots, "there must be a target and a tree")
        self._check(x.shape[1], targets)
        limit_size([len(x), targets])
        unspecified_if(not is_float(x) and np.any(x.astype(np.float32) != widen(x)), WIDE_INTEGERS)
        combine = {"MIN": np.minimum, "MAX": np.maximum}.get(aggregate, np.add)
        total, magnitude, count = np.zeros((3, len(x), targets), np.longdouble)
        rows, voted, weights = self._votes(widen(x), targets)
        cells = rows, voted
        if combine is not np.add:
            total[cells] = weights  # any of its votes is a start for a minimum or maximum
        combine.at(total, cells, weights)
        np.add.at(magnitude, cells, np.abs(weights))
        np.add.at(count, cells, 1)
        error = sum_error(count + 1, magnitude, dtype) * (combine is np.add)
        share = len(self.roots) if aggregate == "AVERAGE" else 1
        return Scores(total / share, error / share)

    def _check(self, features: int, targets: int) -> None:
        """Every node, whether or not an example reaches it."""
        links = [key for it in self.branches.values() for key in (it.if_true, it.if_false)]
        nodes = self.branches.keys() | self.leaves.keys()
        require(nodes.issuperset([*self.roots, *links]), "a branch leads to no node")
        for branch in self.branches.values():
            require(branch.mode in _COMPARISONS, f"no mode {branch.mode}")
            require(0 <= branch.feature < features, f"no feature {branch.feature}")
        for target, weight in (vote for votes in self.leaves.values() for vote in votes):
            require(0 <= target < targets, f"no target {target}")
            unspecified_if(not math.isfinite(weight), "The text takes weights to be finite.")

    def _votes(self, examples: Array, targets: int) -> tuple[Array, Array, Array]:
        """The row, the target and the weight of every vote."""
        # The first vote has no rows, and stands in where no leaf is reached.
        reached, votes = [np.zeros(0, np.int64)], [(0, 0.0)]
        for rows, leaf in self._arrivals(examples):
            for target, weight in self.leaves[leaf]:
                reached.append(rows)
                votes.append((target, weight))
        target_of, weight_of = np.repeat(votes, list(map(len, reached)), axis=0).T
        return np.concatenate(reached), target_of.astype(np.int64), weight_of.astype(np.longdouble)

    def _arrivals(self, examples: Array) -> list[tuple[Array, Key]]:
        """Each leaf that is reached, with the rows that reach it."""
        arrivals = []
        pending = [(np.arange(len(examples)), root, 0) for root in self.roots]
        while pending:
            rows, key, depth = pending.pop()
            if key in self.leaves:
                arrivals.append((rows, key))
            elif len(rows):
                require(depth < len(self.branches), "a tree has a cycle")
                branch = self.branches[key]
                holds = branch.holds(examples[rows])
                pending.append((rows[holds], branch.if_true, depth + 1))
                pending.append((rows[~holds], branch.if_false, depth + 1))
        return arrivals


def _listed(attributes: Mapping[str, Any], name: str) -> list[Any]:
    """A list, which may be given as a tensor."""
    as_tensor = attributes.get(f"{name}_as_tensor")
    require(as_tensor is None or name not in attributes, f"{name} is given in two forms")
    listed = np.asarray(attributes.get(name, []) if as_tensor is None else as_tensor)
    require(listed.ndim == 1, f"{name} must have rank 1")
    require(listed.dtype.kind not in "Oc", f"{name} must hold real numbers")
    return list(listed.tolist())


def _tuples(attributes: Mapping[str, Any], prefix: str, *names: str) -> list[tuple[Any, ...]]:
    lists = [_listed(attributes, f"{prefix}_{name}") for name in names]
    if names[-1] == "missing_value_tracks_true":
        lists[-1] = lists[-1] or [0] * len(lists[0])
    if prefix == "nodes" and (rates := _listed(attributes, "nodes_hitrates")):
        require(len(rates) == len(lists[0]), "each node needs one hit rate")
    require(len(set(map(len, lists))) == 1, f"the {prefix}_* lists must have the same length")
    return list(zip(*lists, strict=True))


def _forest_by_ids(attributes: Mapping[str, Any], votes: str) -> _Forest:
    forest = _Forest()
    names = "treeids", "nodeids", "modes", "featureids", "values", "truenodeids", "falsenodeids"
    nodes = _tuples(attributes, "nodes", *names, "missing_value_tracks_true")
    for tree, node, mode, feature, threshold, if_true, if_false, missing in nodes:
        if mode == "LEAF":
            forest.leaves[tree, node] = []
        else:
            children = (tree, if_true), (tree, if_false)
            forest.branches[tree, node] = _Branch(mode, feature, threshold, missing, *children)
    keys = [*forest.branches, *forest.leaves]
    require(len(set(keys)) == len(nodes), "a node id appears twice in a tree")
    reached = {key for it in forest.branches.values() for key in (it.if_true, it.if_false)}
    forest.roots = [key for key in keys if key not in reached]
    for tree, node, *vote in _tuples(attributes, votes, "treeids", "nodeids", "ids", "weights"):
        require((tree, node) in forest.leaves, "a vote is not at a leaf")
        forest.leaves[tree, node].append(tuple(vote))
    return forest


def _with_base(scores: Scores, attributes: Mapping[str, Any]) -> Scores:
    targets = scores.exact.shape[1]
    base = np.array(_listed(attributes, "base_values") or [0.0] * targets)
    require(len(base) == targets, "base_values needs one entry for each class or target")
    rounding = epsilon(FLOAT32) * (np.abs(scores.exact) + np.abs(base))
    return Scores(scores.exact + base, scores.error + rounding)


@implements("TreeEnsembleRegressor", versions=[1, 3])
def tree_ensemble_regressor(
    x: Array, *, aggregate_function: str, post_transform: str, n_targets: int = 1, **trees: Any
) -> Bounded:
    scores = _forest_by_ids(trees, "target").scores(x, n_targets, aggregate_function, FLOAT32)
    return _with_base(scores, trees).transformed(post_transform)


@implements("TreeEnsembleClassifier", versions=[1, 3])
def tree_ensemble_classifier(
    x: Array,
    *,
    post_transform: str,
    classlabels_int64s: Sequence[int] = (),
    classlabels_strings: Sequence[str] = (),
    **trees: Any,
) -> tuple[Bounded, Bounded]:
    labels = one_list("labels", classlabels_int64s, classlabels_strings)
    votes = _forest_by_ids(trees, "class").scores(x, len(labels), "SUM", FLOAT32)
    unspecified_if(
        len(labels) == 2 and len(set(trees.get("class_ids", ()))) == 1, ONE_SCORE_FOR_TWO
    )
    scores = _with_base(votes, trees)
    return scores.classified(labels, post_transform)


def _member_sets(members: Sequence[float]) -> list[list[float]]:
    """The runs between NaNs. The last NaN may be left out."""
    sets: list[list[float]] = [[]]
    for member in members:
        if np.isnan(member):
            sets.append([])
        else:
            sets[-1].append(member)
    return sets if sets[-1] else sets[:-1]


def _forest_by_positions(attributes: Mapping[str, Any]) -> _Forest:
    forest = _Forest(roots=[(False, root) for root in attributes["tree_roots"]])
    sets = _member_sets(_listed(attributes, "membership_values"))
    names = (
        "modes",
        "featureids",
        "splits",
        "trueleafs",
        "truenodeids",
        "falseleafs",
        "falsenodeids",
    )
    nodes = _tuples(attributes, "nodes", *names, "missing_value_tracks_true")
    for position, (number, feature, threshold, *links, missing) in enumerate(nodes):
        mode = _named(tuple(_COMPARISONS), number, "mode")
        is_member = mode == "BRANCH_MEMBER"
        require(sets or not is_member, "each BRANCH_MEMBER node needs a set")
        against = sets.pop(0) if is_member else threshold
        children = (links[0], links[1]), (links[2], links[3])
        forest.branches[False, position] = _Branch(mode, feature, against, missing, *children)
    for position, vote in enumerate(_tuples(attributes, "leaf", "targetids", "weights")):
        forest.leaves[True, position] = [vote]
    return forest


def _named(names: Sequence[str], number: int, what: str) -> str:
    require(number in range(len(names)), f"no {what} {number}")
    return names[int(number)]


@implements("TreeEnsemble", versions=[5])
def tree_ensemble(
    x: Array, *, aggregate_function: int, post_transform: int, n_targets: int = 1, **trees: Any
) -> Bounded:
    aggregate = _named(_AGGREGATES, aggregate_function, "aggregate_function")
    unspecified_if(
        aggregate == "AVERAGE" and n_targets > 1,
        "The text does not say if trees or votes are counted.",
    )
    for name in ("nodes_splits", "leaf_weights", "membership_values"):
        require(name not in trees or trees[name].dtype == x.dtype, f"{name} must have X's type")
    scores = _forest_by_positions(trees).scores(x, n_targets, aggregate, x.dtype)
    return scores.transformed(_named(POST_TRANSFORMS, post_transform, "post_transform"), x.dtype)
