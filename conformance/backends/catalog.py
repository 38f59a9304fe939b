"""The backends by name, and how each one's process is started."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from importlib import metadata
from pathlib import Path

from onnx_conformance.backends.adapter import Adapter
from onnx_conformance.backends.serve import load_adapter
from onnx_conformance.errors import RunError, UsageError, match_name
from onnx_conformance.systems.shells import split_command

ENTRY_POINT_GROUP = "onnx_conformance.backends"
START_SECONDS = 120
DEFAULT_TIMEOUT = 60.0
DEFAULT_MEMORY_MB = 4096
_PACKAGE = "onnx_conformance.backends.adapters"
BUILT_IN = {
    "onnxruntime": f"{_PACKAGE}.onnxruntime:OnnxRuntime",
    "reference": f"{_PACKAGE}.reference:Reference",
    "onnx-reference": f"{_PACKAGE}.onnx_reference:OnnxReference",
    "onnx-shape-inference": f"{_PACKAGE}.onnx_shape_inference:OnnxShapeInference",
    "tvm": f"{_PACKAGE}.tvm:Tvm",
    "mindspore-lite": f"{_PACKAGE}.mindspore_lite:MindSporeLite",
    "onnx-mlir": f"{_PACKAGE}.onnx_mlir:OnnxMlir",
    "iree": f"{_PACKAGE}.iree:Iree",
    "openvino": f"{_PACKAGE}.openvino:OpenVino",
    "tract": f"{_PACKAGE}.tract:Tract",
    "opencv": f"{_PACKAGE}.opencv:OpenCv",
    "tinygrad": f"{_PACKAGE}.tinygrad:Tinygrad",
    "onnx-version-converter": f"{_PACKAGE}.rewriters:VersionConverter",
    "onnxscript-optimizer": f"{_PACKAGE}.rewriters:OnnxScriptOptimizer",
    "onnxsim": f"{_PACKAGE}.rewriters:OnnxSim",
    "onnxslim": f"{_PACKAGE}.rewriters:OnnxSlim",
}
_MODULE_ADAPTER = f"{_PACKAGE}.module:BackendModule"


@dataclass(frozen=True)
class Backend:
    name: str
    adapter: str  # MODULE:CLASS; empty for a program
    options: dict[str, str] = field(default_factory=dict)
    python: str | None = None
    program: list[str] = field(default_factory=list)  # one that speaks the protocol itself

    @property
    def infers(self) -> bool:
        """Whether it is asked for inferred types and shapes, and not for values."""
        return self.options.get("check") == "shapes"

    def command(self) -> list[str]:
        launcher = Path(__file__).with_name("launch.py")
        return self.program or [self.python or sys.executable, str(launcher), self.adapter]


def adapters() -> dict[str, str]:
    """Each backend's name and MODULE:CLASS. An entry point cannot take a built-in name."""
    registered = {
        entry.name: f"{entry.module}:{entry.attr}"
        for entry in metadata.entry_points(group=ENTRY_POINT_GROUP)
        if entry.name.casefold() not in BUILT_IN
    }
    return BUILT_IN | dict(sorted(registered.items()))


def adapter_class(path: str) -> type[Adapter]:
    """Raises RunError for a third party's adapter that cannot be loaded."""
    try:
        return load_adapter(path)
    except Exception as error:
        raise RunError(f"Cannot load the adapter {path}: {type(error).__name__}: {error}") from None


def find_backend(name: str, options: Sequence[str] = (), python: str | None = None) -> Backend:
    """From what a user typed. Raises UsageError, with the nearest match, for a wrong name."""
    python = os.path.expanduser(python) if python else None
    scheme, colon, target = name.partition(":")
    if not colon:
        known = adapters()
        name = match_name(name, known, "backend")
        settings = _settings(options, adapter_class(known[name]).options)
        if name == "onnx-shape-inference":
            settings["check"] = "shapes"
        return Backend(name, known[name], settings, python)
    scheme = match_name(scheme, ["module", "adapter", "command"], "kind of backend")
    if scheme == "command":
        if python:
            raise UsageError("--python does not apply to command:. Put it in the command.")
        return Backend(f"command:{target}", "", _settings(options, None), None, _words(target))
    if scheme == "adapter":
        if not re.fullmatch(r"[\w.-]+:[\w.]+", target):
            raise UsageError(
                "adapter: needs a module and a class, as in adapter:my_file:MyAdapter."
            )
        return Backend(f"adapter:{target}", target, _settings(options, None), python)
    if not re.fullmatch(r"\w[\w.-]*(:[\w.]+)?", target):
        raise UsageError(
            "module: needs a module's name, and not a path, as in module:my_runtime.backend"
            " or module:my_runtime:MyBackend."
        )
    settings = _settings(options, adapter_class(_MODULE_ADAPTER).options) | {"module": target}
    return Backend(f"module:{target}", _MODULE_ADAPTER, settings, python)


def _words(command: str) -> list[str]:
    try:
        words = split_command(command)
    except ValueError as error:
        raise UsageError(f"Bad command {command!r}: {error}.") from None
    if not words:
        raise UsageError('command: needs a program, as in "command:node backend.mjs".')
    return words


def _settings(options: Sequence[str], known: Collection[str] | None) -> dict[str, str]:
    """`known` is None where the backend's own process checks the options."""
    settings = {}
    for option in options:
        key, equals, value = option.partition("=")
        if not (key and equals):
            raise UsageError(f"Bad option {option!r}: expected KEY=VALUE.")
        if known is not None:
            if not known:
                raise UsageError(f"Bad option {option!r}: this backend has no options.")
            is_named = key.casefold() in map(str.casefold, known)
            if is_named or not any(fnmatchcase(key, family) for family in known):
                key = match_name(key, known, "backend option")
        if key == "check":
            value = match_name(value, ["values", "shapes"], "value of check")
        settings[key] = value
    return settings
