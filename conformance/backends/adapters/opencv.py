"""OpenCV's dnn module."""

from __future__ import annotations

import re
from typing import Any, ClassVar

import numpy as np

from onnx_conformance.backends.adapter import Adapter, Loaded, Request, stage
from onnx_conformance.backends.adapters.common import (
    FOUR_THREADS,
    THREADS_HELP,
    declines,
    log_of,
    require_numeric_tensors,
    thread_count,
    types_of,
)

# An entry of the log, which may have several lines: [ INFO:0@1.3] global file.cpp:12 function TEXT
_LOG_ENTRY = re.compile(r"^\[ ?[A-Z]+:[^\]]*\] (?:global \S+ \S+ )?", re.MULTILINE)


class OpenCv(Adapter):
    options: ClassVar[dict[str, str]] = {"threads": THREADS_HELP}
    install = "pip install opencv-python-headless"
    with_threads = FOUR_THREADS

    def __init__(self, options: dict[str, str]) -> None:
        import cv2

        self._cv2 = cv2
        cv2.setNumThreads(thread_count(options))
        self.can_fork = thread_count(options) == 1

    def version(self) -> str:
        return self._cv2.__version__

    def is_unsupported(self, error: Exception) -> bool:
        return declines(error)

    def load(self, request: Request) -> Loaded:
        with stage("import"):
            net = self._read(request.model)
            if net.empty():
                raise RuntimeError(self._reason_for_refusing(request.model))
        require_numeric_tensors(types_of(request))

        @stage("run")
        def run(inputs: dict[str, Any]) -> list[Any]:
            for name, value in inputs.items():
                # A plain array's last axis may be read as an image's channels.
                net.setInput(self._cv2.Mat(value, wrap_channels=False), name)
            return list(net.forward(list(request.output_types)))

        return run

    def _read(self, model: bytes) -> Any:
        return self._cv2.dnn.readNetFromONNX(np.frombuffer(model, np.uint8))

    def _reason_for_refusing(self, model: bytes) -> str:
        """The importer raises nothing, and logs most reasons only at the level INFO."""
        logging = self._cv2.utils.logging
        level = logging.setLogLevel(logging.LOG_LEVEL_INFO)
        entries = _LOG_ENTRY.split(log_of(lambda: self._read(model)))
        logging.setLogLevel(level)
        reasons = [it for it in entries if "DNN/ONNX: " in it and "loading ONNX" not in it]
        return " ".join(" ".join(reasons).replace("\n>", " ").split()) or "the network is empty"
