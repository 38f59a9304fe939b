"""ONNX Runtime, through `InferenceSession`."""

from __future__ import annotations

import ctypes
import os
import re
import tempfile
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from onnx_conformance.backends.adapter import (
    Adapter,
    Inferred,
    Loaded,
    NotRun,
    RawTensor,
    Request,
    Unsupported,
    stage,
)
from onnx_conformance.backends.adapters.common import (
    CHECK_HELP,
    FOUR_THREADS,
    THREADS_HELP,
    choice,
    declines,
    load_by_bytes_or_path,
    prefixed,
    thread_count,
    types_of,
)
from onnx_conformance.backends.adapters.onnx_shape_inference import inferred_outputs
from onnx_conformance.backends.adapters.onnxruntime_providers import CPU, Providers
from onnx_conformance.backends.wire import TYPE_CODES, TYPE_NAMES, byte_size, is_narrow

LEVELS = {
    "all": "ORT_ENABLE_ALL",
    "extended": "ORT_ENABLE_EXTENDED",
    "basic": "ORT_ENABLE_BASIC",
    "none": "ORT_DISABLE_ALL",
}
# Many refusals come as a plain `Fail`, and only their words tell them from an error.
_REFUSALS = (
    "NOT_IMPLEMENTED",
    "is under development",
    "is not a registered function",
    "not currently registered",
    "No Op registered",
    "fallback to CPU EP has been explicitly disabled",
    "Provider type for",  # ... node ... is not set: no provider has a kernel for it
    # A kernel's own statement of what it takes, where the specification allows more.
    *("can be set to 1 when", "Input X must be 4D", "must be 2D or 3D or 4D"),
    *("should have no zero point", "zero point must be a scalar or 1D tensor of size 1"),
    *("Pad should be smaller than kernel", "is only implemented for", "is not handled now"),
)
_CANNOT_START = ("CreateProvider", "the session did not use")


class OnnxRuntime(Adapter):
    options: ClassVar[dict[str, str]] = {
        "providers": "execution providers, with commas between (default: CPUExecutionProvider)",
        "plugin": "a plugin provider: its library, or its Python package",
        "provider.*": "an option of the first provider",
        "session.*": "an attribute of SessionOptions, or a session config entry",
        "optimization": "all (default), extended, basic or none",
        "threads": THREADS_HELP,
        "check": CHECK_HELP,
    }
    install = "pip install onnxruntime (and for check=shapes, onnx sympy)"
    without_optimizer: ClassVar[dict[str, str]] = {"optimization": "none"}
    with_threads = FOUR_THREADS
    reads_files = overrides_initializers = True

    def __init__(self, options: dict[str, str]) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        self._ort = onnxruntime
        onnxruntime.disable_telemetry_events()
        onnxruntime.set_default_logger_severity(4)
        if options.get("check") == "shapes":
            tool = import_module("onnxruntime.tools.symbolic_shape_infer")
            self._symbolic = tool.SymbolicShapeInference
        level = choice(options, "optimization", list(LEVELS))
        settings = onnxruntime.SessionOptions()
        settings.graph_optimization_level = getattr(
            onnxruntime.GraphOptimizationLevel, LEVELS[level]
        )
        settings.intra_op_num_threads, settings.inter_op_num_threads = thread_count(options), 1
        if settings.intra_op_num_threads > 1:  # waiting threads would take other workers' cores
            settings.add_session_config_entry("session.intra_op.allow_spinning", "0")
        settings.log_severity_level = 4
        self._providers = Providers(onnxruntime, options, settings)
        session_options = prefixed(options, "session.")
        for name, text in session_options.items():
            _set_session_option(settings, name, text)
        # A forked child would lack the threads that other settings start.
        self.can_fork = self._providers.names == [CPU] and not session_options
        self._try_a_session()

    def _try_a_session(self) -> None:
        """A provider that cannot start is refused here, and not once for every case.

        The first session also registers the kernels, which no forked child then repeats.
        """
        try:
            example = import_module("onnxruntime.datasets").get_example("sigmoid.onnx")
            self._session(Path(example).read_bytes())
        except Exception as error:
            # A build may lack the example, and a provider may fail on its operator.
            if any(sign in str(error) for sign in _CANNOT_START):
                raise

    def version(self) -> str:
        plugin = self._providers.plugin_version
        return f"{self._ort.__version__} with {plugin}" if plugin else self._ort.__version__

    def is_unsupported(self, error: Exception) -> bool:
        return declines(error, *_REFUSALS)

    def _session(self, model: bytes | str) -> Any:
        try:
            return self._providers.session(model)
        except Exception as error:
            missing = re.search(r"Failed to construct locale with name:([^:]+)", str(error))
            if missing:
                raise NotRun(f"the locale {missing[1]} is not installed") from None
            raise

    def load(self, request: Request) -> Loaded:
        with stage("compile"):
            session = load_by_bytes_or_path(request, self._session)
            self._providers.require_a_node(session)
        for name in filter(is_narrow, types_of(request)):
            if "seq." in name:
                raise NotRun(f"the backend's Python API cannot carry {name}")
        has_narrow_output = any(map(is_narrow, request.output_types.values()))
        return partial(self._run_with_ort_values if has_narrow_output else self._run, session)

    @stage("run")
    def _run(self, session: Any, inputs: dict[str, Any]) -> list[Any]:
        feeds = {name: self._feed(value) for name, value in inputs.items()}
        return [_plain(value) for value in session.run(None, feeds)]

    @stage("run")
    def _run_with_ort_values(self, session: Any, inputs: dict[str, Any]) -> list[Any]:
        feeds = {name: self._ort_value(value) for name, value in inputs.items()}
        return [_from_ort_value(it) for it in session.run_with_ort_values(None, feeds)]

    def infer(self, request: Request) -> list[Inferred]:
        import onnx

        model = onnx.load_model_from_string(request.model)
        # When the tool gives up, it saves the model in the working directory.
        with tempfile.TemporaryDirectory() as folder, stage("import"):
            os.chdir(folder)
            try:
                inferred = self._symbolic.infer_shapes(model)
            finally:
                os.chdir(os.path.dirname(folder))
        if inferred is None:
            raise Unsupported("symbolic shape inference needs opset 7 or later")
        return inferred_outputs(inferred)

    def _feed(self, value: Any) -> Any:
        if isinstance(value, dict):
            if {np.asarray(item).dtype.name for item in value.values()} != {"float32"}:
                raise NotRun("the Python API takes only maps that hold some float32 values")
            return {key: np.asarray(item).item() for key, item in value.items()}
        return self._ort_value(value) if isinstance(value, RawTensor) else value

    def _ort_value(self, value: Any) -> Any:
        if isinstance(value, RawTensor):
            return self._narrow_value(value)
        if not isinstance(value, np.ndarray):
            raise NotRun("the Python API cannot mix a narrow output with a non-tensor input")
        if value.dtype == object:
            return self._string_value(value)
        return self._ort.OrtValue.ortvalue_from_numpy(value)

    def _narrow_value(self, value: RawTensor) -> Any:
        try:
            tensor = self._ort.OrtValue.ortvalue_from_shape_and_type(
                list(value.shape), TYPE_CODES[value.type]
            )
        except (TypeError, RuntimeError) as error:
            raise NotRun(f"this release's Python API cannot carry {value.type}: {error}") from None
        if value.data:
            ctypes.memmove(tensor.data_ptr(), value.data, len(value.data))
        return tensor

    def _string_value(self, strings: Any) -> Any:
        """Python cannot make an OrtValue of strings, but a model that returns a constant can."""
        try:
            from onnx import TensorProto, helper
        except ImportError:
            raise NotRun("onnx is needed to mix strings with a narrow output") from None
        tensor = TensorProto(data_type=TensorProto.STRING, dims=strings.shape)
        tensor.string_data.extend(text.encode() for text in strings.flat)
        node = helper.make_node("Constant", [], ["strings"], value=tensor)
        output = helper.make_tensor_value_info("strings", TensorProto.STRING, strings.shape)
        graph = helper.make_graph([node], "strings", [], [output])
        model = helper.make_model(graph, ir_version=7, opset_imports=[helper.make_opsetid("", 13)])
        session = self._ort.InferenceSession(model.SerializeToString(), providers=[CPU])
        return session.run_with_ort_values(None, {})[0]


