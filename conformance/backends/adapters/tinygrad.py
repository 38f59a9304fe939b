"""tinygrad, through its `OnnxRunner`."""

from __future__ import annotations

import os
import shutil
import warnings
import weakref
from contextlib import ExitStack
from importlib import import_module
from typing import Any, ClassVar

import numpy as np

from onnx_conformance.backends.adapter import Adapter, Loaded, NotRun, RawTensor, Request, stage
from onnx_conformance.backends.adapters.common import declines, model_file


class Tinygrad(Adapter):
    options: ClassVar[dict[str, str]] = {"device": "tinygrad's DEV (default: CPU, needs clang)"}
    install = "pip install tinygrad numpy pillow"
    reads_files = True

    def __init__(self, options: dict[str, str]) -> None:
        os.environ["DEV"] = options.get("device", "CPU").upper()
        import tinygrad
        from tinygrad.nn.onnx import OnnxRunner

        if os.environ["DEV"] == "CPU" and not shutil.which(os.environ.get("CC", "clang")):
            raise ValueError("tinygrad needs clang to compile for the CPU")
        self._tinygrad = tinygrad
        self._runner = OnnxRunner
        warnings.simplefilter("ignore")
        # A device that does not work is refused here, and not once for every case.
        (tinygrad.Tensor([1.0]) + 1).numpy()

    def version(self) -> str:
        return import_module("importlib.metadata").version("tinygrad")

    def is_unsupported(self, error: Exception) -> bool:
        return declines(error, "is not a valid OnnxDataType")

    def load(self, request: Request) -> Loaded:
        with ExitStack() as files, stage("import"):
            runner = self._runner(files.enter_context(model_file(request)))

            @stage("run")
            def run(inputs: dict[str, Any]) -> list[Any]:
                outputs = runner({name: self._feed(it) for name, it in inputs.items()})
                return [self._plain(outputs[name]) for name in request.output_types]

            # Initializers are read from the file when they are first used.
            weakref.finalize(run, files.pop_all().close)
        return run

    def _feed(self, value: Any) -> Any:
        if value is None:
            return None
        if isinstance(value, list):
            return [self._feed(item) for item in value]
        if isinstance(value, RawTensor) and value.type == "bfloat16":
            bits = np.frombuffer(value.data, np.uint16).reshape(value.shape).copy()
            return self._tinygrad.Tensor(bits).bitcast(self._tinygrad.dtypes.bfloat16)
        if not isinstance(value, np.ndarray) or value.dtype.kind in "Oc":
            raise NotRun("the backend's Python API cannot carry this input's type")
        return self._tinygrad.Tensor(value)

    def _plain(self, value: Any) -> Any:
        if isinstance(value, (list, tuple)):
            return [self._plain(item) for item in value]
        if not isinstance(value, self._tinygrad.Tensor):
            return value
        dtypes = self._tinygrad.dtypes
        if value.dtype == dtypes.bfloat16:  # `numpy` would make it float32
            bits = value.bitcast(dtypes.uint16).numpy()
            return RawTensor("bfloat16", bits.shape, bits.tobytes())
        return value.numpy()
