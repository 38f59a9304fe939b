import subprocess
import sys

from support.commands import environment


def test_a_fault_outside_any_case_stops_the_run_and_names_the_batch(tmp_path):
    script = """
from onnx_conformance.cli import main
from onnx_conformance.runner.pipeline import Pipeline
Pipeline.results = lambda *_: 1 / 0
main()
"""
    command = [sys.executable, "-c", script, "run", "Abs/13", "-n1", "--out", tmp_path / "run"]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True)
    assert done.returncode == 3
    assert "The suite failed in ::Abs/13" in done.stderr
    assert "ZeroDivisionError" in done.stderr
