"""Speed on onnxruntime: this suite, onnx's official node suite, and onnxruntime alone.

    python benchmarks/speed.py [--profile standard] [--scaling]

CPU time and peak memory are those of a command and all the processes that it starts.
"""

from __future__ import annotations

import argparse
import ctypes
import io
import os
import statistics
import subprocess
import sys
import tempfile
import time
import xml.etree.ElementTree as ElementTree
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["OPENBLAS_NUM_THREADS"] = "1"

PR_SET_CHILD_SUBREAPER = 36
SUITE = (sys.executable, "-m", "onnx_conformance")
OFFICIAL_TESTS = """
import onnx.backend.test, onnxruntime.backend
tests = onnx.backend.test.BackendTest(onnxruntime.backend, __name__).test_cases
NodeTests = tests["OnnxBackendNodeModelTest"]
"""


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    megabytes: int  # of the largest process


def cost_of(*command: str | Path, may_fail: bool = False) -> Cost:
    # A process that outlives its parent would otherwise take its CPU time with it.
    if ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        raise SystemExit("Cannot adopt orphans, so some CPU time would go uncounted.")
    began = time.monotonic()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    wall, usages = time.monotonic() - began, [usage]
    with suppress(ChildProcessError):
        while True:
            usages.append(os.wait4(-1, 0)[2])
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode and not (may_fail and process.returncode == 1):
        raise SystemExit(f"{' '.join(map(str, command))} ended with {process.returncode}")
    cpu = sum(it.ru_utime + it.ru_stime for it in usages)
    return Cost(wall, cpu, max(it.ru_maxrss for it in usages) >> 10)


def official_suite(scratch: Path) -> tuple[int, Cost]:
    (scratch / "test_official.py").write_text(OFFICIAL_TESTS)
    report = scratch / "official.xml"
    pytest = (sys.executable, "-m", "pytest", "-q", "-k_cpu", "--tb=no", f"--junitxml={report}")
    cost = cost_of(*pytest, scratch / "test_official.py", may_fail=True)
    cases = ElementTree.parse(report).iter("testcase")
    return sum(case.find("skipped") is None for case in cases), cost


def bare_loop(profile: str, ids: set[str]) -> float:
    """The CPU seconds that onnxruntime takes to load and run these cases in this process."""
    from onnx_conformance.backends import wire
    from onnx_conformance.backends.adapter import Request
    from onnx_conformance.backends.adapters.onnxruntime import OnnxRuntime
    from onnx_conformance.cases.preparing import prepare
    from onnx_conformance.cases.selection import Selection
    from onnx_conformance.ir.values import to_plain, type_of
    from onnx_conformance.judging.trials import Trial

    def request_for(trial: Trial) -> Request:
        chunks: list[bytes] = []
        described = {name: wire.encode(to_plain(it), chunks) for name, it in trial.inputs.items()}
        payload = io.BytesIO(b"".join(chunks))
        return Request(
            trial.label.id,
            trial.model.SerializeToString(),
            {name: wire.decode(it, payload) for name, it in described.items()},
            {name: type_of(it) for name, it in trial.inputs.items()},
            dict(trial.outputs),
        )

    adapter, selection, seconds = OnnxRuntime({}), Selection(profile=profile), 0.0
    for op in selection.op_versions():
        requests = [request_for(prepare(it)) for it in selection.cases_of(op) if it.id in ids]
        began = time.process_time()
        for request in requests:
            with suppress(Exception):  # a refusal is work too
                adapter.run(request)
        seconds += time.process_time() - began
    return seconds


def whole_run(out: Path, profile: str, workers: int) -> Cost:
    """Without diagnosis, whose cost follows a backend's faults, and which the others lack."""
    options = f"--profile={profile}", f"-n{workers}", "--diagnose=0"
    return cost_of(*SUITE, "run", *options, "--out", out)


def cases_in(folder: Path) -> tuple[int, set[str]]:
    """How many cases of a run reached the backend, and those that the bare loop can take."""
    from onnx_conformance.results.runs import Run

    reached = [
        (it.id, it.verdict, it.kind) for it in Run.open(folder).results() if it.verdict != "not-run"
    ]
    # Cases that are not valid may corrupt memory, and that loop has no process to restart.
    return len(reached), {
        case_id
        for case_id, verdict, kind in reached
        if kind == "valid" and verdict not in ("crash", "timeout")
    }


def times_official(rate: float, officials: Sequence[tuple[int, Cost]]) -> str:
    ratios = sorted(rate * cost.cpu / count for count, cost in officials)
    return (
        f"{statistics.fmean(ratios):.1f} times the official suite's rate"
        f" ({ratios[0]:.1f} to {ratios[-1]:.1f}, by its run)"
    )


def in_turn(scratch: Path, profile: str) -> tuple[Cost, list[tuple[int, Cost]]]:
    """Our suite alone, between two runs of the official one on each side."""
    officials = [official_suite(scratch) for _ in range(2)]
    ours = whole_run(scratch / "alone", profile, 2)
    return ours, officials + [official_suite(scratch) for _ in range(2)]


def side_by_side(scratch: Path, profile: str, reached: int, safe: set[str]) -> None:
    """All three at once, so that they meet the same machine.

    A shared machine's speed drifts, and a CPU second does less while the next core is busy.
    """
    with ProcessPoolExecutor(3) as pool:
        running = pool.submit(whole_run, scratch / "beside", profile, 2)
        looping = pool.submit(bare_loop, profile, safe)
        officials = []
        while not running.done():
            officials.append(pool.submit(official_suite, scratch).result())
        while not looping.done():  # only to keep the other core busy
            pool.submit(official_suite, scratch).result()
        ours, bare = running.result().cpu, looping.result()

    print(f"{'side by side':<22}{'cases':>9}{'CPU s':>9}{'cases/CPU s':>13}")
    for name, count, seconds in (
        (f"{profile}, end to end", reached, ours),
        ("official node suite", officials[0][0], statistics.fmean(it.cpu for _, it in officials)),
        ("bare onnxruntime", len(safe), bare),
    ):
        print(f"{name:<22}{count:>9,}{seconds:>9.1f}{count / seconds:>13.0f}")
    print(times_official(reached / ours, officials))
    print(f"{(ours / reached) / (bare / len(safe)):.2f} times the bare loop's cost")


def short_commands(scratch: Path) -> None:
    listed = subprocess.check_output([*SUITE, "list", "Reshape/14", "--profile=smoke"], text=True)
    for name, arguments in (
        ("smoke", ["run", "--profile=smoke", "-n2", "--out", str(scratch / "smoke")]),
        ("one case", ["run", listed.split()[0], "--out", str(scratch / "case")]),
        ("--help", ["--help"]),
    ):
        print(f"{name}: {cost_of(*SUITE, *arguments).wall:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--profile", default="standard")
    parser.add_argument("--scaling", action="store_true", help="also time a run on one worker")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        profile = arguments.profile
        # A child's peak memory counts this process's at the fork, so results are read afterwards.
        short_commands(scratch)
        one = whole_run(scratch / "one", profile, 1) if arguments.scaling else None
        two, officials = in_turn(scratch, profile)
        print(f"{profile} on two workers: {two.wall:.0f} s, largest process {two.megabytes} MB")
        if one is not None:
            print(
                f"one worker: {one.wall:.0f} s, so two are {one.wall / two.wall:.2f} times as fast"
            )
        reached, safe = cases_in(scratch / "alone")
        print(f"in turn: {two.cpu:.1f} CPU s, {times_official(reached / two.cpu, officials)}")
        side_by_side(scratch, profile, reached, safe)


if __name__ == "__main__":
    main()
