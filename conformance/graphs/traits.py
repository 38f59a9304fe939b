"""What tells one use of an operator from another. Nodes and cases are described alike."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import permutations, zip_longest
from typing import Any, NamedTuple

import numpy as np
from onnx import AttributeProto, helper

from onnx_conformance.graphs.reading import Declared, Node
from onnx_conformance.ir.schemas import LEGACY_ATTRIBUTE, Formal, OpVersion
from onnx_conformance.ir.types import BY_CODE, BY_DTYPE, ELEMENTS
from onnx_conformance.ir.values import Array

# Integer attributes that name a choice, and those that name a position. The rest are counts or
# flags.
_ENUMERATED = re.compile(r"to|p|.*(type|precision|mode)")
_POSITIONS = re.compile(r".*axis|start|end")
# A list of only this number means what no list means.
NEUTRAL = {"strides": 1, "dilations": 1, "pads": 0, "output_padding": 0}
_NUMBERS = (AttributeProto.INT, AttributeProto.INTS, AttributeProto.FLOAT, AttributeProto.FLOATS)
_LONGEST_SPELLED = 12

SET, NEGATIVE, ZERO = "{} set", "a negative value in {}", "a zero in {}"
EMPTY, NOT_FINITE = "an empty {}", "NaN or infinity in {}"
LARGE, SUBNORMAL = "integers beyond 2^24 in {}", "a subnormal in {}"
BROADCAST, UNFOLDED = "broadcasting of {}", "{} not folded to a constant"
_UNUSUAL_DATA = (EMPTY, NOT_FINITE, LARGE, SUBNORMAL)

# The attribute or operand that it is about, and a description.
Trait = tuple[str, str]


class Feature(NamedTuple):
    """Something that a use has or lacks, such as a negative axis."""

    kind: str
    subject: str

    def __str__(self) -> str:
        return self.kind.format(self.subject)


@dataclass
class Traits:
    # Choices, such as a rounding mode or whether there is a bias. A case must share them all.
    modes: dict[str, str] = field(default_factory=dict)
    # A case may have only features that the node has, or may have at run time.
    features: set[Feature] = field(default_factory=set)
    possible: set[Feature] = field(default_factory=set)
    # Exact values and ranks, where they are known. Few cases share them all.
    details: dict[str, str] = field(default_factory=dict)

    @property
    def has_ordinary_data(self) -> bool:
        return not any(it.kind in _UNUSUAL_DATA for it in self.features)

    @property
    def demands(self) -> list[Trait]:
        """What the cases must have between them to speak for this use."""
        modes = [(name, f"{name}={value}") for name, value in self.modes.items()]
        return modes + [(it.subject, str(it)) for it in sorted(self.features)]

    def conflicts(self, case: Traits) -> frozenset[Trait]:
        """The case's modes and features that the node cannot have."""
        allowed = [*self.demands, *((it.subject, str(it)) for it in self.possible)]
        return frozenset(case.demands).difference(allowed)

    def differences(self, case: Traits) -> frozenset[Trait]:
        """The conflicts, and the case's details that the node is known not to have."""
        details = case.details.items()
        other = [(name, value) for name, value in details if self.details.get(name, value) != value]
        return self.conflicts(case).union(other)


def traits_of(node: Node) -> Traits:
    op = node.op
    assert op is not None
    traits = Traits()
    for name, value in attributes_of(node).items():
        _add_attribute(traits, op, name, value)
    for formals, operands in ((op.inputs, node.inputs), (op.outputs, node.outputs)):
        for position, formal in enumerate(formals):
            if formal.variadic:
                traits.details[f"count of {formal.name}"] = str(len(operands) - position)
            elif formal.optional:
                is_present = position < len(operands) and operands[position] is not None
                role = "input" if formals is op.inputs else "output"
                traits.modes[f"{role} {formal.name}"] = "given" if is_present else "none"
    for formal, operand in _present(op, node.inputs):
        _add_operand(traits, op, formal, operand)
    if "multidirectional" in (op.schema.doc or ""):
        _add_broadcasting(traits, list(_present(op, node.inputs)))
    return traits


def attributes_of(node: Node) -> dict[str, Any]:
    """Each attribute that the schema has, as a plain value; None if it is omitted."""
    assert node.op is not None
    values = dict.fromkeys(sorted(node.op.attributes)) | node.op.defaults
    values |= {it.name: _plain(it) for it in node.proto.attribute}
    values.pop(LEGACY_ATTRIBUTE, None)
    return values


