"""Makes the inputs that the user has not given, from their names and from what reads them."""

from __future__ import annotations

import math
import re
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
from onnx import ValueInfoProto

from onnx_conformance.debug.input_files import (
    declared_dims,
    declared_type,
    required_inputs,
    sizes_of_symbols,
)
from onnx_conformance.debug.network import Network
from onnx_conformance.errors import UsageError, match_name
from onnx_conformance.ir.protos import Dims
from onnx_conformance.ir.types import ELEMENTS, Element, contained, is_tensor
from onnx_conformance.ir.values import Array, Opt, Seq, Shape, Value
from onnx_conformance.reference.engine.validity import MOST_ELEMENTS

# The size of an open dimension, and those to try next if the model is not valid with it.
USUAL_SIZES = (16, 64, 224, 4096, 1)
_IMAGE_SIDE, _AUDIO_SAMPLES = 224, 16000
_SETTINGS = 4  # a vector up to this long holds scales or the like, and is positive
_PASS_INDICES_ON = """
    Cast Concat Expand Flatten Identity Reshape Slice Squeeze Tile Transpose Unsqueeze
""".split()  # noqa: SIM905

Range = tuple[float, float]


@dataclass(frozen=True)
class Wishes:
    shapes: Mapping[str, Shape] = field(default_factory=dict)  # by input
    sizes: Mapping[str, int] = field(default_factory=dict)  # by the name of a dimension
    ranges: Mapping[str, Range] = field(default_factory=dict)
    seed: int = 0


@dataclass(frozen=True)
class Input:
    value: Value
    origin: str  # such as "given", or "from 0 to 99"


