"""How merging and reporting grow with the number of results.

    python benchmarks/growth.py RUN [--times 10]

Each result of a real run is repeated under new ids, as so many shards, which are then merged.
"""

from __future__ import annotations

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

from speed import SUITE, cost_of

from onnx_conformance.reports.runs import RESULTS_FILE, Run


def write_shard(run: Run, folder: Path, number: int, count: int) -> Path:
    folder.mkdir(parents=True)
    replace(run.info, shard=[number, count]).write(folder)
    with (folder / RESULTS_FILE).open("w") as lines:
        for result in run.results():
            lines.write(replace(result, id=f"{result.id},zcopy={number}").to_line() + "\n")
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run", type=Path)
    parser.add_argument("--times", type=int, default=10)
    arguments = parser.parse_args()
    run = Run.open(arguments.run)
    for count in (1, arguments.times):
        with tempfile.TemporaryDirectory() as folder:
            scratch = Path(folder)
            shards = [write_shard(run, scratch / str(it), it, count) for it in range(1, count + 1)]
            cost = cost_of(*SUITE, "merge", *shards, "--out", scratch / "merged")
            results = Run.open(scratch / "merged").info.results
            print(f"{results:,} results: {cost.cpu:.0f} CPU s, {cost.megabytes} MB")


if __name__ == "__main__":
    main()
