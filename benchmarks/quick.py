"""Of the operators that a shard of `standard` shows wrong or crashing, count those `quick` finds.

To save time, the cases of an operator run only until its first such fault.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterable

from onnx_conformance.backends.catalog import DEFAULT_TIMEOUT, find_backend
from onnx_conformance.cases.preparing import prepare
from onnx_conformance.cases.selection import Selection
from onnx_conformance.generators.planning.case import Case
from onnx_conformance.generators.recipes.registry import all_patterns
from onnx_conformance.judging.examiner import Examiner
from onnx_conformance.results.verdicts import standing
from onnx_conformance.runner.job import Job

GOAL = 0.9


def first_fault(cases: Iterable[Case], examiner: Examiner) -> Case | None:
    for case in cases:
        result = examiner.result_of(prepare(case))
        if standing(result.kind, result.verdict) in ("wrong", "crash"):
            return case
    return None


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quick", description=__doc__)
    parser.add_argument("--backend", default="onnxruntime")
    parser.add_argument("--python", metavar="PATH")
    parser.add_argument("--shard", nargs=2, type=int, default=(1, 1), metavar=("I", "N"))
    parser.add_argument("--op", action="append", default=[], metavar="NAME")
    parser.add_argument("--timeout", type=float, default=DEFAULT_TIMEOUT, metavar="SECONDS")
    arguments = parser.parse_args()
    backend = find_backend(arguments.backend, python=arguments.python)
    job = Job(backend, Selection.parse(ops=arguments.op), shard=tuple(arguments.shard))

    size, is_found = 0, {}
    with Examiner(backend, arguments.timeout) as examiner:
        for op in dict.fromkeys(it.name for it in job.selection.op_versions()):
            shard = [it for it in Selection(ops=(op,)).cases() if job.in_shard(it.id)]
            size += len(shard)
            if shown := first_fault(shard, examiner):
                found = first_fault(Selection(ops=(op,), profile="quick").cases(), examiner)
                is_found[op] = found is not None
                print(f"found {found.id}" if found else f"missed {shown.id}", flush=True)

    of_operators = [it for op, it in is_found.items() if op not in all_patterns()]
    print(f"Against {size:,} cases of standard, quick finds")
    print(f"{sum(of_operators)} of {len(of_operators)} operators")
    print(f"{sum(is_found.values())} of {len(is_found)} operators and patterns")
    return 0 if sum(is_found.values()) >= GOAL * len(is_found) else 1


if __name__ == "__main__":
    sys.exit(main())
