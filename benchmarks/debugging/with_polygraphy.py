"""Reduces a model with Polygraphy's `debug reduce`. Run as a module, it is that tool's check.

Polygraphy is given its best chance: a sound backend to trust, fixed shapes, and each cut fed with
the value that it has in the model.
"""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnx

from benchmarks.debugging import planted

TOLERANCE = 1e-3  # absolute and relative
_CANDIDATE, _VALUES = "polygraphy_debug.onnx", "values.npz"


def reduced_nodes(
    path: Path, values: Mapping[str, np.ndarray], folder: Path, environment: Mapping[str, str]
) -> set[str] | None:
    """But for Constant nodes. None if it gives no smaller model."""
    from polygraphy.json import save_json

    model = onnx.load(path)
    inputs = {it.name: values[it.name] for it in model.graph.input}
    folder.mkdir(parents=True, exist_ok=True)
    save_json([inputs], os.fspath(folder / "inputs.json"))
    np.savez(folder / _VALUES, **values)
    (folder / "reduced.onnx").unlink(missing_ok=True)
    shapes = [f"{name}:{list(it.shape)}".replace(" ", "") for name, it in inputs.items()]
    command = [
        *(Path(sys.executable).with_name("polygraphy"), "debug", "reduce", path.absolute()),
        *("--output", "reduced.onnx", "--load-inputs", "inputs.json"),
        *("--model-input-shapes", *shapes, "--check", sys.executable, "-m", __name__),
    ]
    with (folder / "log.txt").open("w") as log:
        subprocess.run(command, cwd=folder, env=environment, stdout=log, stderr=log, check=False)
    if not (folder / "reduced.onnx").exists():
        return None
    nodes = onnx.load(folder / "reduced.onnx").graph.node
    return {it.name for it in nodes if it.op_type != "Constant"}


def _agree() -> bool:
    model, values = onnx.load(_CANDIDATE), np.load(_VALUES)
    inputs = [values[it.name] for it in model.graph.input]
    try:
        right = planted.Prepared(model).run(inputs)
    except Exception:  # a cut that no backend can run does not show the fault
        return True
    found = planted.prepare(model).run(inputs)
    pairs = zip(found, right, strict=True)
    return all(np.allclose(*it, rtol=TOLERANCE, atol=TOLERANCE) for it in pairs)


if __name__ == "__main__":
    sys.exit(not _agree())
