"""The rules that plant faults. None of them knows any one operator."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
from onnx import NodeProto

from onnx_conformance.generators.recipes.registry import is_main_version
from onnx_conformance.ir import schemas
from onnx_conformance.ir.schemas import OpVersion
from onnx_conformance.ir.values import Array, Value, map_tensors
from onnx_conformance.reference.bounds.numerics import is_float
from onnx_conformance.reference.engine.registry import implementations

from . import probes
from .calls import Call, Change, Failed
from .probes import AXIS_NAMES, Probe, on_data

# A kernel's main loop takes this many elements at once, and is used from this length up.
VECTOR, LONG = 8, 32

# Each has a length of an axis that wakes it, and says which lengths do.
_SIZES: dict[str, tuple[int, Callable[[int], bool]]] = {
    "whole_vectors": (64, lambda length: length >= 16 and length % 16 == 0),
    "one_past_vectors": (65, lambda length: length > 16 and length % 16 == 1),
    "beyond_a_block": (259, lambda length: length > 256),
}

# Given a call: the faulty results, or None where the fault lies dormant.
Run = Callable[[Call], Sequence[Value] | None]


@dataclass(frozen=True)
class Fault:
    rule: str
    detail: str
    run: Run
    probes: Sequence[Probe] = ()
    # An attribute or input exists to change the answer, so no evidence is needed that it can.
    presumed_to_matter: bool = False
    # Whether only a large change counts, because the fault itself moves its inputs by one ULP.
    coarse: bool = False
    # Whether it is also planted in each type and form alone.
    is_scoped: bool = True

    @property
    def name(self) -> str:
        return f"{self.rule}.{self.detail}" if self.detail else self.rule


def faults_of(op: OpVersion) -> Iterator[Fault]:
    for name in sorted(op.attributes.keys() - op.required_attributes - {"consumed_inputs"}):
        edit = partial(_drop_attribute, name)
        yield Fault("ignore_attribute", name, _editing(edit), presumed_to_matter=True)
    for position, formal in enumerate(op.inputs):
        if formal.optional:
            edit = partial(_drop_input, position)
            yield Fault("ignore_input", formal.name, _editing(edit), presumed_to_matter=True)
    for position in range(max(len(op.inputs) - 1, any(it.variadic for it in op.inputs))):
        first, second = op.input_at(position), op.input_at(position + 1)
        if first.type == second.type:
            yield Fault(
                "swap_inputs", f"{first.name}.{second.name}", _editing(partial(_swap, position))
            )
    for neighbour in _neighbours_with_another_meaning(op):
        yield Fault("neighbour_version", str(neighbour.version), partial(_run_as, neighbour))

    for wide, narrow in (("float64", "float32"), ("int64", "float64"), ("int64", "int32")):
        if any(wide in allowed for allowed in op.type_params.values()):
            detour = partial(_detour, np.dtype(wide), np.dtype(narrow))
            probe = on_data(partial(probes.with_all_digits, np.dtype(wide)))
            yield Fault("narrow", f"{wide}_in_{narrow}", partial(_run_through, detour), [probe])
    if any(name in op.attributes or name in [it.name for it in op.inputs] for name in AXIS_NAMES):
        run = _altering(_negative_axes_as_zero)
        yield Fault("negative_axes", "", run, [probes.with_negative_axes])
    lengthened = probes.resizings(LONG + 3)
    if op.inputs:
        yield Fault("empty", "", _refuse_empty, probes.resizings(0))
        yield Fault("nan", "", _altering(on_data(_nan_as_zero)), [on_data(probes.with_nan)])
        run = _altering(on_data(_ties_broken))
        yield Fault("ties", "", run, [on_data(probes.with_ties)], coarse=True)
        yield Fault("tail", "input", _altering(on_data(_without_tail)), lengthened)
    yield Fault("tail", "output", _drop_output_tails, lengthened)
    for name, (length, is_affected) in _SIZES.items() if op.inputs and is_main_version(op) else ():
        run = _altering(on_data(partial(_without_the_last, is_affected)))
        yield Fault("size", name, run, probes.resizings(length), is_scoped=False)


def _altering(alter: Probe) -> Run:
    def run(call: Call) -> Sequence[Value] | None:
        altered = alter(call)
        return None if altered is None else altered.results()

    return run


def _editing(edit: Callable[[NodeProto], None]) -> Run:
    return _altering(lambda call: call.edited(edit))


def _drop_attribute(name: str, node: NodeProto) -> None:
    for attribute in [it for it in node.attribute if it.name == name]:
        node.attribute.remove(attribute)


def _drop_input(position: int, node: NodeProto) -> None:
    if position < len(node.input):
        node.input[position] = ""


def _swap(position: int, node: NodeProto) -> None:
    pair = node.input[position : position + 2]
    if len(pair) == 2 and all(pair):
        node.input[position], node.input[position + 1] = pair[1], pair[0]


def _neighbours_with_another_meaning(op: OpVersion) -> Iterator[OpVersion]:
    def meaning(version: OpVersion) -> object:
        function = implementations()[version.name, version.version].function
        return function, repr(version.defaults)

    for pair in pairwise(it for it in schemas.versions_of(op.name) if not it.deprecated):
        if op in pair and meaning(pair[0]) != meaning(pair[1]):
            yield pair[pair[0] is op]


def _run_as(neighbour: OpVersion, call: Call) -> Sequence[Value] | None:
    """Only where the node is also one of the neighbour's: otherwise any case would fail."""
    names = {attribute.name for attribute in call.node.attribute}
    schema = neighbour.schema
    fits = schema.min_input <= len(call.node.input) <= schema.max_input
    if not (fits and neighbour.required_attributes <= names <= neighbour.attributes.keys()):
        return None
    return call.at_opset(neighbour.version).results()


