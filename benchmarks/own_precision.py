"""A correct implementation must pass: the reference, computed in each case's own precision.

Every `standard` case with a float operand is computed again with each step rounded to the operand's
type, and with its sums taken forward, backward and pairwise. None may be judged `wrong`.
"""

from __future__ import annotations

import argparse
import os
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from onnx_conformance.cases.preparing import prepare
from onnx_conformance.cases.selection import Selection
from onnx_conformance.generators.planning.case import Case
from onnx_conformance.graphs.forms import FORM_AXES
from onnx_conformance.graphs.graph import Graph
from onnx_conformance.ids import Query
from onnx_conformance.ir.values import to_plain
from onnx_conformance.judging.compare import compare
from onnx_conformance.reference.bounds.answers import Answer, Bounded, Either, value_of
from onnx_conformance.reference.engine.interpreter import run_graph

from .rounding import ORDERS, Arithmetic, computing_in_own_precision

# Where the formula as written is no correct implementation in the case's own type, and why.
EXCEPTIONS = {
    f"LogCumSumExp:T={name}": "The text demands that the accumulation be in float32 at least."
    for name in ("float16", "bfloat16")
}


@dataclass(frozen=True)
class Outcome:
    id: str
    order: str
    verdict: str  # "identical" where no rounding showed; else "pass", "imprecise" or "wrong"
    detail: str = ""

    @property
    def exception(self) -> str | None:
        if self.verdict not in ("imprecise", "wrong"):
            return None
        return next((it for it in EXCEPTIONS if Query.parse(it).matches(self.id)), None)


def distinct_computations(query: str) -> list[Case]:
    """The valid cases, without those that only write the same computation in another form."""
    found: dict[Any, Case] = {}
    for case in Selection.parse([query]).cases():
        params = [it for it in sorted(case.params.items()) if it[0] not in (*FORM_AXES, "opset")]
        if case.kind == "valid":
            found.setdefault((case.template, case.generator, *params), case)
    return list(found.values())


def _is_inexact(answer: Answer) -> bool:
    """Whether rounding may show in it. Types, shapes and moved data have no precision."""
    return isinstance(answer, Either) or (isinstance(answer, Bounded) and np.any(answer.bound))


def examine(cases: Sequence[Case]) -> list[Outcome]:
    solved = []
    for case in cases:
        expected = prepare(case).expected or ()
        if any(map(_is_inexact, expected)):
            solved.append((case.id, case.graph(), expected))
    with computing_in_own_precision() as arithmetic:
        return [outcome for it in solved for outcome in _in_each_order(arithmetic, *it)]


def _in_each_order(
    arithmetic: Arithmetic, case_id: str, graph: Graph, expected: Sequence[Answer]
) -> Iterator[Outcome]:
    names = list(graph.outputs)
    for order in ORDERS:
        arithmetic.order, arithmetic.order_mattered = order, False
        answers = run_graph(graph)
        actual = [_as_output(it) for it in answers]
        if mismatch := compare(names, expected, actual):
            yield Outcome(case_id, order.__name__, mismatch.verdict, mismatch.detail)
        elif compare(names, [value_of(it) for it in expected], actual):
            yield Outcome(case_id, order.__name__, "pass")
        else:
            yield Outcome(case_id, order.__name__, "identical")
        if not arithmetic.order_mattered:
            break


def _as_output(answer: Answer) -> Any:
    value = value_of(answer)
    return np.asarray(value) if isinstance(value, np.ndarray) else to_plain(value)


def examine_query(query: str) -> list[Outcome]:
    return examine(distinct_computations(query))


def print_findings(outcomes: Sequence[Outcome]) -> None:
    groups: dict[tuple[str, str], list[Outcome]] = defaultdict(list)
    for outcome in outcomes:
        if outcome.verdict in ("imprecise", "wrong") and not outcome.exception:
            case = Query.parse(outcome.id)
            groups[outcome.verdict, f"{case.op}/*/{case.generator}"].append(outcome)
    for (verdict, query), group in sorted(groups.items()):
        first = group[0]
        print(f"{verdict}: {len(group)} of {query}\n    {first.id}")
        print(f"    {first.order}: {first.detail}")
    for query, count in Counter(it.exception for it in outcomes if it.exception).items():
        print(f"excepted: {count} of {query}\n    {EXCEPTIONS[query]}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("queries", nargs="*", metavar="QUERY")
    parser.add_argument("-n", "--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    queries = arguments.queries or sorted({op.name for op in Selection().op_versions()})
    with ProcessPoolExecutor(arguments.jobs) as pool:
        outcomes = [it for found in pool.map(examine_query, queries) for it in found]
    print_findings(outcomes)
    counts = Counter("excepted" if it.exception else it.verdict for it in outcomes)
    operators = {it.id.partition("/")[0] for it in outcomes}
    rounded = {it.id.partition("/")[0] for it in outcomes if it.verdict != "identical"}
    print("\nNo rounding showed in:", ", ".join(sorted(operators - rounded)) or "none")
    print(f"\n{len({it.id for it in outcomes}):,} cases of {len(operators)} operators")
    print(f"{len(outcomes):,} runs: " + ", ".join(f"{n:,} {name}" for name, n in counts.items()))
    return 0 if outcomes and not counts["wrong"] else 1


if __name__ == "__main__":
    sys.exit(main())
