"""Plant faults that need a chain of operators, and count how many `explore` finds."""

from __future__ import annotations

import argparse
import random
import sys
from collections.abc import Sequence
from pathlib import Path

import onnx

from onnx_conformance.backends.catalog import find_backend
from onnx_conformance.explore.plan import Exploration
from onnx_conformance.runner.exploring import explore_job
from onnx_conformance.runner.job import Job

# The operators of `core` that give float32 for float32 of several ranks, so that any chain of them
# can be built.
COMMON = """
    Add Atan AveragePool BatchNormalization Clip Concat Conv ConvTranspose Cos CumSum Div Erf Exp
    Expand Gather GlobalAveragePool LayerNormalization LeakyRelu MatMul MaxPool Mul Neg Pad Pow
    ReduceMax ReduceMean ReduceSum Relu Reshape Resize Sigmoid Sin Slice Softmax Softplus Split
    Sqrt Squeeze Sub Sum Tanh Transpose Unsqueeze Where
""".split()  # noqa: SIM905
MOST_NODES = 4


def chains_for(seed: int, count: int) -> list[list[str]]:
    """Half have two operators, and half three."""
    chance = random.Random(seed)
    return [chance.sample(COMMON, 2 + number % 2) for number in range(count)]


def smallest_with(chain: Sequence[str], folder: Path) -> int | None:
    """The fewest nodes of a saved failure that has these operators in this order."""
    counts = []
    for path in folder.glob("*/model.onnx"):
        operators = [it.op_type for it in onnx.load(path).graph.node]
        remaining = iter(operators)
        if all(it in remaining for it in chain):
            counts.append(len(operators))
    return min(counts, default=None)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.exploring", description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--faults", type=int, default=20)
    parser.add_argument("--budget", type=float, default=10, metavar="MINUTES")
    parser.add_argument("-n", "--jobs", type=int, default=2)
    parser.add_argument("--out", type=Path, default=Path("conformance-results/planted-chains"))
    arguments = parser.parse_args()
    chains = chains_for(arguments.seed, arguments.faults)
    option = f"chains={','.join(map('-'.join, chains))}"
    job = Job(find_backend("adapter:benchmarks.fusing:Fusing", [option]))
    plan = Exploration(arguments.seed, 60 * arguments.budget)
    run, outcome = explore_job(job, plan, arguments.out, jobs=arguments.jobs)
    if outcome.error:
        raise outcome.error

    found = 0
    for chain in chains:
        nodes = smallest_with(chain, arguments.out / "cases")
        found += nodes is not None and nodes <= MOST_NODES
        print(f"{' -> '.join(chain)}: {'missed' if nodes is None else f'{nodes} nodes'}")
    print(f"{run.info.results:,} graphs; {run.info.explored}")
    print(f"{found} of {len(chains)} found, with at most {MOST_NODES} nodes")
    return 0 if found >= 0.9 * len(chains) else 1


if __name__ == "__main__":
    sys.exit(main())
