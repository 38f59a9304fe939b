"""An adapter that is right with its optimizer off. On, it refuses all but float32.

It never supports float16.
"""

from typing import ClassVar

import onnx

from onnx_conformance.backends.adapter import Adapter, Unsupported
from onnx_conformance.reference.bounds.answers import value_of
from onnx_conformance.reference.engine.interpreter import run_model


class FusingAdapter(Adapter):
    without_optimizer: ClassVar = {"fuse": "no"}

    def __init__(self, options):
        self.types = ("float32", "float64") if options.get("fuse") == "no" else ("float32",)

    def version(self):
        return "1.0"

    def run(self, request):
        if any(value.dtype.name not in self.types for value in request.inputs.values()):
            raise Unsupported("no kernel for this type")
        model = onnx.load_model_from_string(request.model)
        return [value_of(answer) for answer in run_model(model, request.inputs)]
