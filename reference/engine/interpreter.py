"""Runs nodes, subgraphs and a model's functions through the reference functions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from onnx import AttributeProto, FunctionProto, GraphProto, ModelProto, NodeProto, ValueInfoProto

from onnx_conformance.graphs.graph import Graph, declarations_of, initializers_of
from onnx_conformance.ir.protos import UNREADABLE
from onnx_conformance.ir.values import Value
from onnx_conformance.reference.bounds.answers import Answer, Bounded, is_exact, value_of
from onnx_conformance.reference.engine import signatures
from onnx_conformance.reference.engine.extremes import note_extremes
from onnx_conformance.reference.engine.functions import Functions, body_for, opsets_inside
from onnx_conformance.reference.engine.registry import Context, implementations
from onnx_conformance.reference.engine.validity import (
    Invalid,
    Malformed,
    Unspecified,
    noting_gaps,
    unanswerable_if,
)

Scope = Mapping[str, Answer]

# A Loop need not end, so an evaluation has a limit.
MOST_STEPS = 50_000
DEEPEST_CALL = 32
_OPERAND_DTYPES = {
    AttributeProto.INT: np.int64,
    AttributeProto.INTS: np.int64,
    AttributeProto.FLOAT: np.float32,
    AttributeProto.FLOATS: np.float32,
}


@dataclass
class Budget:
    """One step is a node, or a pass through a subgraph."""

    steps: int = MOST_STEPS
    spent: int = 0

    def spend(self) -> None:
        self.spent += 1
        if self.spent > self.steps:
            raise Unspecified(f"The reference stops after {self.steps:,} nodes and iterations.")


def run_graph(graph: Graph, budget: Budget | None = None) -> list[Answer]:
    """The outputs as a backend would compute them, with a guess where the text has a gap.

    Each has the bound of its own node, whose inputs count as exact. To judge by, use `ruling_on`.
    """
    return Interpreter(graph.opsets, graph.functions, budget).run_graph(graph, graph.values)


def run_model(model: ModelProto, inputs: Mapping[str, Value]) -> list[Answer]:
    return run_graph(Graph.of_model(model, inputs))


class Interpreter:
    def __init__(
        self,
        opsets: Mapping[str, int],
        functions: Sequence[FunctionProto] = (),
        budget: Budget | None = None,
    ) -> None:
        self.opsets = opsets
        self.functions = Functions(functions)
        self.budget = budget or Budget()
        self._calls: tuple[FunctionProto, ...] = ()

    @np.errstate(all="ignore")
    def run_graph(self, graph: Graph, values: Scope) -> list[Answer]:
        return self.run_nodes(graph.nodes, values, list(graph.outputs), graph.declarations)

    def run_nodes(
        self,
        nodes: Sequence[NodeProto],
        given: Scope,
        outputs: Sequence[str],
        declarations: Sequence[ValueInfoProto] = (),
    ) -> list[Answer]:
        scope = dict(given)
        for position, node in enumerate(nodes):
            self.budget.spend()
            if function := self.functions.called_by(node):
                answers = self._call(node, function, scope)
            else:
                answers = self.run_node(node, scope, nodes[:position])
            for name, answer in zip(node.output[:], answers, strict=False):
                if name in scope:
                    raise Malformed(f"{name} is given a value twice")
                if name:
                    scope[name] = answer
        for declared in declarations:
            if declared.name in scope:
                signatures.check_declaration(declared, value_of(scope[declared.name]))
        return [_look_up(name, scope) for name in outputs]

    def run_node(
        self, node: NodeProto, scope: Scope, earlier_nodes: Sequence[NodeProto] = ()
    ) -> list[Answer]:
        """One operator, held to its schema. There is an answer for each output that is named."""
        op = signatures.operator_of(node, self.opsets)
        names, outputs = node.input[:], node.output[:]
        signatures.check_arity(op, names, outputs)
        inputs = [value_of(_look_up(name, scope)) if name else None for name in names]
        types: dict[str, str] = {}
        signatures.check_types(op, op.input_at, inputs, types)
        note_extremes(op.name, inputs)

        answers = self.compute(Context(op, node, self.opsets, scope, earlier_nodes), inputs)
        if any(outputs[len(answers) :]) or (op.outputs[-1].variadic and answers[len(outputs) :]):
            raise Invalid(f"{op.name} has {len(answers)} outputs here, not {len(outputs)}")
        answers = answers[: len(outputs)]
        results = [value_of(answer) if outputs[at] else None for at, answer in enumerate(answers)]
        signatures.check_types(op, op.output_at, results, types)
        return answers

    def compute(self, context: Context, inputs: Sequence[Value | None]) -> list[Answer]:
        """The operator's function, on inputs whose types are not checked."""
        op = context.op
        implementation = implementations().get((op.name, op.version))
        if implementation is None:
            raise Unspecified(f"The reference does not cover {op.name} {op.version}.")
        keywords = signatures.attributes_of(op, context.node)
        for name, value in keywords.items():
            if isinstance(value, GraphProto):
                keywords[name] = _Closure(value, context.scope, self.for_subgraphs())
            elif name in implementation.operand_names:
                keywords[name] = np.asarray(value, _OPERAND_DTYPES.get(op.attributes[name]))  # type: ignore[call-overload]
        for name in implementation.asks_for:
            keywords[name] = context if name == "context" else getattr(context, name)

        present = list(inputs)
        while present and present[-1] is None:
            present.pop()
        for name in implementation.needed:
            if name in op.attributes and name not in keywords:
                raise Unspecified(f"The text gives the attribute {name} no default.")
        for name in implementation.operand_names[: len(present)]:
            if name in keywords:
                raise Unspecified(
                    f"The text does not say if the input or the attribute {name} wins."
                )
        result = implementation.function(*present, **keywords)
        results = result if isinstance(result, (tuple, list)) else [result]
        return [np.asarray(it) if isinstance(it, np.generic) else it for it in results]

    def for_subgraphs(self) -> Interpreter:
        return self

    def handed_out(self, answer: Answer) -> Answer:
        """What a subgraph's output is to the node that holds it."""
        return value_of(answer)

    def _call(self, call: NodeProto, function: FunctionProto, scope: Scope) -> list[Answer]:
        if any(it is function for it in self._calls):
            raise Malformed(f"the function {function.name} calls itself")
        unanswerable_if(
            len(self._calls) >= DEEPEST_CALL,
            f"The reference stops at functions that are nested {DEEPEST_CALL} deep.",
        )
        body = body_for(call, function)
        names = zip(function.input, call.input, strict=False)
        inputs = {own: _look_up(name, scope) for own, name in names if name}
        return self._inside(function).run_nodes(body, inputs, function.output[: len(call.output)])

    def _inside(self, function: FunctionProto) -> Self:
        inside = copy(self)
        inside.opsets = opsets_inside(function, self.opsets)
        inside._calls = (*self._calls, function)
        return inside


