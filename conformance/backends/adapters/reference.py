"""This suite's own reference, as a backend: for checking it against other people's cases."""

from __future__ import annotations

from typing import Any

from onnx_conformance import __version__
from onnx_conformance.backends.adapter import Adapter, Loaded, Request, stage
from onnx_conformance.backends.adapters.common import load_by_bytes_or_path
from onnx_conformance.backends.wire import with_arrays


class Reference(Adapter):
    reads_files = overrides_initializers = True

    def version(self) -> str:
        return __version__

    def load(self, request: Request) -> Loaded:
        import onnx

        from onnx_conformance.ir.values import from_plain, to_plain
        from onnx_conformance.reference.bounds.answers import value_of
        from onnx_conformance.reference.engine.interpreter import run_model

        model = load_by_bytes_or_path(
            request, onnx.load if request.files else onnx.load_from_string
        )

        @stage("run")
        def run(inputs: dict[str, Any]) -> list[Any]:
            values = {
                name: from_plain(with_arrays(value), request.input_types[name])
                for name, value in inputs.items()
            }
            return [to_plain(value_of(answer)) for answer in run_model(model, values)]

        return run
