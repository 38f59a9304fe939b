"""For tests that keep a right value, worked out from the specification."""

import numpy as np
from onnx import NodeProto

from onnx_conformance.ir import schemas
from onnx_conformance.ir.protos import make_attribute
from onnx_conformance.reference.bounds.answers import value_of
from onnx_conformance.reference.engine.interpreter import run_nodes


def answers(name, version, *inputs, outputs=1, **attributes):
    """The reference's answers, with their bounds, for one node."""
    op = schemas.at_opset(name, version)
    values = {f"in{position}": it for position, it in enumerate(inputs) if it is not None}
    node = NodeProto(
        op_type=name,
        domain=op.domain,
        input=["" if it is None else f"in{position}" for position, it in enumerate(inputs)],
        output=[f"out{position}" for position in range(outputs)],
        attribute=[make_attribute(key, op.attributes[key], it) for key, it in attributes.items()],
    )
    return run_nodes([node], values, list(node.output), {"": 13, op.domain: version})


def evaluate(name, version, *inputs, outputs=1, **attributes):
    """The reference's value for one node, or a list if it has several outputs."""
    values = [value_of(it) for it in answers(name, version, *inputs, outputs=outputs, **attributes)]
    return values[0] if outputs == 1 else values


def floats(numbers):
    return np.array(numbers, np.float32)


def ints(numbers):
    return np.array(numbers, np.int64)
