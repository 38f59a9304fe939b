"""Runs a graph, and carries each node's error bound through the nodes after it.

Each intermediate value has a radius that holds every right result, whether that is rounded to the
value's type or kept wider. docs/patterns.md gives the rules.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from onnx import NodeProto

from onnx_conformance.graphs.graph import Graph
from onnx_conformance.ir.values import Array, Opt, Seq, Value
from onnx_conformance.reference.bounds.answers import Answer, Bounded, Judged, is_exact, value_of
from onnx_conformance.reference.bounds.numerics import (
    epsilon,
    is_float,
    is_whole,
    widen,
    with_either_zero,
    zero_unless,
)
from onnx_conformance.reference.engine.error_rules import (
    Site,
    centre_of,
    inherited_errors,
    is_elementwise,
    no_bound_through,
    reach_of,
)
from onnx_conformance.reference.engine.interpreter import Interpreter, Scope
from onnx_conformance.reference.engine.registry import Context
from onnx_conformance.reference.engine.signatures import operator_of
from onnx_conformance.reference.engine.validity import unanswerable_if

# Reassociated, a sum rounds at the size of its terms and not of its result.
_SUMS = ("Add", "Sub", "Sum")
_REASSOCIATION_EPSILONS = 2
# A node's own bound is taken at the nominal inputs. It also rounds the error that it inherits.
_INHERITED_EPSILONS = 4


def bounded_answers(graph: Graph, values: Mapping[str, Value]) -> list[Answer]:
    """The outputs, each with a bound for all the nodes that lead to it.

    Raises Unspecified where an inexact value reaches an operator that has no rule.
    """
    casts = _Casts(are_loose=False)
    strict = _run(graph, values, casts)
    if not casts.have_rounded:
        return strict
    loose = _run(graph, values, _Casts(are_loose=True))
    return [_with_slack(*pair) for pair in zip(strict, loose, strict=True)]


def stepwise(opsets: Mapping[str, int]) -> Interpreter:
    """For a graph that grows a node at a time: its `run_node` takes and gives bounded values.

    It lacks the slack for a Cast's other rounding, so only `ruling_on` may accuse a backend.
    """
    return _Propagating(Graph((), (), {}, opsets), _Casts(are_loose=False))


@dataclass
class _Casts:
    are_loose: bool  # whether one may take the farther neighbour
    have_rounded: bool = False


def _run(graph: Graph, values: Mapping[str, Value], casts: _Casts) -> list[Answer]:
    propagating = _Propagating(graph, casts)
    needed = graph.nodes if len(graph.nodes) == 1 else graph.needed_nodes()
    if len(needed) > 1 or any(map(propagating.functions.called_by, graph.nodes)):
        return propagating.run_graph(graph, values)
    return _Alone(graph, propagating).run_graph(graph, values)


def _with_slack(strict: Answer, loose: Answer) -> Answer:
    """What only a Cast's other rounding explains is imprecise, as it is for Cast alone."""
    if not (isinstance(loose, Bounded) and isinstance(strict, np.ndarray | Bounded)):
        return strict
    if not isinstance(strict, Bounded):
        strict = Bounded(strict, strict, 0.0)
    return replace(strict, slack=loose.bound)


class _Alone(Interpreter):
    """One node cannot be fused with another, so it keeps its own answer, which is the tightest."""

    def __init__(self, graph: Graph, propagating: Interpreter) -> None:
        super().__init__(graph.opsets, budget=propagating.budget)
        self.functions, self._propagating = propagating.functions, propagating

    def for_subgraphs(self) -> Interpreter:
        return self._propagating


