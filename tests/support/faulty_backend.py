"""An `onnx.backend` module that is right, except as the variable FAULT says.

Most faults strike only models whose first input is int16, so a test knows which cases they hit.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from onnx_conformance.reference.bounds.answers import value_of
from onnx_conformance.reference.engine.interpreter import run_model
from support.systems import SLEEPER, crash, start_daemon

__version__ = os.environ.get("FAULTY_VERSION", "1.0")
FAULT = os.environ.get("FAULT", "")
_models_run = 0


def _note_process(pid):
    if "PID_FOLDER" in os.environ:
        Path(os.environ["PID_FOLDER"], str(pid)).touch()


def _strike(outputs):
    if FAULT == "crash":
        print("last words", file=sys.stderr)
        crash()
    if FAULT == "exit":
        os._exit(0)
    if FAULT in ("child", "hang"):
        _note_process(subprocess.Popen(SLEEPER).pid)
    if FAULT == "daemon":
        _note_process(start_daemon())
        time.sleep(float(os.environ["LINGER"]))
    if FAULT == "stray":
        return [np.full_like(output, os.getpid() % 30000) for output in outputs]
    if FAULT == "hang":
        time.sleep(120)
    if FAULT == "memory":
        hoard = [np.ones(2**23) for _ in range(8)]
        time.sleep(120 + len(hoard))
    if FAULT == "flood":
        sys.stderr.write("noise " * 2**21)
        raise RuntimeError("after the flood")
    if FAULT == "type":
        return [output.astype(np.int32) for output in outputs]
    if FAULT == "value" or (FAULT == "tired" and _models_run > 1):
        return [output + 1 for output in outputs]
    return outputs


class Prepared:
    def __init__(self, model):
        self.model = model

    def run(self, inputs):
        global _models_run
        _models_run += 1
        time.sleep(float(os.environ.get("DELAY", 0)))
        if FAULT == "stdout":
            os.write(1, b'@onnx-conformance {"status": "error"}\nno newline \xff')
        graph = self.model.graph
        defaults = {it.name for it in graph.initializer}
        names = [it.name for it in graph.input if it.name not in defaults]
        feeds = dict(zip(names, inputs, strict=True))
        outputs = [value_of(answer) for answer in run_model(self.model, feeds)]
        return _strike(outputs) if inputs and inputs[0].dtype == np.int16 else outputs


def prepare(model, device):
    if FAULT == "refuse":
        raise NotImplementedError("nothing is supported")
    return Prepared(model)


_note_process(os.getpid())
