"""The reference implementation that ships with onnx."""

from __future__ import annotations

import warnings
from importlib.util import find_spec
from typing import Any

from onnx_conformance.backends.adapter import Adapter, Loaded, NotRun, Request, stage
from onnx_conformance.backends.adapters.common import declines, require_known_opset, types_of
from onnx_conformance.backends.wire import is_narrow, with_arrays


class OnnxReference(Adapter):
    install = "pip install onnx"
    can_fork = overrides_initializers = True

    def __init__(self, options: dict[str, str]) -> None:
        import onnx
        from onnx.reference import ReferenceEvaluator

        self._onnx = onnx
        self._evaluator = ReferenceEvaluator
        self._has_own_narrow_types = find_spec("onnx._custom_element_types") is not None
        warnings.simplefilter("ignore")

    def version(self) -> str:
        return self._onnx.__version__

    def is_unsupported(self, error: Exception) -> bool:
        return declines(error)

    def load(self, request: Request) -> Loaded:
        with stage("import"):
            model = self._onnx.load_model_from_string(request.model)
            require_known_opset(model)
            evaluator = self._evaluator(model)
        if self._has_own_narrow_types and any(map(is_narrow, types_of(request))):
            raise NotRun("before 1.19, onnx holds narrow types in a form of its own")

        @stage("run")
        def run(inputs: dict[str, Any]) -> list[Any]:
            outputs = evaluator.run(None, {name: with_arrays(it) for name, it in inputs.items()})
            return list(map(_unwrapped, outputs, request.output_types.values()))

        return run


def _unwrapped(value: Any, type_name: str) -> Any:
    """The evaluator takes an optional as its content or None, but may give it as a list of that."""
    if type_name.startswith("optional.") and isinstance(value, list) and len(value) == 1:
        is_plain_sequence = type_name.startswith("optional.seq.") and hasattr(value[0], "shape")
        return value if is_plain_sequence else value[0]
    return value
