"""Models that only hand values on, so that what comes back shows how an adapter carries them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from onnx import NodeProto, helper

from onnx_conformance.graphs.forms import COMPANION_OPSET, Form
from onnx_conformance.graphs.graph import Graph, Operand
from onnx_conformance.graphs.writing import build_model
from onnx_conformance.ir import schemas
from onnx_conformance.ir.types import ELEMENTS, Element
from onnx_conformance.ir.values import Array, Map, Opt, Seq, Value, type_of
from onnx_conformance.judging.examiner import Examiner
from onnx_conformance.judging.trials import Label, Trial
from onnx_conformance.results.result import Result

# Unequal sizes show a mixed-up layout, and an odd count shows the padding of packed types.
_SHAPE = (3, 1, 5)
_STRINGS = ("a", "", "two words", " padded ", "Größe", "日本語", "😀", "1.5", "x" * 300)
_UNTESTED = ("unsupported", "not-run")


@dataclass(frozen=True)
class Probe:
    """Each value goes through an Identity node, where Identity takes its type."""

    name: str
    values: Sequence[Value]
    form: Form | None = None


@dataclass(frozen=True)
class Reading:
    name: str
    result: Result
    # For a fault, "inputs" if the same values come back right as constants, else "outputs".
    side: str = ""

    @property
    def is_fault(self) -> bool:
        return self.result.verdict not in ("pass", *_UNTESTED)


def readings(examiner: Examiner) -> Iterator[Reading]:
    for probe in _probes():
        reading = Reading(probe.name, _result(examiner, probe, "inputs"))
        if reading.is_fault and all(isinstance(it, np.ndarray) for it in probe.values):
            verdict = _result(examiner, probe, "constant").verdict
            side = {"pass": "inputs", "wrong": "outputs", "imprecise": "outputs"}.get(verdict, "")
            reading = replace(reading, side=side)
        yield reading


def _probes() -> Iterator[Probe]:
    for name, element in ELEMENTS.items():
        yield Probe(name, [_hard_values(element)])
    yield Probe("scalar", [_counting(())])
    for name in ("int64", "bool", "string"):
        yield Probe(f"{name} scalar", [_hard_values(ELEMENTS[name])[0, 0, 1, ...]])
    yield Probe("empty tensor", [_counting((2, 0, 3))])
    for shape in ((7,), (2, 3), (2, 3, 4, 5), (2, 3, 1, 4, 2, 3)):
        yield Probe(f"rank {len(shape)}", [_counting(shape)])
    yield Probe("large tensor", [_counting((300, 301))])
    yield Probe("several inputs and outputs", [_counting((2, 3)) + 10 * it for it in range(3)])
    yield Probe("open dimensions", [_counting((2, 3))], Form(COMPANION_OPSET, dims="symbolic"))

    tensor = _counting((2, 3))
    sequence = Seq("float32", (tensor, _counting((4, 3)) + 10))
    strings = _hard_values(ELEMENTS["string"])
    yield Probe("sequence", [sequence])
    yield Probe("sequence of one tensor", [Seq("float32", (tensor,))])
    yield Probe("sequence of strings", [Seq("string", (strings, strings[:1]))])
    yield Probe("empty sequence", [Seq("float32", ())])
    yield Probe("optional", [Opt("float32", tensor)])
    yield Probe("optional sequence", [Opt("seq.float32", sequence)])
    yield Probe("empty optional", [Opt("float32", None)])
    yield Probe("map from int64", [Map(np.array([7, -2, 2**40]), _counting((3,)))])
    yield Probe("map from string", [Map(np.array(["b", "ä", ""], object), _counting((3,)))])


def _counting(shape: tuple[int, ...]) -> Array:
    return np.arange(1, 1 + np.prod(shape), dtype=np.float32).reshape(shape)


def _hard_values(element: Element) -> Array:
    """Those that a detour through another type would change."""
    values: Sequence[object]
    if element.family == "string":
        values = _STRINGS
    elif element.family == "complex":
        values = (1 + 2j, -1j, 1 / 3, np.pi - 1j / 7)
    elif element.family == "float":
        least, greatest = element.limits
        values = [1, greatest, least, 1 + float(element.finfo.eps), element.finfo.smallest_normal]
        values += [np.nan] * element.has_nan + [np.inf, -np.inf] * element.has_infinity
    else:
        least, greatest = element.limits
        values = (0, greatest, least, greatest - 1, 1, least + 1, 0)
    return np.resize(np.array(values, element.dtype), _SHAPE)


def _result(examiner: Examiner, probe: Probe, operands: str) -> Result:
    version = _oldest_identity_for(type_of(probe.values[0]))
    form = replace(probe.form or Form(version or COMPANION_OPSET), operands=operands)
    # Graph order is not the order of the names, so that sorting them shows.
    names = ["x", "a", "m"][: len(probe.values)]
    outputs = [f"{name}_again" for name in names] if version else names
    nodes: list[NodeProto] = [
        helper.make_node("Identity", [name], [output])
        for name, output in zip(names, outputs, strict=True)
        if version
    ]
    symbols = ("rows", "columns") if form.dims == "symbolic" else None
    listed = [Operand(*it, False, symbols) for it in zip(names, probe.values, strict=True)]
    graph = Graph(nodes, listed, dict.fromkeys(outputs), {"": form.opset})
    model, inputs = build_model(graph, form, probe.values)
    label = Label(f"self-test/{probe.name}", "Identity", version or 0, form.opset)
    trial = Trial(label, model, inputs, probe.values)
    return examiner.examine(trial).result


def _oldest_identity_for(type_name: str) -> int | None:
    for op in schemas.versions_of("Identity"):
        allowed = next(iter(op.type_params.values()))
        if op.version >= COMPANION_OPSET and type_name in allowed:
            return op.version
    return None
