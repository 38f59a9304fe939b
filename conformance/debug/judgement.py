"""Holds what a backend gave for some nodes to the reference's answer on the same inputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from onnx_conformance.debug.limits import Limits
from onnx_conformance.debug.network import Network
from onnx_conformance.debug.parts import Part
from onnx_conformance.debug.sampling import sampled_ruling
from onnx_conformance.debug.values import bytes_in
from onnx_conformance.errors import UsageError
from onnx_conformance.graphs.graph import Graph, Operand, all_nodes
from onnx_conformance.ir.values import Array, Value, to_plain
from onnx_conformance.judging.compare import Grade, compare
from onnx_conformance.reference.bounds.answers import Answer, Bounded, Either, value_of
from onnx_conformance.reference.bounds.numerics import epsilon, is_float
from onnx_conformance.reference.engine.error_rules import is_elementwise
from onnx_conformance.reference.engine.functions import Functions
from onnx_conformance.reference.engine.ruling import Ruling, ruling_on

Status = Literal["wrong", "imprecise", "right", "undecided"]

TOO_LARGE = "Its operands are too large for the reference within --memory."
# An error beyond the bound is no matter of accuracy once it is this share of the largest result.
GROSS_ERROR = 0.01
# Two runs that differ by less than this share of an element, and of a typical one, agree.
AGREEMENT = 1e-4
_LEAST_EPSILONS = 8  # for both, in the narrow types
_SAMPLE = 4096


@dataclass(frozen=True)
class Judgement:
    status: Status
    detail: str = ""  # what is wrong, or why it is undecided


def graph_of(network: Network, part: Part, values: Mapping[str, Value]) -> Graph:
    nodes = [network.nodes[at] for at in part.nodes]
    operands = [Operand(name, values[name]) for name in part.reads(network)]
    outputs = dict.fromkeys(part.outputs)
    return Graph(nodes, operands, outputs, network.opsets, network.model.functions[:])


def ruling_for(network: Network, part: Part, values: Mapping[str, Value], limits: Limits) -> Ruling:
    graph = graph_of(network, part, values)
    if sum(map(bytes_in, graph.values.values())) > limits.operands:
        return Ruling("unspecified", TOO_LARGE)
    return ruling_or_estimate(graph)


def ruling_or_estimate(graph: Graph) -> Ruling:
    """With an estimated bound, where none can be carried through several nodes."""
    is_several = len(list(all_nodes(graph.nodes))) > 1 or any(
        map(Functions(graph.functions).called_by, graph.nodes)
    )
    try:
        ruling = ruling_on(graph)
        is_open = ruling.kind == "unspecified" or any(map(_is_vague, ruling.answers or ()))
        if is_several and is_open and (sampled := sampled_ruling(graph)).kind == "valid":
            return sampled
    except UsageError:
        raise
    except Exception as error:  # one odd node must not cost the user the answer for all others
        return Ruling("unspecified", f"The reference failed on it: {error!r}")
    return ruling


@np.errstate(all="ignore")
def judged(names: Sequence[str], ruling: Ruling, actual: Sequence[Any]) -> Judgement:
    if ruling.answers is None:
        opening = "It is not valid on these inputs: " if ruling.kind == "invalid" else ""
        return Judgement("undecided", opening + ruling.reason)
    mismatch = compare(names, ruling.answers, actual)
    if mismatch is None:
        if any(map(_is_vague, ruling.answers)):
            return Judgement("undecided", "Its error bound is as large as its answer.")
        if any(map(_is_all_nan, ruling.answers)):
            return Judgement("undecided", "Its answer is all NaN on these inputs.")
        return Judgement("right")
    is_wrong = mismatch.grade is Grade.WRONG or any(map(_is_gross, ruling.answers, actual))
    return Judgement("wrong" if is_wrong else "imprecise", mismatch.detail)


def _is_vague(answer: Answer) -> bool:
    if isinstance(answer, Either):
        return _is_vague(answer.right[0])
    if not (isinstance(answer, Bounded) and is_elementwise(answer) and answer.value.size):
        return False
    is_finite = np.isfinite(answer.exact) if is_float(answer.value) else True
    bound = np.broadcast_to(answer.bound, answer.value.shape)
    allowed = float(bound.sum(where=is_finite, dtype=np.float64))
    size = float(np.abs(answer.exact).sum(where=is_finite, dtype=np.float64))
    # The bound of an exact zero is the least number, and says all that can be said.
    return allowed >= size and bool((bound > _least_error(answer.value)).any())


def _least_error(tensor: Array) -> float:
    return epsilon(tensor.dtype) if is_float(tensor) else 0.0


def _is_all_nan(answer: Answer) -> bool:
    value = value_of(answer)
    if not (isinstance(value, np.ndarray) and is_float(value) and value.size > 1):
        return False
    return bool(np.isnan(value.flat[0]) and np.isnan(value).all())


def _is_gross(answer: Answer, actual: Array) -> bool:
    """The bound of a long sum is so wide that four times it, which is imprecise, can be a tenth."""
    if isinstance(answer, Either):
        return all(_is_gross(it, actual) for it in (*answer.right, *answer.imprecise))
    if not (isinstance(answer, Bounded) and is_float(answer.value)):
        return False
    largest = np.abs(answer.exact).max(initial=0, where=np.isfinite(answer.exact))
    share = max(GROSS_ERROR, _LEAST_EPSILONS * epsilon(actual.dtype))
    error = np.abs(actual.astype(answer.exact.dtype) - answer.exact)
    return bool(np.any((error > np.add(answer.bound, answer.slack)) & (error > share * largest)))


@np.errstate(all="ignore")
def agree(known: Value, actual: Any, share: float = AGREEMENT) -> bool:
    """Whether two runs gave much the same. It only says where to look, and blames nothing."""
    if not (isinstance(known, np.ndarray) and is_float(known)):
        plain = to_plain(known)
        if isinstance(plain, list) and isinstance(actual, list) and len(plain) == len(actual):
            return all(agree(*it, share) for it in zip(plain, actual, strict=True))
        return compare([""], [known], [actual]) is None
    if not is_like(known, actual):
        return False
    if known.tobytes() == actual.tobytes():
        return True
    share = max(share, _LEAST_EPSILONS * epsilon(known.dtype))
    if known.itemsize < 4:
        known, actual = known.astype(np.float32), actual.astype(np.float32)
    is_near = np.isclose(actual, known, share, share * _typical_size(known), equal_nan=True)
    return bool(is_near.all())


def is_like(known: Array, actual: Any) -> bool:
    """In type and shape."""
    is_tensor = isinstance(actual, np.ndarray)
    return is_tensor and actual.dtype == known.dtype and actual.shape == known.shape


def _typical_size(tensor: Array) -> float:
    """A median, as a mask may fill a part of the tensor with the least number."""
    sizes = np.abs(tensor.ravel()[:: tensor.size // _SAMPLE | 1])
    ordinary = sizes[(sizes > 0) & (sizes < np.sqrt(np.finfo(sizes.dtype).max))]
    return float(np.median(ordinary)) if ordinary.size else 0.0