def choices_of_inputs(
    network: Network, given: Mapping[str, Value], wishes: Wishes
) -> Iterator[dict[str, Input]]:
    """All of the model's inputs in its order, and then other choices. Raises UsageError."""
    declared = required_inputs(network)
    _check_names(declared, given, wishes)
    shapes = {name: it.shape for name, it in given.items() if isinstance(it, np.ndarray)}
    shapes |= wishes.shapes
    symbols = sizes_of_symbols(network, shapes) | dict(wishes.sizes)
    open_ones = [it for name, it in declared.items() if name not in given]
    tried: set[tuple[Shape, ...]] = set()
    for size in USUAL_SIZES:
        sizes = dict(symbols)
        chosen = {it.name: shapes.get(it.name) or _shape(it, sizes, size) for it in open_ones}
        key = tuple(chosen.values())
        if key in tried or (tried and max(map(math.prod, key)) > MOST_ELEMENTS // 16):
            continue
        tried.add(key)
        for is_mild in (False, True) if open_ones else (False,):
            maker = _Maker(network, {**shapes, **chosen}, wishes, is_mild)
            inputs = {name: Input(it, "given") for name, it in given.items()}
            inputs |= {it.name: maker.made(it.name, declared_type(it)) for it in open_ones}
            yield {
                it.name: inputs[it.name] for it in network.model.graph.input if it.name in inputs
            }


def _check_names(
    declared: Mapping[str, ValueInfoProto], given: Mapping[str, Value], wishes: Wishes
) -> None:
    symbols = [dim for it in declared.values() for dim in declared_dims(it) or ()]
    named = [
        *((name, list(declared), "input") for name in (*wishes.shapes, *wishes.ranges)),
        *(
            (name, [it for it in symbols if isinstance(it, str)], "dimension")
            for name in wishes.sizes
        ),
    ]
    for name, known, what in named:
        if name not in known:
            raise UsageError(f"The {what} is spelled {match_name(name, known, what)!r}.")
        if what == "input" and name in given:
            raise UsageError(f"The input {name!r} is in a file, so it takes no --shape or --range.")


def _shape(declared: ValueInfoProto, sizes: dict[str, int], usual: int) -> Shape:
    """`sizes` gains what each new symbol stands for."""
    dims = declared_dims(declared)
    if dims is None:
        dims = [2, 3] if not is_tensor(declared_type(declared)) else [None, None]
    shape = []
    for axis, dim in enumerate(dims):
        if isinstance(dim, str):
            size = sizes.setdefault(dim, _size(dim.lower(), axis, dims, sizes, usual))
        else:
            size = _size("", axis, dims, sizes, usual) if dim is None else dim
        shape.append(size)
    return tuple(shape)


def _size(symbol: str, axis: int, dims: Dims, sizes: Mapping[str, int], usual: int) -> int:
    if "+" in symbol:  # as in "past_sequence_length + 1"
        terms = [it.strip() for it in symbol.split("+")]
        return sum(int(it) if it.isdecimal() else sizes.get(it, usual) for it in terms)
    if "total" in symbol:
        return sum(it for name, it in sizes.items() if "seq" in name.lower()) or 2 * usual
    if "batch" in symbol or (axis == 0 and len(dims) > 1 and not re.search("seq|len|time", symbol)):
        return 1
    if "channel" in symbol or (len(dims) == 4 and axis == 1 and not isinstance(dims[3], int)):
        return 3
    is_image = len(dims) == 4 and (dims[1] == 3 or dims[3] == 3 or "channel" in str(dims[1]))
    if usual == USUAL_SIZES[0] and is_image:
        return _IMAGE_SIDE
    return _AUDIO_SAMPLES if usual == USUAL_SIZES[0] and "sample" in symbol else usual


class _Maker:
    def __init__(
        self, network: Network, shapes: Mapping[str, Shape], wishes: Wishes, is_mild: bool
    ) -> None:
        """Mild values suit more models: floats are positive, and other integers are 1."""
        self._network, self._shapes, self._wishes, self._is_mild = network, shapes, wishes, is_mild

    def made(self, name: str, type_name: str) -> Input:
        inner = contained(type_name)
        if type_name.startswith("map."):
            raise UsageError(f"The input {name!r} is a map. Give it in a .pb file, with --inputs.")
        if inner:
            item = self.made(name, inner)
            is_sequence = type_name.startswith("seq.")
            value = Seq(inner, (item.value,) * 2) if is_sequence else Opt(inner, item.value)
            return Input(value, item.origin)
        element, shape = ELEMENTS[type_name], self._shapes[name]
        if math.prod(shape) > 4 * MOST_ELEMENTS:
            raise UsageError(
                f"The input {name!r} of shape {list(shape)} is over the limit of"
                f" {4 * MOST_ELEMENTS:,} elements."
            )
        random = np.random.default_rng([self._wishes.seed, zlib.crc32(name.encode())])
        numbers, origin = self._numbers(name, element, shape, random)
        if element.family == "string":
            numbers = np.char.add("w", np.asarray(numbers).astype(str))
        return Input(np.asarray(numbers).astype(element.dtype).reshape(shape), origin)

    def _numbers(
        self, name: str, element: Element, shape: Shape, random: np.random.Generator
    ) -> tuple[Array, str]:
        words = name.lower()
        if name in self._wishes.ranges:
            return _drawn(name, element, shape, self._wishes.ranges[name], random)
        if "mask" in words and shape:
            kept = shape[-1] - shape[-1] // 4
            mask = np.broadcast_to(np.arange(shape[-1]) < kept, shape)
            return mask, f"a mask that keeps the first {kept} of {shape[-1]}"
        if element.family in ("float", "complex"):
            if len(shape) <= 1 and math.prod(shape) <= _SETTINGS:
                return _drawn(name, element, shape, (0.5, 1), random)
            if self._is_mild:
                return _drawn(name, element, shape, (0.1, 0.9), random)
            return random.standard_normal(shape), "standard normal"
        if element.is_integer and (count := self._indexed_length(name)):
            return _drawn(name, element, shape, (0, min(count - 1, element.limits[1])), random)
        if element.is_integer and re.search(r"len(gths?|s)?($|_)", words) and len(shape) <= 1:
            length = self._sequence_length()
            return np.full(shape, length), f"{length}, as a length"
        if element.is_integer and "position" in words and shape:
            return np.broadcast_to(np.arange(shape[-1]), shape), "positions from 0"
        if element.is_integer and element.bits <= 8:
            return _drawn(name, element, shape, element.limits, random)
        if element.family == "bool" and math.prod(shape) > 1:
            return _drawn(name, element, shape, (0, 1), random)
        if self._is_mild or element.family == "bool":
            return np.ones(shape, int), "all 1"
        return _drawn(name, element, shape, (1, 4), random)

    def _sequence_length(self) -> int:
        """The first open dimension that is not the batch."""
        for name, declared in required_inputs(self._network).items():
            dims, shape = declared_dims(declared) or (), self._shapes.get(name, ())
            for dim, size in list(zip(dims, shape, strict=False))[1:]:
                if not isinstance(dim, int):
                    return size
        return next((it[1] for it in self._shapes.values() if len(it) > 1), 1)

    def _indexed_length(self, name: str) -> int:
        """Of the shortest axis that the input indexes. 0 if none is known."""
        network, names, lengths = self._network, [name], []
        for current in names:  # which grows
            for node in (network.nodes[at] for at in network.readers[current]):
                is_gather = node.op_type in ("Gather", "GatherElements")
                if is_gather and node.input[1:] == [current]:
                    axis = next((it.i for it in node.attribute if it.name == "axis"), 0)
                    dims = self._dims_of(node.input[0])
                    lengths += [dims[axis]] if -len(dims) <= axis < len(dims) else []
                elif (is_gather or node.op_type in _PASS_INDICES_ON) and node.input[0] == current:
                    names += [it for it in node.output if it not in names]
        return min((it for it in lengths if isinstance(it, int)), default=0)

    def _dims_of(self, name: str) -> Dims:
        if name in self._shapes:
            return self._shapes[name]
        declared = self._network.declared.get(name)
        return (declared and declared.dims) or ()


def _drawn(
    name: str, element: Element, shape: Shape, limits: Range, random: np.random.Generator
) -> tuple[Array, str]:
    low, high = limits
    if element.family not in ("string", "complex"):
        least, greatest = element.limits
        if low < least or high > greatest:
            raise UsageError(f"The range of {name!r} goes beyond what {element.name} holds.")
    if element.family in ("float", "complex"):
        return random.uniform(low, high, shape), f"from {low:g} to {high:g}"
    first, last = math.ceil(low), math.floor(high)
    if first > last:
        raise UsageError(f"The range of {name!r} holds no {element.name}.")
    kind = np.uint64 if element.family == "uint" else np.int64
    return random.integers(first, last, shape, kind, endpoint=True), f"from {first} to {last}"
