"""An operand's lengths and rank."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import islice

import numpy as np

from onnx_conformance.experiments.specimen import Specimen
from onnx_conformance.experiments.traits.plain_data import plain_data
from onnx_conformance.experiments.traits.resizing import (
    resized,
    with_an_axis_less,
    with_an_axis_more,
)
from onnx_conformance.experiments.traits.trait import (
    Input,
    Naming,
    Trait,
    inputs_of,
    rank_of,
    with_the_same_answer,
)
from onnx_conformance.ir.schemas import OpVersion
from onnx_conformance.ir.values import Array, Seq
from onnx_conformance.reference.engine.tracing import Call
from onnx_conformance.results.causes import Term

# A tensor with no longer axis, and fewer elements, is of ordinary size.
_LONGEST_ORDINARY, _MANY_ELEMENTS = 12, 32
_HIGH_RANK = 4
# As in "multidirectional (i.e., Numpy-style) broadcasting".
_BROADCASTING = re.compile(r"directional (\(.*\) )?broadcast", re.IGNORECASE)


def traits(specimen: Specimen) -> Iterator[Trait]:
    for call in specimen.calls:
        readers = list(inputs_of(call))
        tensors = [(it, it.value) for it in readers if isinstance(it.value, np.ndarray)]
        for reader, tensor in tensors:
            yield from _lengths(specimen, reader, tensor)
        yield from _size(specimen, call, readers)
        for reader in readers:
            if isinstance(reader.value, Seq) and not reader.value.items:
                yield Trait(reader.term("shape", "empty", "empty {subject}"), list)
            elif not isinstance(reader.value, np.ndarray) and not all(map(np.size, reader.tensors)):
                term = reader.term("shape", "empty", "an empty tensor in {subject}")
                yield Trait(term, partial(_with_each_filled, specimen, reader.name))
        if data := [(it, tensor) for it, tensor in tensors if not it.steers or not it.position]:
            yield from _broadcasting(specimen, data)
            yield from _vectors(specimen, data)
            yield from _ranks(specimen, *max(data, key=lambda it: it[1].ndim))


def _lengths(specimen: Specimen, reader: Input, tensor: Array) -> Iterator[Trait]:
    name, op = reader.name, reader.call.op.name
    if not tensor.size:
        term = reader.term("shape", "empty", "empty {subject}")
        yield Trait(term, partial(_filled, specimen, name), topic=(op, "empty"))
    if max(tensor.shape, default=0) > 2:
        yield Trait(
            reader.term("shape", "", ""), partial(_shorter, specimen, name), naming=Naming.NEVER
        )
    if reader.steers and tensor.size and 2 < tensor.max() < 2**24 and name in specimen.operands:
        yield Trait(
            reader.term("shape", "count", ""), partial(_halved, specimen, name), naming=Naming.NEVER
        )
    if tensor.size and 1 in tensor.shape and not reader.steers and not reader.position:
        term = reader.term("shape", "length 1", "an axis of length 1 in {subject}")
        yield Trait(
            term, partial(_wider, specimen, name), is_reduction=False, topic=(op, "broadcast")
        )


def is_large(tensor: Array) -> bool:
    is_long = max(tensor.shape, default=0) > _LONGEST_ORDINARY
    return tensor.size >= _MANY_ELEMENTS or (is_long and tensor.size > 0)


def _size(specimen: Specimen, call: Call, readers: list[Input]) -> Iterator[Trait]:
    """One trait for all of a node's large tensors, as they shrink together."""
    outputs = enumerate(call.node.output)
    named: list[tuple[str, object]] = [
        (it.formal.name, tensor) for it in readers for tensor in it.tensors
    ]
    named += [(call.op.output_at(at).name, call.made.get(name)) for at, name in outputs]
    large = ((name, it.shape) for name, it in named if isinstance(it, np.ndarray) and is_large(it))

    def smaller() -> Iterator[Specimen]:
        for reader in (it for it in readers if it.name in specimen.operands):
            is_a_number = reader.steers or not any(it.ndim for it in reader.tensors)
            yield from _halved(specimen, reader.name) if is_a_number else ()
            yield from _shorter(specimen, reader.name)
            if _holds_long_tensors(reader) and len(specimen.all_nodes) == 1:
                yield specimen.with_tensors([reader.name], _first_half)
        if (rank := max((rank_of(it.value) for it in readers), default=0)) > 1:
            yield from with_an_axis_less(specimen, rank)

    for name, shape in islice(large, 1):
        wording = f"{name} as large as [{','.join(map(str, shape))}]"
        yield Trait(Term(call.op.name, "shape", "size", "long", wording), smaller, topic="long")


def _holds_long_tensors(reader: Input) -> bool:
    is_long = any(max(it.shape, default=0) > 2 for it in reader.tensors if it.size)
    return is_long and not isinstance(reader.value, np.ndarray)


