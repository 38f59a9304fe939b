import numpy as np
import pytest

from onnx_conformance.reference.bounds.answers import value_of
from support.cases import unvaried
from support.nodes import evaluate, floats, ints, run_nodes


def test_momentum_ignores_beta_in_the_first_step():
    options = {"alpha": 0.5, "beta": 0.25, "norm_coefficient": 0.0, "mode": "standard"}
    tensors = floats(10), floats(4), floats(2)
    assert evaluate("Momentum", 1, floats(1), ints(0), *tensors, outputs=2, **options) == [5, 5]
    assert evaluate("Momentum", 1, floats(1), ints(1), *tensors, outputs=2, **options) == [8, 2]


def test_adams_first_corrected_step_has_the_size_of_the_rate():
    tensors = floats(10), floats(4), floats(0), floats(0)
    x, _, _ = evaluate("Adam", 1, floats(0.5), ints(1), *tensors, outputs=3, epsilon=0.0)
    assert x == pytest.approx(9.5)


def loss_with(graph, values, name, index, step):
    moved = values[name].copy()
    moved[index] += step
    nodes = [node for node in graph.nodes[:-1] if name not in node.output]
    return value_of(run_nodes(nodes, {**values, name: moved}, ["loss"], graph.opsets)[0])


def test_gradients_agree_with_central_differences():
    cases = {
        case.params.get("graph"): case
        for case in unvaried("Gradient")
        if case.kind == "valid" and case.types["T2"] == "float64"
    }
    assert len(cases) > 10
    for case in cases.values():
        graph = case.graph()
        values = {operand.name: operand.value for operand in graph.operands}
        node = graph.nodes[-1]
        xs = next(it.strings for it in node.attribute if it.name == "xs")
        for name, fed, output in zip(map(bytes.decode, xs), node.input, node.output, strict=False):
            if not output:
                continue
            (found,) = run_nodes(graph.nodes, values, [output], graph.opsets)
            point = {**values, name: values[fed]}
            for index in np.ndindex(found.value.shape):
                low, high = (loss_with(graph, point, name, index, it) for it in (-1e-6, 1e-6))
                assert found.value[index] == pytest.approx((high - low) / 2e-6, abs=1e-6), case.id