def _detour(wide: np.dtype, narrow: np.dtype, array: Array) -> Array:
    return array.astype(narrow).astype(wide) if array.dtype == wide else array


def _run_through(detour: Change, call: Call) -> Sequence[Value]:
    altered = call.changed(detour)
    results = call.right if altered is None else altered.results()
    return [map_tensors(detour, it) for it in results]


def _negative_axes_as_zero(call: Call) -> Call | None:
    return probes.with_axes(call, lambda axis: max(axis, 0))


def _refuse_empty(call: Call) -> None:
    if any(array.size == 0 for array in call.tensors(call.data)):
        raise Failed("an empty tensor")


def _nan_as_zero(array: Array) -> Array:
    return np.where(np.isnan(array), np.zeros_like(array), array) if is_float(array) else array


def _ties_broken(array: Array) -> Array:
    """Each half, and each repeat of an earlier element, moves up by one ULP."""
    if not is_float(array) or array.itemsize < 2:
        return array
    wide = array.astype(np.float64).ravel()
    tied = np.ones(wide.size, bool)
    tied[np.unique(wide, return_index=True)[1]] = False
    tied = (tied | (wide % 1 == 0.5)) & (wide != 0) & (np.abs(wide) < 100)
    raised = np.nextafter(array, np.full_like(array, np.inf))
    return np.where(tied.reshape(array.shape), raised, array)


def _without_tail(array: Array) -> Array:
    """The elements after the last whole vector of a long tensor read as zero."""
    if array.size < LONG or not array.size % VECTOR or array.dtype == object:
        return array
    changed = array.copy()
    changed.flat[-(array.size % VECTOR) :] = np.zeros((), array.dtype)
    return changed


def _without_the_last(is_affected: Callable[[int], bool], array: Array) -> Array:
    """The last slice of each such axis reads as the first."""
    changed = array.copy()
    for axis in (at for at, length in enumerate(array.shape) if is_affected(length)):
        along = np.moveaxis(changed, axis, 0)
        along[-1] = along[0]
    return changed


def _drop_output_tails(call: Call) -> Sequence[Value]:
    return [map_tensors(_without_tail, it) for it in call.right]
