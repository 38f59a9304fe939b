"""Any importable module with the `onnx.backend` interface."""

from __future__ import annotations

import importlib
import sys
from typing import Any, ClassVar
from unittest import SkipTest

from onnx_conformance.backends.adapter import Adapter, Request, Unsupported, stage
from onnx_conformance.backends.wire import with_arrays


class BackendModule(Adapter):
    options: ClassVar[dict[str, str]] = {"device": "the device to prepare for (default: CPU)"}

    def __init__(self, options: dict[str, str]) -> None:
        import onnx

        self._load = onnx.load_model_from_string
        self._module = importlib.import_module(options["module"])
        self._device = options.get("device", "CPU")
        if not hasattr(self._module, "prepare"):
            raise ValueError(f"{options['module']} has no `prepare`, as onnx.backend requires")

    def version(self) -> str:
        package = sys.modules[self._module.__name__.partition(".")[0]]
        return str(getattr(self._module, "__version__", getattr(package, "__version__", "unknown")))

    def is_unsupported(self, error: Exception) -> bool:
        # onnx.backend's own way to decline a model, BackendIsNotSupposedToImplementIt, is a skip.
        declines = isinstance(error, (NotImplementedError, SkipTest))
        return declines or type(error).__name__ == "NotImplemented"

    def run(self, request: Request) -> list[Any]:
        model = self._load(request.model)
        with stage("compile"):
            is_compatible = getattr(self._module, "is_compatible", None)
            if is_compatible is not None and not is_compatible(model, self._device):
                raise Unsupported("is_compatible returned False")
            prepared = self._module.prepare(model, self._device)
        with stage("run"):
            outputs = prepared.run([with_arrays(value) for value in request.inputs.values()])
        if isinstance(outputs, dict):
            return [outputs[name] for name in request.output_types]
        return list(outputs) if isinstance(outputs, (list, tuple)) else [outputs]
