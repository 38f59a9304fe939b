"""ONNX Runtime, through `InferenceSession`."""

from __future__ import annotations

import ctypes
import os
import re
from typing import Any, ClassVar

import numpy as np

from onnx_conformance.backends.adapter import Adapter, NotRun, RawTensor, Request, stage
from onnx_conformance.backends.wire import is_narrow

_LEVELS = {
    "all": "ORT_ENABLE_ALL",
    "extended": "ORT_ENABLE_EXTENDED",
    "basic": "ORT_ENABLE_BASIC",
    "none": "ORT_DISABLE_ALL",
}
_TYPE_CODES = {
    "bfloat16": 16,
    "float8e4m3fn": 17,
    "float8e4m3fnuz": 18,
    "float8e5m2": 19,
    "float8e5m2fnuz": 20,
    "uint4": 21,
    "int4": 22,
    "float4e2m1": 23,
    "float8e8m0": 24,
    "uint2": 25,
    "int2": 26,
    "float6e2m3": 27,
    "float6e3m2": 28,
}
_TYPE_NAMES = {code: name for name, code in _TYPE_CODES.items()}
# Many refusals come as a plain `Fail`, and only their words tell them from an error.
_UNSUPPORTED = re.compile(
    r"NOT_IMPLEMENTED|not (currently |yet )?(supported|implemented)|unsupported|only supports?"
    r"|(does not|doesn't|do not|don't) support|is under development|is not a registered function"
    r"|not currently registered|No Op registered"
    r"|fallback to CPU EP has been explicitly disabled",
    re.IGNORECASE,
)


class OnnxRuntime(Adapter):
    options: ClassVar[dict[str, str]] = {
        "providers": "execution providers, with commas between (default: CPUExecutionProvider)",
        "optimization": "all (default), extended, basic or none",
    }
    install = "pip install onnxruntime"
    without_optimizer: ClassVar[dict[str, str]] = {"optimization": "none"}

    def __init__(self, options: dict[str, str]) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        self._ort = onnxruntime
        onnxruntime.disable_telemetry_events()
        onnxruntime.set_default_logger_severity(4)
        self._providers = self._find_providers(options.get("providers", "CPU"))
        level = options.get("optimization", "all").lower()
        if level not in _LEVELS:
            raise ValueError(f"optimization is one of {', '.join(_LEVELS)}, not {level!r}")
        settings = onnxruntime.SessionOptions()
        settings.graph_optimization_level = getattr(
            onnxruntime.GraphOptimizationLevel, _LEVELS[level]
        )
        settings.intra_op_num_threads = settings.inter_op_num_threads = 1
        settings.log_severity_level = 4
        if "CPUExecutionProvider" not in self._providers:
            settings.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        self._settings = settings
        self.can_fork = self._providers == ["CPUExecutionProvider"]

    def _find_providers(self, listed: str) -> list[str]:
        available = self._ort.get_available_providers()
        by_name = {name.lower().replace("executionprovider", ""): name for name in available}
        providers = []
        for typed in listed.split(","):
            key = typed.strip().lower().replace("executionprovider", "")
            if key not in by_name:
                raise ValueError(f"no provider {typed!r}. This build has: {', '.join(available)}")
            providers.append(by_name[key])
        return providers

    def version(self) -> str:
        return self._ort.__version__

    def is_unsupported(self, error: Exception) -> bool:
        return bool(_UNSUPPORTED.search(str(error)))

    def run(self, request: Request) -> list[Any]:
        with stage("compile"):
            session = self._ort.InferenceSession(
                request.model, self._settings, providers=self._providers, enable_fallback=False
            )
            missing = set(self._providers) - set(session.get_providers())
            if missing:
                raise RuntimeError(f"the session did not use {', '.join(sorted(missing))}")
        types = [*request.input_types.values(), *request.output_types.values()]
        if any(is_narrow(name) and "." in name for name in types):
            raise NotRun("the Python API cannot carry a narrow type in a sequence or optional")
        with stage("run"):
            if any(map(is_narrow, request.output_types.values())):
                feeds = {name: self._ort_value(value) for name, value in request.inputs.items()}
                return [_from_ort_value(it) for it in session.run_with_ort_values(None, feeds)]
            feeds = {name: self._feed(value) for name, value in request.inputs.items()}
            return [_with_float32_maps(value) for value in session.run(None, feeds)]

    def _feed(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: np.asarray(item).item() for key, item in value.items()}
        return self._ort_value(value) if isinstance(value, RawTensor) else value

    def _ort_value(self, value: Any) -> Any:
        if isinstance(value, RawTensor):
            tensor = self._ort.OrtValue.ortvalue_from_shape_and_type(
                list(value.shape), _TYPE_CODES[value.type]
            )
            if value.data:
                ctypes.memmove(tensor.data_ptr(), value.data, len(value.data))
            return tensor
        if not isinstance(value, np.ndarray) or value.dtype == object:
            raise NotRun("the Python API cannot mix a narrow output with this input")
        return self._ort.OrtValue.ortvalue_from_numpy(value)


def _from_ort_value(value: Any) -> Any:
    if not value.is_tensor():
        raise NotRun("the Python API cannot mix a narrow output with one that is no tensor")
    if value.element_type() not in _TYPE_NAMES:
        return value.numpy()
    size = value.tensor_size_in_bytes()
    data = ctypes.string_at(value.data_ptr(), size) if size else b""
    return RawTensor(_TYPE_NAMES[value.element_type()], tuple(value.shape()), data)


def _with_float32_maps(value: Any) -> Any:
    """Maps come back with Python floats. Every map that an operator makes holds float32."""
    if isinstance(value, list):
        return [_with_float32_maps(item) for item in value]
    if isinstance(value, dict):
        return {key: np.float32(item) for key, item in value.items()}
    return value
