"""IREE: its ONNX importer, its compiler program, then its runtime."""

from __future__ import annotations

import re
import sys
from importlib import import_module, metadata
from typing import Any, ClassVar

import numpy as np

from onnx_conformance.backends.adapter import Adapter, Loaded, NotRun, Request, stage
from onnx_conformance.backends.adapters.common import declines, require_numeric_tensors, types_of
from onnx_conformance.backends.adapters.compilers import compiler_failure
from onnx_conformance.backends.wire import with_arrays
from onnx_conformance.systems.shells import split_command

# An operator that no pattern has lowered is left as `torch.operator`.
_REFUSALS = ("failed to legalize operation 'torch.operator'", "unhandled torch type")
# By default, IREE computes float64 in float32.
_KEEP_FLOAT64 = "--iree-input-demote-f64-to-f32=false"
_NOTHING = "func.func @nothing() attributes {torch.onnx_meta.opset_version = 17 : si64} { return }"
_TOOL_ERROR = re.compile(r"Error code: (-?\d+)\nDiagnostics:\n(.*)\nInvoked with:", re.DOTALL)


class Iree(Adapter):
    options: ClassVar[dict[str, str]] = {
        "target": "the backend to compile for (default: llvm-cpu)",
        "driver": "the runtime's driver (default: local-sync)",
        "flags": "more flags for iree-compile",
    }
    install = "pip install 'iree-base-compiler[onnx]' iree-base-runtime"

    def __init__(self, options: dict[str, str]) -> None:
        self._compiler = import_module("iree.compiler")
        self._importer = import_module("iree.compiler.extras.onnx_importer")
        self._ir = import_module("iree.compiler.ir")
        self._runtime = import_module("iree.runtime")
        self._target = options.get("target", "llvm-cpu")
        self._flags = flags_for(self._target, options.get("flags", ""))
        self._config = self._runtime.Config(options.get("driver", "local-sync"))
        # A bad target or flag is refused here, and not once for every case.
        self._compile(_NOTHING)

    def version(self) -> str:
        return metadata.version("iree-base-compiler")

    def is_unsupported(self, error: Exception) -> bool:
        return declines(error, "Unknown ONNX tensor element type")

    def load(self, request: Request) -> Loaded:
        with stage("import"):
            assembly = self._import(request.model)
        with stage("compile"):
            compiled = self._compile(assembly)
        require_numeric_tensors(types_of(request), narrow=True)
        with stage("run"):
            module = self._runtime.VmModule.copy_buffer(self._config.vm_instance, compiled)
            # The function has the graph's name. Others are its variants, or the module's own.
            name = next(it for it in module.function_names if "$" not in it and it != "__init")
            function = self._runtime.load_vm_module(module, self._config)[name]

        @stage("run")
        def run(inputs: dict[str, Any]) -> list[Any]:
            outputs = function(*map(self._argument, inputs.values()))
            arrays = [it.to_host() for it in (outputs if isinstance(outputs, tuple) else [outputs])]
            return [_with_sign(*it) for it in zip(arrays, request.output_types.values())]

        return run

    def _import(self, serialized: bytes) -> str:
        """The steps of `iree-import-onnx`, but for onnx's checker."""
        import onnx

        model = onnx.load_model_from_string(serialized)
        info = self._importer.ModelInfo(onnx.shape_inference.infer_shapes(model, data_prop=True))
        module = info.create_module(context=self._ir.Context()).operation
        self._importer.NodeImporter.define_function(info.main_graph, module).import_all()
        module.verify()
        return module.get_asm(assume_verified=True)

    def _compile(self, assembly: str) -> bytes:
        try:
            return self._compiler.compile_str(
                assembly, input_type="onnx", target_backends=[self._target], extra_args=self._flags
            )
        except self._compiler.CompilerToolError as error:
            found = _TOOL_ERROR.search(str(error))
            if not found:
                raise
        sys.stderr.write(found[2])
        raise compiler_failure(int(found[1]), found[2], _REFUSALS)

    def _argument(self, value: Any) -> Any:
        array = with_arrays(value)
        if self._runtime.dtypes.map_dtype_to_hal_element_type(array.dtype) is None:
            raise NotRun(f"the backend's Python API cannot carry {value.type}")
        return self._runtime.asdevicearray(self._config.device, array)


def flags_for(target: str, own_flags: str) -> list[str]:
    flags = [_KEEP_FLOAT64, *split_command(own_flags)]
    if target == "llvm-cpu" and "llvmcpu-target-cpu" not in own_flags:
        flags.append("--iree-llvmcpu-target-cpu=host")
    return flags


def _with_sign(array: Any, declared: str) -> Any:
    """IREE's integers have no sign, and its Python API reads them all as signed."""
    return np.array(array.view(declared) if f"u{array.dtype.name}" == declared else array)
