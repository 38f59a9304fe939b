"""For tests that keep a right value, worked out from the specification."""

import numpy as np
from onnx import NodeProto

from onnx_conformance.graphs.graph import Graph, Operand
from onnx_conformance.ir import schemas
from onnx_conformance.ir.protos import make_attribute
from onnx_conformance.reference.bounds.answers import value_of
from onnx_conformance.reference.engine.interpreter import run_graph
from onnx_conformance.reference.engine.ruling import ruling_on


def graph_of(nodes, values, outputs, opsets):
    return Graph(nodes, [Operand(*it) for it in values.items()], dict.fromkeys(outputs), opsets)


def run_nodes(nodes, values, outputs, opsets):
    return run_graph(graph_of(nodes, values, outputs, opsets))


def one_node(name, version, *inputs, outputs=1, **attributes):
    op = schemas.at_opset(name, version)
    values = {f"in{position}": it for position, it in enumerate(inputs) if it is not None}
    node = NodeProto(
        op_type=name,
        domain=op.domain,
        input=["" if it is None else f"in{position}" for position, it in enumerate(inputs)],
        output=[f"out{position}" for position in range(outputs)],
        attribute=[make_attribute(key, op.attributes[key], it) for key, it in attributes.items()],
    )
    return graph_of([node], values, node.output, {"": 13, op.domain: version})


def answers(*node, **attributes):
    """The reference's answers, with their bounds, for one node."""
    return run_graph(one_node(*node, **attributes))


def ruling(*node, **attributes):
    return ruling_on(one_node(*node, **attributes))


def evaluate(name, version, *inputs, outputs=1, **attributes):
    """The reference's value for one node, or a list if it has several outputs."""
    values = [value_of(it) for it in answers(name, version, *inputs, outputs=outputs, **attributes)]
    return values[0] if outputs == 1 else values


def floats(numbers):
    return np.array(numbers, np.float32)


def ints(numbers):
    return np.array(numbers, np.int64)
