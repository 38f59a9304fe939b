"""Operators that run a subgraph."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import ValueInfoProto

from onnx_conformance.ir.protos import read_type
from onnx_conformance.ir.schemas import OpVersion
from onnx_conformance.ir.types import element_of
from onnx_conformance.ir.values import Array, Opt, Seq, Value, type_of
from onnx_conformance.reference import (
    Subgraph,
    Unspecified,
    implements,
    require,
    unanswerable_if,
    unspecified_if,
)
from onnx_conformance.reference.bounds.answers import Answer, Bounded, only_where, stacked, value_of
from onnx_conformance.reference.parts.axes import normal_axis
from onnx_conformance.reference.parts.operands import checked_shape, single


def _is_true(condition: Value) -> bool:
    require(type_of(condition) == "bool", "a condition must be a tensor of bool")
    return bool(single(np.asarray(condition), "a condition"))


@implements("If", versions=[1, 11, 13, 16, 19, 21, 23, 24, 25])
def if_(
    cond: Array, *, then_branch: Subgraph, else_branch: Subgraph, op: OpVersion
) -> list[Answer]:
    counts = {len(branch.graph.output) for branch in (then_branch, else_branch)}
    require(len(counts) == 1, "the branches must have the same number of outputs")
    taken, other = (then_branch, else_branch) if _is_true(cond) else (else_branch, then_branch)
    answers = taken.answers()
    for mine, theirs in zip(map(value_of, answers), other.rehearse() or (), strict=False):
        require(type_of(mine) == type_of(theirs), "the branches' outputs must have the same types")
        if op.version == 1:
            require(np.shape(mine) == np.shape(theirs), "the branches' outputs differ in shape")  # type: ignore[arg-type]
    return answers


def _tensors(values: Sequence[Value], role: str) -> list[Array]:
    tensors = [it for it in values if isinstance(it, np.ndarray)]
    require(len(tensors) == len(values), f"{role} must be a tensor")
    return tensors


def _declared_type(declared: ValueInfoProto) -> str:
    try:
        return read_type(declared.type)
    except (ValueError, KeyError):
        raise Unspecified("After no iteration, an undeclared output has no type.") from None


def _stacked(elements: Sequence[Array | Bounded], declared: ValueInfoProto) -> Array | Bounded:
    """One scan output. After no iteration, only its declaration tells an element's shape."""
    if not elements:
        dtype, tensor = element_of(_declared_type(declared)).dtype, declared.type.tensor_type
        is_sized = all(it.HasField("dim_value") for it in tensor.shape.dim)
        unspecified_if(
            not (tensor.HasField("shape") and is_sized),
            "After no iteration, nothing gives the shape of a scan output's elements.",
        )
        sizes = checked_shape([it.dim_value for it in tensor.shape.dim], declared.name)
        return np.empty((0, *sizes), dtype)
    tensors = _tensors([value_of(it) for it in elements], "a scan output")
    kinds = {(element.shape, element.dtype) for element in tensors}
    require(len(kinds) == 1, "a scan output cannot change its shape or type")
    return stacked(elements)


def _scan_outputs(
    steps: Sequence[Sequence[Array]], declared: Sequence[ValueInfoProto]
) -> list[Array | Bounded]:
    return [_stacked([step[at] for step in steps], info) for at, info in enumerate(declared)]


def _as_declared(value: Value, declared: ValueInfoProto) -> Value:
    """A body may take an optional and give back its element, as onnx's own example does."""
    if declared.type.HasField("optional_type") and not isinstance(value, Opt):
        return Opt(type_of(value), value)
    return value


@implements("Loop", versions=[1, 11, 13, 16, 19, 21, 23, 24, 25])
def loop(
    trip_count: Array | None = None, cond: Array | None = None, *initial: Value, body: Subgraph
) -> list[Answer]:
    require(trip_count is not None or cond is not None, "the loop never ends")
    require(len(body.graph.input) == 2 + len(initial), "the body must have 2 + N inputs")
    require(len(body.graph.output) > len(initial), "the body must have 1 + N + K outputs")
    limit = math.inf if trip_count is None else single(trip_count, "M")
    keep_going = np.array(True) if cond is None else cond
    goes_on = _is_true(keep_going)
    states = list(initial)
    steps: list[list[Array]] = []
    # Without the input cond, the body's condition is ignored.
    while len(steps) < limit and (cond is None or goes_on):
        number, given = (
            np.array(len(steps), np.int64),
            map(_as_declared, states, body.graph.input[2:]),
        )
        keep_going, *results = body(number, keep_going, *given, carried=1 + len(states))
        goes_on = _is_true(keep_going)
        states = _next_states(states, results)
        steps.append(results[len(states) :])
    if not steps:
        body.rehearse(np.array(0), keep_going, *map(_as_declared, states, body.graph.input[2:]))
    return [*states, *_scan_outputs(steps, body.graph.output[1 + len(states) :])]


