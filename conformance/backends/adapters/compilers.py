"""Reads how a compiler program that is built on LLVM failed."""

from __future__ import annotations

from typing import Sequence

from onnx_conformance.backends.adapter import Unsupported
from onnx_conformance.backends.adapters.common import declines
from onnx_conformance.ir.messages import diagnostic, manner_of_end


def compiler_failure(status: int, printed: str, refusals: Sequence[str]) -> Exception:
    cause = diagnostic(printed)
    if declines(cause, *refusals):
        return Unsupported(cause)
    return RuntimeError(f"{cause} (compiler {manner_of_end(status)})")
