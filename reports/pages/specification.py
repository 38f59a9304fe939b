"""Where the text of each operator version is."""

from __future__ import annotations

_OPERATORS = "https://onnx.ai/onnx/operators"
_OTHER_DOMAINS = ("ai.onnx.ml", "ai.onnx.preview", "ai.onnx.preview.training")


def specification_url(op: str, version: int, domain: str) -> str | None:
    """None for what onnx does not specify, such as a pattern or a vendor's operator."""
    if not (op.isascii() and op.isalnum() and version):
        return None
    if domain in ("", "ai.onnx"):
        return f"{_OPERATORS}/onnx__{op}.html#{op.lower()}-{version}"
    if domain in _OTHER_DOMAINS:
        page = f"onnx_{domain.replace('.', '')}_{op}.html"
        return f"{_OPERATORS}/{page}#l-onnx-op{domain.replace('.', '-')}-{op.lower()}-{version}"
    return None
