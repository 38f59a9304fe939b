"""The type and shape inference that ships with onnx."""

from __future__ import annotations

from typing import Any, ClassVar

from onnx_conformance.backends.adapter import Adapter, Inferred, Request, stage
from onnx_conformance.backends.adapters.common import choice, require_known_opset
from onnx_conformance.backends.wire import TYPE_NAMES


class OnnxShapeInference(Adapter):
    options: ClassVar[dict[str, str]] = {
        "strict": "on (default), or off to pass over errors as onnx does by default",
        "propagation": "on (default) or off: data propagation",
    }
    install = "pip install onnx"

    def __init__(self, options: dict[str, str]) -> None:
        import onnx

        self._onnx = onnx
        self._strict = choice(options, "strict", ["on", "off"]) == "on"
        self._propagation = choice(options, "propagation", ["on", "off"]) == "on"

    def version(self) -> str:
        return self._onnx.__version__

    def infer(self, request: Request) -> list[Inferred]:
        model = self._onnx.load_model_from_string(request.model)
        require_known_opset(model)
        # A declared type would be handed back as if it had been inferred.
        for output in model.graph.output:
            output.ClearField("type")
        with stage("import"):
            model = self._onnx.shape_inference.infer_shapes(
                model,
                check_type=self._strict,
                strict_mode=self._strict,
                data_prop=self._propagation,
            )
        return inferred_outputs(model)


def inferred_outputs(model: Any) -> list[Inferred]:
    """Old releases of onnx write what they infer of an untyped output to `value_info`."""
    elsewhere = {it.name: it.type for it in model.graph.value_info}
    return [
        _read(it.type if it.type.WhichOneof("value") else elsewhere.get(it.name, it.type))
        for it in model.graph.output
    ]


def _read(proto: Any) -> Inferred:
    kind = proto.WhichOneof("value")
    if kind in ("tensor_type", "sparse_tensor_type"):
        tensor = getattr(proto, kind)
        shape = [_dimension(it) for it in tensor.shape.dim] if tensor.HasField("shape") else None
        return Inferred(TYPE_NAMES.get(tensor.elem_type), shape)
    if kind == "map_type":
        key, value = TYPE_NAMES.get(proto.map_type.key_type), _read(proto.map_type.value_type).type
        return Inferred(f"map.{key}.{value}" if key and value else None)
    if kind in ("sequence_type", "optional_type"):
        item = _read(getattr(proto, kind).elem_type)
        container = "seq" if kind == "sequence_type" else "optional"
        return Inferred(item.type and f"{container}.{item.type}", item.shape)
    return Inferred()


def _dimension(proto: Any) -> int | str | None:
    return proto.dim_value if proto.HasField("dim_value") else proto.dim_param or None
