"""A trial: everything needed to put one case to a backend and judge the reply."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass

from onnx import ModelProto

from onnx_conformance.generators.planning.case import Case, Data
from onnx_conformance.graphs.graph import Graph
from onnx_conformance.graphs.writing import build_model
from onnx_conformance.ir.protos import read_type
from onnx_conformance.ir.schemas import PATTERN_DOMAIN
from onnx_conformance.ir.values import Value, type_of
from onnx_conformance.reference import Invalid
from onnx_conformance.reference.bounds.answers import Answer, value_of
from onnx_conformance.reference.engine.interpreter import run_nodes, seen_of_form
from onnx_conformance.reference.engine.propagation import run_propagating
from onnx_conformance.reference.engine.subnormals import answers_allowing_flush


@dataclass
class Label:
    """What a result says of its case."""

    id: str
    op: str
    version: int
    opset: int
    domain: str = ""
    kind: str = "valid"
    reason: str = ""
    dtype: str = ""  # the type of the first type parameter that has a choice


@dataclass
class Trial:
    label: Label
    model: ModelProto
    inputs: Mapping[str, Value]
    expected: Sequence[Answer] | None  # None unless the case is valid
    # Names and types, in graph order. Reading them from the model is slow, but is the default.
    outputs: Sequence[tuple[str, str]] = ()

    def __post_init__(self) -> None:
        self.outputs = self.outputs or [
            (it.name, read_type(it.type)) for it in self.model.graph.output
        ]


def label_of(case: Case) -> Label:
    op, types = case.op, case.types
    dtype = types.get(case.template.main_type_param, "")
    return Label(
        case.id, op.name, op.version, case.form.opset, op.domain, case.kind, case.reason, dtype
    )


def prepare(case: Case) -> Trial:
    preparer = Preparer()
    return write(preparer.solve(preparer.draw(case)))


@dataclass(slots=True)
class Drawn:
    case: Case
    computation: Graph


@dataclass(slots=True)
class Solved:
    case: Case
    computation: Graph
    expected: list[Answer] | None  # None unless the case is valid
    results: list[Value] | None  # what the outputs are declared from


class Preparer:
    """The first steps of `prepare`. Successive forms of a computation share data and answers."""

    def __init__(self) -> None:
        self._data: dict[Hashable, Data] = {}
        self._expected: dict[Hashable, list[tuple[Graph, list[Answer]]]] = {}

    def draw(self, case: Case) -> Drawn:
        if case.data_key not in self._data:
            self._data = {case.data_key: case.draw()}
        return Drawn(case, case.computation(self._data[case.data_key]))

    def solve(self, drawn: Drawn) -> Solved:
        case, computation = drawn.case, drawn.computation
        if case.kind != "valid":
            guess = _best_guess(computation) if case.kind == "unspecified" else None
            return Solved(case, computation, None, guess)
        expected = self._expected_of(case, computation)
        return Solved(case, computation, expected, list(map(value_of, expected)))

    def _expected_of(self, case: Case, computation: Graph) -> list[Answer]:
        if case.data_key not in self._expected:
            self._expected = {case.data_key: []}
        known = self._expected[case.data_key]
        for earlier, answers in known:
            if _seen(earlier) == _seen(computation):
                return answers
        run = run_propagating if case.op.domain == PATTERN_DOMAIN else run_nodes
        answers = _answers(computation, run)
        _check_types(computation, answers)
        known.append((computation, answers))
        return answers


def _seen(computation: Graph) -> list[Hashable]:
    return seen_of_form(computation.nodes, computation.opsets)


def write(solved: Solved) -> Trial:
    case, computation = solved.case, solved.computation
    expected, results = solved.expected, solved.results
    model, inputs = build_model(computation, case.form, results, sized=expected is not None)
    outputs = list(zip(computation.outputs, map(type_of, results), strict=True)) if results else ()
    return Trial(label_of(case), model, inputs, expected, outputs)


def _answers(computation: Graph, run: Callable[..., list[Answer]] = run_nodes) -> list[Answer]:
    def evaluate(values: Mapping[str, Value]) -> list[Answer]:
        return run(computation.nodes, values, list(computation.outputs), computation.opsets)

    return answers_allowing_flush(evaluate, {it.name: it.value for it in computation.operands})


def _best_guess(computation: Graph) -> list[Value] | None:
    """Only the types and ranks are used, to declare the outputs."""
    try:
        return [value_of(answer) for answer in _answers(computation)]
    except Invalid:
        return None


def _check_types(computation: Graph, answers: Sequence[Answer]) -> None:
    for (name, declared), answer in zip(computation.outputs.items(), answers, strict=True):
        found = type_of(value_of(answer))
        if declared not in (None, found):
            raise TypeError(f"the reference gave {name} as {found}, not {declared}")
