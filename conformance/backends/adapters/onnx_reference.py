"""The reference implementation that ships with onnx."""

from __future__ import annotations

import warnings
from typing import Any

from onnx_conformance.backends.adapter import Adapter, Request, stage
from onnx_conformance.backends.wire import with_arrays


class OnnxReference(Adapter):
    install = "pip install onnx"
    can_fork = True

    def __init__(self, options: dict[str, str]) -> None:
        import onnx
        from onnx.reference import ReferenceEvaluator

        self._onnx = onnx
        self._evaluator = ReferenceEvaluator
        warnings.simplefilter("ignore")

    def version(self) -> str:
        return self._onnx.__version__

    def run(self, request: Request) -> list[Any]:
        with stage("import"):
            evaluator = self._evaluator(self._onnx.load_model_from_string(request.model))
        feeds = {name: with_arrays(value) for name, value in request.inputs.items()}
        with stage("run"):
            return list(evaluator.run(None, feeds))
