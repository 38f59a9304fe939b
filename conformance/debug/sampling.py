"""Estimates a bound for several nodes where the reference has no rule to carry one through."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from onnx import NodeProto

from onnx_conformance.graphs.graph import Graph
from onnx_conformance.ir.types import BY_DTYPE
from onnx_conformance.ir.values import Array, Seq, Value
from onnx_conformance.reference.bounds.answers import Answer, Bounded, Judged, is_exact, value_of
from onnx_conformance.reference.bounds.numerics import is_float, widen
from onnx_conformance.reference.engine.error_rules import centre_of, is_elementwise, reach_of
from onnx_conformance.reference.engine.interpreter import Interpreter, Scope, run_graph
from onnx_conformance.reference.engine.ruling import Ruling
from onnx_conformance.reference.engine.validity import (
    Invalid,
    Unspecified,
    noting_gaps,
    unanswerable_if,
)

# The bound is this many times the largest change that any trial makes to any element.
MARGIN = 4
_RANDOM_TRIALS = 4
_UNSTEADY = "Rounding inside decides the shape of a result, or whether it is finite."

_Signs = Callable[[tuple[int, ...]], Array]


def sampled_ruling(graph: Graph) -> Ruling:
    """Each node's results move to the ends of its own bound: all up, all down, and at random."""
    random = np.random.default_rng(0)
    trials: list[_Signs] = [np.ones, lambda shape: -np.ones(shape)]
    trials += [lambda shape: random.choice([-1.0, 1.0], shape)] * _RANDOM_TRIALS
    with noting_gaps() as gaps, np.errstate(all="ignore"):
        try:
            results = [value_of(it) for it in run_graph(graph)]
            moved = [_Moving(graph, signs).run_graph(graph, graph.values) for signs in trials]
            answers = [
                _spanning(result, [value_of(it) for it in others])
                for result, *others in zip(results, *moved, strict=True)
            ]
        except (Invalid, Unspecified) as error:
            return Ruling("unspecified", gaps[0] if gaps else str(error))
    return Ruling("unspecified", gaps[0]) if gaps else Ruling("valid", "", answers, results)


class _Moving(Interpreter):
    def __init__(self, graph: Graph, signs: _Signs) -> None:
        super().__init__(graph.opsets, graph.functions)
        self._signs = signs

    def run_node(
        self, node: NodeProto, scope: Scope, earlier_nodes: Sequence[NodeProto] = ()
    ) -> list[Answer]:
        return [self._moved(it) for it in super().run_node(node, scope, earlier_nodes)]

    def _moved(self, answer: Answer) -> Value:
        if is_exact(answer):
            return value_of(answer)
        unanswerable_if(
            isinstance(answer, Judged) or not is_elementwise(answer),
            "A node inside has more than one right result.",
        )
        centre, dtype = centre_of(answer), np.asarray(value_of(answer)).dtype
        reach = np.where(np.isfinite(centre), reach_of(answer, centre), 0)
        unanswerable_if(np.isinf(reach).any(), "A node inside may give any result.")
        moved = centre + self._signs(centre.shape) * reach
        held = np.where(np.isfinite(centre), np.clip(moved, *BY_DTYPE[dtype].limits), centre)
        return np.asarray(held).astype(dtype)


def _spanning(result: Value, others: Sequence[Value]) -> Answer:
    if isinstance(result, Seq):
        lists = [it.items for it in others if isinstance(it, Seq)]
        unanswerable_if(any(len(it) != len(result.items) for it in lists), _UNSTEADY)
        items = (_spanning(item, rest) for item, *rest in zip(result.items, *lists, strict=True))
        return Seq(result.item_type, tuple(items))
    if not isinstance(result, np.ndarray) or not is_elementwise(result):
        raise Unspecified("The reference estimates a bound only for tensors of real numbers.")
    unanswerable_if(any(np.shape(it) != result.shape for it in others), _UNSTEADY)  # type: ignore[arg-type]
    exact, spread = widen(result), 0.0
    for other in (widen(np.asarray(it)) for it in others):
        unanswerable_if((np.isfinite(other) != np.isfinite(exact)).any(), _UNSTEADY)
        spread = max(spread, float(np.abs(other - exact).max(initial=0, where=np.isfinite(exact))))
    return Bounded(result, exact if is_float(result) else result, MARGIN * spread)
