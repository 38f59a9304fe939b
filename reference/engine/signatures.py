"""Holds a node to its operator's schema, and a value to its declaration."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from onnx import AttributeProto, NodeProto, TypeProto, ValueInfoProto

from onnx_conformance.graphs.graph import plain_domain
from onnx_conformance.ir import schemas
from onnx_conformance.ir.protos import UNREADABLE, read_attribute, read_type
from onnx_conformance.ir.schemas import (
    LEGACY_ATTRIBUTE,
    NEGATIVE_AXES_SINCE,
    NEWEST_OPSETS,
    Formal,
    OpVersion,
)
from onnx_conformance.ir.values import Opt, Seq, Value, type_of
from onnx_conformance.reference.engine.validity import (
    MOST_AXES,
    Malformed,
    Unspecified,
    limit_size,
    unspecified_if,
)

# In every operator that has one of these attributes, the text gives a meaning to 0 and 1 only.
FLAGS = frozenset(
    """
    align_corners allowzero antialias broadcast ceil_mode count_include_pad detect_negative
    detect_positive exclude_outside exclusive fmod input_forget interleaved inverse
    is_case_sensitive is_causal keepdims largest new_axis noop_with_empty_axes one_class onesided
    periodic reverse saturate select_last_index sorted spatial training_mode upper zeros
    """.split()  # noqa: SIM905
)
# These stand for real numbers in a formula. Other float attributes are data, and may be anything.
_COEFFICIENTS = frozenset(
    """
    activation_alpha activation_beta alpha base_values beta bias class_weights clip coefficients
    cubic_coeff_a decay_factor epsilon gamma height_scale high intercepts kernel_params lambd low
    mean momentum norm_coefficient norm_coefficient_post offset p prob_a prob_b ratio rho scale
    scales softcap spatial_scale support_vectors target_weights weights width_scale
    """.split()  # noqa: SIM905
)
# Lists that are empty for a scalar, and operators whose text says what an empty list means.
_MAY_BE_EMPTY = {"shape", "perm", "Constant", "MeanVarianceNormalization"}
_ALWAYS_COUNT_FROM_THE_BACK = ("Gather", "LpNormalization", "OneHot", "Scatter")


def operator_of(node: NodeProto, opsets: Mapping[str, int]) -> OpVersion:
    domain, name = plain_domain(node.domain), node.op_type
    if domain not in opsets:
        raise Malformed(f"the model imports no opset of the domain {domain!r}")
    if domain not in NEWEST_OPSETS:
        raise Unspecified(f"The specification does not define {domain}.{name}.")
    unspecified_if(opsets[domain] > NEWEST_OPSETS[domain], "The opset is newer than the reference.")
    try:
        op = schemas.at_opset(name, opsets[domain])
    except LookupError as error:
        raise Malformed(str(error)) from None
    if op.domain != domain:
        raise Malformed(f"{name} is in the domain {op.domain!r}, not {domain!r}")
    if op.deprecated:
        raise Malformed(f"{name} is deprecated since opset {op.version}")
    return op


def check_arity(op: OpVersion, inputs: Sequence[str], outputs: Sequence[str]) -> None:
    if len(inputs) not in op.input_counts:
        raise Malformed(f"{op.name} cannot have {len(inputs)} inputs")
    for position, name in enumerate(inputs):
        if not name and not (formal := op.input_at(position)).optional:
            raise Malformed(f"{op.name} needs the input {formal.name}")

    if len(outputs) not in op.output_counts:
        raise Malformed(f"{op.name} cannot have {len(outputs)} outputs")
    for position, name in enumerate(outputs):
        if not name and not (formal := op.output_at(position)).optional:
            if not formal.variadic:
                raise Malformed(f"{op.name} needs the output {formal.name}")
            unspecified_if(op.name != "Gradient", "The text lets no variadic output be left out.")


def attributes_of(op: OpVersion, node: NodeProto) -> dict[str, Any]:
    """By name, with the schema's defaults for those that the node leaves out."""
    written = {}
    for attribute in node.attribute[:]:
        name = attribute.name
        if name not in op.attributes:
            raise Malformed(f"{op.name} has no attribute {name} in version {op.version}")
        if name in written:
            raise Malformed(f"the attribute {name} is given twice")
        if attribute.type != op.attributes[name] or attribute.ref_attr_name:
            kind = AttributeProto.AttributeType.Name(op.attributes[name])
            raise Malformed(f"the attribute {name} must have a value of type {kind}")
        written[name] = _value_of(op, attribute)
    if missing := op.required_attributes.difference(written):
        raise Malformed(f"{op.name} needs the attribute {min(missing)}")
    written.pop(LEGACY_ATTRIBUTE, None)
    return op.defaults | written


