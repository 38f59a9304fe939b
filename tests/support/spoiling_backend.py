"""An adapter for Identity that always fails on int8, and on int16 only after it has run int32."""

import os
import signal
import time
from typing import ClassVar

from onnx_conformance.backends.adapter import Adapter


class SpoilingAdapter(Adapter):
    options: ClassVar = {"fault": "a verdict", "optimizes": "yes or no"}

    def __init__(self, options):
        self.fault = options["fault"]
        self.is_spoilt = False
        if options["optimizes"] == "yes":
            self.without_optimizer = {"optimizes": "no"}

    def version(self):
        return "1"

    def run(self, request):
        (value,) = request.inputs.values()
        self.is_spoilt |= value.dtype == "int32"
        fails = value.dtype == "int8" or (value.dtype == "int16" and self.is_spoilt)
        if fails and self.fault == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        if fails and self.fault == "timeout":
            time.sleep(120)
        return [value + 1 if fails else value]
