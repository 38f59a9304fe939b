"""A small ONNX runtime in NumPy, with the onnx.backend interface and two bugs."""

import numpy as np
from onnx import helper, numpy_helper

__version__ = "0.1"


def div(a, b):
    if a.dtype.kind == "f":
        return a / b
    return a // b


def reshape(data, shape, allowzero=0):
    return data.reshape(shape)


KERNELS = {"Add": np.add, "Div": div, "Identity": lambda x: x, "Reshape": reshape}


class Session:
    def __init__(self, graph):
        self.graph = graph

    def run(self, inputs):
        values = {it.name: numpy_helper.to_array(it) for it in self.graph.initializer}
        fed = [it.name for it in self.graph.input if it.name not in values]
        values.update(zip(fed, inputs, strict=True))
        for node in self.graph.node:
            operands = [values[name] for name in node.input]
            attributes = {it.name: helper.get_attribute_value(it) for it in node.attribute}
            values[node.output[0]] = KERNELS[node.op_type](*operands, **attributes)
        return [values[it.name] for it in self.graph.output]


def prepare(model, device):
    for node in model.graph.node:
        if node.op_type not in KERNELS:
            raise NotImplementedError(f"no kernel for {node.op_type}")
    return Session(model.graph)
