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
from onnx_conformance.graphs.graph import Graph
from onnx_conformance.graphs.writing import build_model
from onnx_conformance.ir.schemas import OpVersion
from onnx_conformance.ir.values import Array, Opt, Seq, Value, map_tensors
from onnx_conformance.reference.bounds.answers import Answer, value_of
from onnx_conformance.reference.engine.interpreter import run_nodes
from onnx_conformance.reference.engine.subnormals import answers_allowing_flush

Change = Callable[[Array], Array]
# In one evaluation. An unaltered case that needs more stops the run with an error.
MOST_NODES_RUN = 250


class Failed(Exception):
    """The faulty backend gives an error. Any other exception is the harness's own."""


class _Rationed(dict[str, int]):
    """Opsets that run out. Each node that runs looks its own up, so an endless Loop times out."""

    left = MOST_NODES_RUN

    def __getitem__(self, domain: str) -> int:
        self.left -= 1
        if self.left < 0:
            raise TimeoutError(f"more than {MOST_NODES_RUN} nodes ran")
        return super().__getitem__(domain)


@dataclass(frozen=True, eq=False)
class Call:
    op: OpVersion
    computation: Graph

    @classmethod
    def of(cls, case: Case) -> Call:
        return cls(case.op, case.computation())

    @property
    def node(self) -> NodeProto:
        return self.computation.nodes[-1]

    @property
    def outputs(self) -> list[str]:
        return list(self.computation.outputs)

    @property
    def data(self) -> list[str]:
        """The names of the operands that are not parameters."""
        return [it.name for it in self.computation.operands if not it.is_parameter]

    @cached_property
    def values(self) -> dict[str, Value]:
        return {operand.name: operand.value for operand in self.computation.operands}

    @cached_property
    def expected(self) -> list[Answer]:
        """Everything that the suite accepts."""
        return answers_allowing_flush(self._evaluate, self.values)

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
        opsets = _Rationed(self.computation.opsets)
        return run_nodes(self.computation.nodes, values, self.outputs, opsets)

    def passes_checker(self) -> bool:
        form = Form(self.computation.opsets[self.op.domain], operands="initializers")
        model, _ = build_model(self.computation, form, self.right)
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
        operands = [
            replace(it, value=after.get(it.name, it.value)) for it in self.computation.operands
        ]
        return self._with(operands=operands)

    def edited(self, edit: Callable[[NodeProto], Any]) -> Call | None:
        """With `edit` applied to a copy of its node, or None if that alters nothing."""
        node = NodeProto()
        node.CopyFrom(self.node)
        edit(node)
        return None if node == self.node else self._with(nodes=[*self.computation.nodes[:-1], node])

    def at_opset(self, opset: int) -> Call:
        return self._with(opsets={**self.computation.opsets, self.op.domain: opset})

    def _with(self, **changes: Any) -> Call:
        return Call(self.op, replace(self.computation, **changes))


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
