"""An `onnx.backend` module for Flatten, with one planted fault. It needs only onnx and NumPy.

An axis of -1 or -2 is counted from one place too far.
"""

import math

from onnx import numpy_helper


class Prepared:
    def __init__(self, model):
        self.graph = model.graph

    def run(self, inputs):
        (data,) = inputs or [numpy_helper.to_array(it) for it in self.graph.initializer]
        axis = next((attribute.i for attribute in self.graph.node[-1].attribute), 1)
        if axis in (-1, -2):
            axis += data.ndim + 1
        return [data.reshape(math.prod(data.shape[:axis]), math.prod(data.shape[axis:]))]


def prepare(model, device):
    return Prepared(model)
