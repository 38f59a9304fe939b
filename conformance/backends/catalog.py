"""The backends by name, and how each one's process is started."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from onnx_conformance.backends.serve import load_adapter
from onnx_conformance.errors import UsageError, match_name

_PACKAGE = "onnx_conformance.backends.adapters"
BUILT_IN = {
    "onnxruntime": f"{_PACKAGE}.onnxruntime:OnnxRuntime",
    "reference": f"{_PACKAGE}.reference:Reference",
    "onnx-reference": f"{_PACKAGE}.onnx_reference:OnnxReference",
}
_MODULE_ADAPTER = f"{_PACKAGE}.module:BackendModule"


@dataclass(frozen=True)
class Backend:
    name: str
    adapter: str  # MODULE:CLASS
    options: dict[str, str] = field(default_factory=dict)
    python: str | None = None

    def command(self) -> list[str]:
        launcher = Path(__file__).with_name("launch.py")
        return [self.python or sys.executable, str(launcher), self.adapter]


def find_backend(name: str, options: Sequence[str] = (), python: str | None = None) -> Backend:
    """From what a user typed. Raises UsageError, with the nearest match, for a wrong name."""
    scheme, colon, target = name.partition(":")
    if colon:
        match_name(scheme, ["module"], "kind of backend")
        if not target:
            raise UsageError("module: needs a module's name, as in module:my_runtime.backend.")
        settings = _settings(options, _MODULE_ADAPTER) | {"module": target}
        return Backend(f"module:{target}", _MODULE_ADAPTER, settings, python)
    name = match_name(name, BUILT_IN, "backend")
    return Backend(name, BUILT_IN[name], _settings(options, BUILT_IN[name]), python)


def _settings(options: Sequence[str], adapter: str) -> dict[str, str]:
    known = load_adapter(adapter).options
    settings = {}
    for option in options:
        key, equals, value = option.partition("=")
        if not equals:
            raise UsageError(f"Bad option {option!r}: expected KEY=VALUE.")
        settings[match_name(key, known, "backend option")] = value
    return settings
