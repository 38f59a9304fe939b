"""Moves the node into a branch or a loop, from where it reads the values of the graph around it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
from onnx import GraphProto, NodeProto, ValueInfoProto

from onnx_conformance.graphs.edits import renamed
from onnx_conformance.ir.protos import make_tensor, make_type
from onnx_conformance.ir.values import Array, Value, type_of
from onnx_conformance.variations.draft import Draft, require
from onnx_conformance.variations.filling import shifted
from onnx_conformance.variations.neighbours import add_reader, put_before

ITERATIONS = 3
# Where the initializers are: in the main graph, in the subgraph, or there and behind a node.
PLACES = ("outer", "inner", "folded")


@dataclass
class _Body:
    nodes: list[NodeProto]
    initializers: Mapping[str, Array]
    outputs: Mapping[str, Value | None]

    def graph(self, name: str, inputs: Mapping[str, Value] | None = None) -> GraphProto:
        return GraphProto(
            name=name,
            node=self.nodes,
            initializer=[make_tensor(value, name) for name, value in self.initializers.items()],
            input=[_declared(*it) for it in (inputs or {}).items()],
            output=[_declared(*it) for it in self.outputs.items()],
        )


def _declared(name: str, value: Value | None) -> ValueInfoProto:
    """With its rank. A size would have to hold in every iteration."""
    assert value is not None
    dims = [None] * value.ndim if isinstance(value, np.ndarray) else None
    return ValueInfoProto(name=name, type=make_type(type_of(value), dims))


def _take_body(draft: Draft, constants: str) -> _Body:
    """Leaves the draft without nodes, and with new names for its outputs."""
    own = [it.name for it, _ in draft.tensors() if it.is_parameter]
    require(own or constants == "outer", "there is no constant")
    if constants == "folded":
        put_before(draft, ["Reshape"], own)
        own = [it.name for it, _ in draft.tensors() if it.is_parameter]
    initializers = {name: draft.tensor(name) for name in own if constants != "outer"}
    for name in initializers:
        del draft.operands[name]
    body = _Body(draft.nodes, initializers, draft.outputs)
    draft.outputs = {draft.fresh(f"{name}_outer"): it for name, it in draft.outputs.items()}
    draft.nodes = []
    return body


def _branch(draft: Draft, constants: str, *, condition: str, is_true: bool = True) -> None:
    """The other branch has the same names in it, and goes on to negate the result."""
    taken = _take_body(draft, constants)
    draft.nodes = renamed(taken.nodes, {})
    negated = {add_reader(draft, ("Neg", "Not"), *it): it[1] for it in taken.outputs.items()}
    other, draft.nodes = _Body(draft.nodes, taken.initializers, negated), []
    if condition == "shape":
        test = _comparison_of_a_shape(draft)
    else:
        test = draft.add_operand("condition", np.array(is_true), is_constant=condition != "fed")
    first, second = (taken, other) if is_true else (other, taken)
    branches = {"then_branch": first.graph("then"), "else_branch": second.graph("else")}
    draft.nodes.append(draft.node("If", [test], list(draft.outputs), **branches))


def _comparison_of_a_shape(draft: Draft) -> str:
    """True, as an optimizer can tell where the shape is static."""
    fed = [
        (it.name, tensor) for it, tensor in draft.tensors() if not it.is_parameter and tensor.ndim
    ]
    require(fed, "no tensor that is fed has an axis")
    name, tensor = fed[0]
    shape, size, test = (draft.fresh(it) for it in ("shape", "size", "condition"))
    draft.nodes += [
        draft.node("Shape", [name], [shape]),
        draft.node("Gather", [shape, np.array(0)], [size]),
        draft.node("Equal", [size, np.array(len(tensor))], [test]),
    ]
    return test


def _for_each_iteration(draft: Draft) -> tuple[str, Array, str]:
    """The first data operand differs in each. Returns its name, a value, and the stack's name."""
    tensors = [
        it.name for it, _ in draft.tensors() if it.name in draft.data and not it.is_parameter
    ]
    # A node without data is only repeated.
    name = (
        tensors[0]
        if tensors
        else draft.add_operand("item", np.zeros(2, np.float32), is_constant=False)
    )
    item = draft.tensor(name)
    return (
        name,
        item,
        draft.replace_operand(name, np.stack([shifted(item, it) for it in range(ITERATIONS)])),
    )


def _loop(draft: Draft, constants: str) -> None:
    name, _, stack = _for_each_iteration(draft)
    body = _take_body(draft, constants)
    number, going, goes_on = (draft.fresh(it) for it in ("iteration", "going", "goes_on"))
    body.nodes[:0] = [
        draft.node("Identity", [going], [goes_on]),
        draft.node("Gather", [stack, number], [name]),
    ]
    body.outputs = {goes_on: np.array(True), **body.outputs}
    graph = body.graph("body", {number: np.array(0), going: np.array(True)})
    inputs = [np.array(ITERATIONS), np.array(True)]
    draft.nodes.append(draft.node("Loop", inputs, list(draft.outputs), body=graph))


def _scan(draft: Draft, constants: str) -> None:
    name, item, stack = _for_each_iteration(draft)
    graph = _take_body(draft, constants).graph("body", {name: item})
    draft.nodes.append(
        draft.node("Scan", [stack], list(draft.outputs), body=graph, num_scan_inputs=1)
    )


def _sequence_map(draft: Draft, constants: str) -> None:
    name, item, stack = _for_each_iteration(draft)
    graph = _take_body(draft, constants).graph("body", {name: item})
    items = draft.fresh("items")
    draft.nodes += [
        draft.node("SplitToSequence", [stack], [items], keepdims=0),
        draft.node("SequenceMap", [items], list(draft.outputs), body=graph),
    ]


def _branch_in_loop(draft: Draft, constants: str) -> None:
    """The node reads values from two graphs up."""
    _branch(draft, constants, condition="fed")
    _loop(draft, "outer")


SUBGRAPHS: dict[str, Callable[[Draft, str], None]] = {
    "If": partial(_branch, condition="fed"),
    "If_else": partial(_branch, condition="fed", is_true=False),
    "If_constant": partial(_branch, condition="constant", is_true=False),
    "If_on_shape": partial(_branch, condition="shape"),
    "Loop": _loop,
    "Scan": _scan,
    "SequenceMap": _sequence_map,
    "If_in_Loop": _branch_in_loop,
}
# The first opset with all of these operators.
_WITH_SEQUENCE_MAP = 17


def subgraph(draft: Draft, *, within: str, initializers: str) -> None:
    require(within in SUBGRAPHS and initializers in PLACES, "there is no such subgraph")
    if draft.original.case.op.domain.startswith("ai.onnx."):
        draft.opsets[""] = _WITH_SEQUENCE_MAP
    SUBGRAPHS[within](draft, initializers)
