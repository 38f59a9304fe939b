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
    from onnx_conformance.ir.values import to_plain, type_of
    from onnx_conformance.selection import Selection
    from onnx_conformance.trials import Trial, prepare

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


def compare_rates(scratch: Path, profile: str) -> Cost:
    from onnx_conformance.reports.runs import Run

    # A shared machine's speed drifts, so the official suite runs twice before ours and twice after.
    officials = [official_suite(scratch) for _ in range(2)]
    ours = cost_of(*SUITE, "run", f"--profile={profile}", "-n2", "--out", scratch / "two")
    officials += [official_suite(scratch) for _ in range(2)]
    official_count = officials[0][0]
    official_seconds = sorted(cost.cpu for _, cost in officials)
    official_mean = statistics.fmean(official_seconds)
    verdicts = {it.id: (it.verdict, it.kind) for it in Run.open(scratch / "two").results()}
    reached = sum(verdict != "not-run" for verdict, _ in verdicts.values())
    # Cases that are not valid may corrupt memory, and this loop has no process to restart.
    safe = {
        case_id
        for case_id, (verdict, kind) in verdicts.items()
        if kind == "valid" and verdict not in ("not-run", "crash", "timeout")
    }
    bare = bare_loop(profile, safe)

    print(f"{'':<22}{'cases':>9}{'CPU s':>9}{'cases/CPU s':>13}")
    for name, count, seconds in (
        (f"{profile}, end to end", reached, ours.cpu),
        ("official node suite", official_count, official_mean),
        ("bare onnxruntime", len(safe), bare),
    ):
        print(f"{name:<22}{count:>9,}{seconds:>9.1f}{count / seconds:>13.0f}")
    rate = reached / ours.cpu
    mean, least, most = (
        rate * seconds / official_count
        for seconds in (official_mean, official_seconds[0], official_seconds[-1])
    )
    print(f"{mean:.1f} times the official suite's rate ({least:.1f} to {most:.1f}, by its run)")
    print(f"{len(safe) / bare / rate:.2f} times the bare loop's cost")
    print(f"{profile} on two workers: {ours.wall:.0f} s, largest process {ours.megabytes} MB")
    return ours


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
        # A child's peak memory counts this process's at the fork, so the bare loop comes last.
        short_commands(scratch)
        one = None
        if arguments.scaling:
            one = cost_of(
                *SUITE, "run", f"--profile={arguments.profile}", "-n1", "--out", scratch / "one"
            )
        two = compare_rates(scratch, arguments.profile)
        if one is not None:
            print(
                f"one worker: {one.wall:.0f} s, so two are {one.wall / two.wall:.2f} times as fast"
            )


if __name__ == "__main__":
    main()