def _next_states(states: Sequence[Value], results: Sequence[Any]) -> list[Any]:
    for old, new in zip(states, results, strict=False):
        before, after = (type_of(it).removeprefix("optional.") for it in (old, new))
        require(before == after, "a carried value cannot change its type")
    return list(results[: len(states)])


def _flags(given: Sequence[int], count: int) -> Sequence[int]:
    require(len(given) in (0, count), f"a list of axes or directions must have {count} entries")
    return given or [0] * count


def _directed(sequence: Array, is_reversed: int) -> Array:
    require(is_reversed in (0, 1), "a direction must be 0 or 1")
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
) -> list[Array | Bounded]:
    require(0 < num_scan_inputs <= len(inputs), "num_scan_inputs must count some of the inputs")
    states, scanned = list(inputs[:-num_scan_inputs]), inputs[-num_scan_inputs:]
    axes, directions = (_flags(it, len(scanned)) for it in (scan_input_axes, scan_input_directions))
    sequences = [
        _directed(np.moveaxis(tensor, normal_axis(axis, tensor.ndim), 0), direction)
        for tensor, axis, direction in zip(scanned, axes, directions, strict=True)
    ]
    require(len(set(map(len, sequences))) == 1, "the scan inputs must have the same length")
    require(len(body.graph.input) == len(inputs), "the body must have N + M inputs")
    require(len(body.graph.output) >= len(states), "the body must have N + K outputs")

    steps = []
    for time in range(len(sequences[0])):
        results = body(
            *states, *(sequence[time, ...] for sequence in sequences), carried=len(states)
        )
        shapes = [state.shape for state in states]
        states = _tensors(_next_states(states, results), "a state")
        require([it.shape for it in states] == shapes, "a state cannot change its shape")
        steps.append(results[len(states) :])

    built = _scan_outputs(steps, body.graph.output[len(states) :])
    axes, directions = (_flags(it, len(built)) for it in (scan_output_axes, scan_output_directions))
    return [*states, *map(_laid_out, built, axes, directions)]


def _laid_out(output: Array | Bounded, axis: int, direction: int) -> Array | Bounded:
    def move(tensor: Array) -> Array:
        return np.moveaxis(_directed(tensor, direction), 0, normal_axis(axis, tensor.ndim))

    return output.rearranged(move) if isinstance(output, Bounded) else move(output)


@implements("Scan", versions=[8])
def scan_each_of_batch(
    sequence_lens: Array | None,
    *inputs: Array,
    body: Subgraph,
    num_scan_inputs: int,
    directions: Sequence[int] = (),
) -> list[Array | Bounded]:
    """In version 8, axis 0 of every operand is a batch, and axis 1 is scanned."""
    require(0 < num_scan_inputs <= len(inputs), "num_scan_inputs must count some of the inputs")
    states, scanned = inputs[:-num_scan_inputs], inputs[-num_scan_inputs:]
    require(min(it.ndim for it in scanned) >= 2, "a scan input needs a batch and a scan axis")
    require(len({it.shape[:2] for it in scanned}) == 1, "the scan inputs differ on axis 0 or 1")
    batch, longest = scanned[0].shape[:2]
    require(all(it.shape[:1] == (batch,) for it in states), "each state needs the batch axis")
    unanswerable_if(not batch, "With an empty batch, nothing gives the outputs' shapes.")
    lengths = np.full(batch, longest) if sequence_lens is None else sequence_lens
    require(lengths.shape == (batch,), "sequence_lens must have an entry for each sequence")
    require(((lengths >= 0) & (lengths <= longest)).all(), "a length is outside the scan axis")
    unspecified_if(
        any(directions) and np.any(lengths < longest),
        "The text does not say where a short sequence's reverse starts.",
    )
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
    exact = [[it for it in row if isinstance(it, np.ndarray)] for row in rows]
    unanswerable_if(
        list(map(len, exact)) != list(map(len, rows)),
        "The reference has no error bound for the outputs of Scan 8.",
    )
    outputs = list(zip(*exact, strict=True))
    finals = [np.stack(it) for it in outputs[: len(states)]]
    return [*finals, *(_padded(it, longest) for it in outputs[len(states) :])]


def _padded(sequences: Sequence[Array], length: int) -> Array | Bounded:
    """The sequences as one tensor. What follows the end of each is undefined."""
    require(len({it.shape[1:] for it in sequences}) == 1, "a scan output cannot change its shape")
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
    require(len(body.graph.input) == len(columns), "the body needs an input for each operand")
    results = [body(*it, carried=0) for it in zip(*columns, strict=True)]
    examples = [_tensors(list(map(value_of, it)), "the body's output") for it in results]
    return [
        Seq(
            type_of(examples[0][at]) if results else _declared_type(declared),
            tuple(result[at] for result in results),
        )
        for at, declared in enumerate(body.graph.output)
    ]
