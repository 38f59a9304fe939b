"""Wider error bounds, for hardware that is less precise by design. See docs/tolerances.md."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from onnx_conformance.errors import UsageError, match_name
from onnx_conformance.ir.types import ELEMENTS, FLOATS
from onnx_conformance.ir.values import Opt, Seq, type_of
from onnx_conformance.judging.trials import Run, Trial
from onnx_conformance.reference.bounds.answers import Bounded, Either

_ANY = "*"
_GRAMMAR = re.compile(r"(?P<op>[^:=]+)(?::(?P<type>[^:=]+))?=(?P<factor>[^:=]+)")


@dataclass(frozen=True)
class Widening:
    """Factors on the bounds of float outputs, by operator and output type."""

    factors: Mapping[tuple[str, str], float] = field(default_factory=dict)

    @classmethod
    def parse(cls, texts: Sequence[str], operators: Collection[str]) -> Widening:
        """From texts such as `Exp:float16=4`, `*:float32=2` and `MatMul=8`."""
        factors: dict[tuple[str, str], float] = {}
        for text in texts:
            scope, factor = _parse_rule(text, operators)
            if factors.setdefault(scope, factor) != factor:
                raise UsageError(f"{_spell(*scope)} is widened twice, by different factors.")
        return cls(factors)

    @property
    def texts(self) -> list[str]:
        """The rules in one spelling and order, which `parse` reads back."""
        return [
            f"{_spell(*scope)}={str(factor).removesuffix('.0')}"
            for scope, factor in sorted(self.factors.items())
        ]

    def apply(self, trial: Trial) -> Trial:
        if not self.factors or trial.expected is None:
            return trial
        first, *further = (
            Run(run.inputs, [self._widened(trial.label.op, it) for it in run.expected or ()])
            for run in trial.runs
        )
        return replace(trial, expected=first.expected, further_runs=further)

    def _factor(self, op: str, type_name: str) -> float:
        """The narrowest rule that matches counts. Factors are never multiplied together."""
        for scope in ((op, type_name), (op, _ANY), (_ANY, type_name), (_ANY, _ANY)):
            if scope in self.factors:
                return self.factors[scope]
        return 1.0

    def _widened(self, op: str, answer: Any) -> Any:
        def each(answers: Sequence[Any]) -> tuple[Any, ...]:
            return tuple(self._widened(op, it) for it in answers)

        if isinstance(answer, Bounded) and type_of(answer.value) in FLOATS:
            return replace(answer, bound=answer.bound * self._factor(op, type_of(answer.value)))
        if isinstance(answer, Either):
            return Either(each(answer.right), each(answer.imprecise))
        if isinstance(answer, Seq):
            return replace(answer, items=each(answer.items))
        if isinstance(answer, Opt):
            return replace(answer, item=self._widened(op, answer.item))
        return answer


def _spell(op: str, type_name: str) -> str:
    return op if type_name == _ANY else f"{op}:{type_name}"


def _parse_rule(text: str, operators: Collection[str]) -> tuple[tuple[str, str], float]:
    parts = _GRAMMAR.fullmatch(text)
    if parts is None:
        raise UsageError(
            f"Cannot read the widening {text!r}. Write OPERATOR=FACTOR or OPERATOR:TYPE=FACTOR,"
            " such as Exp:float16=4, with * for any operator."
        )
    op, type_name = parts["op"].strip(), (parts["type"] or _ANY).strip()
    if op != _ANY:
        op = match_name(op, operators, "operator")
    if type_name != _ANY:
        type_name = match_name(type_name, ELEMENTS, "type")
        if type_name not in FLOATS:
            raise UsageError(f"Cannot widen {text!r}: only float results have bounds to widen.")
    try:
        factor = float(parts["factor"])
    except ValueError:
        factor = math.nan
    if not 1 <= factor < math.inf:
        raise UsageError(f"The factor in {text!r} must be a finite number of at least 1.")
    return (op, type_name), factor
