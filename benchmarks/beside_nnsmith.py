"""Ten-node graphs a CPU second on onnxruntime: `explore`, and NNSmith beside it.

    python -m benchmarks.beside_nnsmith --python /path/to/nnsmith/bin/python

That environment needs nnsmith 0.1.0, PyTorch, onnx 1.14, NumPy 1 and the same onnxruntime.

`explore` is charged for all that it does, from its start to its report. NNSmith is charged only
from its first verdict to its last. It has one thread, so that none spins, and saves no graph that
passes. A few of its graphs never end, and take all the memory. It is then stopped and started
again, and neither that graph nor the start is charged.
"""

from __future__ import annotations

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from .speed import SUITE, cost_of

NODES = 10
# Its own command, with a line for each verdict, 4 GB, and 3 CPU seconds for a graph.
NNSMITH = """
import json, resource, signal, time
from nnsmith.cli import fuzz

resource.setrlimit(resource.RLIMIT_DATA, (4 << 30, 4 << 30))
verdicts = open("verdicts.jsonl", "w", buffering=1)
judge = fuzz.FuzzingLoop.validate_and_report

def judge_and_note(loop, test):
    has_passed = judge(loop, test)
    operators = [node.op_type for node in test.model.native_model.graph.node]
    print(json.dumps({"cpu": time.process_time(), "operators": operators}), file=verdicts)
    signal.setitimer(signal.ITIMER_PROF, 3)
    return has_passed

fuzz.FuzzingLoop.validate_and_report = judge_and_note
fuzz.main()
"""


@dataclass(frozen=True)
class Figures:
    graphs: int  # that were judged
    cpu: float
    operators: int

    @property
    def rate(self) -> float:
        return self.graphs / self.cpu


def of_explore(minutes: float, scratch: Path) -> Figures:
    out = scratch / "explored"
    cost = cost_of(
        *SUITE, "explore", f"--nodes={NODES}", f"--budget={minutes}", "-n1", "--out", out
    )
    summary = json.loads((out / "summary.json").read_text())
    with (out / "results.jsonl").open() as lines:
        results = [it for it in map(json.loads, lines) if "-node" not in it["id"]]
    judged = sum(it["verdict"] != "not-run" for it in results)
    return Figures(judged, cost.cpu, summary["run"]["explored"]["operators"])


def of_nnsmith(python: Path, minutes: float, scratch: Path) -> Figures:
    deadline = time.monotonic() + 60 * minutes
    graphs, cpu, operators = 0, 0.0, set()
    for seed in itertools.count(1):
        seconds = round(deadline - time.monotonic())
        if seconds <= 0:
            break
        folder = scratch / f"nnsmith-{seed}"
        _fuzz(python, seed, seconds, folder)
        verdicts = list(map(json.loads, (folder / "verdicts.jsonl").read_text().splitlines()))
        if verdicts:
            graphs += len(verdicts) - 1
            cpu += verdicts[-1]["cpu"] - verdicts[0]["cpu"]
            operators.update(name for it in verdicts for name in it["operators"])
    if not graphs:
        raise SystemExit("NNSmith judged nothing in that time.")
    return Figures(graphs, cpu, len(operators))


def _fuzz(python: Path, seed: int, seconds: int, folder: Path) -> None:
    folder.mkdir()
    options = ["model.type=onnx", "backend.type=onnxruntime", f"mgen.max_nodes={NODES}"]
    options += [f"fuzz.seed={seed}", f"fuzz.time={seconds}s", "fuzz.root=bugs"]
    ended = subprocess.run(
        [python.absolute(), "-c", NNSMITH, *options],
        cwd=folder,
        env=os.environ | {"OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if not (folder / "verdicts.jsonl").exists():
        raise SystemExit(f"NNSmith did not start:\n{ended.stderr}")
    if ended.returncode:
        print(f"NNSmith ended with {ended.returncode} on the seed {seed}.", file=sys.stderr)


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.beside_nnsmith", description=__doc__
    )
    parser.add_argument("--python", type=Path, required=True)
    parser.add_argument("--budget", type=float, default=10, metavar="MINUTES")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(2) as pool:
        ours = pool.submit(of_explore, arguments.budget, Path(folder))
        theirs = pool.submit(of_nnsmith, arguments.python, arguments.budget, Path(folder))
        figures = {"explore": ours.result(), "NNSmith": theirs.result()}
    for name, it in figures.items():
        rate = f"{it.graphs:,} graphs in {it.cpu:.0f} CPU s, {it.rate:.1f} a second"
        print(f"{name}: {rate}; {it.operators} operators")
    print(f"{figures['explore'].rate / figures['NNSmith'].rate:.1f} times the rate")
    return 0


if __name__ == "__main__":
    sys.exit(main())
