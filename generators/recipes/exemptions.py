"""Type cells and attributes that a schema lists, but that no valid model can have."""

from __future__ import annotations

from collections.abc import Collection

from onnx_conformance.ir.schemas import OpVersion

_REASONS: dict[tuple[str, int, str], str] = {}


def exempt(name: str, *, versions: Collection[int], cells: Collection[str], reason: str) -> None:
    """Called by a family's module. A cell is an attribute's name, or reads `T=int8`."""
    _REASONS.update({(name, version, cell): reason for version in versions for cell in cells})


def reason_for(op: OpVersion, cell: str) -> str | None:
    return _REASONS.get((op.name, op.version, cell))
