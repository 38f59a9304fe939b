"""Type cells and attributes that a schema lists, but that no valid model can have."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from onnx_conformance.ir.places import declaring_line
from onnx_conformance.ir.schemas import OpVersion


@dataclass(frozen=True)
class Exemption:
    reason: str
    place: str


_EXEMPTIONS: dict[tuple[str, int], dict[str, Exemption]] = defaultdict(dict)


def exempt(name: str, *, versions: Collection[int], cells: Collection[str], reason: str) -> None:
    """Called by a family's module. A cell is an attribute's name, or reads `T=int8`."""
    for version in versions:
        _EXEMPTIONS[name, version].update(dict.fromkeys(cells, Exemption(reason, declaring_line())))


def exemptions_of(op: OpVersion) -> Mapping[str, Exemption]:
    """By cell."""
    return _EXEMPTIONS[op.name, op.version]
