"""The part of a script that fails if the backend's answer is not right."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from decimal import ROUND_CEILING, Context
from typing import Any

import numpy as np

from onnx_conformance.backends.wire import is_narrow, with_arrays
from onnx_conformance.cases.export import tolerance_of
from onnx_conformance.cases.scripts.calls import lines
from onnx_conformance.cases.scripts.literals import Literals
from onnx_conformance.ir.values import to_plain, type_of
from onnx_conformance.judging.compare import compare
from onnx_conformance.judging.inference import symbol_sizes
from onnx_conformance.judging.knowable import knowable_shapes
from onnx_conformance.judging.trials import Trial
from onnx_conformance.reference.bounds.answers import Bounded, Either, value_of
from onnx_conformance.reference.bounds.numerics import is_float
from onnx_conformance.reports.rendering import render


def expected_values(trial: Trial, literals: Literals) -> list[str]:
    return [literals.of(to_plain(value_of(it))) for it in trial.all_expected]


def check_of_values(trial: Trial) -> str:
    """Of `outputs`, against `expected`."""
    tolerance = tolerance_of(trial.all_expected)
    types = [type_name for _, type_name in trial.outputs]
    elements = [it.rpartition(".")[2] for it in types]
    floats = [it for it in elements if "float" in it or "complex" in it]
    check = render(
        "check_values.py",
        tolerance=tolerance,
        rtol=_rounded_up(tolerance.rtol),
        atol=_rounded_up(tolerance.atol),
        other_shapes=_other_shapes(trial),
        has_containers=any("." in it for it in types),
        has_strings="string" in elements,
        has_floats=bool(floats),
        has_others=len(floats) < len(elements),
        # NumPy's functions for tests know no narrow type, and compute float16 in float16.
        is_widened=any(is_narrow(it) or it == "float16" for it in floats),
        wide="np.complex128" if any("complex" in it for it in floats) else "np.float64",
    )
    return check.strip()


def _other_shapes(trial: Trial) -> list[tuple[int, ...]]:
    """Where the specification leaves a shape open, the others that the same elements may have."""
    shapes = []
    for answer in (it for it in trial.all_expected if isinstance(it, Either)):
        first, *others = (np.asarray(value_of(it)) for it in answer.right)
        shapes += [it.shape for it in others if it.shape != first.shape and it.size == first.size]
    return shapes


def _rounded_up(number: float) -> str:
    rounded = float(Context(prec=2, rounding=ROUND_CEILING).create_decimal(number))
    return f"{rounded:g}" if np.isfinite(rounded) else "np.inf"


def sharper_check(trial: Trial, outputs: Sequence[Any], literals: Literals) -> str:
    """For a fault that one tolerance cannot show. `outputs` is what the backend answered."""
    actual = with_arrays(list(outputs))
    names = [name for _ in trial.runs for name, _ in trial.outputs]
    mismatch = compare(names, trial.all_expected, actual)
    if mismatch is None:
        return ""
    answer, found = trial.all_expected[mismatch.output], f"outputs[{mismatch.output}]"
    if mismatch.differing and isinstance(answer, Bounded | np.ndarray):
        index, right = mismatch.differing[0], np.asarray(value_of(answer))
        element = f"element = float(np.asarray({found}).flat[{index}])"
        if is_float(right) and right.flat[index] == 0 == actual[mismatch.output].flat[index]:
            sign = "" if np.signbit(float(right.flat[index])) else "not "
            return lines(element, f'assert {sign}np.signbit(element), "a zero has the wrong sign"')
        if isinstance(answer, Bounded) and np.isfinite(exact := float(answer.exact.flat[index])):
            bound = float(np.broadcast_to(answer.bound, right.shape).flat[index])
            return lines(
                f"{element}  # which has a tighter bound than the others",
                f"assert abs(element - {exact!r}) <= {_rounded_up(bound)}, element",
            )
    return lines(
        "# No tolerance can show the fault, so the faulty answer itself is looked for.",
        f"faulty = {literals.of(actual[mismatch.output])}",
        'np.set_printoptions(floatmode="unique", threshold=sys.maxsize)',
        f"assert str({found}) != str(faulty), {mismatch.detail[:200]!r}",
    )


def expected_types(trial: Trial) -> Iterator[str]:
    """Each output's type, its shape with these inputs, and the axes whose sizes can be known."""
    for answer, known in zip(trial.all_expected, knowable_shapes(trial.graph), strict=True):
        value = value_of(answer)
        shape = list(value.shape) if isinstance(value, np.ndarray) else None
        axes = known and [axis for axis, it in enumerate(known) if it is not None]
        yield repr((type_of(value), shape, axes))


def check_of_types(trial: Trial) -> str:
    return render("check_types.py", sizes=symbol_sizes(trial)).strip()
