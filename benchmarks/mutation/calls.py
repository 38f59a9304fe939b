"""One node with its values, which a fault may alter before the reference evaluates it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from onnx import NodeProto

from onnx_conformance.generators.case import Case
from onnx_conformance.ir.schemas import OpVersion
from onnx_conformance.ir.values import Array, Value
from onnx_conformance.reference.answers import Answer, value_of
from onnx_conformance.reference.interpreter import run_nodes

Change = Callable[[Array], Array]


@dataclass(frozen=True)
class Call:
    op: OpVersion
    node: NodeProto
    earlier_nodes: Sequence[NodeProto]
    values: Mapping[str, Value]
    data: Collection[str]  # the names of the operands that are not parameters
    outputs: Sequence[str]
    opsets: Mapping[str, int]

    @classmethod
    def of(cls, case: Case) -> Call:
        computation = case.computation()
        return cls(
            case.op,
            computation.nodes[-1],
            computation.nodes[:-1],
            {operand.name: operand.value for operand in computation.operands},
            [operand.name for operand in computation.operands if not operand.is_parameter],
            list(computation.outputs),
            computation.opsets,
        )

    def answers(self) -> list[Answer]:
        return run_nodes([*self.earlier_nodes, self.node], self.values, self.outputs, self.opsets)

    def results(self) -> list[Value]:
        return [value_of(answer) for answer in self.answers()]

    def arrays(self, names: Collection[str] | None = None) -> dict[str, Array]:
        return {
            name: value
            for name, value in self.values.items()
            if isinstance(value, np.ndarray) and (names is None or name in names)
        }

    def changed(self, change: Change, names: Collection[str] | None = None) -> Call | None:
        """With `change` applied to its tensors, or None if that alters none of them."""
        before = self.arrays(names)
        after = {name: np.asarray(change(array)) for name, array in before.items()}
        if all(same(after[name], array) for name, array in before.items()):
            return None
        return replace(self, values={**self.values, **after})

    def edited(self, edit: Callable[[NodeProto], Any]) -> Call | None:
        """With `edit` applied to a copy of its node, or None if that alters nothing."""
        node = NodeProto()
        node.CopyFrom(self.node)
        edit(node)
        return None if node == self.node else replace(self, node=node)


def same(first: Array, second: Array) -> bool:
    if first is second:
        return True
    if first.dtype == object:
        return bool(np.array_equal(first, second))
    return first.shape == second.shape and first.tobytes() == second.tobytes()
