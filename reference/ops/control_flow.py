"""Operators that run a subgraph."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from onnx import ValueInfoProto

from onnx_conformance.ir.protos import read_type
from onnx_conformance.ir.types import element_of
from onnx_conformance.ir.values import Array, Opt, Seq, Value, type_of
from onnx_conformance.reference import implements, require
from onnx_conformance.reference.bounds.answers import Bounded, only_where
from onnx_conformance.reference.engine.registry import Subgraph
from onnx_conformance.reference.parts.axes import normal_axis


def _is_true(condition: Array) -> bool:
    require(condition.size == 1, "a condition must have a single element")
    return bool(condition.item())


@implements("If", versions=[1, 11, 13, 16, 19, 21, 23, 24, 25])
def if_(cond: Array, *, then_branch: Subgraph, else_branch: Subgraph) -> list[Value]:
    counts = {len(branch.graph.output) for branch in (then_branch, else_branch)}
    require(len(counts) == 1, "the branches must have the same number of outputs")
    return then_branch() if _is_true(cond) else else_branch()


def _stacked(elements: Sequence[Array], declared: ValueInfoProto) -> Array:
    """One scan output. After no iteration, only its declaration tells an element's shape."""
    if not elements:
        sizes = [dim.dim_value for dim in declared.type.tensor_type.shape.dim]
        return np.empty((0, *sizes), element_of(read_type(declared.type)).dtype)
    kinds = {(element.shape, element.dtype) for element in elements}
    require(len(kinds) == 1, "a scan output cannot change its shape or type")
    return np.stack(elements)


def _scan_outputs(
    steps: Sequence[Sequence[Array]], declared: Sequence[ValueInfoProto]
) -> list[Array]:
    return [_stacked([step[at] for step in steps], info) for at, info in enumerate(declared)]


def _as_declared(value: Value, declared: ValueInfoProto) -> Value:
    """A body may take an optional and give back its element, as onnx's own example does."""
    if declared.type.HasField("optional_type") and not isinstance(value, Opt):
        return Opt(type_of(value), value)
    return value


@implements("Loop", versions=[1, 11, 13, 16, 19, 21, 23, 24, 25])
def loop(
    trip_count: Array | None = None, cond: Array | None = None, *initial: Value, body: Subgraph
) -> list[Value]:
    require(trip_count is not None or cond is not None, "the loop never ends")
    require(len(body.graph.input) == 2 + len(initial), "the body must have 2 + N inputs")
    limit = math.inf if trip_count is None else trip_count.item()
    keep_going = np.array(True) if cond is None else cond
    states = list(initial)
    steps: list[list[Array]] = []
    # Without the input cond, the body's condition is ignored.
    while len(steps) < limit and (cond is None or _is_true(keep_going)):
        carried = map(_as_declared, states, body.graph.input[2:])
        keep_going, *results = body(np.array(len(steps), np.int64), keep_going, *carried)
        states = results[: len(states)]
        steps.append(results[len(states) :])
    return [*states, *_scan_outputs(steps, body.graph.output[1 + len(states) :])]


def _flags(given: Sequence[int], count: int) -> Sequence[int]:
    require(len(given) in (0, count), f"a list of axes or directions must have {count} entries")
    return given or [0] * count


def _directed(sequence: Array, is_reversed: int) -> Array:
    return sequence[::-1] if is_reversed else sequence


@implements("Scan", versions=[9, 11, 16, 19, 21, 23, 24, 25])
def scan(
    *inputs: Array,
    body: Subgraph,
    num_scan_inputs: int,
    scan_input_axes: Sequence[int] = (),
    scan_input_directions: Sequence[int] = (),
    scan_output_axes: Sequence[int] = (),
    scan_output_directions: Sequence[int] = (),
) -> list[Array]:
    require(0 < num_scan_inputs <= len(inputs), "num_scan_inputs must count some of the inputs")
    states, scanned = list(inputs[:-num_scan_inputs]), inputs[-num_scan_inputs:]
    axes, directions = (_flags(it, len(scanned)) for it in (scan_input_axes, scan_input_directions))
    sequences = [
        _directed(np.moveaxis(tensor, normal_axis(axis, tensor.ndim), 0), direction)
        for tensor, axis, direction in zip(scanned, axes, directions, strict=True)
    ]
    require(len(set(map(len, sequences))) == 1, "the scan inputs must have the same length")

    steps = []
    for time in range(len(sequences[0])):
        results = body(*states, *(sequence[time, ...] for sequence in sequences))
        states = results[: len(states)]
        steps.append(results[len(states) :])

    built = _scan_outputs(steps, body.graph.output[len(states) :])
    axes, directions = (_flags(it, len(built)) for it in (scan_output_axes, scan_output_directions))
    return states + [
        np.moveaxis(_directed(tensor, direction), 0, normal_axis(axis, tensor.ndim))
        for tensor, axis, direction in zip(built, axes, directions, strict=True)
    ]


@implements("Scan", versions=[8])
def scan_each_of_batch(
    sequence_lens: Array | None,
    *inputs: Array,
    body: Subgraph,
    num_scan_inputs: int,
    directions: Sequence[int] = (),
) -> list[Array | Bounded]:
    """In version 8, axis 0 of every operand is a batch, and axis 1 is scanned."""
    states, scanned = inputs[:-num_scan_inputs], inputs[-num_scan_inputs:]
    require(len({it.shape[:2] for it in scanned}) == 1, "the scan inputs differ on axis 0 or 1")
    batch, longest = scanned[0].shape[:2]
    lengths = np.full(batch, longest) if sequence_lens is None else sequence_lens
    require(lengths.shape == (batch,), "sequence_lens must have an entry for each sequence")
    require(((lengths >= 0) & (lengths <= longest)).all(), "a length is outside the scan axis")
    rows = [
        scan(
            *(state[row, ...] for state in states),
            *(tensor[row, :length] for tensor in scanned),
            body=body,
            num_scan_inputs=num_scan_inputs,
            scan_input_directions=directions,
        )
        for row, length in enumerate(lengths)
    ]
    outputs = list(zip(*rows, strict=True))
    finals = [np.stack(it) for it in outputs[: len(states)]]
    return [*finals, *(_padded(it, longest) for it in outputs[len(states) :])]


def _padded(sequences: Sequence[Array], length: int) -> Array | Bounded:
    """The sequences as one tensor. What follows the end of each is undefined."""
    if all(len(sequence) == length for sequence in sequences):
        return np.stack(sequences)
    first = sequences[0]
    shape = (len(sequences), length, *first.shape[1:])
    result = np.full(shape, "" if first.dtype == object else 0, first.dtype)
    is_defined = np.zeros(shape, bool)
    for row, sequence in enumerate(sequences):
        result[row, : len(sequence)] = sequence
        is_defined[row, : len(sequence)] = True
    return only_where(is_defined, result)


@implements("SequenceMap", versions=[17])
def sequence_map(first: Seq, *additional: Array | Seq, body: Subgraph) -> list[Seq]:
    count = len(first.items)
    columns = [it.items if isinstance(it, Seq) else [it] * count for it in (first, *additional)]
    require(all(len(it) == count for it in columns), "the sequences must have the same length")
    results = [body(*sample) for sample in zip(*columns, strict=True)]
    return [
        Seq(
            type_of(results[0][at]) if results else read_type(declared.type),
            tuple(result[at] for result in results),
        )
        for at, declared in enumerate(body.graph.output)
    ]
