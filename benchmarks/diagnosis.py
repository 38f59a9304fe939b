"""Plant one mutant at a time in a backend, and see whether the run's title names it.

A mutant's condition is its fault's, such as a negative axis, and its scope's, such as float16.
"""

from __future__ import annotations

import argparse
import random
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from onnx_conformance.backends.catalog import find_backend
from onnx_conformance.cases.selection import Selection
from onnx_conformance.ir import schemas
from onnx_conformance.reports.analysis.diagnosed import for_title
from onnx_conformance.reports.analysis.findings import Finding, find
from onnx_conformance.results.causes import Term
from onnx_conformance.runner.diagnosing import diagnose_run
from onnx_conformance.runner.job import Job
from onnx_conformance.runner.session import run_job

from .mutation.faults import faults_of
from .mutation.hunt import killed_scopes

Matcher = Callable[[Term], bool]
ADAPTER = "adapter:benchmarks.mutation.planted:Planted"
GRADES = ("exact", "says more", "misses", "split")


def sample(seed: int) -> Iterator[str]:
    """An operator version, then one of its faults, then one of the scopes in which it is killed."""
    chance = random.Random(seed)
    ops = [op for op in schemas.all_versions() if not op.deprecated]
    while True:
        op = chance.choice(ops)
        fault = chance.choice(list(faults_of(op)))
        if scopes := killed_scopes(Selection().cases_of(op), fault):
            scope = chance.choice(sorted(scopes))
            yield f"{op}/{fault.name}" + f":{scope}" * bool(scope)


def _has(kinds: str = "", subjects: Sequence[str] = (), values: Sequence[str] = ()) -> Matcher:
    def matches(term: Term) -> bool:
        has_value = not values or any(it in term.value for it in values)
        return (
            has_value
            and term.kind in (kinds or term.kind)
            and term.subject in (subjects or [term.subject])
        )

    return matches


def _of_fault(fault: str) -> tuple[Matcher | None, Matcher]:
    """What a title must have, and what else is the same condition in other words."""
    rule, _, detail = fault.partition(".")
    nothing: Matcher = lambda term: False  # noqa: E731
    if rule == "ignore_attribute" and detail in ("dtype", "output_dtype", "output_datatype"):
        return lambda it: it.kind == "type" or it.subject == detail, nothing
    if rule in ("ignore_attribute", "ignore_input"):
        return _has(subjects=[detail]), nothing
    if rule == "swap_inputs":
        return None, _has("input", detail.split("."))
    if rule == "neighbour_version":  # which only shows where the two versions differ
        return None, _has("attribute input shape values")
    if rule == "narrow":
        wide = _has("type", values=[detail.partition("_")[0]])
        digits = _has(
            "values", values=["fine", "beyond", "huge", "tiny", "subnormal", "_MAX", "_MIN"]
        )
        return lambda it: wide(it) or digits(it), nothing
    return {
        "negative_axes": _has(subjects=["axis", "axes"], values=["negative"]),
        "empty": _has("shape", values=["empty"]),
        "nan": _has("values", values=["NaN"]),
        "ties": _has("values", values=["a tie", "half"]),
    }.get(rule, _has("shape", values=["long"])), nothing


def _of_scope(scope: str) -> tuple[Matcher | None, Matcher]:
    """A plain form need not be named, as most models have it."""
    axis, _, value = scope.partition("=")
    nothing: Matcher = lambda term: False  # noqa: E731
    if value == "none":
        return None, _has("input", values=["omitted"])
    if axis in ("", "opset"):
        return None, nothing
    origin = lambda it: it.kind == "origin" or it.subject in ("inputs", "constants")  # noqa: E731
    of_form = {
        "operands": origin,
        "dims": _has(subjects=["dimensions"]),
        "encoding": _has(subjects=["tensors"]),
        "defaults": _has("attribute", values=["default", "omitted"]),
        "absent": _has(values=["empty name", "left off"]),
    }
    if axis not in of_form:
        return (
            lambda it: it.kind == "type" and it.value.replace("(", ".").rstrip(")") == value,
            nothing,
        )
    if value in ("inputs", "static", "raw", "omitted", "short"):
        return None, of_form[axis]
    # Only a constant has an encoding, and only an input that is fed has open dimensions.
    return of_form[axis], origin if axis in ("encoding", "dims") else nothing


def grade(mutant: str, findings: Sequence[Finding]) -> str:
    if len(findings) != 1:
        return "split"
    path, _, scope = mutant.partition(":")
    name, _, fault = path.split("/")
    cause = findings[0].causes[0] if findings[0].causes else None
    (of_fault, beside_fault), (of_scope, beside_scope) = _of_fault(fault), _of_scope(scope)
    required = [it for it in (of_fault, of_scope) if it]
    terms = for_title(findings[0].causes)[0].terms if cause else ()
    title = findings[0].title
    shown = [it for it in terms if it.value in title or it.words in title]
    if cause is None or name not in cause.operators:
        return "misses"
    if not all(any(map(it, shown)) for it in required):
        return "misses"
    allowed = [*required, beside_fault, beside_scope]
    return "exact" if all(any(it(term) for it in allowed) for term in terms) else "says more"


def findings_with(mutant: str) -> list[Finding]:
    name, version, _ = mutant.split("/")
    job = Job(find_backend(ADAPTER, [f"mutant={mutant}"]), Selection((f"{name}/{version}",)))
    with tempfile.TemporaryDirectory() as folder:
        run, _ = run_job(job, Path(folder), jobs=1)
        return find(diagnose_run(run, job, jobs=1))


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.diagnosis", description=__doc__)
    parser.add_argument("mutants", nargs="*", metavar="MUTANT", help="these, and not a sample")
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--seed", type=int, default=13)
    parser.add_argument("--fail-under", type=float, default=90, metavar="PERCENT")
    arguments = parser.parse_args()
    grades: Counter[str] = Counter()
    for mutant in arguments.mutants or sample(arguments.seed):
        # What a backend can tell of a form may leave the fault no case to show in.
        if findings := findings_with(mutant):
            grades[found := grade(mutant, findings)] += 1
            print(
                f"{found:<10}{mutant}",
                *(f"{'':14}{it.title}" for it in findings[:4]),
                sep="\n",
                flush=True,
            )
        if grades.total() == arguments.count:
            break
    print(", ".join(f"{grades[it]} {it}" for it in GRADES))
    return 0 if 100 * grades["exact"] >= arguments.fail_under * grades.total() else 1


if __name__ == "__main__":
    sys.exit(main())
