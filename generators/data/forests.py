"""Decision trees, and the two ways in which ai.onnx.ml writes them as attributes."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

# In the order of TreeEnsemble's numbers.
MODES = ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ", "MEMBER")
Lists = dict[str, list[Any]]


@dataclass(frozen=True, eq=False)
class Leaf:
    votes: Mapping[int, float]  # a weight for each target or class


@dataclass(frozen=True, eq=False)
class Branch:
    feature: int
    mode: str
    threshold: float
    if_true: Node
    if_false: Node
    missing_is_true: bool = False
    members: Sequence[float] = ()


Node: TypeAlias = Leaf | Branch


def _nodes(tree: Node, false_first: bool) -> Iterator[Node]:
    yield tree
    if isinstance(tree, Branch):
        for child in (tree.if_true, tree.if_false)[:: -1 if false_first else 1]:
            yield from _nodes(child, false_first)


def _append(lists: Lists, prefix: str, **fields: Any) -> None:
    for name, value in fields.items():
        lists[f"{prefix}_{name}"].append(value)


def by_ids(
    trees: Sequence[Node], votes: str, *, false_first: bool = False, restart_ids: bool = True
) -> Lists:
    """The lists of TreeEnsembleClassifier (`votes` is "class") or Regressor ("target")."""
    lists: Lists = defaultdict(list)
    for tree_id, tree in enumerate(trees):
        first_id = 0 if restart_ids else len(lists["nodes_nodeids"])
        ids = {node: it for it, node in enumerate(_nodes(tree, false_first), first_id)}
        for node, node_id in ids.items():
            _append(lists, "nodes", treeids=tree_id, nodeids=node_id)
            if isinstance(node, Branch):
                _append(lists, "nodes", modes=f"BRANCH_{node.mode}", featureids=node.feature)
                _append(lists, "nodes", values=node.threshold)
                _append(lists, "nodes", missing_value_tracks_true=node.missing_is_true)
                _append(lists, "nodes", truenodeids=ids[node.if_true])
                _append(lists, "nodes", falsenodeids=ids[node.if_false])
                continue
            _append(lists, "nodes", modes="LEAF", featureids=0, values=0.0)
            _append(lists, "nodes", missing_value_tracks_true=False, truenodeids=0, falsenodeids=0)
            for target, weight in node.votes.items():
                _append(lists, votes, treeids=tree_id, nodeids=node_id, ids=target, weights=weight)
    return dict(lists)


def by_positions(
    trees: Sequence[Node], *, false_first: bool = False, roots_last: bool = False
) -> Lists:
    """The lists of TreeEnsemble, in which a leaf has one vote and a root is never a leaf."""
    roots = [Branch(0, "LEQ", 0, it, it) if isinstance(it, Leaf) else it for it in trees]
    nodes = list(dict.fromkeys(node for root in roots for node in _nodes(root, false_first)))
    nodes = nodes[::-1] if roots_last else nodes
    branches = [node for node in nodes if isinstance(node, Branch)]
    leaves = [node for node in nodes if isinstance(node, Leaf)]
    positions: dict[Node, int] = {node: position for position, node in enumerate(branches)}
    positions.update({node: position for position, node in enumerate(leaves)})

    lists: Lists = defaultdict(list, tree_roots=[positions[root] for root in roots])
    for branch in branches:
        _append(lists, "nodes", modes=MODES.index(branch.mode), featureids=branch.feature)
        _append(lists, "nodes", splits=branch.threshold)
        _append(lists, "nodes", missing_value_tracks_true=branch.missing_is_true)
        for side, child in (("true", branch.if_true), ("false", branch.if_false)):
            lists[f"nodes_{side}leafs"].append(isinstance(child, Leaf))
            lists[f"nodes_{side}nodeids"].append(positions[child])
        if branch.mode == "MEMBER":
            lists["membership_values"] += [*branch.members, math.nan]
    for leaf in leaves:
        ((target, weight),) = leaf.votes.items()
        _append(lists, "leaf", targetids=target, weights=weight)
    return dict(lists)
