"""How running, resuming, merging and reporting grow with the number of results.

    python benchmarks/growth.py RUN [--times 10]

Each result of a whole `standard` run is repeated under new ids. For `run`, these stand in for the
pipeline's, since a case's own work does not depend on how many others there are. The rest is real.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from unittest import mock

from speed import SUITE, cost_of

from onnx_conformance import cli
from onnx_conformance.results.result import Result
from onnx_conformance.results.runs import RESULTS_FILE, Run
from onnx_conformance.runner.batches import Entry
from onnx_conformance.runner.job import digest
from onnx_conformance.runner.pipeline import Pipeline


def copy_of(result: Result, number: int) -> Result:
    return replace(result, id=f"{result.id},zcopy={number}") if number > 1 else result


def write_shard(run: Run, folder: Path, number: int, count: int) -> Path:
    folder.mkdir(parents=True)
    replace(run.info, shard=[number, count]).write(folder)
    with (folder / RESULTS_FILE).open("w") as lines:
        for result in run.results():
            lines.write(copy_of(result, number).to_line() + "\n")
    return folder


def replay(run: Run, times: int, out: Path) -> None:
    """The `run` command, with each case's stored result so many times over."""
    offsets = {digest(result.id): offset for offset, result in run.located_results()}

    def examine(_: Pipeline, entries: Iterable[Entry]) -> Iterator[Result]:
        with (run.folder / RESULTS_FILE).open("rb") as lines:
            for entry in entries:
                lines.seek(offsets[digest(entry.label.id)])
                result = Result.from_line(lines.readline())
                yield from (copy_of(result, number) for number in range(1, times + 1))

    with mock.patch.object(Pipeline, "results", examine):
        sys.argv[1:] = ["run", "-n1", "--diagnose=0", f"--out={out}"]
        cli.main()


def measure(run: Run, times: int, scratch: Path) -> None:
    def show(name: str, out: Path, *command: str | Path) -> None:
        cost = cost_of(*command)
        results = Run.open(out).info.results
        print(f"{name:<7}{results:>10,} results{cost.cpu:>6.0f} CPU s{cost.megabytes:>5} MB")

    ran, merged = scratch / "ran", scratch / "merged"
    show("run", ran, sys.executable, __file__, run.folder, f"--times={times}", f"--replay={ran}")
    show("resume", ran, *SUITE, "run", "-n1", "--resume", "--diagnose=0", "--out", ran)
    show("report", ran, *SUITE, "report", ran, "--out", ran)
    shards = [write_shard(run, scratch / str(it), it, times) for it in range(1, times + 1)]
    show("merge", merged, *SUITE, "merge", *shards, "--out", merged)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run", type=Path)
    parser.add_argument("--times", type=int, default=10)
    parser.add_argument("--replay", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    run = Run.open(arguments.run)
    if arguments.replay:
        replay(run, arguments.times, arguments.replay)
        return
    for times in (1, arguments.times):
        with tempfile.TemporaryDirectory() as folder:
            measure(run, times, Path(folder))


if __name__ == "__main__":
    main()
