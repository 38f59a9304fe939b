"""How users call the backends that compute no values: rewriters, and shape inference."""

from __future__ import annotations

from collections.abc import Callable

from onnx_conformance.backends.adapters.rewriters import default_opset
from onnx_conformance.cases.scripts import onnxruntime_calls, runtimes
from onnx_conformance.cases.scripts.calls import Calls, Setting, lines

_TYPES_OF_OUTPUTS = """\
def described(tensor):
    name = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type).name if tensor.elem_type else None
    dims = [it.dim_value if it.HasField("dim_value") else it.dim_param for it in tensor.shape.dim]
    return name, dims if tensor.HasField("shape") else None"""
_DESCRIBED = "[described(it.type.tensor_type) for it in model.graph.output]"


def _version_converter(setting: Setting) -> Calls:
    target = setting.options.get("opset", "newest").lower()
    if target == "newest":
        target = "onnx.defs.onnx_opset_version()"
    else:
        start = default_opset(setting.trial.model) if target.startswith(("+", "-")) else 0
        target = str(start + int(target))
    load = f"model = version_converter.convert_version(model, {target})"
    return Calls("from onnx import version_converter", load)


# Each leaves the new model in `model`.
REWRITERS: dict[str, Callable[[Setting], Calls]] = {
    "onnx-version-converter": _version_converter,
    "onnxscript-optimizer": lambda _: Calls(
        "import onnxscript.optimizer", "model = onnxscript.optimizer.optimize(model)"
    ),
    # These two fold constants with onnxruntime.
    "onnxsim": lambda _: Calls(
        lines(onnxruntime_calls.NO_TELEMETRY, "import onnxsim"),
        "model = onnxsim.simplify(model)[0]",
    ),
    "onnxslim": lambda _: Calls(
        lines(onnxruntime_calls.NO_TELEMETRY, "import onnxslim"), "model = onnxslim.slim(model)"
    ),
}


def _onnx_inference(setting: Setting) -> Calls:
    strict, propagation = (
        setting.options.get(it, "on").lower() == "on" for it in ("strict", "propagation")
    )
    arguments = f"check_type={strict}, strict_mode={strict}, data_prop={propagation}"
    load = lines(
        "for output in model.graph.output:",
        '    output.ClearField("type")',
        f"model = onnx.shape_inference.infer_shapes(model, {arguments})",
        _TYPES_OF_OUTPUTS,
    )
    return Calls("", load, _DESCRIBED)


def _symbolic_inference(setting: Setting) -> Calls:
    imports = lines(
        onnxruntime_calls.NO_TELEMETRY,
        "from onnxruntime.tools.symbolic_shape_infer import SymbolicShapeInference",
    )
    load = lines(
        "os.chdir(folder.name)  # where it saves a model that it gives up on",
        "model = SymbolicShapeInference.infer_shapes(model)",
        _TYPES_OF_OUTPUTS,
    )
    return Calls(imports, load, _DESCRIBED)


def _tvm_inference(setting: Setting) -> Calls:
    load = lines(
        'result = from_onnx(model)["main"].ret_ty',
        "def described(tensor):",
        "    if not isinstance(tensor.shape, tvm.relax.ShapeExpr):",
        "        return str(tensor.dtype), [None] * tensor.ndim if tensor.ndim >= 0 else None",
        '    dims = [getattr(it, "value", getattr(it, "name", "")) for it in tensor.shape.values]',
        "    dims = [it if isinstance(it, int) or it.isidentifier() else None for it in dims]",
        "    return str(tensor.dtype), dims",
    )
    results = "[result]" if len(setting.output_names) == 1 else "result.fields"
    return Calls(runtimes.TVM_IMPORTS, load, f"[described(it) for it in {results}]")


def _openvino_inference(setting: Setting) -> Calls | None:
    """Its symbols have no names, and it takes the adapter to trace them to the inputs."""
    inputs = setting.trial.model.graph.input
    if any(it.dim_param for declared in inputs for it in declared.type.tensor_type.shape.dim):
        return None
    load = lines(
        f"ports = ov.Core().read_model({setting.source}).outputs",
        "def described(port):",
        "    name, shape = port.get_element_type().to_dtype().name, port.get_partial_shape()",
        "    if shape.rank.is_dynamic:",
        "        return name, None",
        "    return name, [it.get_length() if it.is_static else None for it in shape]",
    )
    return Calls(runtimes.OPENVINO_IMPORTS, load, "[described(it) for it in ports]")


INFERENCES: dict[str, Callable[[Setting], Calls | None]] = {
    "onnx-shape-inference": _onnx_inference,
    "onnxruntime": _symbolic_inference,
    "tvm": _tvm_inference,
    "openvino": _openvino_inference,
}