def _plain(attribute: AttributeProto) -> Any:
    """A tensor stands as its type, and a graph as its operators."""
    if attribute.HasField("t") or attribute.HasField("sparse_tensor"):
        tensor = attribute.t if attribute.HasField("t") else attribute.sparse_tensor.values
        return BY_CODE[tensor.data_type].name if tensor.data_type in BY_CODE else "unknown"
    match attribute.type:
        case AttributeProto.GRAPH:
            return sorted({str(node.op_type) for node in attribute.g.node})
        case AttributeProto.STRING:
            return attribute.s.decode(errors="replace")
        case AttributeProto.STRINGS:
            return [it.decode(errors="replace") for it in attribute.strings]
    return helper.get_attribute_value(attribute) if attribute.type in _NUMBERS else "other"


def spelled(value: Any) -> str:
    if isinstance(value, list):
        if len(value) > _LONGEST_SPELLED:
            return f"[{len(value)} values]"
        return f"[{','.join(map(spelled, value))}]"
    if isinstance(value, float):
        return f"{value:g}"
    return "none" if value is None else str(value)


def _add_attribute(traits: Traits, op: OpVersion, name: str, value: Any) -> None:
    kind = op.attributes.get(name)
    if name in NEUTRAL and isinstance(value, list) and set(value) == {NEUTRAL[name]}:
        value = None
    if kind == AttributeProto.GRAPH:
        traits.details[f"operators of {name}"] = spelled(value)
    elif kind == AttributeProto.INT and not _POSITIONS.fullmatch(name):
        if isinstance(value, int) and value not in (0, 1) and not _ENUMERATED.fullmatch(name):
            traits.modes[name] = "2 or more" if value > 0 else "negative"
            traits.details[name] = spelled(value)
        else:
            traits.modes[name] = spelled(value)
    elif kind in (AttributeProto.STRING, AttributeProto.TENSOR, None) or name == "activations":
        traits.modes[name] = spelled(value)
    else:
        traits.details[name] = spelled(value)
        if kind != AttributeProto.INT and spelled(value) != spelled(op.defaults.get(name)):
            traits.features.add(Feature(SET, name))
        numbers = value if isinstance(value, list) else [value]
        if any(isinstance(it, int) and it < 0 for it in numbers):
            traits.features.add(Feature(NEGATIVE, name))


def _present(op: OpVersion, inputs: Sequence[Declared | None]) -> Iterator[tuple[Formal, Declared]]:
    for position, operand in enumerate(inputs):
        if operand is not None and op.inputs:
            yield op.input_at(position), operand


def _add_operand(traits: Traits, op: OpVersion, formal: Formal, operand: Declared) -> None:
    name, dims, value = formal.name, operand.dims, operand.value
    if operand.source == "foldable":
        traits.possible.add(Feature(UNFOLDED, name))
    else:
        origin = "constant" if operand.is_constant else "computed"
        traits.details.setdefault(f"origin of {name}", origin)
    if dims is not None:
        traits.details.setdefault(f"rank of {name}", str(len(dims)))
    if dims is not None and 0 in dims:
        traits.features.add(Feature(EMPTY, name))
    elif dims is None or not all(isinstance(it, int) for it in dims):
        traits.possible.add(Feature(EMPTY, name))

    # Shapes, axes and indices steer an operator as attributes do.
    steers = operand.type in ("int32", "int64") and (
        formal.type not in op.type_params or formal.type != op.inputs[0].type
    )
    if value is None:
        kinds = (NEGATIVE, ZERO, NOT_FINITE, LARGE, SUBNORMAL)
        traits.possible.update(Feature(kind, name) for kind in kinds)
        return
    traits.features.update(Feature(kind, name) for kind in _unusual_values(value))
    if steers and value.dtype.kind == "i":
        traits.details[name] = spelled(value.ravel().tolist())
        if (value < 0).any():
            traits.features.add(Feature(NEGATIVE, name))
        if name == "shape" and (value == 0).any():
            traits.features.add(Feature(ZERO, name))


def _add_broadcasting(traits: Traits, inputs: Sequence[tuple[Formal, Declared]]) -> None:
    for (formal, operand), (_, other) in permutations(inputs, 2):
        feature = Feature(BROADCAST, formal.name)
        if operand.dims is None or other.dims is None:
            traits.possible.add(feature)
            continue
        for size, other_size in zip_longest(operand.dims[::-1], other.dims[::-1], fillvalue=1):
            if other_size == 1 or (size == other_size and size is not None):
                continue
            if size == 1:
                traits.features.add(feature)
            elif not isinstance(size, int):
                traits.possible.add(feature)


def _unusual_values(value: Array) -> Iterator[str]:
    element = BY_DTYPE.get(value.dtype, ELEMENTS["string"])
    if element.family == "float":
        with np.errstate(invalid="ignore"):
            sizes = np.abs(value.astype(np.float64))
        if not np.isfinite(sizes).all():
            yield NOT_FINITE
        if element.bits >= 16 and ((sizes > 0) & (sizes < element.finfo.smallest_normal)).any():
            yield SUBNORMAL
    elif element.is_integer and (np.abs(value.astype(np.float64)) > 2**24).any():
        yield LARGE
