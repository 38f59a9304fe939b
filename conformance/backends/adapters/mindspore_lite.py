"""MindSpore Lite: its converter, then its runtime."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from typing import Any, ClassVar

import numpy as np

from onnx_conformance.backends.adapter import Adapter, NotRun, Request, Unsupported, stage
from onnx_conformance.backends.adapters.common import (
    declines,
    log_of,
    model_file,
    require_numeric_tensors,
    types_of,
)

# The start of a log line: [ERROR] LITE(pid,thread,python):time [file.cc:12] Function]
_LOGGED_ERROR = re.compile(r"^\[(?:ERROR|CRITICAL)\].*?:\d+\] (?:\S+\] )?(.*)$", re.MULTILINE)
_NO_KERNEL = "FindBackendKernel return nullptr"


class MindSporeLite(Adapter):
    options: ClassVar[dict[str, str]] = {
        "converter": "the converter_lite program (default: the Python package's converter)",
    }
    install = "pip install mindspore-lite numpy, in Python 3.7, then pass --python"
    can_fork = True

    def __init__(self, options: dict[str, str]) -> None:
        import mindspore_lite

        self._lite = mindspore_lite
        self._converter = options.get("converter")
        if self._converter is not None and not shutil.which(self._converter):
            raise ValueError(f"there is no program {self._converter!r}")
        self._context = mindspore_lite.Context()
        self._context.target = ["cpu"]
        self._context.cpu.thread_num = 1

    def version(self) -> str:
        return self._lite.__version__

    def run(self, request: Request) -> list[Any]:
        try:
            return self._attempt(request)
        except RuntimeError as error:
            # The cause is only in the log.
            causes = _LOGGED_ERROR.findall(log_of(lambda: self._attempt(request)))
            refusals = [cause for cause in causes if declines(cause, _NO_KERNEL)]
            with stage(vars(error).get("conformance_stage", "")):
                if refusals:
                    raise Unsupported(refusals[0]) from None
                raise RuntimeError("; ".join(causes[:2]) or str(error)) from None

    def _attempt(self, request: Request) -> list[Any]:
        with model_file(request) as path:
            with stage("import"):
                converted = self._convert(path)
            with stage("compile"):
                model = self._lite.Model()
                model.build_from_file(converted, self._lite.ModelType.MINDIR_LITE, self._context)
        require_numeric_tensors(types_of(request))
        with stage("run"):
            outputs = model.predict(self._feeds(model, request))
            by_name = {tensor.name: tensor for tensor in outputs}
            if set(by_name) == set(request.output_types):
                outputs = [by_name[name] for name in request.output_types]
            return [np.array(tensor.get_data_to_numpy()) for tensor in outputs]

    def _convert(self, path: str) -> str:
        """Without the format NCHW, the converter makes some 4-D inputs channels-last."""
        stem = os.path.splitext(path)[0]
        if self._converter is None:
            converter = self._lite.Converter()
            converter.save_type = self._lite.ModelType.MINDIR_LITE
            converter.input_format = self._lite.Format.NCHW
            converter.convert(self._lite.FmkType.ONNX, path, stem)
        else:
            arguments = ["--fmk=ONNX", f"--modelFile={path}", f"--outputFile={stem}"]
            arguments += ["--saveType=MINDIR_LITE", "--inputDataFormat=NCHW"]
            status = subprocess.call([self._converter, *arguments])
            if status:
                raise RuntimeError(f"the converter exited with status {status}")
        return f"{stem}.ms"

    def _feeds(self, model: Any, request: Request) -> list[Any]:
        tensors = model.get_inputs()
        if any(tensor.name not in request.inputs for tensor in tensors):
            raise NotRun("the converter renamed an input")
        values = [request.inputs[tensor.name] for tensor in tensors]
        shapes = [list(value.shape) for value in values]
        if any(-1 in tensor.shape for tensor in tensors):
            model.resize(tensors, shapes)
            tensors = model.get_inputs()
        for tensor, value in zip(tensors, values):
            if list(tensor.shape) != list(value.shape) and value.size != 1:
                raise NotRun(f"the converter gave {tensor.name} the shape {tensor.shape}")
            tensor.set_data_from_numpy(_narrowed(value, tensor.dtype.name.lower()))
        return tensors


def _narrowed(value: Any, type_name: str) -> Any:
    """The converter makes 64-bit inputs 32-bit, and expects its users to follow."""
    if type_name == value.dtype.name:
        return value
    if type_name not in ("int32", "float32"):
        raise NotRun(f"the converter gave a {value.dtype} input the type {type_name}")
    with np.errstate(all="ignore"):
        narrowed = value.astype(type_name)
    if type_name == "int32" and not np.array_equal(narrowed, value):
        raise Unsupported(f"the converter made a {value.dtype} input int32, which cannot hold it")
    return narrowed
