"""Apache TVM, through the Relax importer and the virtual machine."""

from __future__ import annotations

import warnings
from typing import Any, ClassVar

import numpy as np

from onnx_conformance.backends.adapter import Adapter, Inferred, Loaded, NotRun, Request, stage
from onnx_conformance.backends.adapters.common import CHECK_HELP, declines, require_numeric_tensors
from onnx_conformance.backends.wire import name_of_dtype, with_arrays


class Tvm(Adapter):
    options: ClassVar[dict[str, str]] = {
        "target": "what to compile for (default: llvm)",
        "check": CHECK_HELP,
    }
    install = "pip install apache-tvm onnx"

    def __init__(self, options: dict[str, str]) -> None:
        import onnx
        import tvm
        from tvm.relax.frontend.onnx import from_onnx

        self._tvm = tvm
        self._load = onnx.load_model_from_string
        self._from_onnx = from_onnx
        self._target = tvm.target.Target(options.get("target", "llvm"))
        self._device = tvm.device(self._target.get_target_device_type(), 0)
        self.can_fork = self._target.kind.name == "llvm"
        warnings.simplefilter("ignore")

    def version(self) -> str:
        return self._tvm.__version__

    def is_unsupported(self, error: Exception) -> bool:
        return declines(error, "unknown dtype")

    def load(self, request: Request) -> Loaded:
        relax = self._tvm.relax
        module = self._import(request)
        require_numeric_tensors(request.input_types.values(), narrow=True)
        with stage("compile"):
            module = relax.transform.DecomposeOpsForInference()(module)
            executable = self._tvm.compile(module, target=self._target)
        with stage("run"):
            machine = relax.VirtualMachine(executable, self._device)

        @stage("run")
        def run(inputs: dict[str, Any]) -> list[Any]:
            # The importer changes names, so inputs go by position.
            arrays = map(with_arrays, inputs.values())
            result = machine["main"](*(self._tvm.runtime.tensor(it, self._device) for it in arrays))
            return [_plain(it) for it in ([result] if len(request.output_types) == 1 else result)]

        return run

    def infer(self, request: Request) -> list[Inferred]:
        result = self._import(request)["main"].ret_ty
        if any("." in name for name in request.output_types.values()):
            raise NotRun("Relax has no type for a sequence, optional or map")
        types = [result] if len(request.output_types) == 1 else result.fields
        return [self._inferred(it) for it in types]

    def _import(self, request: Request) -> Any:
        with stage("import"):
            return self._from_onnx(self._load(request.model))

    def _inferred(self, found: Any) -> Inferred:
        relax = self._tvm.relax
        if isinstance(found, relax.ShapeType):
            return Inferred("int64", [found.ndim if found.ndim >= 0 else None])
        if not isinstance(found, relax.TensorType):
            return Inferred()
        type_name = name_of_dtype(str(found.dtype or "")) or None
        if isinstance(found.shape, relax.ShapeExpr):
            return Inferred(type_name, [self._dimension(it) for it in found.shape.values])
        return Inferred(type_name, [None] * found.ndim if found.ndim >= 0 else None)

    def _dimension(self, expression: Any) -> int | str | None:
        if type(expression).__name__ == "IntImm":
            return int(expression)
        # Unnamed dimensions all print alike, so only a variable's own name is a symbol.
        name = getattr(expression, "name", "")
        return name if name.isidentifier() else None


def _plain(value: Any) -> Any:
    if hasattr(value, "numpy"):
        return value.numpy()
    # Shapes and their elements are objects of their own in Relax, where ONNX has int64 tensors.
    if type(value).__name__ in ("Shape", "ShapeTuple") or type(value) is int:
        return np.array(value, np.int64)
    if isinstance(value, (bool, float)):
        raise NotRun("the virtual machine gave a Python number, which has no ONNX type")
    return None if value is None else [_plain(item) for item in value]
