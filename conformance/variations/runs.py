"""Runs one loaded model several times. The last run repeats the first."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from onnx_conformance.generators.planning.case import Case
from onnx_conformance.generators.planning.profiles import siblings_of
from onnx_conformance.graphs.graph import Graph
from onnx_conformance.ir.values import Value, map_tensors, type_of
from onnx_conformance.variations.draft import Draft, Inapplicable, Original, original_of, require
from onnx_conformance.variations.filling import shifted
from onnx_conformance.variations.sizes import axes_in, resized
from onnx_conformance.variations.wiring import WIRINGS, among_nodes

SURROUNDINGS: dict[str, Callable[[Draft], None]] = {
    "alone": lambda draft: None,
    "among_nodes": among_nodes,
    "inputs_are_outputs": WIRINGS["inputs_are_outputs"],
    "constants_are_outputs": WIRINGS["constants_are_outputs"],
}
# Multiples of the usual length: it grows, shrinks below the first, grows further, and recurs.
_LENGTHS = (2, 5, 1, 11, 5)
_MOST_SIBLINGS = 4


def reruns(draft: Draft, *, placed: str) -> None:
    """Everything that is fed has other values in each run."""
    require(placed in SURROUNDINGS, f"there is no place {placed}")
    SURROUNDINGS[placed](draft)
    for number in (1, 2):
        graph = _redrawn(draft.original.case, number)
        later = Draft(replace(draft.original, graph=graph), draft.random)
        SURROUNDINGS[placed](later)
        draft.further_runs.append({name: later.operands[name].value for name in draft.fed()})
    draft.further_runs.append({})


def _redrawn(case: Case, number: int) -> Graph:
    """Data that is written out would be drawn the same, so it is also shifted."""
    graph = case.graph(case.draw(f"run {number}"))
    operands = [
        it
        if it.is_parameter
        else replace(it, value=map_tensors(lambda tensor: shifted(tensor, number), it.value))
        for it in graph.operands
    ]
    return replace(graph, operands=operands)


def resizes(draft: Draft, *, dimension: str, filled: str) -> None:
    """Each run gives an open dimension another length."""
    axes = axes_in(dimension)
    require(draft.form.dims != "static", "no dimension is open")
    require(all(at < draft.tensor(name).ndim for name, at in axes), "there is no such axis")
    require({name for name, _ in axes} <= set(draft.fed()), "a constant has the dimension")
    usual = min(draft.tensor(name).shape[at] for name, at in axes)
    first, *others = (resized(draft, dimension, usual * times, filled) for times in _LENGTHS)
    fed = {name: draft.operands[name].value for name in draft.fed()}
    draft.further_runs = [{name: run.get(name, it) for name, it in fed.items()} for run in others]
    draft.further_runs.append({})
    for name, value in first.items():
        draft.set_value(name, value)


def parameters(draft: Draft) -> None:
    """Each run feeds the values of another recipe that has the same node."""
    has_sizes = any(tensor.ndim for _, tensor in draft.tensors())
    require(draft.form.dims == "unknown" or not has_sizes, "the sizes must be open, and unrelated")
    require(draft.fed() and set(draft.fed()) == set(draft.operands), "not every operand is fed")
    runs: list[Mapping[str, Value | None]] = []
    for sibling in _with_the_same_model(draft.original):
        runs.append(sibling.graph.values)
        if len(runs) == _MOST_SIBLINGS:
            break
    require(runs, "no other recipe has the same node")
    draft.further_runs = [*runs, {}]


def _with_the_same_model(original: Original) -> Iterator[Original]:
    for case in siblings_of(original.case):
        try:
            sibling = original_of(case)
        except Inapplicable:
            continue
        if _signature(sibling) == _signature(original):
            yield sibling


def _signature(original: Original) -> object:
    """All that a model with open dimensions says."""

    def declared(value: Value, is_open: bool) -> object:
        if not isinstance(value, np.ndarray):
            return type_of(value)
        return type_of(value), value.ndim if is_open else value.shape

    inputs = [
        (it.name, declared(it.value, all(it.symbols or [None]))) for it in original.graph.operands
    ]
    return list(original.graph.nodes), inputs, [declared(it, True) for it in original.results]
