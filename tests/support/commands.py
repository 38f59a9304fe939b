"""Runs the command line as a user does, and reads what it leaves."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil

FAULTY = "--backend=module:support.faulty_backend"
NO_VARIATIONS = "--exclude=*/*/*.*"


def environment(**variables):
    return {**os.environ, "PYTHONPATH": str(Path(__file__).parents[1]), **variables}


def start(*arguments, cwd=None, env=None, **options):
    command = [sys.executable, "-m", "onnx_conformance", *map(str, arguments)]
    pipe = subprocess.PIPE
    return subprocess.Popen(
        command,
        cwd=cwd,
        env=environment(**env or {}),
        stdout=pipe,
        stderr=pipe,
        encoding="utf-8",
        **options,
    )


def call(*arguments, status=0, **options):
    """The command's output, having checked its exit status."""
    process = start(*arguments, **options)
    out, err = process.communicate(timeout=300)
    assert process.returncode == status, out + err
    assert "Traceback" not in err, err
    return out + err


def results(folder):
    lines = (folder / "results.jsonl").read_text().split("\n")[:-1]
    by_id = {result["id"]: result for result in map(json.loads, lines)}
    assert len(by_id) == len(lines), "a case was recorded twice"
    return by_id


def run_info(folder):
    return json.loads((folder / "run.json").read_text())


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


def has_results(folder):
    path = folder / "results.jsonl"
    return path.exists() and path.stat().st_size > 0


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
