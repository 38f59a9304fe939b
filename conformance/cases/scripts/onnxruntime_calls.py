"""How onnxruntime's users call it, with each of its adapter's options."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from onnx_conformance.backends.adapters.common import prefixed
from onnx_conformance.backends.adapters.onnxruntime import LEVELS, config_key
from onnx_conformance.backends.adapters.onnxruntime_providers import CPU, short_name
from onnx_conformance.cases.scripts.calls import Calls, Setting, lines

NO_TELEMETRY = 'os.environ["ORT_DISABLE_TELEMETRY"] = "1"'
_IMPORTS = lines(NO_TELEMETRY, "import onnxruntime as ort")
# `run` cannot carry the types that NumPy lacks.
_TO_ORT = """\
def to_ort(array):
    tensor = onnx.numpy_helper.from_array(array)
    value = ort.OrtValue.ortvalue_from_shape_and_type(array.shape, tensor.data_type)
    ctypes.memmove(value.data_ptr(), tensor.raw_data, len(tensor.raw_data))
    return value
def from_ort(value):
    raw = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
    tensor = onnx.TensorProto(dims=value.shape(), data_type=value.element_type(), raw_data=raw)
    return onnx.numpy_helper.to_array(tensor)"""


def onnxruntime(setting: Setting) -> Calls:
    options, names = setting.options, providers_of(setting.options, setting.version)
    level = options.get("optimization", "all").lower()
    provider_options = prefixed(dict(options), "provider.")
    arguments = [setting.source, "options"]
    if "plugin" not in options:
        arguments.append(f"providers={names!r}")
        if provider_options:
            arguments.append(f"provider_options={[provider_options] + [{}] * len(names[1:])!r}")
    if names != [CPU]:
        arguments.append("enable_fallback=False")
    load = lines(
        "options = ort.SessionOptions()",
        f"options.intra_op_num_threads = {setting.threads}",
        level != "all"
        and f"options.graph_optimization_level = ort.GraphOptimizationLevel.{LEVELS[level]}",
        CPU not in names and _entry("session.disable_cpu_ep_fallback", "1"),
        *_session_options(prefixed(dict(options), "session.")),
        *(_plugin(options["plugin"], names, provider_options) if "plugin" in options else ()),
        f"session = ort.InferenceSession({', '.join(arguments)})",
    )
    if setting.has_narrow_types:
        feeds = "feeds = {name: to_ort(it) for name, it in inputs.items()}"
        outputs = "[from_ort(it) for it in session.run_with_ort_values(None, feeds)]"
        return Calls(_IMPORTS, lines(load, _TO_ORT), outputs, feeds)
    maps = [
        f"inputs[{name!r}] = {{key: np.asarray(it).item() for key, it in inputs[{name!r}].items()}}"
        for name, type_name in zip(setting.trial.inputs, setting.input_types, strict=True)
        if type_name.startswith("map.")
    ]
    return Calls(_IMPORTS, load, "session.run(None, inputs)", lines(*maps))


def providers_of(options: Mapping[str, str], version: str) -> list[str]:
    """In full, as its API takes them. A plugin's provider is named in the version."""
    of_plugin = version.partition(" with ")[2].split()[:1]
    if "providers" not in options:
        return of_plugin or [CPU]
    known = {short_name(it): it for it in [*_library().get_all_providers(), *of_plugin]}
    return [known.get(short_name(it), it.strip()) for it in options["providers"].split(",")]


def _library() -> Any:
    """The suite's own onnxruntime, which is asked only for names."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    return onnxruntime


def _entry(key: str, value: str) -> str:
    return f"options.add_session_config_entry({key!r}, {value!r})"


def _session_options(options: Mapping[str, str]) -> Iterator[str]:
    for name, text in options.items():
        defaults = _library().SessionOptions()
        if not isinstance(getattr(type(defaults), name, None), property):
            yield _entry(config_key(name), text)
            continue
        kind = type(getattr(defaults, name))
        if hasattr(kind, "__members__"):
            yield f"options.{name} = getattr(ort.{kind.__name__}, {text.upper()!r})"
        else:
            value = text.lower() in ("true", "1") if kind is bool else kind(text)
            yield f"options.{name} = {value!r}"


def _plugin(plugin: str, names: list[str], provider_options: dict[str, str]) -> Iterator[str]:
    path = Path(plugin).expanduser()
    if path.is_file():
        yield f"library = {os.path.abspath(path)!r}"
    else:
        yield f"library = importlib.import_module({plugin!r}).get_library_path()"
    yield "ort.register_execution_provider_library(Path(library).stem, library)"
    for name in (it for it in names if it != CPU):
        own = provider_options if name == names[0] else {}
        yield f"devices = [it for it in ort.get_ep_devices() if it.ep_name == {name!r}]"
        yield f"options.add_provider_for_devices(devices[:1], {own!r})"
