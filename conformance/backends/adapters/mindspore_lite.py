"""MindSpore Lite: its converter, then its runtime."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from typing import Any, Callable, ClassVar

import numpy as np

from onnx_conformance.backends.adapter import Adapter, Loaded, NotRun, Request, Unsupported, stage
from onnx_conformance.backends.adapters.common import (
    FOUR_THREADS,
    THREADS_HELP,
    declines,
    log_of,
    model_file,
    require_numeric_tensors,
    thread_count,
    types_of,
)

# The start of a log line: [ERROR] LITE(pid,thread,python):time [file.cc:12] Function]
_LOGGED_ERROR = re.compile(r"^\[(?:ERROR|CRITICAL)\].*?:\d+\] (?:\S+\] )?(.*)$", re.MULTILINE)
_NO_KERNEL = "FindBackendKernel return nullptr"


class MindSporeLite(Adapter):
    options: ClassVar[dict[str, str]] = {
        "converter": "the converter_lite program (default: the Python package's converter)",
        "threads": THREADS_HELP,
    }
    install = "pip install mindspore-lite numpy, in Python 3.7, then pass --python"
    can_fork = True
    with_threads = FOUR_THREADS

    def __init__(self, options: dict[str, str]) -> None:
        import mindspore_lite

        self._lite = mindspore_lite
        self._converter = options.get("converter")
        if self._converter is not None and not shutil.which(self._converter):
            raise ValueError(f"there is no program {self._converter!r}")
        self._context = mindspore_lite.Context()
        self._context.target = ["cpu"]
        self._context.cpu.thread_num = thread_count(options)

    def version(self) -> str:
        return self._lite.__version__

    def load(self, request: Request) -> Loaded:
        model = _with_logged_cause(lambda: self._build(request))
        require_numeric_tensors(types_of(request))
        return lambda inputs: _with_logged_cause(lambda: self._predict(model, request, inputs))

    def _build(self, request: Request) -> Any:
        with model_file(request) as path:
            with stage("import"):
                converted = self._convert(path)
            with stage("compile"):
                model = self._lite.Model()
                model.build_from_file(converted, self._lite.ModelType.MINDIR_LITE, self._context)
        return model

    @stage("run")
    def _predict(self, model: Any, request: Request, inputs: dict[str, Any]) -> list[Any]:
        outputs = model.predict(self._feeds(model, inputs))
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

    def _feeds(self, model: Any, inputs: dict[str, Any]) -> list[Any]:
        tensors = model.get_inputs()
        if any(tensor.name not in inputs for tensor in tensors):
            raise NotRun("the converter renamed an input")
        values = [inputs[tensor.name] for tensor in tensors]
        shapes = [list(value.shape) for value in values]
        # After a resize, the model no longer shows which dimensions were open.
        if any(-1 in tensor.shape for tensor in tensors) or vars(model).get("was_resized"):
            model.was_resized = True
            model.resize(tensors, shapes)
            tensors = model.get_inputs()
        for tensor, value in zip(tensors, values):
            if list(tensor.shape) != list(value.shape) and value.size != 1:
                raise NotRun(f"the converter gave {tensor.name} the shape {tensor.shape}")
            tensor.set_data_from_numpy(_narrowed(value, tensor.dtype.name.lower()))
        return tensors


def _with_logged_cause(attempt: Callable[[], Any]) -> Any:
    try:
        return attempt()
    except RuntimeError as error:
        causes = _LOGGED_ERROR.findall(log_of(attempt))
        refusals = [cause for cause in causes if declines(cause, _NO_KERNEL)]
        with stage(vars(error).get("conformance_stage", "")):
            if refusals:
                raise Unsupported(refusals[0]) from None
            raise RuntimeError("; ".join(causes[:2]) or str(error)) from None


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
