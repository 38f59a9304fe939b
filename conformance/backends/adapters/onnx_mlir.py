"""onnx-mlir: its compiler program, then its Python runtime."""

from __future__ import annotations

import itertools
import os
import re
import shutil
import subprocess
import sys
from importlib import import_module
from typing import Any, ClassVar

from onnx_conformance.backends.adapter import Adapter, Inferred, Loaded, NotRun, Request, stage
from onnx_conformance.backends.adapters.common import (
    CHECK_HELP,
    declines,
    model_file,
    require_numeric_tensors,
)
from onnx_conformance.backends.adapters.compilers import compiler_failure
from onnx_conformance.backends.adapters.onnx_mlir_shapes import read_analysis
from onnx_conformance.systems.shells import IS_WINDOWS, split_command

_REFUSALS = ("failed to legalize operation 'onnx.", "not currently available")
# As in: onnx-mlir version 0.5.1, onnx version 1.21.0 (REPOSITORY COMMIT)
LIBRARY_SUFFIX = ".dll" if IS_WINDOWS else ".so"
_VERSION = re.compile(r"(\d+(?:\.\d+)+)(?:.* ([0-9a-f]{9})[0-9a-f]{31}\b)?")
# Without it, the compiler starts from what onnx's own inference has found.
_OWN_INFERENCE = "--useOnnxModelTypes=false"
# The runtime takes these, besides real numbers.
_ALSO_FED = ("string", "complex64", "complex128")


class OnnxMlir(Adapter):
    options: ClassVar[dict[str, str]] = {
        "compiler": "the compiler program (default: onnx-mlir, in $ONNX_MLIR_HOME/bin or on PATH)",
        "flags": "the compiler's flags (default: -O3)",
        "check": CHECK_HELP,
    }
    install = "build https://github.com/onnx/onnx-mlir, and set ONNX_MLIR_HOME to build/Release"

    def __init__(self, options: dict[str, str]) -> None:
        self._compiler = compiler = compiler_of(options)
        self._flags = split_command(options.get("flags", "-O3"))
        self._serial = itertools.count()
        programs = os.path.dirname(os.path.realpath(compiler))
        self._optimizer = os.path.join(programs, "onnx-mlir-opt")
        if options.get("check") != "shapes":
            self._session = _session_class(os.path.dirname(programs))
        elif not shutil.which(self._optimizer):
            raise ImportError(f"check=shapes needs {self._optimizer}")

    def version(self) -> str:
        """With its commit, as most builds are of the main branch."""
        printed = subprocess.check_output([self._compiler, "--version"], text=True)
        found = _VERSION.search(printed)
        return "+".join(filter(None, found.groups())) if found else "unknown"

    def is_unsupported(self, error: Exception) -> bool:
        return declines(error)

    def load(self, request: Request) -> Loaded:
        with model_file(request) as path:
            # The file's name tags its symbols, which must differ between a process's models.
            stem = os.path.join(os.path.dirname(path), f"model{next(self._serial)}")
            with stage("compile"):
                _call(self._compiler, *self._flags, "--EmitLib", path, "-o", stem)
            types = [*request.input_types.values(), *request.output_types.values()]
            require_numeric_tensors(it for it in types if it not in _ALSO_FED)
            if "string" in request.output_types.values():
                raise NotRun("the backend's Python API returns every string as an empty one")
            with stage("run"):
                session = self._session(stem + LIBRARY_SUFFIX)
        return stage("run")(lambda inputs: list(session.run(list(inputs.values()))))

    def infer(self, request: Request) -> list[Inferred]:
        with model_file(request) as path, stage("import"):
            stem = os.path.splitext(path)[0]
            _call(self._compiler, *self._flags, "--EmitONNXIR", _OWN_INFERENCE, path, "-o", stem)
            printed = _call(self._optimizer, "--onnx-dim-analysis", f"{stem}.onnx.mlir")
        return read_analysis(printed, request)


def compiler_of(options: dict[str, str]) -> str:
    home = os.environ.get("ONNX_MLIR_HOME")
    default = os.path.join(home, "bin", "onnx-mlir") if home else "onnx-mlir"
    program = options.get("compiler", default)
    compiler = shutil.which(program)
    if compiler is None:
        raise ImportError(f"There is no program {program!r}")
    return compiler


def _session_class(build: str) -> Any:
    """A build keeps its Python runtime in lib/, beside bin/."""
    sys.path.append(os.path.join(build, "lib"))
    try:
        return import_module("om_pyrt").InferenceSession
    except ImportError:
        return import_module("PyRuntime").OMExecutionSession


def _call(*command: str) -> str:
    """Its stdout, where the compiler reports only its progress."""
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    sys.stderr.write(done.stderr)
    if done.returncode:
        raise compiler_failure(done.returncode, done.stderr, _REFUSALS)
    return done.stdout
