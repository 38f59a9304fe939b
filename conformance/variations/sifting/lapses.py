"""What a kernel may do to hard data. Such data tests nothing unless that changes the answer."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from onnx_conformance.graphs.graph import Graph
from onnx_conformance.ir.values import Array, Value, map_tensors, to_plain
from onnx_conformance.judging.compare import compare
from onnx_conformance.reference.bounds.numerics import is_float
from onnx_conformance.reference.engine.ruling import ruling_on
from onnx_conformance.variations.sifting import measures

Lapse = Callable[[Array], Array]

_VECTOR = 8
_LONG = 4 * _VECTOR


def nan_as_zero(tensor: Array) -> Array:
    return np.where(np.isnan(tensor), np.zeros_like(tensor), tensor) if is_float(tensor) else tensor


def through_a_float(tensor: Array) -> Array:
    if tensor.dtype.kind not in "iu" or tensor.itemsize < 4:
        return tensor
    return tensor.astype(f"f{tensor.itemsize}").astype(tensor.dtype)


def through_float32(tensor: Array) -> Array:
    return tensor.astype(np.float32).astype(np.float64) if tensor.dtype == np.float64 else tensor


def through_int32(tensor: Array) -> Array:
    return tensor.astype(np.int32).astype(np.int64) if tensor.dtype == np.int64 else tensor


def without_tail(tensor: Array) -> Array:
    """The elements after the last whole vector are zeros."""
    tail = tensor.size % _VECTOR
    if tensor.size < _LONG or not tail:
        return tensor
    changed = tensor.copy()
    changed.flat[-tail:] = "" if tensor.dtype == object else np.zeros((), tensor.dtype)
    return changed


@np.errstate(all="ignore")
def shows_in_operands(lapse: Lapse, graph: Graph, *, of_data_only: bool) -> bool:
    chosen = {it.name: it.value for it in graph.operands if not (of_data_only and it.is_parameter)}
    if not _changes(lapse, list(chosen.values())):
        return False
    operands = [
        replace(it, value=map_tensors(lapse, it.value)) if it.name in chosen else it
        for it in graph.operands
    ]
    results = ruling_on(replace(graph, operands=operands)).results
    return results is None or _are_wrong(results, graph)


@np.errstate(all="ignore")
def shows_in_results(lapse: Lapse, graph: Graph) -> bool:
    results = ruling_on(graph).results or ()
    lapsed = [map_tensors(lapse, it) for it in results]
    return _changes(lapse, results) and _are_wrong(lapsed, graph)


def _changes(lapse: Lapse, values: Sequence[Value]) -> bool:
    return any(lapse(it).tobytes() != it.tobytes() for it in measures.tensors_in(values))


def _are_wrong(results: Sequence[Value], graph: Graph) -> bool:
    answers = ruling_on(graph).answers or ()
    return compare(list(graph.outputs), answers, list(map(to_plain, results))) is not None
