"""Ranks findings by the harm that they are likely to do to a backend's users."""

from __future__ import annotations

from collections.abc import Sequence

from onnx_conformance.ir import schemas
from onnx_conformance.reports.analysis.finding import Finding, Part
from onnx_conformance.reports.analysis.tables import MAIN_TYPE, PATTERN_DOMAIN
from onnx_conformance.results.causes import Term
from onnx_conformance.results.result import PASSES_UNOPTIMIZED
from onnx_conformance.results.verdicts import FATAL, UNSCORED
from onnx_conformance.scopes.levels import level

_GRAVE = "a crash, a hang or a wrong answer"
_CLASSES = (_GRAVE, "not valid", "error", "disputed", "imprecise", "unsupported", *UNSCORED)
# There a refusal is a broken claim.
_IN_A_SCOPE = (_GRAVE, "not valid", "error", "unsupported", "disputed", "imprecise", *UNSCORED)
_COMMON_TYPES = {"float32", "int64", "int32", "bool"}
_OLDEST_COMMON_OPSET = 13
# Real data has these, unlike NaN, empty tensors or the ends of a type's range.
_ORDINARY_VALUES = ("negative", "zero", "a tie", "a large value", "particular")


def by_harm(finding: Finding) -> tuple[int, float, bool, int, str]:
    """A sort key."""
    classes = _IN_A_SCOPE if finding.index.run.info.selection.get("scope") else _CLASSES
    # Nothing that a user could check would lead them to expect either.
    is_insidious = finding.verdict in FATAL or _needs_optimizer(finding)
    rarity = min(_rarity(finding, part) for part in finding.parts)
    rarity += -1 if is_insidious else _needs_unusual_data(finding)
    if finding.verdict == "unsupported":  # what is lacking is best read from the widest down
        rarity, is_insidious = 0, False
    return (
        classes.index(_class_of(finding)),
        rarity,
        not is_insidious,
        -finding.count,
        finding.title,
    )


def _class_of(finding: Finding) -> str:
    if finding.verdict in (*UNSCORED, "unsupported"):
        return finding.verdict
    if finding.kind != "valid" and not _is_an_everyday_model(finding):
        return "not valid"
    if finding.disputed:
        return "disputed"
    return _GRAVE if finding.verdict in ("wrong", *FATAL) else finding.verdict


def _is_an_everyday_model(finding: Finding) -> bool:
    """Its answer is open, but nothing forbids it, and it is of a `core` operator in float32."""
    return finding.kind == "unspecified" and any(
        _level_of(it.table.op) == 0 and "float32" in it.table.values(MAIN_TYPE, it.rows)
        for it in finding.parts
    )


def _rarity(finding: Finding, part: Part) -> float:
    table = part.table
    if finding.causes:
        of_operators = min(_level_of_all(it.operators) for it in finding.causes)
    else:
        of_operators = 0 if table.domain == PATTERN_DOMAIN else _level_of(table.op)
    needed = [it for cause in finding.causes[:1] for it in cause.terms if it.kind == "type"]
    if finding.causes:  # one that needs no certain type has the common ones too
        has_common_type = all(map(_is_common_type, needed))
    else:
        has_common_type = not _COMMON_TYPES.isdisjoint(table.values(MAIN_TYPE, part.rows))
    opsets = [int(it) for it in table.values("opset", part.rows) if it.isdecimal()]
    is_old = table.domain in ("", PATTERN_DOMAIN) and max(opsets, default=0) < _OLDEST_COMMON_OPSET
    return of_operators + 2 * (not has_common_type) + is_old / 2


def _is_common_type(term: Term) -> bool:
    """A quantized float32 model is made of 8-bit integers."""
    is_quantized = "quantize" in term.op.lower() and term.value in ("int8", "uint8")
    return is_quantized or term.value in _COMMON_TYPES


def _level_of_all(operators: Sequence[str]) -> float:
    """Between the commonest and the rarest, so that a quantized Conv comes before a lone DFT."""
    levels = list(map(_level_of, operators)) or [0]
    return (min(levels) + max(levels)) / 2


def _level_of(op: str) -> int:
    """0 for an operator of `core`, 1 for another of the default domain, and 2 for the rest."""
    if level("core").has_operator(op):
        return 0
    return 1 if any(not it.domain for it in schemas.operators().get(op, ())) else 2


def _needs_optimizer(finding: Finding) -> bool:
    if finding.causes:
        return finding.causes[0].needs_optimizer
    return all(not part.rows & ~part.table.noted(PASSES_UNOPTIMIZED) for part in finding.parts)


def _needs_unusual_data(finding: Finding) -> bool:
    return any(
        it.value == "empty" or (it.kind == "values" and it.value not in _ORDINARY_VALUES)
        for cause in finding.causes[:1]
        for it in cause.terms
    )
