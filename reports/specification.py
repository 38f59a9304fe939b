"""Where the text of each operator version is."""

from __future__ import annotations

_OPERATORS = "https://onnx.ai/onnx/operators"
_DOCS = "https://github.com/onnx/onnx/blob/main/docs"


def specification_url(op: str, version: int, domain: str) -> str | None:
    """None for what onnx does not specify, such as a pattern or a vendor's operator."""
    if not (op.isascii() and op.isalnum() and version):
        return None
    if domain in ("", "ai.onnx"):
        return f"{_OPERATORS}/onnx__{op}.html#{op.lower()}-{version}"
    if domain == "ai.onnx.ml":
        return f"{_DOCS}/Changelog-ml.md#{domain}.{op}-{version}"
    if domain in ("ai.onnx.preview", "ai.onnx.preview.training"):
        return f"{_DOCS}/Changelog.md#{domain}.{op}-{version}"
    return None
