"""What the part of a script that calls a backend is made from, and what it gives."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from onnx_conformance.backends.wire import is_narrow
from onnx_conformance.ir.values import type_of
from onnx_conformance.judging.trials import Trial


@dataclass(frozen=True)
class Setting:
    trial: Trial
    options: Mapping[str, str]
    version: str  # of the backend
    # For a backend that takes either the model's bytes or its path: the one to give it.
    source: str

    @property
    def output_names(self) -> list[str]:
        return [name for name, _ in self.trial.outputs]

    @property
    def input_types(self) -> list[str]:
        return [type_of(it) for it in self.trial.inputs.values()]

    @property
    def output_types(self) -> list[str]:
        return [type_name for _, type_name in self.trial.outputs]

    @property
    def has_narrow_types(self) -> bool:
        return any(map(is_narrow, self.input_types + self.output_types))

    @property
    def threads(self) -> int:
        return int(self.options.get("threads", "1"))


@dataclass(frozen=True)
class Calls:
    """Python, which may use `model` (a ModelProto), `path` (its file) and `inputs` (by name).

    Those, and the imports of NumPy, onnx and Python's own modules, are added where they are used.
    """

    imports: str
    load: str
    # An expression: the list of outputs, or of each one's inferred type and shape.
    outputs: str = ""
    before_run: str = ""
    is_all: bool = False  # whether `outputs` has those of one of `runs` after another


def lines(*parts: object) -> str:
    """Each part that is not empty or false."""
    return "\n".join(str(it) for it in parts if it)
