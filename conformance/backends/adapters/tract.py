"""tract, through its Python package."""

from __future__ import annotations

import os
from typing import Any

from onnx_conformance.backends.adapter import Adapter, Loaded, NotRun, Request, stage
from onnx_conformance.backends.adapters.common import (
    declines,
    model_file,
    require_numeric_tensors,
    types_of,
)


class Tract(Adapter):
    install = "pip install tract"
    can_fork = reads_files = True

    def __init__(self, options: dict[str, str]) -> None:
        # A backtrace in every message is slow to make, and buries the cause.
        os.environ["RUST_BACKTRACE"] = "0"
        import tract

        self._tract = tract

    def version(self) -> str:
        return self._tract.version()

    def is_unsupported(self, error: Exception) -> bool:
        return declines(
            error,
            "Unknown DatumType",
            "unknown ONNX TensorProto.DataType",
            "shape input is variable",
        )

    def load(self, request: Request) -> Loaded:
        with model_file(request) as path, stage("import"):
            model = self._tract.onnx().load(path)
        require_numeric_tensors(types_of(request))
        with stage("compile"):
            # tract asks its users for the sizes of open dimensions before it compiles.
            facts = [fact_of(value) for value in request.inputs.values()]
            for position, fact in enumerate(facts):
                model.set_input_fact(position, fact)
            runnable = model.into_model().into_runnable()

        @stage("run")
        def run(inputs: dict[str, Any]) -> list[Any]:
            if [fact_of(value) for value in inputs.values()] != facts:
                raise NotRun("the adapter compiles for the sizes of the first run")
            return [self._plain(it) for it in runnable.run(list(inputs.values()))]

        return run

    def _plain(self, tensor: Any) -> Any:
        # Shapes have a type of their own, which stands for int64 and which Python cannot read.
        if "TDim" in tensor.dump():
            tensor = tensor.convert_to(self._tract.DatumType.I64)
        return tensor.to_numpy()


def fact_of(array: Any) -> str:
    element = "bool" if array.dtype == bool else f"{array.dtype.kind}{8 * array.itemsize}"
    return ",".join([*map(str, array.shape), element])
