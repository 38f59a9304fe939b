"""Calls a backend through its adapter: a third party's, or ours where a short script falls short.

The folder gets a copy of the modules that this takes, as one flat package.
"""

from __future__ import annotations

import importlib.util
import re
from pathlib import Path

from onnx_conformance.backends.catalog import BUILT_IN, Backend
from onnx_conformance.cases.scripts.calls import Calls, Setting, lines
from onnx_conformance.cases.scripts.onnxruntime_calls import NO_TELEMETRY
from onnx_conformance.judging.inference import question_of_types

PACKAGE = "calls"
_OWN_IMPORT = re.compile(r"\bfrom (onnx_conformance[\w.]*)\.(\w+) import")
_BACKENDS = "onnx_conformance.backends"
_STAND_IN = '''"""Stands in for onnx_conformance, which adapters import."""

import sys
from importlib.util import find_spec

from . import adapter, wire

backends = sys.modules[__name__]
if find_spec("onnx_conformance") is None:
    sys.modules["onnx_conformance"] = sys.modules["onnx_conformance.backends"] = backends
sys.modules["onnx_conformance.backends.adapter"] = adapter
sys.modules["onnx_conformance.backends.wire"] = wire
'''


def _is_copied(backend: Backend) -> bool:
    """The suite's reference is the one built-in adapter that needs all of the suite."""
    is_built_in = backend.adapter.startswith(f"{_BACKENDS}.adapters.")
    return is_built_in and backend.adapter != BUILT_IN["reference"]


def through_adapter(backend: Backend, setting: Setting, *, rewrites: bool) -> Calls:
    trial = setting.trial
    module, _, name = backend.adapter.partition(":")
    if _is_copied(backend):
        module = f"{PACKAGE}.{module.rpartition('.')[2]}"
    imports = lines(
        NO_TELEMETRY,
        not _is_copied(backend) and "sys.path.insert(0, os.getcwd())",
        f"from {PACKAGE}.adapter import RawTensor, Request",
        f"from {PACKAGE}.wire import with_arrays",
        len(trial.runs) > 1 and f"from {PACKAGE}.reruns import run_in_turn",
        f"from {module} import {name} as Adapter"
        if all(it.isidentifier() for it in (name, *module.split(".")))
        else f"Adapter = importlib.import_module({module!r}).{name}",
    )
    options = repr(backend.options)
    if trial.has_threads:
        options = f"{{**{options}, **Adapter.with_threads}}"
    model = "Path(path).read_bytes()" if setting.source == "path" else setting.source
    input_types = dict(zip(trial.inputs, setting.input_types, strict=True))
    fields = [f"input_types={input_types!r}", f"output_types={dict(trial.outputs)!r}"]
    inputs = "inputs"
    if backend.infers:
        shapes = {it["name"]: it["shape"] for it in question_of_types(trial).header["inputs"]}
        fields.append(f"input_shapes={shapes!r}")
        inputs = repr(dict.fromkeys(shapes))
    if files := list(trial.serialized()[1]):
        fields.append(f"files={{it: (HERE / it).read_bytes() for it in {files!r}}}")
    load = lines(
        f"adapter = Adapter({options})",
        f'request = Request("repro", {model}, {inputs},',
        f"    {', '.join(fields)})",
    )

    if backend.infers:
        return Calls(imports, load, "[(it.type, it.shape) for it in adapter.infer(request)]")
    if rewrites:
        rewrite = "model = onnx.load_model_from_string(adapter.run(request)[0].tobytes())"
        return Calls(imports, lines(load, rewrite))
    if trial.further_runs:
        watch = "results, change = run_in_turn(adapter.load(request), runs)"
        outputs = "with_arrays([it for result in results for it in result])"
        return Calls(imports, lines(load, watch, "assert not change, change"), outputs, is_all=True)
    if trial.repeats:
        loaded = lines(
            "has_load = Adapter.load is not Base.load",
            "run = adapter.load(request) if has_load else lambda _: adapter.run(request)",
        )
        imports = lines(imports, f"from {PACKAGE}.adapter import Adapter as Base")
        return Calls(imports, lines(load, loaded), "with_arrays(list(run(inputs)))")
    return Calls(imports, load, "with_arrays(list(adapter.run(request)))")


def copies_for(backend: Backend) -> dict[str, bytes]:
    """By their paths in the folder."""
    copies = {"__init__": "" if _is_copied(backend) else _STAND_IN}
    waiting = [f"{_BACKENDS}.adapter", f"{_BACKENDS}.reruns"]
    waiting += [backend.adapter.partition(":")[0]] * _is_copied(backend)
    while waiting:
        module = waiting.pop()
        if (name := module.rpartition(".")[2]) not in copies:
            spec = importlib.util.find_spec(module)
            assert spec is not None and spec.origin is not None
            source = Path(spec.origin).read_text(encoding="utf-8")
            copies[name] = _OWN_IMPORT.sub(r"from .\2 import", source)
            waiting += map(".".join, _OWN_IMPORT.findall(source))
    return {f"{PACKAGE}/{name}.py": source.encode() for name, source in copies.items()}
