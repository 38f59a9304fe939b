"""One node with its values, which a fault may alter before the reference evaluates it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto

from onnx_conformance.generators.planning.case import Case
from onnx_conformance.graphs.forms import Form
from onnx_conformance.graphs.graph import Graph, Operand
from onnx_conformance.graphs.writing import build_model
from onnx_conformance.ir.schemas import OpVersion
from onnx_conformance.ir.values import Array, Opt, Seq, Value, map_tensors
from onnx_conformance.reference.bounds.answers import Answer, value_of
from onnx_conformance.reference.engine.interpreter import Budget, run_graph
from onnx_conformance.reference.engine.subnormals import allowing_flush
from onnx_conformance.variations.varied import graph_with_data

Change = Callable[[Array], Array]
# In one evaluation. An unaltered case that needs more stops the run with an error.
MOST_STEPS = 20_000


class Failed(Exception):
    """The faulty backend gives an error. Any other exception is the harness's own."""


@dataclass(frozen=True, eq=False)
class Call:
    op: OpVersion
    graph: Graph

    @classmethod
    def of(cls, case: Case) -> Call:
        return cls(case.op, graph_with_data(case))

    @property
    def node(self) -> NodeProto:
        return self.graph.nodes[-1]

    @property
    def outputs(self) -> list[str]:
        return list(self.graph.outputs)

    @property
    def data(self) -> list[str]:
        """The names of the operands that are not parameters."""
        return [it.name for it in self.graph.operands if not it.is_parameter]

    @cached_property
    def values(self) -> dict[str, Value]:
        return self.graph.values

    @cached_property
    def expected(self) -> list[Answer]:
        """Everything that the suite accepts."""
        return allowing_flush(self._evaluate(self.values), self._evaluate, self.values)

    @property
    def right(self) -> list[Value]:
        return [value_of(answer) for answer in self.expected]

    def results(self) -> list[Value]:
        """What a faulty backend returns, if it has altered its call to this one."""
        try:
            return [value_of(answer) for answer in self._evaluate(self.values)]
        except Exception as error:
            raise Failed from error

    def _evaluate(self, values: Mapping[str, Value]) -> list[Answer]:
        operands = [Operand(*it) for it in values.items()]
        return run_graph(replace(self.graph, operands=operands), Budget(MOST_STEPS))

    def passes_checker(self) -> bool:
        form = Form(self.graph.opsets[self.op.domain], operands="initializers")
        model, _ = build_model(self.graph, form, self.right)
        try:
            onnx.checker.check_model(model, full_check=True)
        except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
            return False
        return True

    def tensors(self, names: Collection[str]) -> list[Array]:
        return [tensor for name in names for tensor in _tensors_in(self.values[name])]

    def changed(self, change: Change, names: Collection[str] | None = None) -> Call | None:
        """With `change` applied to its tensors, or None if that alters none of them."""
        chosen = [name for name in self.values if names is None or name in names]
        after = {name: map_tensors(change, self.values[name]) for name in chosen}
        altered = [tensor for value in after.values() for tensor in _tensors_in(value)]
        if all(map(_same, self.tensors(chosen), altered)):
            return None
        operands = [replace(it, value=after.get(it.name, it.value)) for it in self.graph.operands]
        return self._with(operands=operands)

    def edited(self, edit: Callable[[NodeProto], Any]) -> Call | None:
        """With `edit` applied to a copy of its node, or None if that alters nothing."""
        node = NodeProto()
        node.CopyFrom(self.node)
        edit(node)
        return None if node == self.node else self._with(nodes=[*self.graph.nodes[:-1], node])

    def at_opset(self, opset: int) -> Call:
        return self._with(opsets={**self.graph.opsets, self.op.domain: opset})

    def _with(self, **changes: Any) -> Call:
        return Call(self.op, replace(self.graph, **changes))


def _tensors_in(value: Value | None) -> list[Array]:
    if isinstance(value, Seq):
        return [tensor for item in value.items for tensor in _tensors_in(item)]
    if isinstance(value, Opt):
        return _tensors_in(value.item)
    return [value] if isinstance(value, np.ndarray) else []


def _same(first: Array, second: Array) -> bool:
    if first is second:
        return True
    if first.dtype == object:
        return bool(np.array_equal(first, second))
    return first.shape == second.shape and first.tobytes() == second.tobytes()
