"""A runtime with one operator, and its adapter.

pip install ./examples/entry-point
onnx-conformance run --backend tiny --op Transpose
"""

from __future__ import annotations

from typing import Any

from onnx_conformance.backends.adapter import Adapter, NotRun, Request, Unsupported, stage


class TinyAdapter(Adapter):
    install = "pip install onnx"

    def __init__(self, options: dict[str, str]) -> None:
        import onnx

        self._onnx = onnx

    def version(self) -> str:
        return "1.0"

    def run(self, request: Request) -> list[Any]:
        with stage("import"):
            graph = self._onnx.load_model_from_string(request.model).graph
            if [node.op_type for node in graph.node] != ["Transpose"] or graph.initializer:
                raise Unsupported("only a lone Transpose of an input is implemented")
        (data,) = request.inputs.values()
        if not hasattr(data, "transpose"):
            raise NotRun("this adapter carries only NumPy's own types")
        with stage("run"):
            perm = next((list(it.ints) for it in graph.node[0].attribute), None)
            return [data.transpose(perm)]
