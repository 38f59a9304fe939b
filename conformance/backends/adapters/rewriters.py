"""Tools that turn a model into another model. None of them sends telemetry of its own."""

from __future__ import annotations

import re
from importlib.util import find_spec
from typing import Any, ClassVar

import numpy as np

from onnx_conformance.backends.adapter import Adapter, NotRun, Request, Unsupported, stage
from onnx_conformance.backends.adapters.common import declines, require_known_opset


class _Rewriter(Adapter):
    rewrites = True

    def __init__(self, options: dict[str, str]) -> None:
        import onnx

        self._onnx = onnx

    def run(self, request: Request) -> list[Any]:
        model = self._onnx.load_model_from_string(request.model)
        require_known_opset(model)
        with stage("compile"):
            rewritten = self._rewrite(model)
        return [np.frombuffer(rewritten.SerializeToString(), np.uint8)]

    def is_unsupported(self, error: Exception) -> bool:
        return declines(error)

    def _rewrite(self, model: Any) -> Any:
        raise NotImplementedError


class VersionConverter(_Rewriter):
    options: ClassVar[dict[str, str]] = {
        "opset": "the target: newest (default), a number, or a step from the case's, as in +1 or -1"
    }
    install = "pip install onnx"
    can_fork = True

    def __init__(self, options: dict[str, str]) -> None:
        super().__init__(options)
        from onnx import version_converter

        self._convert = version_converter.convert_version
        self._newest = self._onnx.defs.onnx_opset_version()
        text = options.get("opset", "newest").lower().replace("newest", str(self._newest))
        self._is_step = text.startswith(("+", "-"))
        self._number = int(text) if re.fullmatch(r"[+-]?[0-9]{1,4}", text) else 0
        if not 1 <= (abs(self._number) if self._is_step else self._number) <= self._newest:
            choices = f"newest, a number from 1 to {self._newest}, or a step such as +1"
            raise ValueError(f"opset is {choices}, not {text!r}")

    def version(self) -> str:
        return self._onnx.__version__

    def is_unsupported(self, error: Exception) -> bool:
        return declines(error, "No Adapter", "No Previous Version")

    def _rewrite(self, model: Any) -> Any:
        source = default_opset(model)
        target = source + self._number if self._is_step else self._number
        if target == source or not 1 <= target <= self._newest:
            raise NotRun(f"there is no conversion from opset {source} to {target}")
        if all(node.domain or node.op_type == "Constant" for node in model.graph.node) and any(
            node.domain for node in model.graph.node
        ):
            raise NotRun("the converter changes only the default domain")
        converted = self._convert(model, target)
        if default_opset(converted) != target:
            raise RuntimeError(f"the result has opset {default_opset(converted)}, not {target}")
        return converted


def default_opset(model: Any) -> int:
    return next((it.version for it in model.opset_import if it.domain in ("", "ai.onnx")), 0)


class OnnxScriptOptimizer(_Rewriter):
    install = "pip install onnxscript"
    can_fork = True

    def __init__(self, options: dict[str, str]) -> None:
        super().__init__(options)
        import onnxscript.optimizer

        self._onnxscript = onnxscript

    def version(self) -> str:
        return self._onnxscript.__version__

    def _rewrite(self, model: Any) -> Any:
        try:
            return self._onnxscript.optimizer.optimize(model)
        except Exception as error:
            # Its passes wrap an error in others that say only which pass it was.
            cause: BaseException = error
            while cause.__cause__ is not None:
                cause = cause.__cause__
            raise cause from None


class OnnxSim(_Rewriter):
    install = "pip install onnxsim onnxruntime"

    def __init__(self, options: dict[str, str]) -> None:
        super().__init__(options)
        import onnxsim

        self._onnxsim = onnxsim

    def version(self) -> str:
        return _with_folder(self._onnxsim.__version__)

    def _rewrite(self, model: Any) -> Any:
        return self._onnxsim.simplify(model)[0]


class OnnxSlim(_Rewriter):
    install = "pip install onnxslim onnxruntime"

    def __init__(self, options: dict[str, str]) -> None:
        super().__init__(options)
        import onnxslim

        self._onnxslim = onnxslim

    def version(self) -> str:
        return _with_folder(self._onnxslim.__version__)

    def _rewrite(self, model: Any) -> Any:
        is_old = default_opset(model) < 7
        try:
            return self._onnxslim.slim(model)
        except AttributeError as error:
            # It says so only in a log that is off by default, and then trips over a None.
            if is_old and "'NoneType' object" in str(error):
                raise Unsupported("its shape inference supports opset 7 and above") from None
            raise


def _with_folder(version: str) -> str:
    """Constants are folded by onnxruntime if it is installed, so results depend on it."""
    if find_spec("onnxruntime") is None:
        return f"{version} without onnxruntime"
    import onnxruntime

    return f"{version} with onnxruntime {onnxruntime.__version__}"
