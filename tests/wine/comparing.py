"""Compares the verdicts of two runs: `python -m tests.wine.comparing LINUX WINDOWS`."""

import sys
import tomllib
from collections import Counter
from pathlib import Path

from onnx_conformance.ids import Query
from onnx_conformance.results.runs import Run

TRACED = Path(__file__).with_name("differences.toml")


def compare(linux, windows):
    """Prints the differences of the ids in both. Returns whether each is one that is traced."""
    traced = tomllib.loads(TRACED.read_text(encoding="utf-8"))["difference"]
    on_linux = {it.id: it.verdict for it in Run.open(linux).results()}
    counts, untraced = Counter(), []
    for result in Run.open(windows).results():
        if result.id not in on_linux:
            continue
        verdicts = on_linux[result.id], result.verdict
        if verdicts[0] == verdicts[1]:
            counts["the same verdict"] += 1
        elif cause := next((it["cause"] for it in traced if _covers(it, result.id, verdicts)), ""):
            counts[cause] += 1
        else:
            untraced.append(f"{verdicts[0]} on Linux, {verdicts[1]} on Windows: {result.id}")
    lines = [f"{count:>9,} {cause}" for cause, count in counts.most_common()]
    print(*untraced, *lines, f"{len(untraced):>9,} not traced", sep="\n")
    return bool(counts) and not untraced


def _covers(difference, case_id, verdicts):
    is_alike = verdicts[0] in difference["linux"] and verdicts[1] in difference["windows"]
    return is_alike and any(Query.parse(it).matches(case_id) for it in difference["cases"])


if __name__ == "__main__":
    sys.exit(not compare(*map(Path, sys.argv[1:])))
