"""onnx-mlir: its compiler program, then its Python runtime.

Written from its documentation and source, and tested only against a stand-in for both.
"""

from __future__ import annotations

import itertools
import os
import shlex
import shutil
import subprocess
import sys
from importlib import import_module
from typing import Any, ClassVar

from onnx_conformance.backends.adapter import Adapter, Request, Unsupported, stage
from onnx_conformance.backends.adapters.common import (
    declines,
    model_file,
    require_numeric_tensors,
    types_of,
)


class OnnxMlir(Adapter):
    options: ClassVar[dict[str, str]] = {
        "compiler": "the compiler program (default: onnx-mlir, in $ONNX_MLIR_HOME/bin or on PATH)",
        "flags": "the compiler's flags (default: -O3)",
    }
    install = "build https://github.com/onnx/onnx-mlir, and set ONNX_MLIR_HOME to build/Release"

    def __init__(self, options: dict[str, str]) -> None:
        home = os.environ.get("ONNX_MLIR_HOME")
        default = os.path.join(home, "bin", "onnx-mlir") if home else "onnx-mlir"
        program = options.get("compiler", default)
        compiler = shutil.which(program)
        if compiler is None:
            raise ImportError(f"There is no program {program!r}")
        self._compiler = compiler
        self._flags = shlex.split(options.get("flags", "-O3"))
        # A build keeps its Python runtime in lib/, beside bin/.
        build = os.path.dirname(os.path.dirname(os.path.realpath(compiler)))
        sys.path.append(os.path.join(build, "lib"))
        try:
            self._session = import_module("om_pyrt").InferenceSession
        except ImportError:
            self._session = import_module("PyRuntime").OMExecutionSession
        self._serial = itertools.count()

    def version(self) -> str:
        printed = subprocess.check_output([self._compiler, "--version"], text=True)
        return printed.strip().partition("\n")[0].replace("onnx-mlir version ", "")

    def run(self, request: Request) -> list[Any]:
        with model_file(request) as path:
            # The file's name tags its symbols, which must differ between a process's models.
            stem = os.path.join(os.path.dirname(path), f"model{next(self._serial)}")
            with stage("compile"):
                self._compile(path, stem)
            require_numeric_tensors(types_of(request))
            with stage("run"):
                return list(self._session(f"{stem}.so").run(list(request.inputs.values())))

    def _compile(self, path: str, stem: str) -> None:
        command = [self._compiler, *self._flags, "--EmitLib", path, "-o", stem]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        printed = done.stdout + done.stderr
        sys.stderr.write(printed)
        if done.returncode == 0:
            return
        if done.returncode < 0:
            raise RuntimeError(f"the compiler was killed by signal {-done.returncode}")
        causes = [it for it in printed.splitlines() if "error" in it or "failed" in it]
        for cause in causes:
            if declines(cause, "failed to legalize operation 'onnx."):
                raise Unsupported(cause)
        raise RuntimeError(causes[0] if causes else f"the compiler's status was {done.returncode}")