def _value_of(op: OpVersion, attribute: AttributeProto) -> Any:
    name = attribute.name
    try:
        value = read_attribute(attribute)
    except UNREADABLE as error:
        raise Malformed(f"the attribute {name} cannot be read: {error}") from None
    if isinstance(value, list) and not value:
        unspecified_if(
            _MAY_BE_EMPTY.isdisjoint((name, op.name)),
            f"The text does not say whether an empty {name} counts as left out.",
        )
    elif name in FLAGS:
        unspecified_if(value not in (0, 1), f"The text gives {name} a meaning only for 0 and 1.")
    elif name in ("axis", "axes") and op.version < NEGATIVE_AXES_SINCE and not op.domain:
        is_negative = min(attribute.ints[:] or [attribute.i]) < 0 and value != op.defaults.get(name)
        unspecified_if(
            is_negative and op.name not in _ALWAYS_COUNT_FROM_THE_BACK,
            "Only version 11 says what a negative axis means.",
        )
    elif name in _COEFFICIENTS:
        numbers = attribute.floats[:] or [attribute.f]
        if not all(map(math.isfinite, numbers)):
            raise Unspecified(f"The text takes {name} to be finite.")
    return value


def check_types(
    op: OpVersion,
    formal_at: Callable[[int], Formal],
    values: Sequence[Value | None],
    bound: dict[str, str],
) -> None:
    """Of a node's inputs, or its outputs. `bound` gathers the type that each parameter has."""
    for position, value in enumerate(values):
        if value is None:
            continue
        formal, found = formal_at(position), type_of(value)
        if bound.get(formal.type) != found:
            if found not in op.type_params.get(formal.type, (formal.type,)):
                raise Malformed(f"{formal.name} cannot be {found} in {op.name} {op.version}")
            if formal.homogeneous and bound.setdefault(formal.type, found) != found:
                due = bound[formal.type]
                raise Malformed(f"{formal.name} is {found}, but {formal.type} is {due}")
        if isinstance(value, np.ndarray) and value.ndim > MOST_AXES:
            limit_size(value.shape)


def check_declaration(declared: ValueInfoProto, value: Value) -> None:
    """A declaration may leave out the type, the rank or any size."""
    try:
        type_name = read_type(declared.type)
    except (ValueError, KeyError):
        return
    # A body may give back an optional's element, as onnx's own example of Loop does.
    found = type_of(value)
    if type_name not in (found, f"optional.{found}"):
        raise Malformed(f"{declared.name} is declared as {type_name}, but is {found}")
    unspecified_if(
        not _has_the_shape(declared.type, value),
        f"{declared.name} does not have the shape that is declared.",
    )


def _has_the_shape(declared: TypeProto, value: Value | None) -> bool:
    """Each tensor of a sequence or an optional is held to the one shape that is declared."""
    if declared.HasField("optional_type"):
        item = value.item if isinstance(value, Opt) else value
        return _has_the_shape(declared.optional_type.elem_type, item)
    if isinstance(value, Seq):
        return all(_has_the_shape(declared.sequence_type.elem_type, it) for it in value.items)
    if not (isinstance(value, np.ndarray) and declared.tensor_type.HasField("shape")):
        return True
    dims = declared.tensor_type.shape.dim[:]
    return len(dims) == value.ndim and all(
        not dim.HasField("dim_value") or dim.dim_value == size
        for dim, size in zip(dims, value.shape, strict=True)
    )
