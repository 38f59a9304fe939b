"""OpenVINO, through its ONNX frontend."""

from __future__ import annotations

import sys
from typing import Any, ClassVar

import numpy as np

from onnx_conformance.backends.adapter import (
    Adapter,
    Inferred,
    Loaded,
    NotRun,
    RawTensor,
    Request,
    stage,
)
from onnx_conformance.backends.adapters.common import (
    CHECK_HELP,
    FOUR_THREADS,
    THREADS_HELP,
    declines,
    load_by_bytes_or_path,
    thread_count,
    types_of,
)
from onnx_conformance.backends.wire import byte_size, is_narrow

_TYPE_NAMES = {
    **{f"i{bits}": f"int{bits}" for bits in (4, 8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (2, 4, 8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "boolean": "bool",
    "string": "string",
    "bf16": "bfloat16",
    "f8e4m3": "float8e4m3fn",
    "f8e5m2": "float8e5m2",
    "f8e8m0": "float8e8m0",
    "f4e2m1": "float4e2m1",
}


class OpenVino(Adapter):
    options: ClassVar[dict[str, str]] = {
        "device": "the device to compile for (default: CPU)",
        "precision": "INFERENCE_PRECISION_HINT (default: f32)",
        "threads": THREADS_HELP,
        "check": CHECK_HELP,
    }
    install = "pip install openvino"
    with_threads = FOUR_THREADS
    reads_files = True

    def __init__(self, options: dict[str, str]) -> None:
        # Without this module, OpenVINO uses a stub that sends nothing.
        sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
        import openvino

        self._openvino = openvino
        self._core = openvino.Core()
        self._device = options.get("device", "CPU").upper()
        self._config = {"INFERENCE_PRECISION_HINT": options.get("precision", "f32")}
        if self._device == "CPU":
            self._config["INFERENCE_NUM_THREADS"] = str(thread_count(options))
        # A bad device or precision is refused here, and not once for every case.
        self._core.set_property(self._device, self._config)
        self._core.get_property(self._device, "SUPPORTED_PROPERTIES")

    def version(self) -> str:
        return self._openvino.__version__.partition("-")[0]

    def is_unsupported(self, error: Exception) -> bool:
        return declines(error, "No conversion rule found")

    def load(self, request: Request) -> Loaded:
        model = self._import(request)
        with stage("compile"):
            compiled = self._core.compile_model(model, self._device)
            call = compiled.create_infer_request()

        @stage("run")
        def run(inputs: dict[str, Any]) -> list[Any]:
            # An input that the model does not need has no port.
            for port in compiled.inputs:
                call.set_tensor(port, self._tensor(port, inputs[_name_of(port, request)]))
            call.infer()
            return [_plain(call.get_tensor(port)) for port in compiled.outputs]

        return run

    def infer(self, request: Request) -> list[Inferred]:
        model = self._import(request)
        # A symbol shows which input's dimension an output's is, but has no name of its own.
        symbols: list[tuple[Any, str]] = []
        for port in model.inputs:
            shape = port.get_partial_shape()
            names = request.input_shapes.get(_name_of(port, request))
            if names is None or shape.rank.is_dynamic:
                continue
            dimensions = list(shape)
            for dimension, name in zip(dimensions, names):
                if isinstance(name, str) and dimension.is_dynamic:
                    symbol = next((it for it, known in symbols if known == name), None)
                    symbols.append((symbol or self._openvino.Symbol(), name))
                    dimension.set_symbol(symbols[-1][0])
            port.get_node().set_partial_shape(self._openvino.PartialShape(dimensions))
        with stage("import"):
            model.validate_nodes_and_infer_types()
        return [_inferred(port, symbols) for port in model.outputs]

    def _import(self, request: Request) -> Any:
        with stage("import"):
            model = load_by_bytes_or_path(request, self._core.read_model)
        for name in types_of(request):
            if "." in name:
                raise NotRun(f"the backend's Python API cannot carry {name}")
        return model

    def _tensor(self, port: Any, value: Any) -> Any:
        if isinstance(value, RawTensor):
            tensor = self._openvino.Tensor(port.get_element_type(), list(value.shape))
            if value.data:
                _bytes_of(tensor)[:] = np.frombuffer(value.data, np.uint8)
            return tensor
        if value.dtype != object:
            return self._openvino.Tensor(value)
        tensor = self._openvino.Tensor(self._openvino.Type.string, list(value.shape))
        if value.size:
            tensor.bytes_data = [text.encode() for text in value.flat]
        return tensor


def _name_of(port: Any, request: Request) -> str:
    for name in port.get_names():
        if name in request.inputs:
            return name
    # Where an input is also an output, as with Identity, the port may have only the latter's name.
    if len(request.inputs) == 1:
        return next(iter(request.inputs))
    raise NotRun(f"cannot tell which input the port {port.get_any_name()} is")


def _bytes_of(tensor: Any) -> Any:
    return tensor.data.reshape(-1).view(np.uint8)


def _plain(tensor: Any) -> Any:
    name, shape = _TYPE_NAMES[tensor.element_type.get_type_name()], tuple(tensor.shape)
    if name == "string":
        return np.array(tensor.bytes_data if tensor.size else [], object).reshape(shape)
    if is_narrow(name):
        size = byte_size(name, shape)
        return RawTensor(name, shape, _bytes_of(tensor)[:size].tobytes() if size else b"")
    return np.array(tensor.data) if tensor.size else np.empty(shape, name)


def _inferred(port: Any, symbols: list[tuple[Any, str]]) -> Inferred:
    type_name = _TYPE_NAMES.get(port.get_element_type().get_type_name())
    shape = port.get_partial_shape()
    if shape.rank.is_dynamic:
        return Inferred(type_name)
    return Inferred(type_name, [_dimension(it, symbols) for it in shape])


def _dimension(dimension: Any, symbols: list[tuple[Any, str]]) -> int | str | None:
    if dimension.is_static:
        return dimension.get_length()
    if dimension.has_symbol():
        return next((name for symbol, name in symbols if symbol == dimension.get_symbol()), None)
    return None
