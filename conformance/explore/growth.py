"""A graph that grows a node at a time, and whose every value keeps a tight bound."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from onnx import NodeProto

from onnx_conformance.graphs.graph import Operand
from onnx_conformance.ir.values import Array, Value
from onnx_conformance.reference.bounds.answers import Answer, Bounded, Judged, is_exact, value_of
from onnx_conformance.reference.bounds.numerics import epsilon, is_float
from onnx_conformance.reference.engine.error_rules import is_elementwise
from onnx_conformance.reference.engine.interpreter import Interpreter
from onnx_conformance.reference.engine.propagation import stepwise
from onnx_conformance.reference.engine.validity import (
    Invalid,
    Unspecified,
    noting_gaps,
    sizes_limited_to,
)

_MOST_ELEMENTS = 1500
_MOST_WORKED_ON = 100_000  # such as all the windows of a convolution
_LEAST_SCALE, _GREATEST_SCALE = 2**-8, 2**10
_GREATEST_IN_FLOAT16 = 8  # where a sum of squares or cubes soon overflows
# Of a tensor's largest value. A narrow float is allowed a few of its own steps.
_LOOSEST, _LOOSEST_IN_STEPS = 2**-10, 16
# An error of this size in a node's input must show in its output, if it is to hide nothing.
_ERROR = 0.03
_LEAST_GAIN = 0.1


@dataclass
class Step:
    node: NodeProto
    # The inputs that other nodes make, each with whether an error in it would reach the output.
    sources: dict[str, bool]
    origin: object = None  # what it was made from


@dataclass
class Growth:
    opsets: dict[str, int]
    steps: list[Step] = field(default_factory=list)
    operands: dict[str, Operand] = field(default_factory=dict)
    answers: dict[str, Answer] = field(default_factory=dict)
    makers: dict[str, Step] = field(default_factory=dict)
    names_given: int = 0

    def __post_init__(self) -> None:
        self._interpreter = stepwise(self.opsets)
        self._plain = Interpreter(self.opsets)

    def fresh(self, stem: str) -> str:
        self.names_given += 1
        return f"{stem}_{self.names_given}"

    def value(self, name: str) -> Value:
        return value_of(self.answers[name])

    def can_be_read(self, name: str) -> bool:
        """A result that only a rule judges, such as a random one, must be an output."""
        answer = self.answers[name]
        return is_exact(answer) or (isinstance(answer, Bounded) and is_elementwise(answer))

    @np.errstate(all="ignore")
    def add(
        self, node: NodeProto, operands: Sequence[Operand], origin: object = None
    ) -> Step | None:
        """None, and no change, unless the node is valid and its results are telling."""
        scope = self.answers | {it.name: it.value for it in operands}
        try:
            with noting_gaps() as gaps, sizes_limited_to(_MOST_WORKED_ON):
                answers = self._interpreter.run_node(node, scope)
        except (Invalid, Unspecified):
            return None
        made = {name: it for name, it in zip(node.output, answers, strict=False) if name}
        if gaps or not made or not all(map(_is_tight, made.values())) or _is_dull(answers[0]):
            return None
        inner = (name for name in node.input if name in self.makers)
        step = Step(
            node, {name: self._shows(node, scope, name, answers[0]) for name in inner}, origin
        )
        self.steps.append(step)
        self.operands |= {it.name: it for it in operands}
        self.answers = scope | made
        self.makers |= dict.fromkeys(made, step)
        return step

    def _shows(
        self, node: NodeProto, scope: Mapping[str, Answer], name: str, result: Answer
    ) -> bool:
        source, right = value_of(scope[name]), value_of(result)
        if not (isinstance(source, np.ndarray) and is_float(source)):
            return node.op_type not in ("Shape", "Size")
        if not isinstance(right, np.ndarray) or not is_float(right) or isinstance(result, Judged):
            return False
        nudged = np.asarray(source * (1 + _ERROR)).astype(source.dtype)
        try:
            with noting_gaps():
                moved = value_of(self._plain.run_node(node, {**scope, name: nudged})[0])
        except (Invalid, Unspecified):
            return True
        if np.shape(moved) != right.shape:  # type: ignore[arg-type]
            return True
        change = _largest(np.subtract(moved, right, dtype=np.float32))  # type: ignore[arg-type]
        return not change < _LEAST_GAIN * _ERROR * _largest(right)

    def undo_to(self, count: int) -> None:
        """Forgets all but so many nodes."""
        for step in self.steps[count:]:
            for name in filter(None, step.node.output):
                del self.makers[name], self.answers[name]
        del self.steps[count:]


def _largest(tensor: Array | float) -> float:
    return float(np.abs(tensor).max())


def _is_tight(answer: Answer) -> bool:
    value = value_of(answer)
    if not isinstance(value, np.ndarray):
        return True
    if not 0 < value.size <= _MOST_ELEMENTS:
        return False
    if not is_float(value):
        # A large number may become a size, and would wrap in the next product.
        is_small = value.dtype.kind != "i" or _largest(value) <= _GREATEST_SCALE
        return is_small and not (isinstance(answer, Bounded) and np.any(answer.bound))
    scale = _largest(value.astype(np.float64))
    allowed = max(_LOOSEST, _LOOSEST_IN_STEPS * epsilon(value.dtype)) * scale
    greatest = _GREATEST_IN_FLOAT16 if value.dtype == np.float16 else _GREATEST_SCALE
    return scale < greatest and _largest(getattr(answer, "bound", 0.0)) <= allowed


def _is_dull(answer: Answer) -> bool:
    """What follows a result that is all but zero would be tested on nothing."""
    value = value_of(answer)
    if not isinstance(value, np.ndarray) or not is_float(value) or isinstance(answer, Judged):
        return False
    return _largest(value.astype(np.float64)) < _LEAST_SCALE
