"""The reference with one fault that only a second run, threads or external data bring out."""

import numpy as np

from onnx_conformance.backends.adapter import Adapter
from onnx_conformance.backends.adapters.reference import Reference


class Faulty(Reference):
    options = {"fault": "which"}  # noqa: RUF012
    with_threads = {"threads": "4"}  # noqa: RUF012

    def __init__(self, options):
        self.fault, self.has_threads = options.get("fault"), "threads" in options

    def load(self, request):
        if self.fault == "no_files" and request.files:
            raise ValueError("cannot open the external data")
        right, earlier = super().load(request), []

        def run(inputs):
            outputs = [np.array(it) for it in right(inputs)]
            earlier.append(outputs)
            if self.fault == "stale":
                return earlier[0]
            if self.fault == "one_buffer":
                earlier[0][0][...] = outputs[0]
                return earlier[0]
            if self.fault == "in_place":
                next(iter(inputs.values()))[...] = 7
            if self.fault == "raises" and len(earlier) > 1:
                raise ValueError("the arena is spent")
            if self.fault == "race" and self.has_threads and len(earlier) == 3:
                outputs[0].flat[-1] += 1
            return outputs

        return run


class WithRunOnly(Adapter):
    """As adapters were written before `load`."""

    def version(self):
        return "1"

    def run(self, request):
        return Reference({}).run(request)