def _look_up(name: str, scope: Scope) -> Answer:
    if name not in scope:
        raise Malformed(f"{name!r} is read before it has a value")
    return scope[name]


@dataclass(frozen=True)
class _Closure:
    """Implements `Subgraph`."""

    graph: GraphProto
    outer: Scope
    interpreter: Interpreter

    def answers(self, *inputs: Value) -> list[Answer]:
        graph, interpreter = self.graph, self.interpreter
        interpreter.budget.spend()
        names = [declared.name for declared in graph.input[:]]
        if len(names) != len(inputs):
            raise Malformed(f"the subgraph takes {len(names)} inputs, and is given {len(inputs)}")
        try:
            constants = initializers_of(graph)
        except UNREADABLE as error:
            raise Malformed(f"an initializer of a subgraph cannot be read: {error}") from None
        scope = {**self.outer, **constants, **dict(zip(names, inputs, strict=True))}
        outputs = [declared.name for declared in graph.output[:]]
        answers = interpreter.run_nodes(graph.node[:], scope, outputs, declarations_of(graph))
        return [interpreter.handed_out(it) for it in answers]

    def __call__(self, *inputs: Value, carried: int) -> list[Any]:
        answers = self.answers(*inputs)
        unanswerable_if(
            not all(map(is_exact, answers[:carried])),
            "The reference carries no error bound from one iteration to the next.",
        )
        unanswerable_if(
            not all(is_exact(it) or isinstance(it, Bounded) for it in answers),
            "The reference cannot gather outputs that have no bound.",
        )
        return [value_of(it) if is_exact(it) else it for it in answers]

    def rehearse(self, *inputs: Value) -> list[Value] | None:
        try:
            with noting_gaps():
                return [value_of(it) for it in self.answers(*inputs)]
        except Malformed:
            raise
        except (Invalid, Unspecified):
            return None