def config_key(name: str) -> str:
    """Most entries' own keys start with "session.", which need not be typed twice."""
    return name if "." in name else f"session.{name}"


def _set_session_option(settings: Any, name: str, text: str) -> None:
    if not isinstance(getattr(type(settings), name, None), property):
        settings.add_session_config_entry(config_key(name), text)
        return
    kind = type(getattr(settings, name))
    truths = {"true": True, "false": False, "1": True, "0": False}
    named = truths if kind is bool else getattr(kind, "__members__", None)
    if named is not None:
        by_word = {word.lower(): value for word, value in named.items()}
        setattr(settings, name, by_word[choice({name: text}, name, list(by_word))])
    elif kind is int and not re.fullmatch(r"-?[0-9]{1,9}", text):
        raise ValueError(f"{name} is a whole number, not {text!r}")
    else:
        setattr(settings, name, kind(text))


def _from_ort_value(value: Any) -> Any:
    if not value.has_value():
        return None
    if not value.is_tensor():
        raise NotRun("the Python API cannot read a narrow output that is no dense tensor")
    name, shape = TYPE_NAMES[value.element_type()], tuple(value.shape())
    if not is_narrow(name):
        return np.array(value.numpy())  # which is only a view of the OrtValue
    size = byte_size(name, shape)
    return RawTensor(name, shape, ctypes.string_at(value.data_ptr(), size) if size else b"")


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        # Maps come back with Python floats. Every map that an operator makes holds float32.
        return {key: np.float32(item) for key, item in value.items()}
    return _dense(value) if hasattr(value, "get_coo_data") else value


def _dense(sparse: Any) -> Any:
    """A sparse constant that is an output stays sparse."""
    values = sparse.values()
    dense = np.zeros(sparse.dense_shape(), values.dtype)
    if values.size:
        indices = sparse.get_coo_data().indices()
        if indices.ndim == 1:
            dense.reshape(-1)[indices] = values
        else:
            dense[tuple(indices.T)] = values
    return dense
