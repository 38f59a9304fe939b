"""Sets up onnxruntime's execution providers, and holds each to the nodes that it ran."""

from __future__ import annotations

import os
from importlib import import_module
from pathlib import Path
from typing import Any

from onnx_conformance.backends.adapter import NotRun, Unsupported
from onnx_conformance.backends.adapters.common import prefixed

CPU = "CPUExecutionProvider"


class Providers:
    """The first that is listed is under test. It gets the provider options."""

    def __init__(self, ort: Any, options: dict[str, str], settings: Any) -> None:
        self._ort, self._settings = ort, settings
        self._devices = _load_plugin(ort, options["plugin"]) if "plugin" in options else []
        default = self._devices[0].ep_name if self._devices else CPU
        self.names = [self._find(it) for it in options.get("providers", default).split(",")]
        self._is_on_cpu = self.names[0] == CPU
        self._arguments: dict[str, Any] = {"enable_fallback": False}
        self._add_to_settings(prefixed(options, "provider."))
        if CPU not in self.names:
            settings.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        self._tells_assignment = hasattr(ort.InferenceSession, "get_provider_graph_assignment_info")
        if self._is_on_cpu:
            return
        if self._tells_assignment:
            settings.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
        else:
            # Folding computes on the CPU, and this release cannot say that it left no node.
            self._arguments["disabled_optimizers"] = ["ConstantFolding"]

    @property
    def plugin_version(self) -> str:
        """A plugin is released apart from onnxruntime."""
        if not self._devices:
            return ""
        return f"{self._devices[0].ep_name} {self._devices[0].ep_metadata.get('version', '')}"

    def session(self, model: bytes | str) -> Any:
        session = self._ort.InferenceSession(model, self._settings, **self._arguments)
        missing = set(self.names).difference(session.get_providers())
        if missing:
            raise RuntimeError(f"the session did not use {', '.join(sorted(missing))}")
        return session

    def require_a_node(self, session: Any) -> None:
        """An answer that the provider under test had no part in says nothing for or against it."""
        if self._is_on_cpu or not self._tells_assignment:
            return
        parts = session.get_provider_graph_assignment_info()
        busy = {part.ep_name for part in parts if part.get_nodes()}
        if not busy:
            raise NotRun(f"onnxruntime folded every node, and left none for {self.names[0]}")
        if self.names[0] not in busy:
            raise Unsupported(f"{self.names[0]} left every node to {', '.join(sorted(busy))}")

    def _add_to_settings(self, provider_options: dict[str, str]) -> None:
        each = [provider_options, *({} for _ in self.names[1:])]
        if not self._devices:
            self._arguments.update(providers=self.names, provider_options=each if each[0] else None)
            return
        # A list of providers would take the place of the plugin's.
        for name, own in zip(self.names, each):
            devices = [it for it in self._devices if it.ep_name == name]
            if devices:
                self._settings.add_provider_for_devices(devices[:1], own)
            elif name != CPU:
                self._settings.add_provider(name, own)

    def _find(self, typed: str) -> str:
        available = [*self._ort.get_available_providers(), *(it.ep_name for it in self._devices)]
        for name in available:
            if short_name(name) == short_name(typed):
                return name
        message = f"no provider {typed!r}. This build has: {', '.join(dict.fromkeys(available))}."
        raise ValueError(f"{message} {clash_of_builds(self._ort.__file__)}".strip())


def short_name(name: str) -> str:
    return name.strip().lower().replace("executionprovider", "")


def _load_plugin(ort: Any, plugin: str) -> list[Any]:
    """The devices that it offers. `plugin` is a library, or the Python package that ships one."""
    if not hasattr(ort, "register_execution_provider_library"):
        raise ValueError(f"onnxruntime {ort.__version__} is too old to load a plugin")
    path = os.path.abspath(os.path.expanduser(plugin))
    if not os.path.isfile(path):
        try:
            path = import_module(plugin).get_library_path()
        except (ModuleNotFoundError, AttributeError, TypeError, ValueError):
            raise ValueError(
                f"the plugin {plugin!r} is neither a file nor a package with get_library_path()"
            ) from None
    known = {device.ep_name for device in ort.get_ep_devices()}
    # Many plugins name their provider after the registration.
    ort.register_execution_provider_library(Path(path).stem, path)
    devices = [device for device in ort.get_ep_devices() if device.ep_name not in known]
    if not devices:
        raise ValueError(f"the plugin {plugin} has loaded, but finds no device to run on")
    return devices


def clash_of_builds(init_file: str) -> str:
    """A warning if several distributions have written to the package with this `__init__.py`."""
    records = sorted(Path(init_file).parents[1].glob("onnxruntime*.dist-info/RECORD"))
    builds = [
        record.parent.name.partition("-")[0].replace("_", "-")
        for record in records
        if b"\nonnxruntime/__init__.py," in b"\n" + record.read_bytes()
    ]
    if len(builds) < 2:
        return ""
    return (
        f"{' and '.join(builds)} are installed in one environment, where each overwrites the"
        " other's files. Uninstall them all and install yours again. Then keep onnx-conformance in"
        " an environment of its own, and name yours with --python."
    )