def _first_half(tensor: Array) -> Array:
    """Along its longest axis."""
    if not tensor.size or not tensor.ndim:
        return tensor
    return tensor.take(range((max(tensor.shape) + 1) // 2), int(np.argmax(tensor.shape)))


def _halved(specimen: Specimen, name: str) -> list[Specimen]:
    """Numbers such as a shape or a count of repeats, which set the size of a result."""
    tensor = specimen.tensor(name)
    if tensor is None or not tensor.size or tensor.ndim > 1 or tensor.dtype.kind not in "if":
        return []
    largest = tensor.flat[np.abs(tensor).argmax()]
    if not 2 < abs(float(largest)) < 2**24:
        return []
    return [specimen.with_tensors([name], lambda it: np.where(it == largest, (it + 1) // 2, it))]


def _filled(specimen: Specimen, name: str) -> Iterator[Specimen]:
    tensor = specimen.tensor(name)
    for axis in range(tensor.ndim) if tensor is not None else ():
        if tensor is not None and not tensor.shape[axis]:
            yield from resized(specimen, name, axis, 2) or resized(specimen, name, axis, 1)


def _with_each_filled(specimen: Specimen, name: str) -> list[Specimen]:
    """The tensors of a sequence or an optional."""

    def filled(tensor: Array) -> Array:
        shape = tuple(length or 2 for length in tensor.shape)
        return tensor if tensor.size else plain_data(name, shape, tensor.dtype)

    return [specimen.with_tensors([name], filled)] if name in specimen.operands else []


def _wider(specimen: Specimen, name: str) -> list[Specimen]:
    """Every such axis that can be longer."""
    tensor, wider = specimen.tensor(name), specimen
    for axis in range(tensor.ndim) if tensor is not None else ():
        if np.shape(wider.operands[name].value)[axis] == 1:  # type: ignore[arg-type]
            wider = next(iter(resized(wider, name, axis, 2)), wider)
    return [] if wider is specimen else [wider]


def _shorter(specimen: Specimen, name: str) -> Iterator[Specimen]:
    """The longest axis first, and either end of it, as one value may be what fails."""
    tensor = specimen.tensor(name)
    shape = () if tensor is None else tensor.shape
    for axis in sorted(range(len(shape)), key=lambda at: -shape[at]):
        length = shape[axis]
        for new in dict.fromkeys([2, (length + 1) // 2, length - length // 4, length - 1]):
            if 2 <= new < length and (changes := resized(specimen, name, axis, new)):
                yield from changes
                if new == (length + 1) // 2 or length == 3:
                    yield from resized(specimen, name, axis, new, from_end=True)


@cache
def _broadcasts(op: OpVersion) -> bool:
    return bool(_BROADCASTING.search(op.schema.doc or "")) or "broadcast" in op.attributes


def _vectors(specimen: Specimen, data: list[tuple[Input, Array]]) -> Iterator[Trait]:
    """Beside a wider input, as a scale for each channel is, or a vector in a matrix product."""
    vectors = [it for it, tensor in data if tensor.ndim == 1 and tensor.size]
    if not vectors or len(vectors) == len(data) or _broadcasts(vectors[0].call.op):
        return
    names = [it.name for it in vectors if it.name in specimen.operands]
    reader = next((it for it in vectors if it.formal.optional), vectors[0])

    def changed(change: Callable[[Array], Array]) -> list[Specimen]:
        return [specimen.with_tensors(names, change)] if names else []

    term = reader.term("shape", "1-D", "1-D {subject}")
    naming = Naming.ALWAYS if reader.formal.optional else Naming.IF_NOTHING_ELSE
    yield Trait(term, partial(changed, lambda it: it.ravel()[:1].reshape(())), naming=naming)
    as_matrix = partial(changed, lambda it: np.stack([it, it], axis=int(reader.position > 0)))
    yield Trait(term, as_matrix, is_reduction=False, naming=Naming.IF_NOTHING_ELSE)


def _broadcasting(specimen: Specimen, data: list[tuple[Input, Array]]) -> Iterator[Trait]:
    op = data[0][0].call.op
    shapes = {tensor.shape for _, tensor in data}
    if len(shapes) < 2 or not _broadcasts(op):
        return
    result = next(iter(data[0][0].call.made.values()), None)

    def widened(name: str, tensor: Array) -> Iterator[Specimen]:
        if name in specimen.operands and isinstance(result, np.ndarray):
            try:
                wide = np.broadcast_to(tensor, result.shape).copy()
            except ValueError:
                return
            changed = specimen.with_tensors([name], lambda _: wide)
            yield from with_the_same_answer(specimen, [changed])

    for reader, tensor in data:
        if tensor.shape != getattr(result, "shape", None):
            term = reader.term("shape", "broadcast", "broadcast {subject}")
            yield Trait(term, partial(widened, reader.name, tensor), topic=(op.name, "broadcast"))


def _ranks(specimen: Specimen, reader: Input, tensor: Array) -> Iterator[Trait]:
    op, rank = reader.call.op.name, tensor.ndim
    term = partial(Term, op, "shape", "rank")
    higher = partial(with_an_axis_more, specimen, rank)
    if not rank:
        yield Trait(term("0", f"scalar {reader.formal.name}"), higher, topic="rank")
        return
    lower = partial(with_an_axis_less, specimen, rank)
    if rank > 1:
        yield Trait(term("", ""), lower, naming=Naming.NEVER)
    yield Trait(term(str(rank), "rank {value}"), higher, is_reduction=False, topic="rank")
    if rank < _HIGH_RANK - 1:
        image = partial(_as_an_image, specimen, rank)
        exact = term(str(rank), "rank {value}")
        yield Trait(exact, image, is_reduction=False, naming=Naming.IF_NOTHING_ELSE, site="image")
    if rank > 1:
        naming = Naming.ALWAYS if rank >= _HIGH_RANK else Naming.IF_NOTHING_ELSE
        yield Trait(term(str(rank), "rank {value} or more"), lower, naming=naming, topic="rank")


def _as_an_image(specimen: Specimen, rank: int) -> Sequence[Specimen]:
    """Some kernels take no other rank."""
    raised: Sequence[Specimen] = [specimen]
    for current in range(rank, _HIGH_RANK):
        raised = [it for own in raised for it in with_an_axis_more(own, current)]
    return raised
