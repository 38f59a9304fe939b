"""The rules that plant faults. None of them knows any one operator."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np
from onnx import NodeProto

from onnx_conformance.ir import schemas
from onnx_conformance.ir.schemas import OpVersion
from onnx_conformance.ir.types import BY_DTYPE
from onnx_conformance.ir.values import Array, Value
from onnx_conformance.reference.numerics import is_float
from onnx_conformance.reference.registry import implementations

from .calls import Call, Change

AXIS_NAMES = ("axis", "axes")
# A kernel's main loop takes this many elements at once, and is used from this length up.
VECTOR, LONG = 8, 32

# Given a call and its right results: the faulty results, or None where the fault lies dormant.
Run = Callable[[Call, Sequence[Value]], Sequence[Value] | None]
Probe = Callable[[Call], Call | None]


@dataclass(frozen=True)
class Fault:
    rule: str
    detail: str
    run: Run
    # Turns a case into one that should wake the fault, whatever the generators hold.
    probe: Probe | None = None
    # An attribute or input exists to change the answer, so no evidence is needed that it can.
    presumed_to_matter: bool = False
    # Whether only a large change counts, because the fault itself moves its inputs by one ULP.
    coarse: bool = False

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
            probe = _on_data(partial(_with_all_digits, np.dtype(wide)))
            yield Fault("narrow", f"{wide}_in_{narrow}", partial(_run_through, detour), probe)
    if any(name in op.attributes or name in [it.name for it in op.inputs] for name in AXIS_NAMES):
        yield Fault("negative_axes", "", _altering(_negative_axes_as_zero), _with_negative_axes)
    if op.inputs:
        yield Fault(
            "empty", "", _refuse_empty, _on_data(lambda array: array[:0] if array.ndim else array)
        )
        yield Fault("nan", "", _altering(_on_data(_nan_as_zero)), _on_data(_with_nan))
        yield Fault(
            "ties", "", _altering(_on_data(_ties_broken)), _on_data(_with_ties), coarse=True
        )
        yield Fault("tail", "input", _altering(_on_data(_without_tail)), _on_data(_lengthened))
    yield Fault("tail", "output", _drop_output_tails, _on_data(_lengthened))


def _altering(alter: Probe) -> Run:
    def run(call: Call, right: Sequence[Value]) -> Sequence[Value] | None:
        altered = alter(call)
        return None if altered is None else altered.results()

    return run


def _editing(edit: Callable[[NodeProto], None]) -> Run:
    return _altering(lambda call: call.edited(edit))


def _on_data(change: Change) -> Probe:
    return lambda call: call.changed(change, call.data)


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


def _run_as(neighbour: OpVersion, call: Call, right: Sequence[Value]) -> Sequence[Value] | None:
    """Only where the node is also one of the neighbour's: otherwise any case would fail."""
    names = {attribute.name for attribute in call.node.attribute}
    schema = neighbour.schema
    fits = schema.min_input <= len(call.node.input) <= schema.max_input
    if not (fits and neighbour.required_attributes <= names <= neighbour.attributes.keys()):
        return None
    return replace(call, opsets={**call.opsets, call.op.domain: neighbour.version}).results()


def _detour(wide: np.dtype, narrow: np.dtype, array: Array) -> Array:
    return array.astype(narrow).astype(wide) if array.dtype == wide else array


def _with_all_digits(wide: np.dtype, array: Array) -> Array:
    if array.dtype != wide:
        return array
    return (
        array * (1 + 2.0**-30)
        if is_float(array)
        else np.where(array == array.flat[-1:], 2**53 + 1, array)
    )


def _run_through(detour: Change, call: Call, right: Sequence[Value]) -> Sequence[Value]:
    altered = call.changed(detour)
    results = right if altered is None else altered.results()
    return [detour(it) if isinstance(it, np.ndarray) else it for it in results]


def _with_axes(call: Call, move: Callable[[int], int]) -> Call | None:
    def edit(node: NodeProto) -> None:
        for attribute in node.attribute:
            if attribute.name in AXIS_NAMES:
                attribute.ints[:] = [move(axis) for axis in attribute.ints]
                if attribute.HasField("i"):
                    attribute.i = move(attribute.i)

    def change(axes: Array) -> Array:
        return np.array([move(int(it)) for it in axes.flat], axes.dtype).reshape(axes.shape)

    return call.edited(edit) or call.changed(change, AXIS_NAMES)


def _negative_axes_as_zero(call: Call) -> Call | None:
    return _with_axes(call, lambda axis: max(axis, 0))


def _with_negative_axes(call: Call) -> Call | None:
    """Only where the text allows them."""
    schema = call.op.schema
    described = [*schema.attributes.values(), *schema.inputs]
    text = " ".join(it.description for it in described if it.name in AXIS_NAMES).lower()
    ranks = [array.ndim for array in call.arrays(call.data).values()]
    if not ranks or not ("negative value" in text or "[-r" in text):
        return None
    return _with_axes(call, lambda axis: axis - ranks[0] if axis >= 0 else axis)


def _refuse_empty(call: Call, right: Sequence[Value]) -> None:
    if any(array.size == 0 for array in call.arrays(call.data).values()):
        raise ZeroDivisionError("an empty tensor")


def _nan_as_zero(array: Array) -> Array:
    return np.where(np.isnan(array), np.zeros_like(array), array) if is_float(array) else array


def _with_nan(array: Array) -> Array:
    if not BY_DTYPE[array.dtype].has_nan:
        return array
    changed = array.copy()
    changed.flat[::3] = np.nan
    return changed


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


def _with_ties(array: Array) -> Array:
    return (
        (np.rint(array.astype(np.float64) * 2) / 2).astype(array.dtype)
        if is_float(array)
        else array
    )


def _without_tail(array: Array) -> Array:
    """The elements after the last whole vector of a long tensor read as zero."""
    if array.size < LONG or not array.size % VECTOR or array.dtype == object:
        return array
    changed = array.copy()
    changed.flat[-(array.size % VECTOR) :] = np.zeros((), array.dtype)
    return changed


def _lengthened(array: Array) -> Array:
    if not array.ndim or not array.size:
        return array
    return array.take(np.arange(LONG + 3) % array.shape[-1], axis=-1)


def _drop_output_tails(call: Call, right: Sequence[Value]) -> Sequence[Value]:
    return [_without_tail(it) if isinstance(it, np.ndarray) else it for it in right]
