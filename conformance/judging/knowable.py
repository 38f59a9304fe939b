"""What can be known of a model's output shapes before it runs, found by experiment.

The reference runs again with other sizes for the open dimensions and other values for the inputs.
What stays the same is knowable. Where the experiments cannot settle a point, nothing is claimed.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np
from onnx import NodeProto, ValueInfoProto

from onnx_conformance.graphs.graph import Graph, Operand, all_nodes
from onnx_conformance.ir.protos import read_tensor
from onnx_conformance.ir.types import BY_DTYPE
from onnx_conformance.ir.values import Array, Shape
from onnx_conformance.reference import Invalid, Unspecified
from onnx_conformance.reference.bounds.answers import value_of
from onnx_conformance.reference.engine.interpreter import run_graph

# For each dimension: its size, the symbols of the inputs that it equals, or None.
Known = list[int | frozenset[str] | None]
Tensors = Mapping[str, Array]
Shapes = list[Shape | None]  # of each output; None where it is no tensor

MOST_ELEMENTS = 2**18
# As an index, a number from here up means "to the end", and no size is taken to pass it.
_ENDLESS = 2**31 - 1


@dataclass(frozen=True)
class _Open:
    """An open dimension, and the inputs and axes that have it."""

    symbol: str  # empty if it has no name
    size: int
    places: tuple[tuple[str, int], ...]


@dataclass(frozen=True)
class _Point:
    """Sizes of the open dimensions at which the model is valid."""

    sizes: Mapping[_Open, int]
    tensors: Tensors
    shapes: Shapes


@np.errstate(all="ignore")
def knowable_shapes(graph: Graph) -> list[Known | None]:
    """For each output, what is knowable of it. None if that is not even its rank."""
    nothing: list[Known | None] = [None] * len(graph.outputs)
    # A Loop may never end on other values, and the length of a sequence is never declared.
    has_loop = any(node.op_type == "Loop" for node in all_nodes(graph.nodes))
    if has_loop or not all(it.type.tensor_type.HasField("shape") for it in _fed(graph)):
        return nothing

    lab = _Lab(graph)
    start = lab.at({})
    if start is None:
        return nothing
    steering = lab.steering_inputs(start)
    if any(name in steering for it in lab.open for name, _ in it.places):
        return nothing
    points = [start, *filter(None, map(lab.at, lab.other_sizes()))]
    # The values of a tensor that is empty, or has one element, may only matter once it is larger.
    fullest = max(points, key=lambda it: sum(min(x.size, 2) for x in it.tensors.values()))
    if fullest is not start:
        steering = lab.steering_inputs(fullest) | steering

    stuck = [it for it in lab.open if all(at.sizes[it] <= it.size for at in points)]
    # Indices that could not be resized may hide a rank, as the last axis of GatherND's does.
    hides_rank = any(lab.is_integer(name) for it in stuck for name, _ in it.places)
    if hides_rank or not all(steering.values()):
        return nothing
    return [
        _common(position, points, sizes=not steering and lab.can_outgrow, constants=not stuck)
        for position in range(len(nothing))
    ]


def _common(position: int, points: Sequence[_Point], sizes: bool, constants: bool) -> Known | None:
    shapes = [shape for it in points if (shape := it.shapes[position]) is not None]
    if len(shapes) != len(points) or len({len(it) for it in shapes}) != 1:
        return None
    known: Known = []
    for seen in zip(*shapes, strict=True):
        if not sizes:
            known.append(None)
        elif len(set(seen)) == 1:
            known.append(seen[0] if constants else None)
        else:
            equal = (it for it in points[0].sizes if seen == tuple(at.sizes[it] for at in points))
            known.append(frozenset(it.symbol for it in equal if it.symbol) or None)
    return known


class _Lab:
    """Runs one model on variations of its inputs."""

    def __init__(self, graph: Graph) -> None:
        nodes = [node for node in graph.nodes if not _is_tensor_constant(node)]
        self._graph = replace(graph, nodes=nodes, declarations=())
        constants = _constants(graph)
        fed = {it.name: np.asarray(it.value) for it in graph.operands if not it.is_parameter}
        self._tensors = constants | fed
        # Inference reads constant sizes, axes and scales. It is not asked to compute on data.
        self._variable = [*fed, *(it for it in constants if not _is_parameter(constants[it]))]
        self.open = _open_dimensions(graph, fed)

        attributes = [it for node in all_nodes(graph.nodes) for it in node.attribute]
        words = [it for each in attributes for it in (each.s, *each.strings[:1])]
        self._words = [it.decode(errors="replace") for it in words if it]
        # A size can act as a constant or a symbol up to a number in the model, as in Slice.
        numbers = [it for each in attributes for it in (each.i, *each.ints)]
        for name, tensor in constants.items():
            if _is_parameter(tensor) and self.is_integer(name):
                numbers += tensor.ravel().tolist()
        self._beyond = max((abs(it) for it in numbers if abs(it) < _ENDLESS), default=0) + 2
        self.can_outgrow = all(self._fits({it: it.size + self._beyond}) for it in self.open)

    def is_integer(self, name: str) -> bool:
        return BY_DTYPE[self._tensors[name].dtype].is_integer

    def other_sizes(self) -> Iterator[dict[_Open, int]]:
        groups = [[it] for it in self.open]
        # Dimensions that must agree can only change together.
        for size in {it.size for it in self.open}:
            alike = [it for it in self.open if it.size == size]
            groups += [alike] if len(alike) > 1 else []
        for group in groups:
            size = group[0].size
            for other in sorted({0, 1, size + 1, 2 * size, size + self._beyond} - {size}):
                yield dict.fromkeys(group, other)
        if len(self.open) > 1:
            yield {it: 2 * max(it.size, 1) for it in self.open}
        # Broadcasting can go either way.
        for shrunk, grown in permutations(self.open, 2):
            if grown.size == 1 and shrunk.size != 1 and shrunk.places[0][0] != grown.places[0][0]:
                rest = {it: 1 for it in self.open if it.size == shrunk.size}
                yield {shrunk: 1, grown: 2}
                yield rest | {grown: 2}

    def at(self, sizes: Mapping[_Open, int]) -> _Point | None:
        """The model with some sizes changed, or None if that makes it invalid."""
        if not self._fits(sizes):
            return None
        tensors = dict(self._tensors)
        for name, shape in self._resized(sizes).items():
            tensor = tensors[name]
            tensors[name] = np.resize(tensor if tensor.size else _filled(tensor, 1, (1,)), shape)
        shapes = self._run(tensors)
        if shapes is None:
            return None
        return _Point({it: sizes.get(it, it.size) for it in self.open}, tensors, shapes)

    def steering_inputs(self, point: _Point) -> dict[str, bool]:
        """The inputs whose values may decide a shape, and whether ranks were seen to stay."""
        steering = {}
        for name in self._variable:
            tensor = point.tensors[name]
            refused = accepted = False
            for other in self._other_values(tensor):
                shapes = self._run({**point.tensors, name: other})
                if shapes is not None and shapes != point.shapes:
                    steering[name] = _ranks(shapes) == _ranks(point.shapes)
                    break
                refused |= shapes is None
                accepted |= shapes is not None
            else:
                # Most values of a target shape are invalid, and the rest may show no change.
                if refused and (tensor.ndim <= 1 or not accepted):
                    steering[name] = False
        return steering

    def _other_values(self, tensor: Array) -> Iterator[Array]:
        """Small values come first: large ones are only safe for an input that is no size."""
        if not tensor.size:
            return
        if tensor.dtype == object:
            for word in ("", "a b c d e f g h i", *self._words):
                yield np.full(tensor.shape, word, object)
            yield np.array([f"w{it}" for it in range(tensor.size)], object).reshape(tensor.shape)
            return
        for number in (0, 1) if tensor.dtype == bool else (0, 1, 2, -1):
            yield _filled(tensor, number, tensor.shape)
        if tensor.dtype != bool:
            yield np.arange(tensor.size).reshape(tensor.shape).astype(tensor.dtype)
            yield _filled(tensor, 100, tensor.shape)
            yield _filled(tensor, -100, tensor.shape)

    def _resized(self, sizes: Mapping[_Open, int]) -> dict[str, list[int]]:
        shapes: dict[str, list[int]] = {}
        for dimension, size in sizes.items():
            for name, axis in dimension.places:
                shapes.setdefault(name, list(self._tensors[name].shape))[axis] = size
        return shapes

    def _fits(self, sizes: Mapping[_Open, int]) -> bool:
        shapes = self._resized(sizes).values()
        return all(math.prod(max(it, 1) for it in shape) <= MOST_ELEMENTS for shape in shapes)

    def _run(self, tensors: Tensors) -> Shapes | None:
        try:
            operands = [Operand(*it) for it in tensors.items()]
            answers = run_graph(replace(self._graph, operands=operands))
        except (Invalid, Unspecified):
            return None
        values = map(value_of, answers)
        return [it.shape if isinstance(it, np.ndarray) else None for it in values]


def _fed(graph: Graph) -> list[ValueInfoProto]:
    """The first declaration of a name is that of the input."""
    first = {it.name: it for it in reversed(graph.declarations)}
    return [first[it.name] for it in graph.operands if not it.is_parameter]


def _open_dimensions(graph: Graph, fed: Tensors) -> list[_Open]:
    places: dict[str | tuple[str, int], list[tuple[str, int]]] = {}
    for declared in _fed(graph):
        for axis, dimension in enumerate(declared.type.tensor_type.shape.dim):
            if not dimension.HasField("dim_value"):
                place = declared.name, axis
                places.setdefault(dimension.dim_param or place, []).append(place)
    return [
        _Open(key if isinstance(key, str) else "", fed[it[0][0]].shape[it[0][1]], tuple(it))
        for key, it in places.items()
    ]


def _constants(graph: Graph) -> dict[str, Array]:
    constants = {it.name: np.asarray(it.value) for it in graph.operands if it.is_parameter}
    for node in filter(_is_tensor_constant, graph.nodes):
        constants[node.output[0]] = read_tensor(node.attribute[0].t)
    return constants


def _is_tensor_constant(node: NodeProto) -> bool:
    return node.op_type == "Constant" and [it.name for it in node.attribute] == ["value"]


def _is_parameter(tensor: Array) -> bool:
    return tensor.ndim <= 1 and tensor.dtype.kind not in "bO"


def _filled(like: Array, number: int, shape: Shape) -> Array:
    if like.dtype == object:
        return np.full(shape, str(number), object)
    return np.full(shape, number).astype(like.dtype)


def _ranks(shapes: Iterable[Shape | None]) -> list[int | None]:
    return [None if it is None else len(it) for it in shapes]
