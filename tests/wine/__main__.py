"""python -m tests.wine FOLDER tests PYTEST_ARGUMENT...
python -m tests.wine FOLDER verdicts RUN_ARGUMENT...
"""

import os
import subprocess
import sys
from pathlib import Path

from tests.wine.comparing import compare
from tests.wine.installing import Wine


def main(folder, job, *arguments):
    folder = Path(folder).resolve()
    wine = Wine(folder)
    wine.install(os.environ["TOX_PACKAGE"])  # the wheel that tox has built
    if job == "tests":
        wine.python("-m", "pytest", *arguments)
        return True
    run = "-m", "onnx_conformance", "run", *arguments, "--diagnose=0", "--out"
    subprocess.run([sys.executable, *run, folder / "on-linux"], check=True)
    wine.python(*run, folder / "on-windows")
    return compare(folder / "on-linux", folder / "on-windows")


sys.exit(not main(*sys.argv[1:]))
