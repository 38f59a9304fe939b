"""OpenCV's dnn module."""

from __future__ import annotations

from typing import Any

import numpy as np

from onnx_conformance.backends.adapter import Adapter, Request, stage
from onnx_conformance.backends.adapters.common import declines, require_numeric_tensors, types_of


class OpenCv(Adapter):
    install = "pip install opencv-python-headless"
    can_fork = True

    def __init__(self, options: dict[str, str]) -> None:
        import cv2

        self._cv2 = cv2
        cv2.setNumThreads(1)

    def version(self) -> str:
        return self._cv2.__version__

    def is_unsupported(self, error: Exception) -> bool:
        return declines(error)

    def run(self, request: Request) -> list[Any]:
        with stage("import"):
            net = self._cv2.dnn.readNetFromONNX(np.frombuffer(request.model, np.uint8))
            if net.empty():
                # A refused model only gives its reason when it is used.
                net.setInput(np.zeros(1, np.float32))
        require_numeric_tensors(types_of(request))
        with stage("run"):
            for name, value in request.inputs.items():
                # A plain array's last axis may be read as an image's channels.
                net.setInput(self._cv2.Mat(value, wrap_channels=False), name)
            return list(net.forward(list(request.output_types)))