class _Propagating(Interpreter):
    def __init__(self, graph: Graph, casts: _Casts) -> None:
        super().__init__(graph.opsets, graph.functions)
        self._casts = casts

    def handed_out(self, answer: Answer) -> Answer:
        return value_of(answer) if is_exact(answer) else answer

    def run_node(
        self, node: NodeProto, scope: Scope, earlier_nodes: Sequence[NodeProto] = ()
    ) -> list[Answer]:
        names = [name for name in node.input[:] if name in scope]
        radii = {name: _radius(scope[name], node) for name in names if not is_exact(scope[name])}
        answers = super().run_node(node, scope, earlier_nodes)
        unanswerable_if(
            node.op_type == "BitCast" and _has_open_bits(scope[node.input[0]]),
            "The text does not fix the bits of a NaN or a zero that another node has made.",
        )
        if not all(map(is_elementwise, answers)):
            if radii:
                raise no_bound_through(node)
            # Such a rule reads the node's other outputs from among the model's.
            unanswerable_if(
                len(answers) > 1 and any(isinstance(it, Judged) for it in answers),
                f"The reference judges the outputs of this {node.op_type} only where it is alone.",
            )
            is_open = any(_has_open_bits(scope[name]) for name in names)
            return list(map(_with_open_zeros, answers)) if is_open else answers
        if not radii and all(isinstance(it, np.ndarray) for it in answers):
            return [with_either_zero(it) for it in answers]  # type: ignore[arg-type]

        inputs = {name: np.asarray(value_of(scope[name])) for name in names}
        centres = [centre_of(answer) for answer in answers]
        inherited = None
        if radii:
            context = Context(operator_of(node, self.opsets), node, self.opsets, scope, ())
            inherited = inherited_errors(Site(context, inputs, radii, centres))

        carried: list[Answer] = []
        for position, (answer, centre) in enumerate(zip(answers, centres, strict=True)):
            value = np.asarray(value_of(answer))
            if not radii and _is_not_rounded(node, inputs, answer):
                bound = np.zeros(centre.shape)
            else:
                bound = self._own_bound(node, inputs, answer, centre)
            if inherited is not None:
                growth = _INHERITED_EPSILONS * epsilon(value.dtype) if is_float(value) else 0
                bound = bound + inherited[position] * (1 + growth)
            carried.append(_answer(value, centre, bound))
        return carried

    def _own_bound(
        self, node: NodeProto, inputs: Mapping[str, Array], answer: Answer, centre: Array
    ) -> Array:
        bound = reach_of(answer, centre)
        if isinstance(answer, Bounded) and np.count_nonzero(answer.slack):
            # A function's accuracy near its zero is judged by the operator's own cases.
            self._casts.have_rounded |= node.op_type == "Cast"
            if node.op_type != "Cast" or self._casts.are_loose:
                bound = bound + answer.slack
        if node.op_type in _SUMS and is_float(first := inputs[node.input[0]]):
            size = sum(np.abs(widen(inputs[name])) for name in node.input)
            bound = bound + _REASSOCIATION_EPSILONS * epsilon(first.dtype) * size
        return bound


def _with_open_zeros(answer: Answer) -> Answer:
    """A zero that another node has made keeps either sign inside a sequence or an optional."""
    if isinstance(answer, Seq):
        return Seq(answer.item_type, tuple(map(_with_open_zeros, answer.items)))
    if isinstance(answer, Opt) and answer.item is not None:
        return Opt(answer.item_type, _with_open_zeros(answer.item))
    return with_either_zero(answer) if isinstance(answer, np.ndarray) else answer


def _has_open_bits(answer: Answer | None) -> bool:
    if isinstance(answer, Seq):
        return any(map(_has_open_bits, answer.items))
    if isinstance(answer, Opt):
        return _has_open_bits(answer.item)
    if not isinstance(answer, Bounded) or not is_float(answer.value):
        return False
    return bool(np.any(np.isnan(answer.exact) | (answer.exact == 0)))


def _is_not_rounded(node: NodeProto, inputs: Mapping[str, Array], answer: Answer) -> bool:
    """Whole numbers whose sum or product the type holds, as in a mask; or levels times 2^n."""
    if not isinstance(answer, Bounded):
        return False
    if node.op_type == "DequantizeLinear":
        levels, scale = (inputs[name] for name in node.input[:2])
        is_simple = levels.itemsize == 1 and bool((np.frexp(widen(scale))[0] == 0.5).all())
    else:
        is_simple = node.op_type in (*_SUMS, "Mul") and all(map(is_whole, inputs.values()))
    return is_simple and bool((widen(answer.value) == answer.exact).all())


def _answer(value: Array, centre: Array, bound: Array) -> Array | Bounded:
    # An infinity or a NaN must be matched. A bound that is NaN says nothing.
    bound = zero_unless(np.isfinite(centre), np.fmin(bound, np.inf))
    if not np.count_nonzero(bound):
        return with_either_zero(value)
    return Bounded(value, centre if is_float(value) else value, bound)


def _radius(answer: Answer, reader: NodeProto) -> Array:
    """How far from the value that `reader` is given a right one can be."""
    if not (isinstance(answer, Bounded) and is_elementwise(answer)):
        raise no_bound_through(reader)
    rounded, centre = widen(answer.value), centre_of(answer)
    unanswerable_if(
        np.count_nonzero(np.isfinite(centre) & ~np.isfinite(rounded)),
        "A value overflows on its way between two nodes, unless it is kept in a wider type.",
    )
    rounding = zero_unless(np.isfinite(rounded), np.abs(rounded - centre))
    return np.asarray(answer.bound + rounding, np.float64)
