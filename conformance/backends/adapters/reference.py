"""This suite's own reference, as a backend: for checking it against other people's cases."""

from __future__ import annotations

from typing import Any

from onnx_conformance import __version__
from onnx_conformance.backends.adapter import Adapter, Request, stage
from onnx_conformance.backends.wire import with_arrays


class Reference(Adapter):
    def version(self) -> str:
        return __version__

    def run(self, request: Request) -> list[Any]:
        import onnx

        from onnx_conformance.ir.values import from_plain, to_plain
        from onnx_conformance.reference.bounds.answers import value_of
        from onnx_conformance.reference.engine.interpreter import run_model

        inputs = {
            name: from_plain(with_arrays(value), request.input_types[name])
            for name, value in request.inputs.items()
        }
        with stage("run"):
            answers = run_model(onnx.load_model_from_string(request.model), inputs)
        return [to_plain(value_of(answer)) for answer in answers]
