"""Ten-node graphs a CPU second on onnxruntime: `explore`, and NNSmith beside it.

    python -m benchmarks.beside_nnsmith --python /path/to/nnsmith/bin/python

That environment needs nnsmith 0.1.0, PyTorch, onnx 1.14, NumPy 1 and the same onnxruntime.
"""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import onnx

from .speed import SUITE, cost_of

NODES = 10
Figures = tuple[int, float, int]  # graphs judged, CPU seconds and operators


def of_explore(minutes: float, scratch: Path) -> Figures:
    out = scratch / "explored"
    cost = cost_of(
        *SUITE, "explore", f"--nodes={NODES}", f"--budget={minutes}", "-n1", "--out", out
    )
    summary = json.loads((out / "summary.json").read_text())
    with (out / "results.jsonl").open() as lines:
        results = [it for it in map(json.loads, lines) if "-node" not in it["id"]]
    judged = sum(it["verdict"] != "not-run" for it in results)
    return judged, cost.cpu, summary["run"]["explored"]["operators"]


def of_nnsmith(python: Path, minutes: float, scratch: Path) -> Figures:
    """A first, short run fills its cache of the types that the backend has, and is not counted."""
    fuzz = [python.with_name("nnsmith.fuzz"), "model.type=onnx", "backend.type=onnxruntime"]
    fuzz += [f"mgen.max_nodes={NODES}", f"hydra.run.dir={scratch / 'logs'}"]
    cost_of(*fuzz, "fuzz.time=1s", f"fuzz.root={scratch / 'first'}")
    folders = f"fuzz.root={scratch / 'bugs'}", f"fuzz.save_test={scratch / 'tests'}"
    cost = cost_of(*fuzz, f"fuzz.time={round(60 * minutes)}s", *folders)
    models = list((scratch / "tests").glob("*/model.onnx"))
    operators = {node.op_type for path in models for node in onnx.load(path).graph.node}
    return len(models), cost.cpu, len(operators)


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
    for name, (graphs, cpu, operators) in figures.items():
        rate = f"{graphs:,} graphs in {cpu:.0f} CPU s, {graphs / cpu:.1f} a second"
        print(f"{name}: {rate}; {operators} operators")
    rates = [graphs / cpu for graphs, cpu, _ in figures.values()]
    print(f"{rates[0] / rates[1]:.1f} times the rate")
    return 0


if __name__ == "__main__":
    sys.exit(main())
