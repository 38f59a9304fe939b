"""How much of the specification a selection's valid cases touch."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from onnx_conformance.cases.selection import is_claimed
from onnx_conformance.generators.planning.case import Case
from onnx_conformance.generators.recipes.exemptions import exemptions_of
from onnx_conformance.ir import schemas
from onnx_conformance.ir.schemas import OpVersion

MEASURES = ("versions", "opsets", "types", "attributes")
# A measure, and the thing within an operator version that it counts.
Cell = tuple[str, str]


@dataclass
class Tally:
    total: int = 0
    missing: list[str] = field(default_factory=list)
    exempt: dict[str, str] = field(default_factory=dict)  # what no valid model can have, and why

    @property
    def covered(self) -> int:
        return self.total - len(self.missing) - len(self.exempt)


def unclaimed_versions() -> list[str]:
    """The operator versions of the installed onnx that this suite does not know."""
    unknown = [op for op in schemas.all_versions() if not is_claimed(op)]
    return [str(op) for op in (*unknown, *schemas.newer_versions())]


def measure(cases_by_op: Iterable[tuple[OpVersion, Iterable[Case]]]) -> dict[str, Tally]:
    tallies = {name: Tally() for name in MEASURES}
    for op, cases in cases_by_op:
        if op.deprecated:
            continue
        touched = {cell for case in cases if case.kind == "valid" for cell in _touched(case)}
        for cell in _cells(op):
            tally, item = tallies[cell[0]], f"{op} {cell[1]}".strip()
            tally.total += 1
            if cell in touched:
                continue
            if exemption := exemptions_of(op).get(cell[1]):
                tally.exempt[item] = exemption.reason
            else:
                tally.missing.append(item)
    return tallies


def _cells(op: OpVersion) -> Iterator[Cell]:
    yield "versions", ""
    yield from (("opsets", f"opset={opset}") for opset in op.opsets)
    for param, allowed in op.type_params.items():
        yield from (("types", f"{param}={name}") for name in allowed)
    yield from (("attributes", name) for name in op.attributes)


def _touched(case: Case) -> Iterator[Cell]:
    yield "versions", ""
    yield "opsets", f"opset={case.form.opset}"
    yield from (("types", f"{param}={name}") for param, name in case.types.items())
    yield from (("attributes", name) for name in case.written_attributes())
